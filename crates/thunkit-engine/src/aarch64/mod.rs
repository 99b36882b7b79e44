//! AArch64: the frames, the leaves in the library's text, the leaf compiler and the slots.
//!
//! Whatever is reached indirectly starts with `bti c` or `paciasp`, and every indirect jump goes through
//! `x16`, which either accepts. Both are hints, so older processors ignore them.

pub(crate) mod adapter;
#[cfg(feature = "compile")]
mod compile;
#[cfg(feature = "compile")]
mod compile_leg;
mod context;
#[cfg(feature = "compile")]
mod encode;
mod frames;
pub mod geometry;
mod leaves;
pub(crate) mod link;
mod slots;
mod tail;

#[cfg(feature = "compile")]
pub(crate) use compile::{TRAP, compile};
#[cfg(feature = "compile")]
pub(crate) use compile_leg::{compile_leg, fuse};
pub use context::*;
pub use frames::{call, call_with_chain, closure_frame, staged};
pub(crate) use leaves::{RESOLVING_LEAF, interpreter};
pub use slots::*;
pub(crate) use tail::TAIL_BELOW_FRAME;
pub use tail::tail_frame;

/// This architecture's registers.
pub const MACHINE: thunkit_abi::Machine = thunkit_abi::Machine::AARCH64;

/// Every processor has the 128-bit registers that plans use.
#[inline]
pub fn missing_for_vectors(_width: usize) -> Option<&'static str> {
    None
}

/// Lets the processor run bytes that were just written.
///
/// It cleans the data cache and invalidates every core's instruction cache for them, as Arm's manual asks
/// under "Concurrent modification and execution of instructions". That also asks other cores for an `isb`,
/// to drop what they fetched before. They can have fetched nothing from a page that is not yet executable.
///
/// # Safety
/// They are mapped.
#[inline]
pub unsafe fn publish_code(start: *const u8, len: usize) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    // SAFETY: as the caller promises.
    unsafe { __clear_cache(start, start.add(len)) }
}

/// The stack pointer.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only reads the register.
    unsafe { core::arch::asm!("mov {}, sp", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}
