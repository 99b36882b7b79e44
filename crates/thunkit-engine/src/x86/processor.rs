//! What the processor and the operating system support, after section 14.3 of Intel's manual, volume 1.

use core::arch::asm;
#[cfg(target_arch = "x86")]
use core::arch::x86::__cpuid_count;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64::__cpuid_count;

/// The name of the feature that vector registers of this many bytes need, if it is missing.
#[inline]
pub fn missing_for_vectors(width: usize) -> Option<&'static str> {
    match width {
        ..=16 => None,
        32 => (widest_vector() < 32).then_some("AVX"),
        _ => (widest_vector() < 64).then_some("AVX-512"),
    }
}

/// Lets the processor run bytes that were just written, which on x86 takes nothing.
///
/// # Safety
/// They are mapped.
#[inline]
pub unsafe fn publish_code(_start: *const u8, _len: usize) {}

#[cold]
#[allow(unused_unsafe, reason = "`__cpuid_count` is safe only in newer versions of Rust")]
fn widest_vector() -> usize {
    const OSXSAVE_AND_AVX: u32 = 1 << 27 | 1 << 28;
    const AVX512F: u32 = 1 << 16;
    // The register state that the operating system saves.
    const YMM_STATE: u32 = 0b110;
    const ZMM_STATE: u32 = 0b1110_0110;
    // SAFETY: every processor that Rust runs on has `cpuid`, and OSXSAVE says that `xgetbv` works and that leaf 7 is not past the last.
    unsafe {
        if __cpuid_count(1, 0).ecx & OSXSAVE_AND_AVX != OSXSAVE_AND_AVX {
            return 16;
        }
        let saved: u32;
        asm!("xgetbv", in("ecx") 0, out("eax") saved, out("edx") _, options(nomem, nostack));
        if saved & ZMM_STATE == ZMM_STATE && __cpuid_count(7, 0).ebx & AVX512F != 0 {
            64
        } else if saved & YMM_STATE == YMM_STATE {
            32
        } else {
            16
        }
    }
}
