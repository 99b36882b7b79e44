//! The three kinds of closure, each with the check that C's calls of it need.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// An `FnOnce` whose parameters are the tuple `A`.
pub trait CallOnce<A, R> {
    /// Calls it.
    fn call_once_with(self, arguments: A) -> R;
}

/// An `FnMut` whose parameters are the tuple `A`.
pub trait CallMut<A, R> {
    /// Calls it.
    fn call_mut_with(&mut self, arguments: A) -> R;
}

/// An `Fn` whose parameters are the tuple `A`.
pub trait Call<A, R> {
    /// Calls it.
    fn call_with(&self, arguments: A) -> R;
}

/// Implements one of those for closures of these parameters.
macro_rules! call_by_tuple {
    ($own:ident $method:ident [$($receiver:tt)*] $this:ident $standard:ident, $($name:ident $ty:ident)*) => {
        impl<Body: $standard($($ty),*) -> R, R, $($ty),*> $own<($($ty,)*), R> for Body {
            #[inline(always)]
            fn $method($($receiver)* $this, ($($name,)*): ($($ty,)*)) -> R {
                $this($($name),*)
            }
        }
    };
}

macro_rules! calls {
    ($($name:ident $ty:ident)*) => {
        call_by_tuple!(CallOnce call_once_with [] self FnOnce, $($name $ty)*);
        call_by_tuple!(CallMut call_mut_with [&mut] self FnMut, $($name $ty)*);
        call_by_tuple!(Call call_with [&] self Fn, $($name $ty)*);
    };
}

crate::for_each_arity!(calls);

/// Something that a context leads to, and that can be called through a shared reference.
pub trait Body<A, R> {
    fn run(&self, arguments: A) -> R;
}

/// How a shim gets from its context to its body.
pub trait Access<A, R> {
    /// # Safety
    /// The context is what this kind of access expects, and the module's promises about calls are kept.
    unsafe fn enter(context: *mut u8, arguments: A) -> R;
}

/// The context is the body's address.
pub struct Direct<B>(PhantomData<B>);

impl<A, R, B: Body<A, R>> Access<A, R> for Direct<B> {
    #[inline(always)]
    unsafe fn enter(context: *mut u8, arguments: A) -> R {
        // SAFETY: as the caller promises. Any aligned address will do for a body of no size.
        unsafe { &*if size_of::<B>() == 0 { std::ptr::dangling() } else { context.cast_const().cast::<B>() } }
            .run(arguments)
    }
}

/// The context is the address of the body's address.
pub struct Indirect<B>(PhantomData<B>);

impl<A, R, B: Body<A, R>> Access<A, R> for Indirect<B> {
    #[inline(always)]
    unsafe fn enter(context: *mut u8, arguments: A) -> R {
        // SAFETY: as the caller promises.
        unsafe { Direct::<B>::enter(context.cast::<*mut u8>().read(), arguments) }
    }
}

/// An `Fn`, as an [`Environment`](super::Environment) holds it.
pub struct Shared<F>(pub(super) F);

impl<A, R, F: Call<A, R>> Body<A, R> for Shared<F> {
    #[inline(always)]
    fn run(&self, arguments: A) -> R {
        self.0.call_with(arguments)
    }
}

/// An `FnMut`, as an [`Environment`](super::Environment) holds it.
///
/// It is not `Sync`: whoever calls it from two threads has promised that they take turns. So the flag needs
/// no atomic exchange, which would cost more than the call.
pub struct Exclusive<F> {
    closure: UnsafeCell<F>,
    is_running: AtomicBool,
}

impl<F> Exclusive<F> {
    pub(super) fn new(closure: F) -> Self {
        Self { closure: closure.into(), is_running: false.into() }
    }
}

impl<A, R, F: CallMut<A, R>> Body<A, R> for Exclusive<F> {
    #[inline(always)]
    fn run(&self, arguments: A) -> R {
        struct Running<'a>(&'a AtomicBool);
        impl Drop for Running<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.store(false, Release);
            }
        }
        assert!(!self.is_running.load(Acquire), "an FnMut closure was called while it was already running");
        self.is_running.store(true, Relaxed);
        // A signal handler on this thread must see the flag before the closure changes.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        let _running = Running(&self.is_running);
        // SAFETY: the flag says that there is no other reference.
        unsafe { &mut *self.closure.get() }.call_mut_with(arguments)
    }
}

pub struct Once<F> {
    closure: UnsafeCell<Option<F>>,
    is_taken: AtomicBool,
}

impl<F> Once<F> {
    pub(super) fn new(closure: F) -> Self {
        Self { closure: Some(closure).into(), is_taken: false.into() }
    }
}

impl<A, R, F: CallOnce<A, R>> Body<A, R> for Once<F> {
    fn run(&self, arguments: A) -> R {
        // SAFETY: only the one call that sets the flag touches the closure.
        let take = || unsafe { (*self.closure.get()).take() };
        let closure = if self.is_taken.swap(true, Acquire) { None } else { take() };
        closure.expect("an FnOnce closure was called twice").call_once_with(arguments)
    }
}
