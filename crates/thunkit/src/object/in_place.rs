//! C++ classes that are passed by value but cannot be moved as bytes.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::NonNull;

use super::{Abi, Special};
use crate::{ReprC, Type};

/// A Rust struct that mirrors a C++ class with a destructor, a copy or a move of its own. Its [`Drop`] is
/// that destructor. [`classes!`](super::classes) passes it by value where its type is written `class T`.
///
/// # Safety
/// [`Self::SPECIAL`] is true of the C++ class. Its memory may be used again without its destructor, as after
/// [`mem::forget`](std::mem::forget), so nothing outside an object relies on that to forget its address.
pub unsafe trait NonTrivial: ReprC {
    /// Which of its special members are not trivial.
    const SPECIAL: Special = Special::Copy;
}

/// The type of `class T`.
pub fn class_type<T: NonTrivial>() -> Type {
    const {
        assert!(
            !matches!(T::SPECIAL, Special::None),
            "a trivial class is passed as `T`, and not as `class T`"
        )
    };
    T::c_type().with_special(T::SPECIAL).expect("a `NonTrivial` type is a struct")
}

/// Memory in which a `T` is to be constructed.
#[derive(Debug)]
#[repr(transparent)]
pub struct Out<'a, T>(NonNull<T>, PhantomData<&'a mut &'a mut T>);

impl<'a, T> Out<'a, T> {
    /// That of a variable.
    pub fn new(memory: &'a mut MaybeUninit<T>) -> Self {
        Self(NonNull::from(memory).cast(), PhantomData)
    }

    /// Moves a value there.
    pub fn write(self, value: T) -> InPlace<'a, T> {
        // SAFETY: that constructs one.
        unsafe { self.construct(|memory| memory.write(value)) }
    }

    /// Runs a constructor on the memory, for a value that knows its own address.
    ///
    /// # Safety
    /// `constructor` leaves a `T` there, unless it unwinds.
    pub unsafe fn construct(self, constructor: impl FnOnce(*mut T)) -> InPlace<'a, T> {
        constructor(self.0.as_ptr());
        InPlace(self.0, PhantomData)
    }
}

/// Owns a `T` that stays where it was constructed, and destroys it when dropped.
#[derive(Debug)]
#[repr(transparent)]
pub struct InPlace<'a, T>(NonNull<T>, PhantomData<&'a mut &'a mut T>);

impl<T> InPlace<'_, T> {
    /// Its address.
    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Deref for InPlace<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: it was constructed, and is ours.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for InPlace<'_, T> {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { self.0.drop_in_place() }
    }
}

/// Runs a method that must construct its result in `out`, and not in some other memory.
#[inline]
pub fn filled<'a, T>(out: Out<'a, T>, method: impl FnOnce(Out<'a, T>) -> InPlace<'a, T>) -> InPlace<'a, T> {
    let (wanted, result) = (out.0, method(out));
    assert!(result.0 == wanted, "a method constructed its result in the wrong place");
    result
}

/// An argument while it is passed. In the Itanium ABI its caller destroys it.
pub struct CallerArgument<'a, T>(ManuallyDrop<InPlace<'a, T>>, Abi);

impl<'a, T> CallerArgument<'a, T> {
    /// For a call in this ABI.
    pub fn new(temporary: InPlace<'a, T>, abi: Abi) -> Self {
        Self(ManuallyDrop::new(temporary), abi)
    }

    /// What is passed.
    pub fn address(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Drop for CallerArgument<'_, T> {
    fn drop(&mut self) {
        if self.1 == Abi::Itanium {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

/// An argument that has arrived. In Microsoft's ABI its callee destroys it.
pub struct CalleeArgument<T>(*mut T, Abi);

impl<T> CalleeArgument<T> {
    /// # Safety
    /// It is an argument of the running method, in this ABI.
    pub unsafe fn new(address: *mut T, abi: Abi) -> Self {
        Self(address, abi)
    }

    /// What the method sees.
    pub fn get(&self) -> &T {
        // SAFETY: it lives until the method ends.
        unsafe { &*self.0 }
    }
}

impl<T> Drop for CalleeArgument<T> {
    fn drop(&mut self) {
        if self.1 == Abi::Microsoft {
            // SAFETY: it is the callee's, and is not used again.
            unsafe { self.0.drop_in_place() }
        }
    }
}
