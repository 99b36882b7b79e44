//! The engine as a whole: what it has done, and getting it ready for a sandbox.
//!
//! A signature is interpreted until it is hot, and then compiled, which takes two kinds of system call:
//! `mmap` and `mprotect`. A program that is about to forbid those does its compiling first:
//!
//! ```
//! use thunkit::{Callback, Caller, Signature, Value, engine};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let signature = Signature::parse("int twice(int)")?;
//! let caller = Caller::new(signature.clone())?;
//! caller.compile();
//! engine::reserve_slots(100)?;
//! engine::freeze();
//!
//! // From here on the engine makes no system call.
//! let twice = Callback::new(signature, |arguments| match arguments {
//!     [Value::Int(number)] => Value::Int(2 * number),
//!     _ => unreachable!(),
//! })?;
//! // SAFETY: the callback has the caller's signature.
//! assert_eq!(unsafe { caller.call(twice.address(), &[21.into()]) }?, Value::Int(42));
//! assert_eq!(engine::counters().seen, 1);
//! # Ok(()) }
//! ```

use std::sync::atomic::Ordering::Relaxed;

use thunkit_engine::CLOSURE_SLOTS;

use crate::Error;

/// What the engine has done so far. Signatures that are passed alike count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Signatures in the plan table.
    pub seen: u64,
    /// Those that have compiled code.
    pub compiled: u64,
    /// Those that were due to be compiled when the system refused new code, or the engine was frozen.
    pub refused: u64,
}

/// Reads the counters.
pub fn counters() -> Counters {
    let thunkit_engine::Counters { seen, compiled, refused } = thunkit_engine::counters();
    Counters { seen: seen.load(Relaxed), compiled: compiled.load(Relaxed), refused: refused.load(Relaxed) }
}

/// Makes sure that `count` more [`Callback`](crate::Callback)s can be made without a system call.
pub fn reserve_slots(count: usize) -> Result<(), Error> {
    if CLOSURE_SLOTS.reserve(count) { Ok(()) } else { Err(Error::Exhausted) }
}

/// Makes sure that `count` more thunks of any kind and signature can be made without a system call.
///
/// There are up to 21 kinds of slot, for the places that a context can go, and this reserves that many of each.
pub fn reserve_closure_slots(count: usize) -> Result<(), Error> {
    if thunkit_engine::reserve_bound_slots(count) { Ok(()) } else { Err(Error::Exhausted) }
}

/// Stops the engine from making system calls, for good.
///
/// Compiled signatures stay compiled, and others are interpreted. Making a [`Caller`](crate::Caller) or a
/// [`Callback`](crate::Callback) still uses Rust's allocator.
pub fn freeze() {
    thunkit_engine::freeze();
}
