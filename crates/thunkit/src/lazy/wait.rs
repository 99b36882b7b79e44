//! Waits for a value that another thread is forcing, unless that thread is waiting for this one.
//!
//! A running node names its thread, and one list says which node each sleeping thread waits for. A thread
//! follows that trail before it sleeps. It holds the list's lock meanwhile, so no thread on the list can move,
//! and the last thread to join a circle is the one that finds it.

use std::ptr;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::ForceError;
use super::form::state::RUNNING;
use super::primitives::{AtomicUsize, Condvar, Mutex, per_process, per_thread};

/// Set in the state of a running node that a thread may be waiting for.
pub const AWAITED: usize = 1;

struct Sleeper {
    thread: usize,
    state: *const AtomicUsize,
}

// SAFETY: the pointer is to an atomic, which its thread borrows for as long as it is on the list.
unsafe impl Send for Sleeper {}

per_process!(SLEEPERS: Mutex<Vec<Sleeper>> = Mutex::new(Vec::new()););
per_process!(CHANGED: Condvar = Condvar::new(););

per_thread! {
    /// Only its address is used, which is even and at least [`RUNNING`].
    static IDENTITY: u32 = 0;
}

#[inline(always)]
pub fn this_thread() -> usize {
    IDENTITY.with(|identity| ptr::from_ref(identity).addr())
}

/// Sleeps until some awaited node has stopped running, if this one still runs.
#[cold]
pub fn wait(state: &AtomicUsize) -> Result<(), ForceError> {
    let thread = this_thread();
    let mut sleepers = SLEEPERS.lock().unwrap_or_else(PoisonError::into_inner);
    let marked = state.fetch_update(Relaxed, Relaxed, |old| (old >= RUNNING).then_some(old | AWAITED));
    let Ok(mut owner) = marked else { return Ok(()) };
    while let Some(sleeper) = sleepers.iter().find(|sleeper| sleeper.thread == owner & !AWAITED) {
        // SAFETY: the sleeper cannot return before it has the lock.
        owner = unsafe { &*sleeper.state }.load(Relaxed);
    }
    if owner & !AWAITED == thread {
        return Err(ForceError::Cycle);
    }
    sleepers.push(Sleeper { thread, state });
    sleepers = CHANGED.wait(sleepers).unwrap_or_else(PoisonError::into_inner);
    sleepers.retain(|sleeper| sleeper.thread != thread);
    Ok(())
}

#[cold]
pub fn wake() {
    // Whoever marked the node holds the lock until it sleeps.
    drop(SLEEPERS.lock());
    CHANGED.notify_all();
}
