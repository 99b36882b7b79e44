//! i686: the frames, the leaves in the library's text, the leaf compilers and the slots.
//!
//! A convention may have an argument in every register that a callee may change. So a slot pushes `eax`, and
//! puts the address of its record there. A frame saves `ebx`, `esi` and `edi`, which it and its leaves use.

pub(crate) mod adapter;
#[cfg(feature = "compile")]
mod compile;
mod context;
mod frames;
pub mod geometry;
mod leaves;
pub(crate) mod link;

pub use crate::x86::forget_result;
#[cfg(feature = "compile")]
pub(crate) use compile::{TRAP, compile, compile_leg, fuse};
pub use context::*;
pub(crate) use frames::TAIL_BELOW_FRAME;
pub use frames::{call, call_with_chain, closure_frame, staged, tail_frame};
pub(crate) use leaves::{RESOLVING_LEAF, interpreter};

pub use crate::x86::processor::{missing_for_vectors, publish_code};

/// This architecture's registers.
pub const MACHINE: thunkit_abi::Machine = thunkit_abi::Machine::I386;

/// The stack pointer.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only reads the register.
    unsafe { core::arch::asm!("mov {}, esp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}
