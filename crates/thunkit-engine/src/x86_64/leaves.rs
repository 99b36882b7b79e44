//! The leaves in the library's own text: the interpreter's, and two that prepare for another leaf.
//!
//! A leaf is entered with its return address at `rsp` and the room just above. An entering leaf gets the
//! registers that its frame's preamble left, but for `rax`, and jumps on. A leaving leaf gets the plan in `rdi` and, in
//! a call, the result's address in `rcx`, and returns.

use core::arch::naked_asm;

use thunkit_abi::Direction;

use super::frames::{jump, probe_down_to_r11};
use super::geometry::*;
use crate::layout::offset::*;
use crate::x86::vectors::{each, load_vectors, save_vectors};
use crate::{Code, call_rust, for_registers, from_native, interpret, leaf};

/// The interpreter's entering and leaving leaves.
pub(crate) fn interpreter(direction: Direction) -> [Code; 2] {
    match direction {
        Direction::Call => [enter_call as Code, leave_call as Code],
        Direction::Callback => [enter_callback as Code, leave_callback as Code],
    }
}

/// How far a call's interpreter lowers `rsp`, which then points to the image.
const DOWN_TO_IMAGE: i32 = -CALL_IMAGE - 8;

#[unsafe(naked)]
unsafe extern "C" fn enter_call() {
    naked_asm!(
        leaf!(start),
        "mov [rbp - 16], r10",
        "lea rsi, [rsp + 8]; sub rsp, {down}",
        call_rust!("{interpret}"),
        "mov rax, [rbp - 8]; movzx eax, byte ptr [rax + {width}]",
        load_vectors!("rsp", for_registers!(vectors)),
        "mov rax, [rsp]; mov rcx, [rsp + 8]; mov rdx, [rsp + 16]",
        "mov rsi, [rsp + 48]; mov rdi, [rsp + 56]; mov r8, [rsp + 64]; mov r9, [rsp + 72]",
        "mov r10, [rbp - 16]; mov r11, [rbp - 40]",
        "add rsp, {down}",
        jump!(r11),
        leaf!(end),
        down = const DOWN_TO_IMAGE,
        interpret = sym interpret::enter_call,
        width = const CALL + VECTOR_WIDTH,
        vectors = const IMAGE_VECTORS,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave_call() {
    naked_asm!(
           leaf!(start),
           "lea rsi, [rsp + 8]; sub rsp, {down}",
           "mov [rsp], rax; mov [rsp + 16], rdx",
           "movzx eax, byte ptr [rdi + {width}]",
           save_vectors!("rsp", for_registers!(result_vectors)),
           "cmp byte ptr [rdi + {x87_results}], 10; jae 3f",
           "2: mov rdx, rcx",
    call_rust!("{interpret}"),
           "add rsp, {down}; ret",
           "3: fstp tbyte ptr [rsp + {x87}]; je 2b",
           "fstp tbyte ptr [rsp + {x87} + 16]; jmp 2b",
           leaf!(end),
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
        leaf!(start),
        "mov [rsp + {image} + 8], rcx; mov [rsp + {image} + 16], rdx; mov [rsp + {image} + 48], rsi",
        "mov [rsp + {image} + 56], rdi; mov [rsp + {image} + 64], r8; mov [rsp + {image} + 72], r9",
        "mov rdi, [rbp - 8]; movzx eax, byte ptr [rdi + {width}]",
        save_vectors!("rsp", for_registers!(vectors)),
        "mov [rbp - 16], r10",
        "lea rsi, [rsp + 8]; lea rdx, [rbp + {stack}]; push r11",
        call_rust!("{interpret}"),
        "pop r11",
        // handler(context, result, arguments, data)
        "mov rax, [rbp - 8]; mov rdi, [r11 + {context}]; mov rcx, [rbp - 16]",
        "lea rsi, [rsp + 8 + {result}]; mov edx, [rax + {scratch}]; lea rdx, [rsp + 8 + rdx]",
        "mov r11, [r11 + {handler}]; cmp byte ptr [rax + {by_address}], 0; je 2f",
        "mov rsi, [rsi]; 2:",
        from_native!(back),
        jump!(r11),
        leaf!(end),
        image = const 8 + CALLBACK_IMAGE,
        vectors = const 8 + CALLBACK_IMAGE + IMAGE_VECTORS,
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
        leaf!(start),
        "lea rsi, [rsp + 8]; push rdi",
        call_rust!("{interpret}"),
        "pop rdi; movzx eax, byte ptr [rdi + {width}]",
        load_vectors!("rsp", for_registers!(result_vectors)),
        "mov rax, [rsp + {image}]; mov rdx, [rsp + {image} + 16]",
        "cmp byte ptr [rdi + {x87_results}], 10; jae 2f",
        "ret",
        "2: je 3f; fld tbyte ptr [rsp + {x87} + 16]",
        "3: fld tbyte ptr [rsp + {x87}]; ret",
        leaf!(end),
        image = const 8 + CALLBACK_IMAGE,
        vectors = const 8 + CALLBACK_IMAGE + IMAGE_VECTORS,
        x87 = const 8 + CALLBACK_IMAGE + IMAGE_X87,
        width = const CALLBACK + VECTOR_WIDTH,
        x87_results = const CALLBACK + X87_RESULTS,
        interpret = sym interpret::leave_callback,
    )
}

/// Makes the room that the routine at offset `ROUTINE` of the plan needs, and enters its real leaf.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn grow<const ROUTINE: usize>() {
    naked_asm!(
           leaf!(start),
           "pop qword ptr [rbp - 16]; mov [rbp - 24], r11",
           "mov rax, [rbp - 8]; mov r11d, [rax + {room}]; mov eax, [rax + {align}]",
           "neg r11; add r11, rsp; neg rax; and r11, rax",
           probe_down_to_r11!(),
           "push qword ptr [rbp - 16]; mov r11, [rbp - 24]",
           "mov rax, [rbp - 8]; mov rax, [rax + {grown}]",
    jump!(rax),
           leaf!(end),
           room = const ROUTINE + ROOM,
           align = const ROUTINE + ALIGN,
           grown = const ROUTINE + GROWN,
       )
}

pub(crate) const RESOLVING_LEAF: Code = resolve as Code;

/// Asks a stand-in's resolver for the real plan of a callback, and enters that plan's leaf.
///
/// The frame's room keeps the registers meanwhile, and a new one is made below the resolver's. The
/// stand-in says how much of the vector registers to keep.
///
/// ```text
///   S + 112   vector registers            S is the stack pointer on entry, kept at rbp - 16
///   S +  72   a `Staged`
///   S +   8   integer registers
///   S         the return address
///             the resolver's room
///             the new room
/// ```
#[unsafe(naked)]
unsafe extern "C" fn resolve() {
    const _: () = assert!(112 + 8 * 64 <= 8 + CALLBACK_ROOM);
    naked_asm!(
           leaf!(start),
           "mov [rbp - 16], rsp",
           "mov [rsp + 8], rdi; mov [rsp + 16], rsi; mov [rsp + 24], rdx; mov [rsp + 32], rcx",
           "mov [rsp + 40], r8; mov [rsp + 48], r9; mov [rsp + 56], r10; mov [rsp + 64], r11",
           "mov rax, [rbp - 8]; movzx eax, byte ptr [rax + {width}]",
           save_vectors!("rsp", for_registers!(vectors)),
           "mov rax, [r11 + {context}]",
           each!("0, 1, 2, 3, 4", "mov [rsp + 72 + 8 * \\n], rax"),
           "push rax; xor edx, edx",
           "2: mov rdi, [rbp - 16]; add rdi, 72; mov rsi, rsp; mov rax, [rbp - 8]",
    call_rust!(stage "[rax + {resolver}]"),
           "test rax, rax; jz 3f",
           "mov rdx, rax; mov r11, rsp; sub r11, rax; and r11, -16",
           probe_down_to_r11!(),
           "jmp 2b",
           "3: mov r11, [rbp - 16]; test [rsp], eax; sub rsp, {room}; push qword ptr [r11]",
           "mov rax, [rbp - 8]; movzx eax, byte ptr [rax + {width}]",
           load_vectors!("r11", for_registers!(vectors)),
           "mov rdi, [r11 + 8]; mov rsi, [r11 + 16]; mov rdx, [r11 + 24]; mov rcx, [r11 + 32]",
           "mov r8, [r11 + 40]; mov r9, [r11 + 48]; mov r10, [r11 + 56]",
           "mov rax, [r11 + 72]; mov r11, [r11 + 64]; mov [rbp - 8], rax",
    "mov rax, [rax + {enter}]",
    jump!(rax),
           leaf!(end),
           context = const CONTEXT,
           resolver = const RESOLVER,
           room = const CALLBACK_ROOM,
           enter = const CALLBACK + ENTER,
           width = const CALLBACK + VECTOR_WIDTH,
           vectors = const 112,
       )
}
