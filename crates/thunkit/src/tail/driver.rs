//! What `#[tail_calls]` expands to uses.
//!
//! A function's *step* runs its body, drops its locals, and only then makes the call that the body ended with.
//! While the stack is shallow it just calls, which an optimiser turns into a jump. Otherwise it *parks* the
//! call in its driver and returns, and the driver makes it.

use std::marker::{PhantomData, PhantomPinned};
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use thunkit_engine::arch::stack_pointer;

/// How far below its driver a step may be and still call the next.
const ALLOWANCE: usize = 1024;

/// A step's result, or `None` if it parked a call.
pub type Outcome<R> = Option<R>;

/// The loop of a chain of tail calls, whose arguments outlive `'chain`.
pub struct Driver<'chain, R> {
    limit: usize,
    /// Room for a parked call, and the function that takes it out and makes it.
    buffer: *mut u8,
    capacity: usize,
    resume: Option<unsafe fn(Pin<&mut Self>) -> Outcome<R>>,
    /// It is invariant: a shorter lifetime would let a call that borrows a step's locals be parked.
    chain: PhantomData<*mut &'chain ()>,
    /// Swapping two drivers would take one away from its buffer.
    _pinned: PhantomPinned,
}

/// A step's first parameter.
pub type Handle<'driver, 'chain, R> = Pin<&'driver mut Driver<'chain, R>>;

/// A step's parameter. Its type says, with no lifetime to name, that the value outlives the chain.
#[repr(transparent)]
pub struct Argument<'chain, T>(pub T, PhantomData<&'chain T>);

/// Wraps a value.
#[inline(always)]
pub fn argument<'chain, T>(value: T) -> Argument<'chain, T> {
    Argument(value, PhantomData)
}

/// Runs a chain from its first step.
#[inline]
pub fn drive<'chain, R>(first: impl FnOnce(Handle<'_, 'chain, R>) -> Outcome<R>) -> R {
    drive_with::<[usize; 16], R>(first)
}

/// The same, with room for a `Room`.
#[inline]
fn drive_with<'chain, Room, R>(first: impl FnOnce(Handle<'_, 'chain, R>) -> Outcome<R>) -> R {
    let mut room = MaybeUninit::<Room>::uninit();
    let limit = stack_pointer().saturating_sub(ALLOWANCE);
    let (buffer, capacity) = (room.as_mut_ptr().cast(), size_of::<Room>());
    let mut driver =
        pin!(Driver { limit, buffer, capacity, resume: None, chain: PhantomData, _pinned: PhantomPinned });
    let mut outcome = first(driver.as_mut());
    loop {
        if let Some(result) = outcome {
            return result;
        }
        // SAFETY: the driver is not moved, and `park` stored the function with the call that it takes out.
        outcome = unsafe {
            let resume = driver.as_mut().get_unchecked_mut().resume.take();
            resume.expect("a step returns a result or parks a call")(driver.as_mut())
        };
    }
}

impl<'chain, R> Driver<'chain, R> {
    #[inline(always)]
    fn place<F>(&self) -> *mut F {
        self.buffer.map_addr(|address| address.next_multiple_of(align_of::<F>())).cast()
    }

    /// A call that is too large gets a driver of its own with twice the room, so that few are ever nested.
    #[cold]
    #[inline(never)]
    fn park<F: FnOnce(Pin<&mut Self>) -> Outcome<R> + 'chain>(self: Pin<&mut Self>, call: F) -> Outcome<R> {
        unsafe fn resume<'chain, R, F: FnOnce(Handle<'_, 'chain, R>) -> Outcome<R>>(
            driver: Handle<'_, 'chain, R>,
        ) -> Outcome<R> {
            // SAFETY: the call is there, and is taken out once.
            (unsafe { driver.place::<F>().read() })(driver)
        }
        if size_of::<F>() != 0 && size_of::<F>() + align_of::<F>() > self.capacity {
            return Some(drive_with::<[F; 2], R>(call));
        }
        // SAFETY: it fits, and outlives the driver, which is not moved.
        unsafe {
            self.place::<F>().write(call);
            self.get_unchecked_mut().resume = Some(resume::<R, F>);
        }
        None
    }
}

/// The call that a body ended with.
pub trait Next<'chain, R> {
    /// Makes it, or parks it.
    fn go(self, driver: Handle<'_, 'chain, R>) -> Outcome<R>;
}

/// The call of one site, or that of a later one.
pub enum Site<F, Later> {
    /// This one.
    Here(F),
    /// A later one.
    Later(Later),
}

/// What follows the last site.
pub enum NoSite {}

impl<'chain, R> Next<'chain, R> for NoSite {
    fn go(self, _: Handle<'_, 'chain, R>) -> Outcome<R> {
        match self {}
    }
}

impl<'chain, R, F: FnOnce(Handle<'_, 'chain, R>) -> Outcome<R> + 'chain, Later: Next<'chain, R>>
    Next<'chain, R> for Site<F, Later>
{
    #[inline(always)]
    fn go(self, driver: Handle<'_, 'chain, R>) -> Outcome<R> {
        match self {
            Self::Here(call) if stack_pointer() >= driver.limit => call(driver),
            Self::Here(call) => driver.park(call),
            Self::Later(later) => later.go(driver),
        }
    }
}

/// Gives a closure the type of a call.
#[inline(always)]
pub fn pending<'chain, R, F: FnOnce(Handle<'_, 'chain, R>) -> Outcome<R>>(
    _: &Driver<'chain, R>,
    call: F,
) -> F {
    call
}

/// Runs a body, and drops its locals. It gives `None` if the body stopped at a tail call.
///
/// A body is an `async` block, because that can be left with no result, while `return` and `?` keep their
/// meaning, even inside other macros.
#[inline(always)]
pub fn run<R>(body: impl Future<Output = R>) -> Option<R> {
    match pin!(body).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    }
}

/// Awaiting it leaves a body.
#[inline(always)]
pub fn stop() -> impl Future<Output = NoSite> {
    std::future::pending()
}
