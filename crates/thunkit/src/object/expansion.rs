//! What `classes!` and `#[implement]` expand to uses.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::marker::{PhantomData, PhantomPinned};
use std::panic::RefUnwindSafe;
use std::sync::OnceLock;
use std::{any, mem, process, ptr, thread};

use super::bridge::bridge;
use super::outline::Outline;
use super::{
    Class, ClassBuilder, Definition, DefinitionBuilder, Implementation, Interface, Lowered, MemberPointer,
    Method,
};
use crate::{Callback, Error, Kind, ReprC, Signature, Target, Type};

/// The only field of an [`Interface`]. It cannot be made, and keeps it on one thread.
#[repr(C)]
pub struct Opaque(UnsafeCell<[u8; 0]>, PhantomData<(*mut u8, PhantomPinned)>);

impl RefUnwindSafe for Opaque {}

/// Where a base is in a Rust type's object. Each place gets its own shims, which are its adjustor thunks.
pub trait Place {
    /// The offset.
    const OFFSET: usize;
}

/// The direct base with this index of `T`'s class.
pub struct Direct<T, const INDEX: usize>(PhantomData<T>);

impl<T: Implementation, const INDEX: usize> Place for Direct<T, INDEX> {
    const OFFSET: usize = T::OUTLINE.offsets[INDEX] as usize;
}

/// The direct base with this index of the class at `P`.
pub struct Within<P, I, const INDEX: usize>(PhantomData<(P, I)>);

impl<P: Place, I: Interface, const INDEX: usize> Place for Within<P, I, INDEX> {
    const OFFSET: usize = P::OFFSET + I::OUTLINE.offsets[INDEX] as usize;
}

/// The functions that a Rust type gives to methods: the class's offset, the method's index, and the shim.
pub type Shims = Vec<(usize, &'static Class, usize, *const c_void)>;

/// A class that `T` has the methods for.
///
/// # Safety
/// The shims are those of the methods.
pub unsafe trait ImplementedBy<T>: Interface {
    /// Adds the shims of the class at `P` and of its bases.
    fn shims<P: Place>(shims: &mut Shims);

    /// Gives the fields of the class and of its bases their first values.
    ///
    /// # Safety
    /// `this` is memory for the class.
    unsafe fn initialise(this: *mut c_void);
}

/// The type of a parameter or a result. Pointers differ by what they point to, as overloads need.
pub fn type_of<T: ReprC>() -> Type {
    let ty = T::c_type();
    let name = any::type_name::<T>();
    assert!(!matches!(ty.kind(), Kind::Array(..)), "C++ cannot pass `{name}` by value; write a pointer");
    if ty.pointee().is_some() {
        Type::opaque(name).pointer(Target::HOST).unwrap_or(ty).named(name)
    } else {
        ty
    }
}

/// Asks whether a result points to a class: `(&Pointee::<T>::NEW).outline()` finds one of two traits.
pub struct Pointee<T>(PhantomData<T>);

impl<T> Pointee<T> {
    /// The question.
    pub const NEW: Self = Self(PhantomData);
}

/// The answer for a class.
pub trait IsClass {
    /// Its outline.
    fn outline(&self) -> Option<&'static Outline>;
}

impl<T: Interface> IsClass for Pointee<T> {
    fn outline(&self) -> Option<&'static Outline> {
        Some(T::OUTLINE)
    }
}

/// The answer for anything else.
pub trait IsNoClass {
    /// None.
    fn outline(&self) -> Option<&'static Outline> {
        None
    }
}

impl<T> IsNoClass for &Pointee<T> {}

/// Describes a method.
pub fn method(name: &str, result: Type, parameters: Vec<Type>, returned: Option<&Outline>) -> Method {
    let signature =
        Signature::new(Target::HOST, result, parameters).unwrap_or_else(|error| panic!("`{name}`: {error}"));
    let method = Method::new(signature.with_name(name, None));
    returned.into_iter().fold(method, |method, class| method.returning_lineage(class.lineage(0)))
}

/// An address as a function pointer.
///
/// # Safety
/// `F` is its type.
#[inline(always)]
pub unsafe fn function<F>(address: *const c_void) -> F {
    // SAFETY: as the caller promises.
    unsafe { mem::transmute_copy(&address) }
}

/// How Rust calls one method: as a function of the portable form.
pub struct Site(OnceLock<(MemberPointer, Option<Callback>)>);

impl Site {
    /// One that has not been used.
    #[allow(clippy::declare_interior_mutable_const, reason = "it starts a static")]
    pub const NEW: Self = Self(OnceLock::new());

    /// The function for the method with this index, and its `this`.
    ///
    /// # Safety
    /// The site is always used for that method.
    #[inline]
    pub unsafe fn resolve<I: Interface>(&self, object: &I, index: usize) -> (*const c_void, *mut c_void) {
        let (pointer, _) =
            self.0.get_or_init(|| Self::prepare(I::class(), index).unwrap_or_else(|error| panic!("{error}")));
        // SAFETY: the object is of the pointer's class.
        unsafe { pointer.resolve(object.as_ptr().cast()) }
    }

    fn prepare(class: &Class, index: usize) -> Result<(MemberPointer, Option<Callback>), Error> {
        let member = class.own_member(&class.methods()[index]);
        let (pointer, signature) = (MemberPointer::to_member(class, &member), member.method.signature());
        let (native, portable) = (Lowered::native(class.abi(), signature)?, Lowered::portable(signature)?);
        if native.agrees_with(&portable) {
            return Ok((pointer, None));
        }
        let bridge = bridge(signature, &portable, &native, pointer)?;
        Ok((MemberPointer::to_function(bridge.address(), 0), Some(bridge)))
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

/// The field with this index among the bases and fields of a class. Nothing drops it, and it may outlive any borrow.
///
/// # Safety
/// It is a `T`.
#[inline]
pub unsafe fn field<I: Interface, T: Copy + 'static>(object: &I, index: usize) -> &Cell<T> {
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
