//! Moves to a new piece of stack when this one is nearly full.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::primitives::per_thread;

/// What a closure can count on between one call of `force` and the next.
const ROOM: usize = 256 << 10;
const PIECE: usize = 8 << 20;

per_thread! {
    /// The bytes of this thread's pieces.
    static ADDED: usize = 0;
}

/// Does the work with [`ROOM`] to spare. It gives `None` if the limit or the system refuses that.
#[inline(always)]
pub fn with_room<R>(limit: impl FnOnce() -> usize, work: impl FnOnce() -> R) -> Option<R> {
    if stacker::remaining_stack().is_some_and(|left| left >= ROOM) {
        Some(work())
    } else {
        grow(limit(), work)
    }
}

#[cold]
#[inline(never)]
fn grow<R>(limit: usize, work: impl FnOnce() -> R) -> Option<R> {
    let before = ADDED.with(|added| added.get());
    let after = before.checked_add(PIECE).filter(|&after| after <= limit)?;
    ADDED.with(|added| added.set(after));
    let mut has_started = false;
    // `stacker` panics when it gets no memory.
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        stacker::grow(PIECE, || {
            has_started = true;
            work()
        })
    }));
    ADDED.with(|added| added.set(before));
    match outcome {
        Err(panic) if has_started => resume_unwind(panic),
        outcome => outcome.ok(),
    }
}
