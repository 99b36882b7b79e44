//! An adapter's frame, and the interpreter's leaves for its legs. The link register is `esi`.
//!
//! ```text
//!   ebp + 12     the caller's stack arguments
//!   ebp -  4     the record
//!   ebp -  8     the plan
//!   ebp - 12     the room, while a guarded frame's target runs
//!   ebp - 24     saved ebx, esi and edi
//!   esp          the room, which `edi` remembers, since a target may free its arguments
//! ```

use core::arch::naked_asm;

use thunkit_abi::Register;
use thunkit_abi::program::Outline;

use super::frames::probe_down_to;
use super::geometry::STACK_ARGUMENTS;
use super::leaves::x87;
use crate::adapter::{Calls, interpret, offset};
use crate::layout::offset::PLAN;
use crate::x86::vectors::each;
use crate::{Code, epilogue, os, prologue};

/// A `nop` that follows the call of a guarded frame's target, and nothing else.
pub const AFTER_GUARDED_CALL: u32 = 0x7f40_1f0f;
pub const DWARF_FRAME_POINTER: i32 = 5;

/// Steps restore `ebx` if the caller wants it back. It may also have an argument or the result.
///
/// It ends with a return if `JUMP` is 0. Otherwise it jumps, through `eax` if that is 1.
#[unsafe(naked)]
unsafe extern "C" fn framed<const JUMP: u8>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        ".if {jump} == 0; .cfi_personality 0x1b, {personality}; .endif",
        prologue!(8),
        "mov [ebp - 4], eax; mov esi, [eax + {plan}]; mov [ebp - 8], esi; push dword ptr [esi + {pops}]",
        "mov eax, [esi + {room}]; mov edi, esp; sub edi, eax; cmp eax, 2048; mov eax, [esi + {align}]; ja 5f",
        "cmp eax, 2048; ja 5f; neg eax; and edi, eax; mov esp, edi",
        "2: mov eax, [ebp + 4]; cmp dword ptr [esi + {leaves}], 0; je 3f; call [esi + {leaves}]; mov esi, [ebp - 8]; 3:",
        ".if {jump} == 0",
        // What follows the target is looked up before it runs, since a target with none may free the plan.
        "cmp dword ptr [esi + {leaves} + 8], 0; jne 6f; cmp dword ptr [esi + {leaves} + 12], 0; jne 7f",
        "call [esi + {leaves} + 4]",
        "4: mov [ebp - 16], ebx; mov esi, [ebp - 28]; test esi, esi; jnz 9f",
        epilogue!(jump "add esp, 4; .cfi_def_cfa_offset 4; ret"),
        "9:",
        epilogue!(freeing),
        "6: mov [ebp - 12], esp; call [esi + {leaves} + 4]; .long {marker}",
        "mov esp, edi; mov esi, [ebp - 8]; call [esi + {leaves} + 8]",
        "mov esi, [ebp - 8]; cmp dword ptr [esi + {leaves} + 12], 0; je 4b; jmp 71f",
        "7: call [esi + {leaves} + 4]; mov esp, edi; mov esi, [ebp - 8]",
        "71: call [esi + {leaves} + 12]; jmp 4b",
        ".else",
        "call [esi + {leaves} + 4]; mov [ebp - 16], ebx",
        ".if {jump} == 1; mov eax, esi",
        epilogue!(jump "add esp, 4; .cfi_def_cfa_offset 4; jmp eax"),
        ".else; mov [ebp + 4], esi",
        epilogue!(jump "ret"),
        ".endif",
        ".endif",
        "5: neg eax; and edi, eax",
        probe_down_to!("edi"),
        "jmp 2b",
        ".cfi_endproc",
        jump = const JUMP,
        plan = const PLAN,
        leaves = const offset::LEAVES,
        room = const offset::ROOM,
        align = const offset::ALIGN,
        pops = const offset::POPS,
        marker = const AFTER_GUARDED_CALL,
        personality = sym os::personality,
    )
}

pub(crate) fn frame(outline: &Outline, calls: Calls) -> Code {
    match calls {
        Calls::AndJumps if outline.is_first_free => framed::<1> as Code,
        Calls::AndJumps => framed::<2> as Code,
        _ => framed::<0> as Code,
    }
}

/// Every register. Vector registers are as far apart as the widest.
#[repr(C, align(16))]
pub(crate) struct Image {
    pub integers: [usize; 8],
    x87: [u8; 16],
    vectors: [[u8; 64]; 8],
}

impl Image {
    #[inline(always)]
    pub fn other(&mut self, register: Register) -> *mut u8 {
        match register {
            Register::X87(_) => self.x87.as_mut_ptr(),
            _ => self.vectors[usize::from(register.number() & 7)].as_mut_ptr(),
        }
    }
}

pub(crate) const INTERPRETER: [Code; 4] =
    [interpreted::<0> as Code, interpreted::<1> as Code, interpreted::<2> as Code, interpreted::<3> as Code];
/// No program is without a frame here.
pub(crate) const FRAMELESS: Code = core::ptr::null();

/// Assembly that runs a line for each vector register, as wide as the plan in `edi` says.
macro_rules! vectors {
    ($narrow:literal, $wide:literal, $widest:literal, $after_wide:literal) => {
        concat!(
            "cmp byte ptr [edi + {width}], 32; je 22f; ja 23f\n",
            each!("0, 1, 2, 3, 4, 5, 6, 7", $narrow),
            "jmp 25f; 22:\n",
            each!("0, 1, 2, 3, 4, 5, 6, 7", $wide),
            "jmp 24f; 23:\n",
            each!("0, 1, 2, 3, 4, 5, 6, 7", $widest),
            "24:",
            $after_wide,
            "; 25:",
        )
    };
}

/// A leaf that is a function in its own right, which is gone from the stack before it jumps on.
#[unsafe(naked)]
unsafe extern "C" fn interpreted<const LEG: usize>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc; push ebp; .cfi_def_cfa_offset 8; .cfi_offset ebp, -8; mov ebp, esp; .cfi_def_cfa_register ebp",
        "push edi; .cfi_offset edi, -12; sub esp, 16 + {image}; and esp, -16",
        "mov [esp], eax; mov [esp + 4], ecx; mov [esp + 8], edx; mov [esp + 12], ebx; mov edi, esi",
        // `Bases` is at ebp - 16.
        "mov ecx, [ebp]; lea eax, [ecx + {stack}]; mov [ebp - 16], eax; lea eax, [ebp + 8]; mov [ebp - 12], eax",
        "mov eax, [ecx - 4]; mov [ebp - 8], eax",
        vectors!(
            "movups [esp + {vectors} + 64 * \\n], xmm\\n",
            "vmovups [esp + {vectors} + 64 * \\n], ymm\\n",
            "vmovups [esp + {vectors} + 64 * \\n], zmm\\n",
            "vzeroupper"
        ),
        "mov al, [edi + {x87_bytes}]",
        x87!("fstp"),
        "mov eax, esp; lea ecx, [ebp - 16]; push {leg}; push ecx; push edi; push eax; call {run}; add esp, 16; mov cl, al",
        "mov al, [edi + {x87_bytes} + 1]",
        x87!("fld"),
        vectors!(
            "movups xmm\\n, [esp + {vectors} + 64 * \\n]",
            "vmovups ymm\\n, [esp + {vectors} + 64 * \\n]",
            "vmovups zmm\\n, [esp + {vectors} + 64 * \\n]",
            ""
        ),
        "test cl, cl; mov eax, [esp]; mov ecx, [esp + 4]; mov edx, [esp + 8]; mov ebx, [esp + 12]; mov esi, [esp + 24]",
        "mov edi, [ebp - 4]; .cfi_restore edi; leave; .cfi_def_cfa esp, 4; .cfi_restore ebp; jz 2f; jmp esi; 2: ret",
        ".cfi_endproc",
        leg = const LEG,
        image = const size_of::<Image>(),
        stack = const STACK_ARGUMENTS,
        width = const offset::VECTOR_WIDTH,
        x87_bytes = const offset::x87(LEG),
        x87 = const core::mem::offset_of!(Image, x87),
        vectors = const core::mem::offset_of!(Image, vectors),
        run = sym interpret::run,
    )
}
