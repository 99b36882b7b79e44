//! Objects as Rust holds them: [`Object`], [`This`] and [`Owned`].

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::{fmt, process, thread};

use super::interface::{Opaque, Outline, Place, Shims};
use super::{ClassBuilder, Definition, DefinitionBuilder, Guid, Implementation, Interface, MemberPointer};
use crate::{Error, ReprC};

/// A whole C++ object whose methods are those of `T`. It dereferences to the Rust value in it.
#[repr(C)]
pub struct This<T>(Opaque, PhantomData<Cell<T>>);

impl<T: Implementation> This<T> {
    /// One of the object's bases, direct or not. It does not compile unless there is exactly one.
    #[inline]
    pub fn base<B: Interface>(&self) -> &B {
        // SAFETY: the base is there.
        unsafe { &*self.address().byte_add(const { T::OUTLINE.offset_of(B::OUTLINE) }).cast() }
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
        ManuallyDrop::new(self).base::<B>().as_ptr()
    }

    /// Takes it back.
    ///
    /// # Safety
    /// The pointer is from [`Self::into_raw`] on an `Object<T>`, and nothing else owns it now.
    pub unsafe fn from_raw<B: Interface>(base: *mut B) -> Self {
        // SAFETY: as the caller promises.
        Self(
            unsafe { NonNull::new_unchecked(base.byte_sub(const { T::OUTLINE.offset_of(B::OUTLINE) })) }
                .cast(),
            PhantomData,
        )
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
        let (function, this) =
            MemberPointer { function: ptr::null(), entry, adjustment: identity as isize }.resolve(object);
        (super::interface::function(function), this)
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
    /// The object, or a reference to it, is the caller's to give.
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
    pub fn query<From: Interface>(object: &From) -> Option<Self> {
        type Query = unsafe extern "C-unwind" fn(*mut c_void, &Guid, &mut *mut c_void) -> i32;
        let (guid, mut found) = (const { I::OUTLINE.guid.expect("the class has no GUID") }, ptr::null_mut());
        // SAFETY: it is a live COM object, which gives a reference if it succeeds.
        unsafe {
            let (query, this) =
                unknown::<Query>(object.as_ptr().cast(), Owned::<From>::IDENTITY, QUERY_INTERFACE);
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

/// Runs a method for C++. An exception of C++'s own passes, but a panic ends the process: C++ may have been
/// compiled without exceptions, and a `catch (...)` cannot end one.
#[inline(always)]
pub fn stop_panics<R>(method: impl FnOnce() -> R) -> R {
    struct Unwinding;

    impl Drop for Unwinding {
        #[cold]
        #[inline(never)]
        fn drop(&mut self) {
            if thread::panicking() {
                eprintln!("thunkit: a panic cannot leave a virtual method");
                process::abort();
            }
        }
    }

    let unwinding = Unwinding;
    let result = method();
    mem::forget(unwinding);
    result
}

/// The field with this index among the bases and fields of a class.
///
/// # Safety
/// It is a `T`.
#[inline]
pub unsafe fn field<I: Interface, T>(object: &I, index: usize) -> &Cell<T> {
    // SAFETY: as the caller promises. The reference cannot leave its thread.
    unsafe { &*object.as_ptr().byte_add(I::OUTLINE.offsets[index] as usize).cast() }
}

/// Gives the definition of a Rust type's class, and makes it on first use.
///
/// # Safety
/// The builder and the shims are `T`'s.
pub unsafe fn define<T: Implementation>(
    made: &'static OnceLock<Definition>,
    describe: fn(&Outline) -> (ClassBuilder, Shims),
) -> Result<&'static Definition, Error> {
    unsafe extern "C-unwind" fn drop_value<T: Implementation>(object: *mut c_void, _: *mut c_void) {
        // SAFETY: an object is destroyed once.
        stop_panics(|| unsafe { object.byte_add(T::VALUE_OFFSET).cast::<T>().drop_in_place() })
    }
    if let Some(definition) = made.get() {
        return Ok(definition);
    }
    let (builder, shims) = describe(T::OUTLINE);
    let value = u8::c_type().array(size_of::<T>() as u64)?.aligned(align_of::<T>() as u64)?;
    let class = builder.field("value", value).build()?;
    assert_eq!(
        (class.fields()[0].offset, class.ty().size()),
        (T::VALUE_OFFSET as u64, T::OUTLINE.extent.size)
    );
    let mut builder = DefinitionBuilder::new(&class).destructor(drop_value::<T>, ptr::null_mut());
    for (offset, base, index, shim) in shims {
        builder.shim(base.own_member(&base.methods()[index]).moved(offset as u64), shim);
    }
    let definition = builder.build()?;
    Ok(made.get_or_init(|| definition))
}
