//! What x86-64 and i686 share.

#[cfg(feature = "compile")]
#[allow(dead_code, reason = "each of the two uses most of it")]
pub mod encode;
pub mod processor;
#[cfg(feature = "compile")]
pub mod step;
pub mod vectors;

/// Empties the x87's stack, where a function may have left a result that its call did not expect.
pub fn forget_result() {
    // SAFETY: every register that it changes is declared.
    unsafe { core::arch::asm!("emms", clobber_abi("C"), options(nomem, nostack)) }
}
