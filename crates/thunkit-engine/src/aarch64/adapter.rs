//! An adapter's frames, and the interpreter's leaves for its legs.
//!
//! They use no register but `x15` to `x17`, since a convention may name any other.
//!
//! ```text
//!   x29 + 32     the caller's stack arguments
//!   x29 -  8     the record
//!   x29 - 16     the plan
//!   x29 - 24     the room, while a guarded frame's target runs
//!   x29 - 176    x19 to x28 and d8 to d15, if they are saved
//!   sp           the room
//! ```

use core::arch::naked_asm;

use thunkit_abi::Register;
use thunkit_abi::program::{Saves, leg};

use super::geometry::STACK_ARGUMENTS;
use crate::adapter::{Calls, ROOM, interpret, offset};
use crate::layout::offset::PLAN;
use crate::{Code, epilogue, os, prologue};

/// `mov xzr, x29`, which follows the call of a guarded frame's target, and nothing else.
pub const AFTER_GUARDED_CALL: u32 = 0xaa1d_03ff;
pub const DWARF_FRAME_POINTER: i32 = 29;

/// `CALLS` is a [`Calls`].
#[unsafe(naked)]
unsafe extern "C" fn framed<const SAVES: bool, const CALLS: u8>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        ".if {calls} == 2; .cfi_personality 0x1b, {personality}; .endif",
        prologue!(),
        "sub sp, sp, 176 + {fixed}; ldr x16, [x17, {plan}]; stp x16, x17, [x29, -16]; mov x17, x16",
        ".if {saves}",
        ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28",
        "stur x\\n, [x29, 8 * (\\n - 19) - 176]; .cfi_offset x\\n, 8 * (\\n - 19) - 208",
        ".endr",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15",
        "stur d\\n, [x29, 8 * (\\n - 8) - 96]; .cfi_offset d\\n, 8 * (\\n - 8) - 128",
        ".endr",
        ".endif",
        ".if {calls} >= 2",
        "stur xzr, [x29, -24]; ldrb w16, [x17, {grows}]; cbnz w16, 5f",
        "2: ldr x16, [x17, {leaves}]; cbz x16, 3f; blr x16; ldur x17, [x29, -16]; 3:",
        ".endif",
        // What follows the target is looked up before it runs, since a target with none may free the plan.
        ".if {calls} == 2",
        "ldp x15, x16, [x17, {leaves} + 16]; orr x16, x15, x16; str x16, [x29, 16]",
        "cbz x15, 7f; mov x15, sp; stur x15, [x29, -24]; 7:",
        ".endif",
        "ldr x16, [x17, {leaves} + 8]; blr x16",
        ".if {calls} == 2",
        "stur xzr, [x29, -24]; ldr x15, [x29, 16]; cbz x15, 4f",
        "ldur x17, [x29, -16]; ldr x16, [x17, {leaves} + 16]; cbz x16, 6f; blr x16; 6:",
        ".endif",
        ".if {calls} == 1 || {calls} == 2",
        "ldur x17, [x29, -16]; ldr x16, [x17, {leaves} + 24]; cbz x16, 4f; blr x16",
        ".endif",
        "4: mov sp, x29",
        ".if {calls} == 3", epilogue!("br x17"), ".else", epilogue!(), ".endif",
        ".if {calls} >= 2",
        "5: ldr w15, [x17, {room}]; ldr w16, [x17, {align}]; sub x15, sp, x15; neg x16, x16; and x15, x15, x16",
        "8: ldr xzr, [sp]; sub sp, sp, 4096; cmp sp, x15; b.hi 8b; mov sp, x15; ldr xzr, [sp]; b 2b",
        ".endif",
        ".cfi_endproc",
        saves = const SAVES as u8,
        calls = const CALLS,
        fixed = const ROOM,
        plan = const PLAN,
        leaves = const offset::LEAVES,
        grows = const offset::GROWS,
        room = const offset::ROOM,
        align = const offset::ALIGN,
        personality = sym os::personality,
    )
}

pub(crate) fn frame(saves: Saves, calls: Calls) -> Code {
    match (saves, calls) {
        (Saves::Nothing, Calls::Target) => framed::<false, 0> as Code,
        (Saves::Nothing, Calls::TargetAndLast) => framed::<false, 1> as Code,
        (Saves::Nothing, Calls::Any) => framed::<false, 2> as Code,
        (Saves::Nothing, Calls::AndJumps) => framed::<false, 3> as Code,
        (_, Calls::AndJumps) => framed::<true, 3> as Code,
        _ => framed::<true, 2> as Code,
    }
}

/// Every register.
#[repr(C, align(16))]
pub(crate) struct Image {
    pub integers: [usize; 32],
    vectors: [[u8; 16]; 32],
}

impl Image {
    #[inline(always)]
    pub fn other(&mut self, register: Register) -> *mut u8 {
        self.vectors[usize::from(register.number() & 31)].as_mut_ptr()
    }
}

pub(crate) const INTERPRETER: [Code; 4] = [
    interpreted::<0, true> as Code,
    interpreted::<1, true> as Code,
    interpreted::<2, true> as Code,
    interpreted::<3, true> as Code,
];
pub(crate) const FRAMELESS: Code = interpreted::<{ leg::TARGET }, false> as Code;

/// Assembly that stores or loads the image at `sp`, but for `x16`, `x29` and `x30`.
macro_rules! image {
    ($pair:literal, $one:literal) => {
        concat!(
            ".macro thunkit_pairs bank, size, start, first, second, rest:vararg\n",
            $pair, " \\bank\\first, \\bank\\second, [sp, \\start + \\size * \\first]\n",
            ".ifnb \\rest; thunkit_pairs \\bank, \\size, \\start, \\rest; .endif\n",
            ".endm\n",
            "thunkit_pairs x, 8, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n",
            "thunkit_pairs q, 16, 256, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n",
            "thunkit_pairs q, 16, 256, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n",
            ".purgem thunkit_pairs\n",
            $one, " x14, [sp, 8 * 14]",
        )
    };
}

/// A leaf that is a function in its own right, which is gone from the stack before it jumps on.
///
/// ```text
///   x29 - 32    `Bases`
///   sp          the image
/// ```
#[unsafe(naked)]
unsafe extern "C" fn interpreted<const LEG: usize, const IS_FRAMED: bool>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        prologue!(),
        "sub sp, sp, 32 + {image}",
        image!("stp", "str"),
        "add x4, x29, {stack}",
        ".if {is_framed}",
        "mov x5, x4; ldr x4, [x29]; mov x1, x17; ldur x17, [x4, -8]; add x4, x4, {stack}",
        ".else",
        "ldr x1, [x17, {plan}]",
        ".endif",
        "mov x0, sp; sub x2, x29, 32; stp x4, x5, [x2]; str x17, [x2, 16]; mov x3, {leg}; bl {run}; and w16, w0, 1",
        image!("ldp", "ldr"),
        "mov sp, x29; cbz w16, 2f",
        epilogue!("br x17"),
        "2:",
        epilogue!(),
        ".cfi_endproc",
        leg = const LEG,
        is_framed = const IS_FRAMED as u8,
        image = const size_of::<Image>(),
        stack = const STACK_ARGUMENTS,
        plan = const PLAN,
        run = sym interpret::run,
    )
}
