//! C types and signatures from Rust's.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::LazyLock;

use crate::{Basic, Convention, Enumerator, RecordBuilder, Signature, Target, Type};

/// A Rust type that is laid out and passed as some C type. `#[derive(ReprC)]` implements it.
///
/// Every pointer and reference is `void *`. The derive refuses a layout that Rust may change:
///
/// ```compile_fail
/// #[derive(thunkit::ReprC)]
/// struct Point { x: f32, y: f32 }
/// ```
///
/// # Safety
/// [`Self::c_type`] has the type's size, alignment and fields.
pub unsafe trait ReprC {
    /// The C type.
    ///
    /// # Panics
    /// If it is past one of thunkit's limits, such as 128 levels of nesting.
    fn c_type() -> Type;
}

macro_rules! repr_c {
    ($(impl[$($generics:tt)*] $ty:ty => $made:expr;)*) => {$(
        // SAFETY: the Rust reference gives each of these the ABI of that C type.
        unsafe impl<$($generics)*> ReprC for $ty {
            fn c_type() -> Type {
                $made
            }
        }
    )*};
}

fn integer<T>(is_signed: bool) -> Type {
    Target::HOST
        .integer(size_of::<T>() as u64, is_signed)
        .expect("C has an integer of each size that Rust has")
}

pub(crate) static VOID_POINTER: LazyLock<Type> =
    LazyLock::new(|| <()>::c_type().pointer(Target::HOST).expect("`void` is not nested"));

fn pointer() -> Type {
    VOID_POINTER.clone()
}

macro_rules! integers {
    ($($ty:ty),*) => {
        repr_c!($(impl[] $ty => integer::<$ty>(<$ty>::MIN != 0);)*);
    };
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

repr_c! {
    impl[] () => Target::HOST.basic(Basic::Void);
    impl[] bool => Target::HOST.basic(Basic::Bool);
    impl[] f32 => Target::HOST.basic(Basic::Float);
    impl[] f64 => Target::HOST.basic(Basic::Double);
    impl[T] *const T => pointer();
    impl[T] *mut T => pointer();
    impl[T] &T => pointer();
    impl[T] &mut T => pointer();
    impl[T] NonNull<T> => pointer();
    impl[T] Option<&T> => pointer();
    impl[T] Option<&mut T> => pointer();
    impl[T] Option<NonNull<T>> => pointer();
    impl[T: ReprC] MaybeUninit<T> => T::c_type();
    impl[T: ReprC] ManuallyDrop<T> => T::c_type();
    impl[T: ReprC] std::cell::Cell<T> => T::c_type();
    impl[T: ReprC] std::cell::UnsafeCell<T> => T::c_type();
    impl[T: ?Sized] PhantomData<T> => finish::<Self>(RecordBuilder::structure(Target::HOST));
    impl[T: ReprC, const N: usize] [T; N] => T::c_type().array(N as u64).expect("the array is within thunkit's limits");
}

/// Lays out a derived struct or union, and makes sure that Rust agrees.
pub fn finish<T>(record: RecordBuilder) -> Type {
    let ty = record
        .build()
        .unwrap_or_else(|error| panic!("`{}` has no C type: {error}", std::any::type_name::<T>()));
    assert_eq!((ty.size(), ty.align()), (size_of::<T>() as u64, align_of::<T>() as u64));
    ty
}

/// The type of a derived `#[repr(transparent)]` struct with these fields.
pub fn transparent<const N: usize>(fields: [Type; N]) -> Type {
    fields.into_iter().max_by_key(|ty| (ty.size(), ty.align())).unwrap_or_else(PhantomData::<c_void>::c_type)
}

/// The type of a derived enum. `#[repr(C)]` does not say whether it is signed.
pub fn enumeration<T>(is_signed: Option<bool>, variants: &[(&str, i128)]) -> Type {
    let is_signed = is_signed.unwrap_or(variants.iter().any(|&(_, value)| value < 0));
    let enumerators = variants.iter().map(|&(name, value)| Enumerator { name: name.into(), value });
    integer::<T>(is_signed).enumeration(enumerators.collect()).expect("it is an integer")
}

/// A function pointer type of a C convention, whose types are all [`ReprC`].
///
/// One with a reference among its parameters is generic over a lifetime, and cannot be one. Use a pointer.
pub trait FnPointer: Copy + sealed::Sealed {
    /// Its signature.
    fn signature() -> Signature;
}

mod sealed {
    pub trait Sealed {}
}

/// The signature of a function pointer type, such as `extern "C" fn(i32) -> f64`.
///
/// # Panics
/// If it takes or returns an array by value, which no C function does.
pub fn signature_of<F: FnPointer>() -> Signature {
    F::signature()
}

fn signature(convention: Convention, result: Type, parameters: Vec<Type>) -> Signature {
    assert!(
        parameters.iter().all(|ty| !matches!(ty.kind(), crate::Kind::Array(..))),
        "C cannot pass an array by value"
    );
    let signature =
        Signature::new(Target::HOST, result, parameters).and_then(|it| it.with_convention(convention));
    signature.unwrap_or_else(|error| panic!("{error}"))
}

macro_rules! fn_pointer {
    ($convention:expr, [$($parameter:ident)*], $ty:ty $(, $variadic:ident)?) => {
        impl<R, $($parameter),*> sealed::Sealed for $ty {}

        impl<R: ReprC, $($parameter: ReprC),*> FnPointer for $ty {
            fn signature() -> Signature {
                signature($convention, R::c_type(), vec![$($parameter::c_type()),*])$(.$variadic())?
            }
        }

        repr_c! {
            impl[R, $($parameter),*] $ty => pointer();
            impl[R, $($parameter),*] Option<$ty> => pointer();
        }
    };
}

macro_rules! safe_and_unsafe {
    ($abi:literal, $convention:expr, $($name:ident $parameter:ident)*) => {
        fn_pointer!($convention, [$($parameter)*], extern $abi fn($($parameter),*) -> R);
        fn_pointer!($convention, [$($parameter)*], unsafe extern $abi fn($($parameter),*) -> R);
    };
}

macro_rules! fn_pointers {
    () => {
        crate::for_each_convention!(safe_and_unsafe,);
    };
    ($($name:ident $parameter:ident)+) => {
        crate::for_each_convention!(safe_and_unsafe, $($name $parameter)+);
        #[cfg(target_arch = "x86")]
        safe_and_unsafe!("fastcall", Convention::Fastcall, $($name $parameter)+);
        #[cfg(target_arch = "x86")]
        safe_and_unsafe!("thiscall", Convention::Thiscall, $($name $parameter)+);
        fn_pointer!(Target::HOST.conventions()[0], [$($parameter)+], unsafe extern "C" fn($($parameter,)+ ...) -> R, variadic);
    };
}

crate::for_each_arity!(fn_pointers);
