//! x86-64: the frames, the leaves in the library's text, the leaf compiler and the slots.

#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(windows), path = "unix.rs")]
mod system;

pub(crate) mod adapter;
#[cfg(feature = "compile")]
mod compile;
#[cfg(feature = "compile")]
mod compile_leg;
mod context;
mod frames;
pub mod geometry;
mod leaves;
pub(crate) mod link;
mod slots;
mod tail;

#[cfg(feature = "compile")]
use crate::x86::encode;
pub use crate::x86::forget_result;
pub use crate::x86::processor::{missing_for_vectors, publish_code};
#[cfg(feature = "compile")]
pub(crate) use compile::{TRAP, compile};
#[cfg(feature = "compile")]
pub(crate) use compile_leg::{compile_leg, fuse};
pub use context::*;
pub(crate) use frames::number;
pub use frames::{call, call_with_chain, closure_frame, staged};
pub(crate) use leaves::{RESOLVING_LEAF, interpreter};
pub use slots::*;
pub(crate) use tail::TAIL_BELOW_FRAME;
pub use tail::tail_frame;

/// This architecture's registers.
pub const MACHINE: thunkit_abi::Machine = thunkit_abi::Machine::X86_64;

/// The stack pointer.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only reads the register.
    unsafe { core::arch::asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}
