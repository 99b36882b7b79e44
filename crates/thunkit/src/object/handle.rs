//! Objects as Rust holds them: [`Object`], [`This`] and [`Owned`].

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::expansion::{Opaque, Place, function};
use super::{Definition, Guid, Implementation, Interface, MemberPointer};
use crate::Error;

/// A whole C++ object whose methods are those of `T`. It dereferences to the Rust value in it.
#[repr(C)]
pub struct This<T>(Opaque, PhantomData<Cell<T>>);

impl<T: Implementation> This<T> {
    /// One of the object's bases, as [`Interface::base`] gives it.
    #[inline]
    pub fn base<B: Interface>(&self) -> &B {
        // SAFETY: the base is there.
        unsafe { &*self.address().byte_add(Self::offset_of::<B>()).cast() }
    }

    #[inline(always)]
    fn offset_of<B: Interface>() -> usize {
        const { T::OUTLINE.find(B::OUTLINE) }.offset_as::<B>()
    }

    /// The address of the whole object.
    #[inline]
    pub fn address(&self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// The object that a base is in, if it is one of `T`'s.
    pub fn of<B: Interface>(base: &B) -> Option<&Self> {
        const { assert!(B::OUTLINE.extent.is_dynamic, "only a class with something virtual knows its object") };
        // SAFETY: the class starts with a table pointer.
        let offset = T::definition().ok()?.0.tables.offset_of(unsafe { *base.as_ptr().cast() })?;
        // SAFETY: only `T`'s objects point to its tables.
        Some(unsafe { &*base.as_ptr().byte_sub(offset as usize).cast() })
    }

    /// The adjustment in an adjustor thunk.
    ///
    /// # Safety
    /// `this` is the base at `P` of a live object.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_base<'a, P: Place>(this: *mut c_void) -> &'a Self {
        // SAFETY: as the caller promises.
        unsafe { &*this.byte_sub(P::OFFSET).cast() }
    }
}

impl<T: Implementation> Deref for This<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the object has its value there.
        unsafe { &*self.address().byte_add(T::VALUE_OFFSET).cast() }
    }
}

impl<T: Implementation + fmt::Debug> fmt::Debug for This<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, out)
    }
}

/// Owns a C++ object that holds a `T`, or one reference to it if it is a COM object.
pub struct Object<T: Implementation>(NonNull<This<T>>, PhantomData<T>);

impl<T: Implementation> Object<T> {
    /// Puts a value in a new object. It fails if memory or slots run out.
    pub fn new(value: T) -> Result<Self, Error> {
        /// Frees the object if a field's first value panics.
        struct Unfinished(NonNull<c_void>, &'static Definition);

        impl Drop for Unfinished {
            fn drop(&mut self) {
                // SAFETY: nothing else has the object.
                unsafe { self.1.delete(self.0.as_ptr()) }
            }
        }

        let definition = T::definition()?;
        let object = definition.instantiate()?;
        // SAFETY: the class has room for the value and for the fields.
        unsafe {
            object.byte_add(T::VALUE_OFFSET).cast().write(value);
            let unfinished = Unfinished(object, definition);
            T::initialise(object.as_ptr());
            mem::forget(unfinished);
        }
        Ok(Self(object.cast(), PhantomData))
    }

    /// Gives the object away as one of its bases, for C++ to `delete` or `Release`.
    pub fn into_raw<B: Interface>(self) -> *mut B {
        let base = self.base::<B>().as_ptr();
        mem::forget(self);
        base
    }

    /// Takes it back.
    ///
    /// # Safety
    /// The pointer is from [`Self::into_raw`] on an `Object<T>`, and nothing else owns it now.
    pub unsafe fn from_raw<B: Interface>(base: *mut B) -> Self {
        // SAFETY: as the caller promises.
        let whole = unsafe { NonNull::new_unchecked(base.byte_sub(This::<T>::offset_of::<B>())) };
        Self(whole.cast(), PhantomData)
    }

    /// The object as one of its bases, which must have a virtual destructor or be a COM interface.
    pub fn into_base<B: Interface>(self) -> Owned<B> {
        const {
            let is_alike = T::OUTLINE.identity().is_some() == B::OUTLINE.identity().is_some();
            assert!(is_alike, "a COM object can be owned only as a COM interface");
        };
        // SAFETY: it is ours to give, and is not null.
        unsafe { Owned::from_raw(self.into_raw::<B>()).unwrap_unchecked() }
    }
}

impl<T: Implementation> Deref for Object<T> {
    type Target = This<T>;

    #[inline]
    fn deref(&self) -> &This<T> {
        // SAFETY: the object is live.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Implementation> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: the object, or the reference, is ours.
        unsafe {
            match const { T::OUTLINE.identity() } {
                Some(identity) => count(self.address(), identity, RELEASE),
                None => T::definition().expect("the object has one").delete(self.address()),
            }
        }
    }
}

impl<T: Implementation + fmt::Debug> fmt::Debug for Object<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, out)
    }
}

/// The entries of `IUnknown`.
const QUERY_INTERFACE: usize = 0;
const ADD_REF: usize = 1;
const RELEASE: usize = 2;

/// # Safety
/// The object has an `IUnknown` at that offset, and `F` is the entry's type.
unsafe fn unknown<F>(object: *mut c_void, identity: usize, entry: usize) -> (F, *mut c_void) {
    // SAFETY: as the caller promises.
    unsafe {
        let (address, this) =
            MemberPointer { function: ptr::null(), entry, adjustment: identity as isize }.resolve(object);
        (function(address), this)
    }
}

/// # Safety
/// The object has an `IUnknown` at that offset, and its count may be changed so.
unsafe fn count(object: *mut c_void, identity: usize, entry: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        let (function, this) =
            unknown::<unsafe extern "C-unwind" fn(*mut c_void) -> u32>(object, identity, entry);
        function(this);
    }
}

/// Owns any C++ object through a base. Dropping it is `Release` for a COM interface, and otherwise `delete`.
#[repr(transparent)]
pub struct Owned<I: Interface>(NonNull<I>);

impl<I: Interface> Owned<I> {
    const IDENTITY: usize = I::OUTLINE.identity().expect("the class is not a COM interface");

    /// Takes an object, unless the pointer is null. It does not compile if the class has no way to end one.
    ///
    /// # Safety
    /// The object, or a reference to it, is the caller's to give. A COM object is given as a COM interface.
    pub unsafe fn from_raw(object: *mut I) -> Option<Self> {
        const {
            assert!(
                I::OUTLINE.has_destructor || I::OUTLINE.identity().is_some(),
                "the class has no virtual destructor"
            )
        };
        NonNull::new(object).map(Self)
    }

    /// Gives it away.
    pub fn into_raw(self) -> *mut I {
        ManuallyDrop::new(self).0.as_ptr()
    }

    /// Another reference to a COM object, by `AddRef`.
    pub fn retain(object: &I) -> Self {
        // SAFETY: it is a live COM object.
        unsafe { count(object.as_ptr().cast(), Self::IDENTITY, ADD_REF) };
        Self(object.into())
    }

    /// This interface of a COM object, by `QueryInterface`.
    pub fn query<Other: Interface>(object: &Other) -> Option<Self> {
        type Query = unsafe extern "C-unwind" fn(*mut c_void, &Guid, &mut *mut c_void) -> i32;
        let guid = const {
            assert!(I::OUTLINE.identity().is_some(), "the class is not a COM interface");
            I::OUTLINE.guid.expect("the class has no GUID")
        };
        let mut found = ptr::null_mut();
        // SAFETY: it is a live COM object, which gives a reference if it succeeds.
        unsafe {
            let (query, this) =
                unknown::<Query>(object.as_ptr().cast(), Owned::<Other>::IDENTITY, QUERY_INTERFACE);
            if query(this, &guid, &mut found) >= 0 { Self::from_raw(found.cast()) } else { None }
        }
    }
}

impl<I: Interface> Deref for Owned<I> {
    type Target = I;

    #[inline]
    fn deref(&self) -> &I {
        // SAFETY: the object is live.
        unsafe { self.0.as_ref() }
    }
}

impl<I: Interface> Drop for Owned<I> {
    fn drop(&mut self) {
        // SAFETY: the object, or the reference, is ours.
        unsafe {
            match const { I::OUTLINE.identity() } {
                Some(identity) => count(self.0.as_ptr().cast(), identity, RELEASE),
                None => {
                    super::delete(I::class(), self.0.as_ptr().cast()).expect("it has a virtual destructor")
                }
            }
        }
    }
}

impl<I: Interface> fmt::Debug for Owned<I> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Owned({} at {:p})", I::OUTLINE.name, self.0)
    }
}
