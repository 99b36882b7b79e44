//! The traits that the macros implement: [`Interface`] and [`Implementation`].

use std::ffi::c_void;
use std::ptr;

use super::outline::Outline;
use super::{Class, Definition};
use crate::Error;

/// A C++ class that [`classes!`](super::classes) declares. Rust has only references and pointers to one.
///
/// # Safety
/// Only the macro implements it.
pub unsafe trait Interface: Sized + 'static {
    #[doc(hidden)]
    const OUTLINE: &'static Outline;

    /// Its description, for the functions that work at run time.
    ///
    /// # Panics
    /// If C++ would refuse the declaration, as when an `override` has nothing to override.
    fn class() -> &'static Class;

    /// The address, for C++.
    #[inline]
    fn as_ptr(&self) -> *mut Self {
        ptr::from_ref(self).cast_mut()
    }

    /// A base, direct or not. It does not compile unless the class has exactly one.
    ///
    /// # Panics
    /// If `B` only has the C++ name of a base, and is another declaration.
    #[inline]
    fn base<B: Interface>(&self) -> &B {
        let offset = const { Self::OUTLINE.find(B::OUTLINE) }.offset_as::<B>();
        // SAFETY: the base is there.
        unsafe { &*self.as_ptr().byte_add(offset).cast() }
    }

    /// C++'s `static_cast` to a derived class.
    ///
    /// # Safety
    /// This is the base of a `D`.
    #[inline]
    unsafe fn derived<D: Interface>(&self) -> &D {
        let offset = const { D::OUTLINE.find(Self::OUTLINE) }.offset_as::<Self>();
        // SAFETY: as the caller promises.
        unsafe { &*self.as_ptr().byte_sub(offset).cast() }
    }

    /// C++'s `dynamic_cast`. An object that has no type information casts only to its bases.
    ///
    /// # Safety
    /// - Type information knows a class by its C++ name, so whatever has `D`'s in the object is a `D`.
    /// - In Microsoft's ABI, the object has type information. COM objects often do not.
    unsafe fn dynamic_cast<D: Interface>(&self) -> Option<&D> {
        // SAFETY: as the caller promises.
        unsafe {
            super::dynamic_cast(self.as_ptr().cast(), Self::class(), D::class()).ok()?.cast::<D>().as_ref()
        }
    }
}

/// A Rust type with [`#[implement]`](super::implement), of which an [`Object`](super::Object) can be made.
///
/// # Safety
/// Only the macro implements it.
pub unsafe trait Implementation: Sized + 'static {
    #[doc(hidden)]
    const OUTLINE: &'static Outline;
    #[doc(hidden)]
    const VALUE_OFFSET: usize;

    /// Its class and its tables, which are made on first use. It fails if slots for thunks run out.
    fn definition() -> Result<&'static Definition, Error>;

    /// Gives the bases' fields their first values.
    ///
    /// # Safety
    /// `object` is memory for the class.
    #[doc(hidden)]
    unsafe fn initialise(object: *mut c_void);
}
