//! The leaves in the library's own text: the interpreter's, and two that prepare for another leaf.
//!
//! A leaf is entered with the room at `sp` and the plan in `x9`. An entering leaf gets the registers that
//! its frame's preamble left, and jumps on. A leaving leaf of a call gets the result's address in `x2`.

use core::arch::naked_asm;

use thunkit_abi::Direction;

use super::frames::probe_down_to_x11;
use super::geometry::*;
use crate::layout::offset::*;
use crate::{Code, interpret};

/// Assembly that starts a leaf. To an unwinder, a leaf is its frame.
macro_rules! start_leaf {
    () => {
        ".p2align 4; .cfi_startproc; .cfi_def_cfa x29, 32; .cfi_offset x29, -32; .cfi_offset x30, -24
        .cfi_negate_ra_state; bti c"
    };
}

/// Assembly that stores or loads the image at `x11`, with `stp` or `ldp`.
macro_rules! image {
    ($op:literal) => {
        concat!(
            $op,
            " x0, x1, [x11];",
            $op,
            " x2, x3, [x11, 16];",
            $op,
            " x4, x5, [x11, 32];",
            $op,
            " x6, x7, [x11, 48];",
            $op,
            " x8, xzr, [x11, 64];",
            $op,
            " q0, q1, [x11, 80];",
            $op,
            " q2, q3, [x11, 112];",
            $op,
            " q4, q5, [x11, 144];",
            $op,
            " q6, q7, [x11, 176]",
        )
    };
}
pub(super) use image;
const _: () = assert!(IMAGE_VECTORS == 80);

/// Assembly that calls `{interpret}` and keeps three registers and the return address, which is signed meanwhile.
macro_rules! interpret {
    ($pair:literal, $third:literal) => {
        concat!(
            "paciasp; stp ",
            $pair,
            ", [sp, -32]!; stp ",
            $third,
            ", x30, [sp, 16]; bl {interpret};",
            "ldp ",
            $third,
            ", x30, [sp, 16]; ldp ",
            $pair,
            ", [sp], 32; autiasp",
        )
    };
}

/// The interpreter's entering and leaving leaves.
pub(crate) fn interpreter(direction: Direction) -> [Code; 2] {
    match direction {
        Direction::Call => [enter_call as Code, leave_call as Code],
        Direction::Callback => [enter_callback as Code, leave_callback as Code],
    }
}

#[unsafe(naked)]
unsafe extern "C" fn enter_call() {
    naked_asm!(
        start_leaf!(),
        "mov x12, x1; mov x0, x9; mov x1, sp; sub sp, sp, {image}; mov x11, sp",
        interpret!("x11, x12", "x18"),
        image!("ldp"),
        "add sp, sp, {image}; mov x16, x12; br x16",
        ".cfi_endproc",
        image = const IMAGE_SIZE,
        interpret = sym interpret::enter_call,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave_call() {
    naked_asm!(
        start_leaf!(),
        "sub sp, sp, {image}; stp x0, x1, [sp]; stp q0, q1, [sp, 80]; stp q2, q3, [sp, 112]",
        "mov x0, x9; add x1, sp, {image}",
        interpret!("x11, x12", "x13"),
        "add sp, sp, {image}; ret",
        ".cfi_endproc",
        image = const IMAGE_SIZE,
        interpret = sym interpret::leave_call,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn enter_callback() {
    naked_asm!(
        start_leaf!(),
        "add x11, sp, {image}",
        image!("stp"),
        "mov x0, x9; mov x1, sp; add x2, x29, {stack}",
        interpret!("x9, x10", "x17"),
        // handler(context, result, arguments, data)
        "ldr x0, [x17, {context}]; mov x1, sp; ldr w2, [x9, {scratch}]; add x2, x1, x2; mov x3, x10",
        "ldrb w11, [x9, {by_address}]; cbz w11, 2f; ldr x1, [x1]",
        "2: ldr x16, [x17, {handler}]; br x16",
        ".cfi_endproc",
        image = const CALLBACK_IMAGE,
        stack = const STACK_ARGUMENTS,
        scratch = const CALLBACK + SCRATCH,
        by_address = const CALLBACK + BY_ADDRESS,
        interpret = sym interpret::enter_callback,
        context = const CONTEXT,
        handler = const HANDLER,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave_callback() {
    naked_asm!(
        start_leaf!(),
        "mov x0, x9; mov x1, sp; add x11, sp, {image}",
        interpret!("x11, x12", "x13"),
        "ldp x0, x1, [x11]; ldp q0, q1, [x11, 80]; ldp q2, q3, [x11, 112]; ret",
        ".cfi_endproc",
        image = const CALLBACK_IMAGE,
        interpret = sym interpret::leave_callback,
    )
}

/// Makes the room that the routine at offset `ROUTINE` of the plan needs, and enters its real leaf.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn grow<const ROUTINE: usize>() {
    naked_asm!(
        start_leaf!(),
        "ldr w11, [x9, {room}]; ldr w12, [x9, {align}]; sub x11, sp, x11; neg x12, x12; and x11, x11, x12",
        probe_down_to_x11!(),
        "ldr x16, [x9, {grown}]; br x16",
        ".cfi_endproc",
        room = const ROUTINE + ROOM,
        align = const ROUTINE + ALIGN,
        grown = const ROUTINE + GROWN,
    )
}

pub(crate) const RESOLVING_LEAF: Code = resolve as Code;

/// Asks a stand-in's resolver for the real plan of a callback, and enters that plan's leaf.
///
/// The frame's room keeps the registers meanwhile, and a new one is made below the resolver's.
///
/// ```text
///   S + 240   a `Staged`                   S is the stack pointer on entry, kept at x29 + 24
///   S + 208   x10, x17, and the return address, signed with S
///   S         image of the registers
///             the resolver's room
///             the new room
/// ```
#[unsafe(naked)]
unsafe extern "C" fn resolve() {
    naked_asm!(
        start_leaf!(),
        "mov x11, sp; str x11, [x29, 24]",
        image!("stp"),
        "mov x16, sp; mov x12, x17; mov x17, x30; pacia1716",
        "stp x10, x12, [sp, 208]; str x17, [sp, 224]; ldr x12, [x12, {context}]",
        "stp x12, x12, [sp, 240]; stp x12, x12, [sp, 256]; str x12, [sp, 272]; mov x2, 0",
        "2: ldp x9, x0, [x29, 16]; add x0, x0, 240; mov x1, sp; ldr x16, [x9, {resolver}]; blr x16; cbz x0, 3f",
        "mov x2, x0; sub x11, sp, x0; and x11, x11, -16",
        probe_down_to_x11!(),
        "b 2b",
        "3: sub sp, sp, {room}; ldr x11, [x29, 24]; mov x16, x11; ldr x17, [x11, 224]; autia1716; mov x30, x17",
        image!("ldp"),
        "ldp x10, x17, [x11, 208]; ldr x9, [x11, 240]; str x9, [x29, 16]; ldr x16, [x9, {enter}]; br x16",
        ".cfi_endproc",
        context = const CONTEXT,
        resolver = const RESOLVER,
        room = const CALLBACK_ROOM,
        enter = const CALLBACK + ENTER,
    )
}
