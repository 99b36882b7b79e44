//! The leaves in the library's own text: the interpreter's, and two that prepare for another leaf.
//!
//! A leaf is entered with its return address at `esp`, the room just above, and the plan in `ebx`. A call's
//! entering leaf gets the static chain in `ecx`, and its leaving leaf the result's address.

use core::arch::naked_asm;

use thunkit_abi::Direction;

use super::frames::probe_down_to;
use super::geometry::*;
use crate::layout::offset::*;
use crate::x86::vectors::{each, load_vectors, save_vectors};
use crate::{Code, interpret};

/// Assembly that starts a leaf. To an unwinder, a leaf is its frame, whose return address is `{above}` bytes up.
macro_rules! start_leaf {
    () => {
        ".p2align 4; .cfi_startproc; .cfi_def_cfa ebp, 4 + {above}; .cfi_offset ebp, -4 - {above}
        .cfi_offset ebx, -20 - {above}; .cfi_offset esi, -24 - {above}; .cfi_offset edi, -28 - {above}"
    };
}

/// Assembly that pops or pushes the x87 stack at `esp + {x87}`, if `al` says that it has 4, 8 or 10 bytes.
macro_rules! x87 {
    ($operation:literal) => {
        concat!(
            "test al, al; jz 33f; cmp al, 8; jb 31f; je 32f;",
            $operation,
            " tbyte ptr [esp + {x87}]; jmp 33f; 31:",
            $operation,
            " dword ptr [esp + {x87}]; jmp 33f; 32:",
            $operation,
            " qword ptr [esp + {x87}]; 33:"
        )
    };
}
pub(super) use x87;

/// The interpreter's entering and leaving leaves.
pub(crate) fn interpreter(direction: Direction) -> [Code; 2] {
    match direction {
        Direction::Call => [enter_call as Code, leave_call as Code],
        Direction::Callback => [enter_callback as Code, leave_callback as Code],
    }
}

/// How far a call's interpreter lowers `esp`, which then points to the image.
const DOWN_TO_IMAGE: i32 = -CALL_IMAGE - 4;

#[unsafe(naked)]
unsafe extern "C" fn enter_call() {
    naked_asm!(
        start_leaf!(),
        "lea esi, [esp + 4]; sub esp, {down}; mov [esp + 4], ecx",
        "push dword ptr [ebp + 20]; push dword ptr [ebp + 16]; push esi; push ebx; call {interpret}; add esp, 16",
        "movzx eax, byte ptr [ebx + {width}]",
        load_vectors!("esp", "0, 1, 2"),
        "mov eax, [esp]; mov ecx, [esp + 4]; mov edx, [esp + 8]; add esp, {down}; jmp [ebp + 12]",
        ".cfi_endproc",
        above = const 4,
        down = const DOWN_TO_IMAGE,
        interpret = sym interpret::enter_call,
        width = const CALL + VECTOR_WIDTH,
        vectors = const IMAGE_VECTORS,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave_call() {
    naked_asm!(
        start_leaf!(),
        "lea esi, [esp + 4]; sub esp, {down}; mov [esp], eax; mov [esp + 8], edx; movzx eax, byte ptr [ebx + {width}]",
        save_vectors!("esp", "0"),
        "mov al, [ebx + {x87_results}]",
        x87!("fstp"),
        "push ecx; push ecx; push esi; push ebx; call {interpret}; add esp, 16 + {down}; ret",
        ".cfi_endproc",
        above = const 4,
        down = const DOWN_TO_IMAGE,
        interpret = sym interpret::leave_call,
        width = const CALL + VECTOR_WIDTH,
        x87_results = const CALL + X87_RESULTS,
        vectors = const IMAGE_VECTORS,
        x87 = const IMAGE_X87,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn enter_callback() {
    naked_asm!(
        start_leaf!(),
        "mov [esp + {image}], eax; mov [esp + {image} + 4], ecx; mov [esp + {image} + 8], edx",
        "movzx eax, byte ptr [ebx + {width}]",
        save_vectors!("esp", "0, 1, 2"),
        "lea eax, [esp + 4]; lea edx, [ebp + {stack}]; push edx; push eax; push ebx; call {interpret}; add esp, 12",
        // handler(context, result, arguments, data)
        "mov eax, [esi + {context}]; mov [esp + 4], eax; lea eax, [esp + 4 + {result}]",
        "cmp byte ptr [ebx + {by_address}], 0; cmovne eax, [eax]; mov [esp + 8], eax",
        "mov eax, [ebx + {scratch}]; lea eax, [esp + 4 + eax]; mov [esp + 12], eax; mov [esp + 16], edi",
        "jmp [esi + {handler}]",
        ".cfi_endproc",
        above = const 8,
        image = const 4 + CALLBACK_IMAGE,
        vectors = const 4 + CALLBACK_IMAGE + IMAGE_VECTORS,
        width = const CALLBACK + VECTOR_WIDTH,
        scratch = const CALLBACK + SCRATCH,
        stack = const STACK_ARGUMENTS,
        result = const CALLBACK_RESULT,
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
        "lea eax, [esp + 4]; push eax; push eax; push ebx; call {interpret}; add esp, 12",
        "movzx eax, byte ptr [ebx + {width}]",
        load_vectors!("esp", "0"),
        "mov al, [ebx + {x87_results}]",
        x87!("fld"),
        "mov eax, [esp + {image}]; mov edx, [esp + {image} + 8]; ret",
        ".cfi_endproc",
        above = const 8,
        image = const 4 + CALLBACK_IMAGE,
        vectors = const 4 + CALLBACK_IMAGE + IMAGE_VECTORS,
        x87 = const 4 + CALLBACK_IMAGE + IMAGE_X87,
        width = const CALLBACK + VECTOR_WIDTH,
        x87_results = const CALLBACK + X87_RESULTS,
        interpret = sym interpret::leave_callback,
    )
}

/// Makes the room that the routine at offset `ROUTINE` of the plan needs, and enters its real leaf.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn grow<const ROUTINE: usize>() {
    naked_asm!(
        start_leaf!(),
        "pop dword ptr [ebp - 4]; mov [ebp - 8], eax; mov [ebp - 12], edx",
        "mov eax, esp; sub eax, [ebx + {room}]; mov edx, [ebx + {align}]; neg edx; and edx, eax",
        probe_down_to!("edx"),
        "push dword ptr [ebp - 4]; mov eax, [ebp - 8]; mov edx, [ebp - 12]; jmp [ebx + {grown}]",
        ".cfi_endproc",
        above = const if ROUTINE == CALL { 4 } else { 8 },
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
///   S + 64   vector registers            S is the stack pointer on entry, kept at ebp - 4
///   S + 16   a `Staged`
///   S +  4   eax, ecx and edx
///   S        the return address
///            the resolver's room
///            the new room
/// ```
#[unsafe(naked)]
unsafe extern "C" fn resolve() {
    naked_asm!(
        start_leaf!(),
        "mov [ebp - 4], esp; mov [esp + 4], eax; mov [esp + 8], ecx; mov [esp + 12], edx",
        "movzx eax, byte ptr [ebx + {width}]",
        save_vectors!("esp", "0, 1, 2"),
        "mov eax, [esi + {context}]",
        each!("0, 1, 2, 3, 4", "mov [esp + 16 + 4 * \\n], eax"),
        "and esp, -16; xor eax, eax",
        "2: mov edx, esp; mov ecx, [ebp - 4]; add ecx, 16; push eax; push eax; push edx; push ecx",
        "call [ebx + {resolver}]; add esp, 16; test eax, eax; jz 3f",
        "mov edx, esp; sub edx, eax; and edx, -16",
        probe_down_to!("edx"),
        "jmp 2b",
        "3: mov edx, [ebp - 4]; test [esp], eax; sub esp, {room}; push dword ptr [edx]; movzx eax, byte ptr [ebx + {width}]",
        load_vectors!("edx", "0, 1, 2"),
        "mov ebx, [edx + 16]; mov eax, [edx + 4]; mov ecx, [edx + 8]; mov edx, [edx + 12]; jmp [ebx + {enter}]",
        ".cfi_endproc",
        above = const 8,
        context = const CONTEXT,
        resolver = const RESOLVER,
        room = const CALLBACK_ROOM,
        enter = const CALLBACK + ENTER,
        width = const CALLBACK + VECTOR_WIDTH,
        vectors = const 64,
    )
}
