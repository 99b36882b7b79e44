//! Runs plans. This crate is the inside of thunkit, and its interface changes freely.
//!
//! A *frame* is assembly in the library's text, with unwind data. It reserves stack and calls a *leaf*,
//! which moves the arguments and jumps to the target. A leaf is the interpreter until its plan is hot,
//! and generated code from then on. A *slot* gives a thunk an address of its own.
//!
//! The engine has no allocator, so running a plan cannot call one.

#![no_std]

pub mod adapter;
mod addition;
mod arena;
mod bound;
pub mod chain;
mod closure;
#[cfg(feature = "compile")]
mod code;
mod counters;
#[cfg(feature = "compile")]
mod hot;
mod interpret;
pub mod layout;
pub mod link;
mod policy;
mod prepared;
mod slots;
mod stage;
mod table;
pub mod tail;

#[cfg_attr(not(feature = "compile"), path = "promote_never.rs")]
mod promote;

#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86", path = "i686/mod.rs")]
pub mod arch;
#[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
mod x86;

#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
pub mod os;

pub use adapter::{Adapted, Adapting};
pub use addition::Addition;
pub use bound::{Bound, Route, Target, reserve_bound_slots};
pub use closure::{CLOSURE_SLOTS, Closure, Handler};
#[cfg(feature = "compile")]
pub use code::Leaves;
pub use counters::{Counters, counters};
pub use policy::{Tier, freeze, is_frozen};
pub use prepared::Prepared;
#[cfg(feature = "compile")]
pub use prepared::listing;
pub use promote::compile_now;
pub use slots::{Cell, Pool};
pub use stage::{Room, Stage, Staged, discard_result};
pub use table::intern;

/// The address of some code.
pub type Code = *const ();
