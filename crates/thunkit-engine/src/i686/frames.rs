//! The frames: the only code of the engine that is on the stack while foreign code runs.
//!
//! [`super::geometry`] draws them. Of the results that other architectures move in the frame, these move only
//! 4 bytes of `eax`.

use core::arch::naked_asm;
use core::ffi::c_void;

use thunkit_abi::Convention;

use super::geometry::{CALLBACK_RESULT, CALLBACK_ROOM, IMAGE_VECTORS};
use crate::layout::offset::*;
use crate::tail::{self, Tail};
use crate::x86::vectors::{each, load_vectors};
use crate::{Code, Prepared};

/// Assembly that starts a frame whose return address is so many bytes above the saved `ebp`: 4, or 8 after a slot.
#[doc(hidden)]
#[macro_export]
macro_rules! prologue {
    ($above:literal) => {
        concat!(
            ".cfi_def_cfa_offset ",
            $above,
            "; push ebp; .cfi_def_cfa_offset 4 + ",
            $above,
            "; .cfi_offset ebp, -4 - ",
            $above,
            "; mov ebp, esp; .cfi_def_cfa_register ebp; sub esp, 12; push ebx; push esi; push edi",
            "; .cfi_offset ebx, -20 - ",
            $above,
            "; .cfi_offset esi, -24 - ",
            $above,
            "; .cfi_offset edi, -28 - ",
            $above,
            ";"
        )
    };
}

/// Assembly that leaves a frame. What follows it is still inside the frame.
#[doc(hidden)]
#[macro_export]
macro_rules! epilogue {
    (@ $middle:literal, $last:literal) => {
        concat!(
            ".cfi_remember_state; mov ebx, [ebp - 16]; mov edi, [ebp - 24]; .cfi_restore ebx; .cfi_restore edi;",
            $middle, ";", $last, "; .cfi_restore_state;"
        )
    };
    () => {
        $crate::epilogue!(@ "mov esi, [ebp - 20]; .cfi_restore esi; leave; .cfi_def_cfa esp, 4; .cfi_restore ebp", "ret")
    };
    // After a slot, with a jump to `eax` or, if an argument is there, by returning to the word that the slot pushed.
    (jump $last:literal) => {
        $crate::epilogue!(@ "mov esi, [ebp - 20]; .cfi_restore esi; leave; .cfi_def_cfa esp, 8; .cfi_restore ebp", $last)
    };
    // After a slot, freeing `esi` bytes of the caller's arguments, by way of a table of `ret n`. Unwind data could not
    // otherwise find the caller's frame, so past the table a backtrace stops in the last few instructions.
    (freeing) => {
        concat!(
            "cmp esi, 512; jae 94f; call 92f; 92: pop edi; .byte 0x81, 0xc7; .long 93f - 92b",
            "; lea edi, [edi + 2 * esi]; mov [ebp + 4], edi;",
            $crate::epilogue!(jump "jmp dword ptr [esp]
            93: .rept 128; .cfi_def_cfa_offset 8; 95: add esp, 4; .cfi_def_cfa_offset 4
            .byte 0xc2; .short (95b - 93b) / 2; int3; int3; .endr"),
            "94:",
            $crate::epilogue!(
                @ ".cfi_undefined eip; lea esi, [ebp + 8 + esi]; push dword ptr [ebp + 8]; pop dword ptr [esi]
                push dword ptr [ebp - 20]; mov ebp, [ebp]; pop dword ptr [esi - 4]; lea esp, [esi - 4]; pop esi",
                "ret"
            ),
        )
    };
}

/// Assembly that lowers `esp` to a register and touches each page on the way, so as to hit a guard page.
macro_rules! probe_down_to {
    ($register:literal) => {
        concat!(
            "8: test [esp], eax; sub esp, 4096; cmp esp, ",
            $register,
            "; ja 8b; mov esp, ",
            $register,
            "; test [esp], eax;"
        )
    };
}
pub(super) use probe_down_to;

/// The body of a naked function that is a call's frame, with the parameters of [`call_with_chain`].
///
/// `through_handle` is [`call`] with a first argument that points to the plan's address.
#[macro_export]
macro_rules! call_frame {
    (through_handle) => {
        $crate::call_frame!("mov eax, [esp + 4]; mov eax, [eax]; mov [esp + 4], eax")
    };
    ($preamble:literal) => {
        ::core::arch::naked_asm!(
            ".p2align 4; .cfi_startproc",
            $preamble,
            "mov eax, [esp + 4]; mov edx, [esp + 12]; cmp edx, [eax + {least_result}]; jb {discarding}",
            $crate::prologue!(4),
            "mov ebx, eax; sub esp, {room}; and esp, -16; call [ebx + {enter}]",
            // The target has returned, and may have freed its arguments. `esi` is an `Inline`.
            "mov ecx, [ebp + 16]; movzx esi, byte ptr [ebx + {inline}]; cmp esi, 4; jne 3f; mov [ecx], eax; 2:",
            $crate::epilogue!(),
            "3: test esi, esi; jz 2b; and esp, -16; call [ebx + {leave}]; jmp 2b",
            ".cfi_endproc",
            room = const $crate::arch::geometry::CALL_ROOM,
            least_result = const $crate::layout::offset::CALL + $crate::layout::offset::ENTRY,
            enter = const $crate::layout::offset::CALL + $crate::layout::offset::ENTER,
            leave = const $crate::layout::offset::CALL + $crate::layout::offset::LEAVE,
            inline = const $crate::layout::offset::CALL + $crate::layout::offset::INLINE,
            discarding = sym $crate::arch::staged,
        )
    };
}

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
    call_frame!("")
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
    call_frame!("mov ecx, [esp + 20]")
}

/// The frame of a call whose result is discarded, which asks [`crate::discard_result`] what to call.
///
/// ```text
///   ebp -  4   the static chain
///   ebp - 44   a `Staged`
///   esp        the stage's room
/// ```
///
/// # Safety
/// Only a call's frame may jump here.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn staged() {
    naked_asm!(
        ".cfi_startproc",
        prologue!(4),
        "mov [ebp - 4], ecx; push eax",
        each!("20, 16, 12, 8", "push dword ptr [ebp + \\n]"),
        "mov ebx, esp; and esp, -16; xor eax, eax",
        "2: mov edx, esp; push eax; push eax; push edx; push ebx; call {stage}; add esp, 16; test eax, eax; jz 3f",
        "mov esi, esp; sub esi, eax; and esi, -16",
        probe_down_to!("esi"),
        "jmp 2b",
        "3:",
        each!("12, 8, 4, 0", "push dword ptr [ebx + \\n]"),
        "mov ecx, [ebp - 4]; call [ebx + 16]",
        epilogue!(),
        ".cfi_endproc",
        stage = sym crate::discard_result,
    )
}

pub(crate) const TAIL_BELOW_FRAME: usize = 24 + size_of::<Tail>();

/// A callback's frame. Its leaf gets the closure in `esi` and the handler's last argument in `edi`.
///
/// If `TAIL` is not 0, that argument is a [`Tail`]. If it is 2, a target may have an argument in `eax`.
#[unsafe(naked)]
unsafe extern "C" fn callback<const TAIL: u8>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        prologue!(8),
        "mov esi, eax; mov ebx, [esi + {plan}]; mov edi, [esi + {data}]",
        ".if {has_tail}",
        "sub esp, {tail} - 24; mov [esp], edi; mov edi, esp; xor eax, eax; mov [edi + {target}], eax; mov [edi + {outer}], eax",
        "call 40f; 40: pop eax; .byte 5; .long 43f - 40b; cmp eax, [ebp + 8]; jne 45f",
        "mov eax, [ebp]; sub eax, {tail}; mov [edi + {outer}], eax; 45:",
        ".endif",
        "mov eax, [ebp + 4]; sub esp, {room}; and esp, -16; call [ebx + {enter}]",
        // The handler has returned, and its closure may be gone.
        ".if {has_tail}; cmp dword ptr [ebp - {tail} + {target}], 0; jne 41f; .endif",
        "movzx ecx, byte ptr [ebx + {inline}]; mov eax, [esp + {result}]; cmp ecx, 1; jbe 2f; cmp ecx, 4; je 2f",
        "call [ebx + {leave}]",
        "2: mov esi, [ebx + {pops}]; 3: test esi, esi; jnz 4f",
        epilogue!(jump "add esp, 4; .cfi_def_cfa_offset 4; ret"),
        "4:",
        epilogue!(freeing),
        ".if {has_tail}",
        "41: mov ebx, [ebx + {pops}]; lea edi, [ebp - {tail}]; mov esi, [edi + {landing}]; test esi, esi; jz 42f",
        probe_down_to!("esi"),
        "42: sub esp, 12; push edi; call {finish}; add esp, 16; mov eax, [edi + {width}]; add edi, {image}",
        load_vectors!("edi", "0, 1, 2"),
        "mov eax, [edi]; mov ecx, [edi + 4]; mov edx, [edi + 8]; mov edi, [ebp - {tail} + {target}]; test esi, esi; jz 44f",
        "call edi; 43: mov esi, ebx; jmp 3b",
        "44:",
        ".if {has_tail} == 1; mov eax, edi",
        epilogue!(jump "add esp, 4; .cfi_def_cfa_offset 4; jmp eax"),
        ".else; mov [ebp + 4], edi",
        epilogue!(jump "ret"),
        ".endif",
        ".endif",
        ".cfi_endproc",
        has_tail = const TAIL,
        plan = const PLAN,
        data = const DATA,
        room = const CALLBACK_ROOM,
        result = const CALLBACK_RESULT,
        enter = const CALLBACK + ENTER,
        leave = const CALLBACK + LEAVE,
        inline = const CALLBACK + INLINE,
        pops = const CALLBACK + POPS,
        tail = const TAIL_BELOW_FRAME,
        target = const tail::offset::TARGET,
        outer = const tail::offset::OUTER,
        landing = const tail::offset::LANDING,
        width = const tail::offset::VECTOR_WIDTH,
        image = const tail::offset::IMAGE,
        vectors = const IMAGE_VECTORS,
        finish = sym Tail::finish,
    )
}

/// The frame for a [`crate::Closure`].
#[inline]
pub fn closure_frame(_: Convention) -> Code {
    callback::<0> as Code
}

/// The frame for a [`crate::Closure`] whose handler gets a [`Tail`] as its last argument.
pub fn tail_frame(convention: Convention) -> Code {
    match convention {
        Convention::Regparm1 | Convention::Regparm2 | Convention::Regparm3 => callback::<2> as Code,
        _ => callback::<1> as Code,
    }
}
