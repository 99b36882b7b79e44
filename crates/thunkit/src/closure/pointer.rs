//! The function pointer types, and the shims that the compiler writes for each.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit, transmute};

use thunkit_engine::Code;

use super::body::Access;
use super::route;
use crate::{Convention, Target};

/// `unsafe extern "…" fn(…) -> R`, of a C convention and with at most 16 parameters.
pub trait UnsafePointer: Copy + Shims<Self::Arguments, Self::Result> {
    /// Its parameters, as a tuple.
    type Arguments;
    /// Its result.
    type Result;
    /// The same with a `void *` before the other parameters.
    type ContextFirst: Copy;
    /// The same with a `void *` after them.
    type ContextLast: Copy;
}

/// The same without `unsafe`.
pub trait SafePointer: Copy + Sealed {
    /// The type with `unsafe`.
    type Unsafe: UnsafePointer;
}

pub trait Sealed {}

/// The functions that go with a pointer type. It cannot be named outside, so nothing else implements it.
pub trait Shims<A, R> {
    const CONVENTION: Convention;
    /// An upper bound on the bytes of stack that its arguments take, and the strictest alignment.
    const EXTENT: (usize, usize);

    /// A function of this type that enters `X` with a null context.
    fn without_context<X: Access<A, R>>() -> Code;
    fn context_first<X: Access<A, R>>() -> Code;
    fn context_last<X: Access<A, R>>() -> Code;
    /// A function like [`Self::context_last`] that only tells [`route::note`] its context.
    fn probe() -> Code;

    /// # Safety
    /// `code` has this type, and it is sound to call it.
    unsafe fn call(code: Code, arguments: A) -> R;
    /// # Safety
    /// The same, for a function with a context last.
    unsafe fn call_with_context(code: Code, arguments: A, context: *mut u8) -> R;
}

/// # Safety
/// `P` is a function pointer type, and `code` is a function of it.
#[inline(always)]
pub(super) unsafe fn typed<P: Copy>(code: Code) -> P {
    // SAFETY: as the caller promises.
    unsafe { std::mem::transmute_copy(&code) }
}

const fn extent(layouts: &[(usize, usize)]) -> (usize, usize) {
    let (mut size, mut align, mut at) = (0, 1, 0);
    while at < layouts.len() {
        size += layouts[at].0 + layouts[at].1 + 8;
        align = if layouts[at].1 > align { layouts[at].1 } else { align };
        at += 1;
    }
    (size, align)
}

macro_rules! pointer {
    ($abi:literal, $convention:expr, $($name:ident $ty:ident)*) => {
        impl<R, $($ty),*> Sealed for extern $abi fn($($ty),*) -> R {}

        impl<R, $($ty),*> SafePointer for extern $abi fn($($ty),*) -> R {
            type Unsafe = unsafe extern $abi fn($($ty),*) -> R;
        }

        impl<R, $($ty),*> UnsafePointer for unsafe extern $abi fn($($ty),*) -> R {
            type Arguments = ($($ty,)*);
            type Result = R;
            type ContextFirst = unsafe extern $abi fn(*mut c_void, $($ty),*) -> R;
            type ContextLast = unsafe extern $abi fn($($ty,)* *mut c_void) -> R;
        }

        impl<R, $($ty),*> Shims<($($ty,)*), R> for unsafe extern $abi fn($($ty),*) -> R {
            const CONVENTION: Convention = $convention;
            const EXTENT: (usize, usize) = extent(&[$((size_of::<$ty>(), align_of::<$ty>())),*]);

            fn without_context<X: Access<($($ty,)*), R>>() -> Code {
                unsafe extern $abi fn shim<X: Access<($($ty,)*), R>, R, $($ty),*>($($name: $ty),*) -> R {
                    // SAFETY: the pointer's caller has promised that the closure may be called.
                    unsafe { X::enter(std::ptr::null_mut(), ($($name,)*)) }
                }
                shim::<X, R, $($ty),*> as Code
            }

            fn context_first<X: Access<($($ty,)*), R>>() -> Code {
                unsafe extern $abi fn shim<X: Access<($($ty,)*), R>, R, $($ty),*>(context: *mut u8, $($name: $ty),*) -> R {
                    // SAFETY: as above.
                    unsafe { X::enter(context, ($($name,)*)) }
                }
                shim::<X, R, $($ty),*> as Code
            }

            #[inline(always)]
            fn context_last<X: Access<($($ty,)*), R>>() -> Code {
                unsafe extern $abi fn shim<X: Access<($($ty,)*), R>, R, $($ty),*>($($name: $ty,)* context: *mut u8) -> R {
                    // SAFETY: as above.
                    unsafe { X::enter(context, ($($name,)*)) }
                }
                shim::<X, R, $($ty),*> as Code
            }

            #[inline(always)]
            fn probe() -> Code {
                // The arguments are markers, which are never read. `MaybeUninit` would say so, but on AArch64
                // rustc passes it otherwise than a struct that is aligned to 16.
                extern $abi fn probe<R, $($ty),*>($(_: ManuallyDrop<$ty>,)* context: usize) -> MaybeUninit<R> {
                    route::note(context);
                    MaybeUninit::uninit()
                }
                probe::<R, $($ty),*> as Code
            }

            #[inline(always)]
            unsafe fn call(code: Code, ($($name,)*): ($($ty,)*)) -> R {
                // SAFETY: as the caller promises.
                unsafe { transmute::<Code, Self>(code)($($name),*) }
            }

            #[inline(always)]
            unsafe fn call_with_context(code: Code, ($($name,)*): ($($ty,)*), context: *mut u8) -> R {
                // SAFETY: as the caller promises.
                unsafe { transmute::<Code, unsafe extern $abi fn($($ty,)* *mut u8) -> R>(code)($($name,)* context) }
            }
        }
    };
}

macro_rules! pointers {
    ($($parameters:tt)*) => {
        crate::for_each_convention!(pointer, $($parameters)*);
    };
}

crate::for_each_arity!(pointers);
