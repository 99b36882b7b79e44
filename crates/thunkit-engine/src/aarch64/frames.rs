//! The frames: the only code of the engine that is on the stack while foreign code runs.
//!
//! [`super::geometry`] draws them. A call has a frame for each kind of result, with room and without, so
//! that it runs no instruction that it does not need. An entry point finds its plan and jumps to that.

use core::arch::naked_asm;
use core::ffi::c_void;

use super::geometry::CALL_ROOM;
use crate::layout::offset::{CALL, DATA, LEAVE, PLAN};
use crate::layout::{Inline, Layout};
use crate::{Code, Prepared, discard_result};

/// Assembly that starts a frame of 32 bytes, with its return address signed.
#[doc(hidden)]
#[macro_export]
macro_rules! prologue {
    () => {
        concat!("paciasp; .cfi_negate_ra_state\n", $crate::prologue!(signed))
    };
    (signed) => {
        "stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24
        mov x29, sp; .cfi_def_cfa_register x29"
    };
}

/// Assembly that returns from a frame whose `sp` is `x29`. What follows it is still inside the frame.
#[doc(hidden)]
#[macro_export]
macro_rules! epilogue {
    () => {
        $crate::epilogue!("ret")
    };
    ($last:literal) => {
        concat!(
            ".cfi_remember_state; ldp x29, x30, [sp], 32; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30
            autiasp; .cfi_negate_ra_state; ",
            $last,
            "; .cfi_restore_state\n"
        )
    };
}

/// Assembly that puts a symbol's address in a register.
#[doc(hidden)]
#[macro_export]
macro_rules! address_of {
    ($register:literal, $symbol:literal) => {
        concat!(
            "adrp ", $register, ", ", $symbol, "; add ", $register, ", ", $register, ", :lo12:", $symbol,
            "\n"
        )
    };
}

/// Assembly that lowers `sp` to `x11` and touches each page on the way, so as to hit a guard page.
macro_rules! probe_down_to_x11 {
    () => {
        "8: ldr xzr, [sp]; sub sp, sp, 4096; cmp sp, x11; b.hi 8b; mov sp, x11; ldr xzr, [sp]"
    };
}
pub(super) use probe_down_to_x11;

/// The body of a naked function that makes a call.
///
/// The preamble leaves the plan in `x9`, the other arguments of [`call`] in their registers, and the
/// static chain in `x18`. It may jump to label 7, where the assembly `miss` runs with no frame.
///
/// `through_handle` is [`call`] with a first argument that points to the plan's address.
#[macro_export]
macro_rules! call_frame {
    (through_handle) => {
        $crate::call_frame!(preamble: "ldr x9, [x0]", miss: "",)
    };
    (preamble: $preamble:expr, miss: $miss:expr, $($operands:tt)*) => {
        ::core::arch::naked_asm!(
            ".p2align 4; .cfi_startproc; bti c",
            $preamble,
            "ldp x17, x16, [x9, {enter}]; br x16",
            "7:",
            $miss,
            ".cfi_endproc",
            enter = const {
                use $crate::layout::offset::{CALL, ENTER, ENTRY};
                assert!(ENTRY == ENTER + 8);
                CALL + ENTER
            },
            $($operands)*
        )
    };
}

/// A call's frame, which gets its entering leaf in `x17`. `RESULT` is an [`Inline`], or [`BY_ADDRESS`].
#[unsafe(naked)]
unsafe extern "C" fn frame<const RESULT: u8, const ROOM: u32>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc; paciasp; .cfi_negate_ra_state; .cfi_remember_state",
        ".if {result} != 0; cbz x2, 6f; .endif",
        prologue!(signed),
        "stp x9, x2, [x29, 16]",
        ".if {room}; sub sp, sp, {room}; .endif",
        "blr x17",
        ".if {result} == 6; ldp x9, x2, [x29, 16]; ldr x16, [x9, {leave}]; blr x16",
        ".elseif {result} != 0 && {result} != 7; ldr x2, [x29, 24]; .endif",
        ".if {result} == 1; sxtw x0, w0; str x0, [x2]; .elseif {result} == 2; str x0, [x2]",
        ".elseif {result} == 3; str d0, [x2]; .elseif {result} == 4; str w0, [x2]",
        ".elseif {result} == 5; str s0, [x2]; .endif",
        ".if {room}; mov sp, x29; .endif",
        epilogue!(),
        ".cfi_restore_state",
        "6: autiasp; .cfi_negate_ra_state; mov x0, x9",
        address_of!("x9", "{discard_result}"),
        "b {staged}",
        ".cfi_endproc",
        result = const RESULT,
        room = const ROOM,
        leave = const CALL + LEAVE,
        discard_result = sym discard_result,
        staged = sym staged,
    )
}

/// The callee stores the result itself.
const BY_ADDRESS: u8 = Inline::No as u8 + 1;

pub(super) fn for_call(layout: &Layout) -> Code {
    macro_rules! frames {
        ($($result:literal)*) => {
            [$([frame::<$result, 0> as Code, frame::<$result, CALL_ROOM> as Code]),*]
        };
    }
    const FRAMES: [[Code; 2]; 8] = frames!(0 1 2 3 4 5 6 7);
    let result = if layout.result_by_address { BY_ADDRESS } else { layout.inline as u8 };
    FRAMES[usize::from(result)][usize::from(layout.room != 0 || layout.grower().is_some())]
}

/// Defines a function that gives a callback's frame.
///
/// The preamble leaves the plan in `x9`, a [`crate::Closure`] in `x17` and the handler's last argument in
/// `x10`. It may use `x11` to `x16`. Only the closure's `context` and `handler` are read. It may jump to
/// label 7, where the assembly `miss` runs with no frame, and may go back to label 6.
#[macro_export]
macro_rules! callback_frames {
    ($(#[$doc:meta])* $name:ident, preamble: $($rest:tt)*) => {
        $crate::callback_frames!($(#[$doc])* $name, extended: (0, "", "", ""), preamble: $($rest)*);
    };
    // More bytes above the room, assembly for before and after the handler, and more ways out.
    (
        $(#[$doc:meta])* $name:ident, extended: ($more:expr, $before:expr, $after:expr, $ways:expr),
        preamble: $preamble:expr, miss: $miss:expr, $($operands:tt)*
    ) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(_: ::thunkit_abi::Convention) -> $crate::Code {
            #[unsafe(naked)]
            unsafe extern "C" fn frame() {
                ::core::arch::naked_asm!(
                    ".p2align 4; .cfi_startproc; bti c",
                    $preamble,
                    "6: .cfi_remember_state",
                    $crate::prologue!(),
                    "str x9, [x29, 16]; sub sp, sp, {room}",
                    $before,
                    "ldr x16, [x9, {enter}]; blr x16",
                    $after,
                    // The handler has returned, and its closure may be gone. `w10` is an `Inline`.
                    // No load is wider than the handler's store.
                    "ldr x9, [x29, 16]; ldrb w10, [x9, {inline}]; cmp w10, 5; b.hi 3f",
                    "ldp w0, w1, [sp]; asr w11, w0, 31; cmp w10, 1; csel w1, w11, w1, eq; cmp w10, 4; csel w1, wzr, w1, eq",
                    "bfi x0, x1, 32, 32; fmov d0, x0",
                    "2: mov sp, x29",
                    $crate::epilogue!(),
                    "3: ldr x16, [x9, {leave}]; blr x16; b 2b",
                    $ways,
                    ".cfi_restore_state",
                    "7:",
                    $miss,
                    ".cfi_endproc",
                    room = const $more + $crate::arch::geometry::CALLBACK_ROOM,
                    enter = const $crate::layout::offset::CALLBACK + $crate::layout::offset::ENTER,
                    leave = const $crate::layout::offset::CALLBACK + $crate::layout::offset::LEAVE,
                    inline = const $crate::layout::offset::CALLBACK + $crate::layout::offset::INLINE,
                    $($operands)*
                )
            }
            frame as $crate::Code
        }
    };
}

callback_frames!(
    /// The frame for a [`crate::Closure`].
    closure_frame,
    preamble: "ldr x9, [x17, {plan}]; ldr x10, [x17, {data}]",
    miss: "",
    plan = const PLAN,
    data = const DATA,
);

/// Calls `target` by `plan`, with the values that `arguments` points to.
///
/// # Safety
/// The plan describes the target, and `arguments` has a pointer to a value for each of its arguments.
/// `result` is aligned memory for the result, or null to discard it.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call(
    plan: &Prepared,
    target: Code,
    result: *mut c_void,
    arguments: *const *const c_void,
) {
    call_frame!(preamble: "mov x9, x0", miss: "",)
}

/// [`call`], which also sets the static chain.
///
/// # Safety
/// As for that.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_with_chain(
    plan: &Prepared,
    target: Code,
    result: *mut c_void,
    arguments: *const *const c_void,
    chain: *mut (),
) {
    call_frame!(preamble: "mov x9, x0; mov x18, x4", miss: "",)
}

/// The frame of a [`crate::Stage`]. Assembly jumps here with the stage in `x9` and the call's four words
/// as arguments. The static chain in `x18` reaches the target.
///
/// ```text
///   x29 + 24   the static chain
///   x29 + 16   the stage
///   x29 - 48   a `Staged`
///   sp         the stage's room
/// ```
///
/// # Safety
/// Only assembly may enter it, as above.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn staged() {
    naked_asm!(
        ".cfi_startproc",
        prologue!(),
        "stp x9, x18, [x29, 16]; stp x0, x1, [sp, -48]!; stp x2, x3, [sp, 16]; str x9, [sp, 32]; mov x2, 0",
        "2: sub x0, x29, 48; mov x1, sp; ldr x16, [x29, 16]; blr x16; cbz x0, 3f",
        "mov x2, x0; sub x11, sp, x0; and x11, x11, -16",
        probe_down_to_x11!(),
        "b 2b",
        "3: ldp x0, x1, [x29, -48]; ldp x2, x3, [x29, -32]; ldur x16, [x29, -16]; ldr x18, [x29, 24]; blr x16",
        "mov sp, x29",
        epilogue!(),
        ".cfi_endproc",
    )
}
