//! An adapter's frames, and the interpreter's leaves for its legs.
//!
//! They use no register but `r11`, since a convention may name any other.
//!
//! ```text
//!   rbp + 16     the caller's stack arguments
//!   rbp -  8     the record
//!   rbp - 16     the plan
//!   rbp - 24     the room, while a guarded frame's target runs
//!   rbp - 80     r15, r14, r13, r12, rbx, rdi, rsi, if they are saved
//!   rbp - 240    xmm6 to xmm15, likewise
//!   rsp          the room
//! ```

use core::arch::naked_asm;

use thunkit_abi::Register;
use thunkit_abi::program::{Outline, Saves, leg};

use super::frames::{jump, probe_down_to_r11};
use crate::adapter::{Calls, ROOM, interpret, offset};
use crate::layout::offset::PLAN;
use crate::{Code, call_rust, cfi, os, seh};

/// From the frame pointer down to the fixed room.
pub const HEADER: usize = 240;
/// A `nop` that follows the call of a guarded frame's target, and nothing else.
pub const AFTER_GUARDED_CALL: u32 = 0x7f40_1f0f;
#[cfg(unix)]
pub const DWARF_FRAME_POINTER: i32 = 6;

/// Assembly that starts a frame of `{header}` bytes below its frame pointer, and `{below}` more. On Windows
/// those are taken after the prologue, since the frame pointer can be at most 240 bytes above its end.
macro_rules! start {
    () => {
        concat!(
            "push rbp;", cfi!(".cfi_def_cfa_offset 16; .cfi_offset rbp, -16"), seh!(".seh_pushreg rbp"),
            cfi!("mov rbp, rsp; .cfi_def_cfa_register rbp"),
            seh!("sub rsp, {header}; .seh_stackalloc {header}; lea rbp, [rsp + {header}]; .seh_setframe rbp, {header}"),
            cfi!("sub rsp, {header} + {below}"),
        )
    };
}

/// Assembly that leaves such a frame, and ends with `$last`.
macro_rules! finish {
    ($last:expr) => {
        concat!(
            cfi!(".cfi_remember_state; leave; .cfi_def_cfa rsp, 8; .cfi_restore rbp"),
            seh!("lea rsp, [rbp]; pop rbp"),
            $last,
            cfi!(".cfi_restore_state"),
        )
    };
}

/// Assembly for the prologue of a frame that calls Rust, which keeps no vector register. It puts those that Windows
/// preserves at the bottom of the header, for its unwinder alone.
macro_rules! show_vectors_to_windows {
    () => {
        seh!(
            ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movups [rbp - {header} + 16 * (\\n - 6)], xmm\\n; .seh_savexmm xmm\\n, 16 * (\\n - 6)
            .endr"
        )
    };
}

pub(super) use {finish, show_vectors_to_windows, start};

/// `SAVES` is a [`Saves`], and `CALLS` a [`Calls`].
#[unsafe(naked)]
unsafe extern "C" fn framed<const SAVES: u8, const CALLS: u8>() {
    naked_asm!(
        ".p2align 6", cfi!(".cfi_startproc"), seh!(".seh_proc .Lthunkit_adapter"),
        ".if {calls} == 2",
        cfi!(".cfi_personality 0x1b, {personality}"), seh!(".seh_handler {personality}, @unwind"),
        ".endif",
        "endbr64",
        start!(),
        ".macro thunkit_save register, below",
        "mov [rbp - \\below], \\register",
        cfi!(".cfi_offset \\register, -16 - \\below"), seh!(".seh_savereg \\register, {header} - \\below"),
        ".endm",
        ".if {saves} > 0",
        "thunkit_save rsi, 32; thunkit_save rdi, 40",
        ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups [rbp - {header} + 16 * (\\n - 6)], xmm\\n", seh!(".seh_savexmm xmm\\n, 16 * (\\n - 6)"),
        ".endr",
        ".endif",
        ".if {saves} == 2",
        "thunkit_save rbx, 48; thunkit_save r12, 56; thunkit_save r13, 64; thunkit_save r14, 72; thunkit_save r15, 80",
        ".endif",
        ".purgem thunkit_save",
        ".if {calls} >= 2; mov qword ptr [rbp - 24], 0; .endif",
        seh!(".seh_endprologue; sub rsp, {below}"),
        "mov [rbp - 8], r11; mov r11, [r11 + {plan}]",
        ".if {calls} >= 1; mov [rbp - 16], r11; .endif",
        ".if {calls} >= 2",
        "cmp byte ptr [r11 + {grows}], 0; jne 5f",
        "2: cmp qword ptr [r11 + {leaves}], 0; je 3f; call [r11 + {leaves}]; mov r11, [rbp - 16]; 3:",
        ".endif",
        // What follows the target is looked up before it runs, since a target with none may free the plan.
        ".if {calls} == 2",
        "cmp qword ptr [r11 + {leaves} + 16], 0; je 6f",
        "mov [rbp - 24], rsp; call [r11 + {leaves} + 8]; .long {marker}; mov qword ptr [rbp - 24], 0",
        "mov r11, [rbp - 16]; call [r11 + {leaves} + 16]",
        "mov r11, [rbp - 16]; cmp qword ptr [r11 + {leaves} + 24], 0; je 4f",
        "7: call [r11 + {leaves} + 24]",
        ".else",
        "call [r11 + {leaves} + 8]",
        ".endif",
        ".if {calls} == 1; mov r11, [rbp - 16]; call [r11 + {leaves} + 24]; .endif",
        // Windows would take a call that returns to an epilogue for one that is in it.
        "4:", seh!("nop"),
        ".if {saves} == 1",
        "mov rsi, [rbp - 32]; mov rdi, [rbp - 40]",
        ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "movups xmm\\n, [rbp - {header} + 16 * (\\n - 6)]", ".endr",
        ".endif",
        ".if {calls} == 3", finish!(jump!(r11)), ".else", finish!("ret;"), ".endif",
        ".if {calls} == 2",
        "6: cmp qword ptr [r11 + {leaves} + 24], 0; jne 61f",
        "call [r11 + {leaves} + 8]; jmp 4b",
        "61: call [r11 + {leaves} + 8]; mov r11, [rbp - 16]; jmp 7b",
        ".endif",
        ".if {calls} >= 2",
        "5: push rax; mov eax, [r11 + {align}]; mov r11d, [r11 + {room}]",
        "neg r11; add r11, rsp; neg rax; and r11, rax; pop rax",
        probe_down_to_r11!(),
        "mov r11, [rbp - 16]; jmp 2b",
        ".endif",
        cfi!(".cfi_endproc"), seh!(".seh_endproc"),
        saves = const SAVES,
        calls = const CALLS,
        header = const HEADER,
        below = const ROOM,
        plan = const PLAN,
        leaves = const offset::LEAVES,
        grows = const offset::GROWS,
        room = const offset::ROOM,
        align = const offset::ALIGN,
        marker = const AFTER_GUARDED_CALL,
        personality = sym os::personality,
    )
}

pub(crate) fn frame(outline: &Outline, calls: Calls) -> Code {
    match (outline.saves, calls) {
        (Saves::Nothing, Calls::Target) => framed::<0, 0> as Code,
        (Saves::Nothing, Calls::TargetAndLast) => framed::<0, 1> as Code,
        (Saves::Nothing, Calls::Any) => framed::<0, 2> as Code,
        (Saves::Nothing, Calls::AndJumps) => framed::<0, 3> as Code,
        (Saves::Microsoft, Calls::Target) => framed::<1, 0> as Code,
        (Saves::Microsoft, Calls::AndJumps) => framed::<1, 3> as Code,
        (Saves::Microsoft, _) => framed::<1, 2> as Code,
        (Saves::All, Calls::AndJumps) => framed::<2, 3> as Code,
        (Saves::All, _) => framed::<2, 2> as Code,
    }
}

/// What is left of a frame for a fused slot to jump to, with the target in `r11`.
///
/// Windows has none, since its unwinder would take that slot for a function that leaves `rsp` alone.
#[cfg(feature = "compile")]
pub(super) fn rest_of_frame(saves: Saves, calls: Calls) -> Option<Code> {
    #[unsafe(naked)]
    unsafe extern "C" fn rest<const HAS_LAST: bool>() {
        naked_asm!(
            ".p2align 6", cfi!(".cfi_startproc; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16"),
            "endbr64; call r11",
            ".if {has_last}; mov r11, [rbp - 8]; mov r11, [r11 + {plan}]; call [r11 + {leaves} + 24]; .endif",
            finish!("ret;"),
            cfi!(".cfi_endproc"),
            has_last = const HAS_LAST as u8,
            plan = const PLAN,
            leaves = const offset::LEAVES,
        )
    }
    match (saves, calls) {
        _ if cfg!(windows) => None,
        (Saves::Nothing, Calls::Target) => Some(rest::<false> as Code),
        (Saves::Nothing, Calls::TargetAndLast) => Some(rest::<true> as Code),
        _ => None,
    }
}

/// Every register. Vector registers are as far apart as the widest.
#[repr(C, align(16))]
pub(crate) struct Image {
    pub integers: [usize; 16],
    x87: [[u8; 16]; 2],
    vectors: [[u8; 64]; 16],
}

impl Image {
    #[inline(always)]
    pub fn other(&mut self, register: Register) -> *mut u8 {
        match register {
            Register::X87(depth) => self.x87[usize::from(depth & 1)].as_mut_ptr(),
            _ => self.vectors[usize::from(register.number() & 15)].as_mut_ptr(),
        }
    }
}

pub(crate) const INTERPRETER: [Code; 4] = [
    interpreted::<0, true> as Code,
    interpreted::<1, true> as Code,
    interpreted::<2, true> as Code,
    interpreted::<3, true> as Code,
];
pub(crate) const FRAMELESS: Code = interpreted::<{ leg::TARGET }, false> as Code;

/// Assembly that moves each general register but `rsp` and `rbp`, in the direction of `$line`.
macro_rules! integers {
    ($line:literal) => {
        concat!(
            ".set .Lthunkit_at, 0; .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n",
            ".if .Lthunkit_at / 16 != 2\n", $line, "\n.endif; .set .Lthunkit_at, .Lthunkit_at + 8\n.endr\n"
        )
    };
}

macro_rules! vectors {
    ($line:literal) => {
        concat!(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n", $line, "\n.endr\n")
    };
}

/// A leaf that is a function in its own right, which is gone from the stack before it jumps on.
///
/// ```text
///   rbp -  8    whether to jump
///   rbp - 16    the plan
///   rbp - 40    `Bases`
///   rbp - 224   on Windows, for its unwinder: xmm6 to xmm15, rdi, rsi
///   rsp         the image
/// ```
#[unsafe(naked)]
unsafe extern "C" fn interpreted<const LEG: usize, const IS_FRAMED: bool>() {
    naked_asm!(
        ".p2align 6", cfi!(".cfi_startproc"), seh!(".seh_proc .Lthunkit_leg"),
        "endbr64",
        start!(),
        seh!("mov [rbp - 56], rsi; .seh_savereg rsi, 168; mov [rbp - 64], rdi; .seh_savereg rdi, 160"),
        show_vectors_to_windows!(),
        seh!(".seh_endprologue; sub rsp, {below}"),
        "and rsp, -16",
        integers!("mov [rsp + .Lthunkit_at], \\r"),
        "lea rax, [rbp + 16]",
        ".if {is_framed}",
        "mov [rbp - 32], rax; mov rax, [rbp]; mov rsi, r11; mov r11, [rax - 8]; add rax, 16",
        ".else",
        "mov rsi, [r11 + {plan}]",
        ".endif",
        "mov [rbp - 40], rax; mov [rbp - 24], r11; mov [rbp - 16], rsi",
        "cmp byte ptr [rsi + {width}], 32; jae 5f",
        vectors!("movups [rsp + {vectors} + 64 * \\n], xmm\\n"),
        "2:",
        ".if {leg} >= 2",
        "cmp byte ptr [rsi + {x87_counts}], 10; jb 3f; fstp tbyte ptr [rsp + {x87}]; je 3f; fstp tbyte ptr [rsp + {x87} + 16]; 3:",
        ".endif",
        "mov rdi, rsp; lea rdx, [rbp - 40]; mov ecx, {leg}",
        call_rust!("{run}"),
        "mov [rbp - 8], al; mov rsi, [rbp - 16]",
        ".if {leg} == 3",
        "cmp byte ptr [rsi + {x87_counts} + 1], 10; jb 32f; je 31f; fld tbyte ptr [rsp + {x87} + 16]; 31: fld tbyte ptr [rsp + {x87}]; 32:",
        ".endif",
        "cmp byte ptr [rsi + {width}], 32; jae 6f",
        vectors!("movups xmm\\n, [rsp + {vectors} + 64 * \\n]"),
        "4:",
        integers!("mov \\r, [rsp + .Lthunkit_at]"),
        "cmp byte ptr [rbp - 8], 0; je 7f",
        finish!(jump!(r11)),
        "7:",
        finish!("ret;"),
        "5: ja 51f",
        vectors!("vmovups [rsp + {vectors} + 64 * \\n], ymm\\n"),
        "vzeroupper; jmp 2b; 51:",
        vectors!("vmovups [rsp + {vectors} + 64 * \\n], zmm\\n"),
        "vzeroupper; jmp 2b",
        "6: ja 61f",
        vectors!("vmovups ymm\\n, [rsp + {vectors} + 64 * \\n]"),
        "jmp 4b; 61:",
        vectors!("vmovups zmm\\n, [rsp + {vectors} + 64 * \\n]"),
        "jmp 4b",
        cfi!(".cfi_endproc"), seh!(".seh_endproc"),
        leg = const LEG,
        is_framed = const IS_FRAMED as u8,
        header = const if cfg!(windows) { 224 } else { 48 },
        below = const size_of::<Image>(),
        plan = const PLAN,
        width = const offset::VECTOR_WIDTH,
        x87_counts = const offset::x87(LEG),
        x87 = const core::mem::offset_of!(Image, x87),
        vectors = const core::mem::offset_of!(Image, vectors),
        run = sym interpret::run,
    )
}
