//! Calls that never grow the stack, in debug builds too, with no allocation and no `unsafe`.
//!
//! For tail calls from a callback to a C function, see [`TailCall`].
#![cfg_attr(feature = "derive", doc = include_str!("guide.md"))]

mod callback;
pub(crate) mod driver;

pub use callback::{RawTailHandler, TailCall};
#[cfg(feature = "derive")]
pub use thunkit_macros::{Pointer, call, pointer, tail, tail_calls};

#[cfg(all(doctest, feature = "derive"))]
#[doc = include_str!("../../../../docs/tail-calls.md")]
struct Manual;
