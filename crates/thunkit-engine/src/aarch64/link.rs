//! The binder and the counted frame. Each is entered with the link in `x17`.

use core::arch::{asm, naked_asm};

use super::adapter::AFTER_GUARDED_CALL;
use super::geometry::STACK_ARGUMENTS;
use crate::link::{BUCKET_BITS, HASH_FACTOR, Reason, offset};
use crate::{Code, epilogue, os, prologue};

/// Whether a thread's loads are seen in the order of its program.
pub const ORDERS_LOADS: bool = false;

/// The body of a naked function that is the slot of a static that starts with a link.
#[doc(hidden)]
#[macro_export]
macro_rules! link_stub {
    ($link:path) => {
        ::core::arch::naked_asm!(
            "bti c; adrp x17, :got:{link}; ldr x17, [x17, :got_lo12:{link}]; ldr x16, [x17, {target}]; br x16",
            link = sym $link,
            target = const $crate::link::TARGET,
        )
    };
}

/// The target of a link that is bound to a function.
pub(crate) fn target_for(function: Code) -> Code {
    function
}

/// An address that no other live thread has.
#[inline]
pub fn thread_pointer() -> usize {
    let address;
    // SAFETY: it only reads the register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) address, options(nomem, nostack, preserves_flags)) };
    address
}

/// Assembly that repeats a line for `n` up to 15, or up to 23.
macro_rules! each {
    ($($more:literal)?; $line:expr) => {
        concat!(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", $($more,)? "\n", $line, "\n.endr")
    };
    (vector $line:expr) => {
        each!(", 16, 17, 18, 19, 20, 21, 22, 23"; $line)
    };
}

/// Saves the registers, calls the link's resolver, restores them, and jumps to what that gave.
///
/// The vector conventions pass or preserve vector registers 0 to 23 whole, and with SVE every predicate.
/// The kernel answers the `mrs` that asks about SVE.
///
/// ```text
///   x29 +  24    whether there is SVE
///   x29 +  16    x18
///   x29 - 128    x0 to x15
///   sp           the vectors, and then the predicates
/// ```
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn binder<const REASON: u32>() {
    naked_asm!(
        ".p2align 4; .arch_extension sve; .cfi_startproc",
        prologue!(),
        "sub sp, sp, 128",
        each!(; "str x\\n, [sp, 8 * \\n]"),
        "mrs x9, id_aa64pfr0_el1; ubfx x9, x9, 32, 4; stp x18, x9, [x29, 16]; cbnz x9, 2f",
        "sub sp, sp, 24 * 16",
        each!(vector "str q\\n, [sp, 16 * \\n]"),
        "b 3f; 2: addvl sp, sp, -26",
        each!(vector "str z\\n, [sp, \\n, mul vl]"),
        each!(; "str p\\n, [sp, 192 + \\n, mul vl]"),
        "3: mov x0, x17; mov w1, {reason}; ldr x16, [x17, {resolver}]; blr x16; mov x16, x0",
        "ldp x18, x9, [x29, 16]; cbnz x9, 4f",
        each!(vector "ldr q\\n, [sp, 16 * \\n]"),
        "b 5f; 4:",
        each!(vector "ldr z\\n, [sp, \\n, mul vl]"),
        each!(; "ldr p\\n, [sp, 192 + \\n, mul vl]"),
        "5:",
        each!(; "ldur x\\n, [x29, 8 * \\n - 128]"),
        "mov sp, x29",
        epilogue!("br x16"),
        ".cfi_endproc; .arch_extension nosve",
        reason = const REASON,
        resolver = const offset::RESOLVER,
    )
}

/// Counts a call in, makes it, and counts it out. It is guarded as an adapter's frame is, with no plan.
///
/// ```text
///   x29 -  8    the visitor
///   x29 - 16    null
///   x29 - 24    the visit
///   sp          a copy of the stack arguments
/// ```
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn counted<const COPIES: bool>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc; .cfi_personality 0x1b, {personality}; .cfi_remember_state",
        "bti c; ldr x9, [x17, {data}]; ldr x10, [x9]; mrs x11, tpidr_el0",
        "mov w12, {factor} & 0xffff; movk w12, {factor} >> 16, lsl 16",
        "mul w12, w11, w12; lsr w12, w12, 32 - {bits}; ldr x10, [x10, x12, lsl 3]",
        "2: cbz x10, 7f; ldr x12, [x10]; cmp x12, x11; b.ne 6f",
        prologue!(),
        "ldr x11, [x9, {visit}]; add x11, x10, x11; stp xzr, x11, [sp, -32]!; stp xzr, x10, [x29, -16]",
        "ldr x12, [x11]; add x12, x12, 1; str x12, [x11]",
        ".if {copies}",
        "ldr x10, [x9, {stack}]; ldr x11, [x9, {align}]; sub x12, sp, x10; neg x11, x11; and x12, x12, x11",
        // The copy goes downwards, and so touches each page on its way.
        "mov sp, x12; add x12, x29, {arguments}",
        "3: subs x10, x10, 8; ldr x11, [x12, x10]; str x11, [sp, x10]; b.ne 3b",
        ".endif",
        "add x16, x17, {callee}; ldar x16, [x16]; blr x16; .inst {marker}",
        "ldur x10, [x29, -8]; ldur x11, [x29, -24]",
        "ldr x12, [x10, {clock}]; add x12, x12, 1; str x12, [x10, {clock}]; str x12, [x11, {left_at}]",
        "ldr x12, [x11]; sub x12, x12, 1; stlr x12, [x11]",
        "mov sp, x29",
        epilogue!(),
        ".cfi_restore_state",
        "6: ldr x10, [x10, {next}]; b 2b",
        "7: adrp x16, :got:{stranger}; ldr x16, [x16, :got_lo12:{stranger}]; br x16",
        ".cfi_endproc",
        copies = const COPIES as u8,
        arguments = const STACK_ARGUMENTS,
        factor = const HASH_FACTOR,
        bits = const BUCKET_BITS,
        data = const offset::DATA,
        callee = const offset::CALLEE,
        visit = const offset::VISIT,
        stack = const offset::STACK,
        align = const offset::ALIGN,
        next = const offset::NEXT,
        clock = const offset::CLOCK,
        left_at = const offset::LEFT_AT,
        stranger = sym binder::<{ Reason::Stranger as u32 }>,
        marker = const AFTER_GUARDED_CALL,
        personality = sym os::personality,
    )
}
