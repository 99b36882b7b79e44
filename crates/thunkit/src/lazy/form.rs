//! All that differs between the single-threaded form and the thread-safe one.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::primitives::AtomicUsize;
use super::{ForceError, wait};

/// The states of a node. Any other is the id of the thread that runs it, perhaps with [`wait::AWAITED`].
pub mod state {
    /// It holds its job.
    pub const PENDING: usize = 0;
    /// It holds its value.
    pub const FORCED: usize = 1;
    /// It holds nothing, as in the next two.
    pub const POISONED: usize = 2;
    pub const ABANDONED: usize = 3;
    pub const CIRCULAR: usize = 4;
    /// The least id of a thread.
    pub const RUNNING: usize = 8;
}

/// [`Local`] or [`Shared`].
pub trait Form: Words + 'static {}

/// The form of values that stay on one thread.
#[derive(Debug)]
pub enum Local {}

/// The form of values that threads share.
#[derive(Debug)]
pub enum Shared {}

impl Form for Local {}
impl Form for Shared {}

/// This form can keep the closure or iterator `C`. It is `'static`, and for [`Shared`] also `Send`.
pub trait Sends<C>: Form + sealed::Sends<C> {}
impl<C, F: Form + sealed::Sends<C>> Sends<C> for F {}

/// This form can keep a value of type `T`. It is `'static`, and for [`Shared`] also `Send` and `Sync`.
pub trait Shares<T>: Form + sealed::Shares<T> {}
impl<T, F: Form + sealed::Shares<T>> Shares<T> for F {}

/// Another crate could implement the public traits for a type of its own that is not `Send`, but not these.
mod sealed {
    pub trait Sends<C> {}
    impl<C> Sends<C> for super::Local {}
    impl<C: Send> Sends<C> for super::Shared {}

    pub trait Shares<T> {}
    impl<T> Shares<T> for super::Local {}
    impl<T: Send + Sync> Shares<T> for super::Shared {}
}

/// A form's counts and states. Loads acquire, and `decrement`, `exchange` and `publish` also release.
pub trait Words {
    type Word: From<usize>;
    /// Whether changing a word costs much more than reading it.
    const IS_ATOMIC: bool;

    fn load(word: &Self::Word) -> usize;
    /// Gives the old value, as does the next.
    fn increment(word: &Self::Word) -> usize;
    fn decrement(word: &Self::Word) -> usize;
    fn exchange(word: &Self::Word, old: usize, new: usize) -> Result<usize, usize>;

    /// The state of a node that this thread runs.
    fn running() -> usize;
    /// Ends such a state.
    fn publish(state: &Self::Word, new: usize);
    /// Waits for a node that was seen running. It may return early.
    fn wait(state: &Self::Word) -> Result<(), ForceError>;
}

impl Words for Local {
    type Word = Cell<usize>;
    const IS_ATOMIC: bool = false;

    #[inline(always)]
    fn load(word: &Cell<usize>) -> usize {
        word.get()
    }

    #[inline(always)]
    fn increment(word: &Cell<usize>) -> usize {
        word.replace(word.get() + 1)
    }

    #[inline(always)]
    fn decrement(word: &Cell<usize>) -> usize {
        word.replace(word.get() - 1)
    }

    #[inline(always)]
    fn exchange(word: &Cell<usize>, old: usize, new: usize) -> Result<usize, usize> {
        if word.get() == old { Ok(word.replace(new)) } else { Err(word.get()) }
    }

    #[inline(always)]
    fn running() -> usize {
        state::RUNNING
    }

    #[inline(always)]
    fn publish(state: &Cell<usize>, new: usize) {
        state.set(new);
    }

    fn wait(_: &Cell<usize>) -> Result<(), ForceError> {
        Err(ForceError::Cycle)
    }
}

impl Words for Shared {
    type Word = AtomicUsize;
    const IS_ATOMIC: bool = true;

    #[inline(always)]
    fn load(word: &AtomicUsize) -> usize {
        word.load(Acquire)
    }

    #[inline(always)]
    fn increment(word: &AtomicUsize) -> usize {
        word.fetch_add(1, Relaxed)
    }

    #[inline(always)]
    fn decrement(word: &AtomicUsize) -> usize {
        word.fetch_sub(1, AcqRel)
    }

    #[inline(always)]
    fn exchange(word: &AtomicUsize, old: usize, new: usize) -> Result<usize, usize> {
        word.compare_exchange(old, new, AcqRel, Acquire)
    }

    #[inline(always)]
    fn running() -> usize {
        wait::this_thread()
    }

    #[inline(always)]
    fn publish(state: &AtomicUsize, new: usize) {
        if state.swap(new, AcqRel) & wait::AWAITED != 0 {
            wait::wake();
        }
    }

    fn wait(state: &AtomicUsize) -> Result<(), ForceError> {
        wait::wait(state)
    }
}
