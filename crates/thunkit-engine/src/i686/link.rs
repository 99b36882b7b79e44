//! The binder and the counted frame. Each is entered as a slot leaves things: with the link in `eax`, and the
//! caller's `eax` pushed.

use core::arch::{asm, naked_asm};
use core::sync::atomic::AtomicU8;

use super::adapter::AFTER_GUARDED_CALL;
use super::geometry::STACK_ARGUMENTS;
use crate::link::{BUCKET_BITS, HASH_FACTOR, Reason, offset};
use crate::{Code, epilogue, os, prologue};

/// Whether a thread's loads are seen in the order of its program.
pub const ORDERS_LOADS: bool = true;

/// Assembly that puts a symbol's address in `eax`, in AT&T's syntax.
#[doc(hidden)]
#[macro_export]
macro_rules! address_in_eax {
    ($symbol:literal) => {
        concat!(
            "call 8f; 8: popl %eax; 9: addl $_GLOBAL_OFFSET_TABLE_ + (9b - 8b), %eax; movl ",
            $symbol,
            "@GOT(%eax), %eax"
        )
    };
}

/// The body of a naked function that is the slot of a static that starts with a link.
#[doc(hidden)]
#[macro_export]
macro_rules! link_stub {
    ($link:path) => {
        ::core::arch::naked_asm!(
            "pushl %eax",
            $crate::address_in_eax!("{link}"),
            "jmp *{target}(%eax)",
            link = sym $link,
            target = const $crate::link::TARGET,
            options(att_syntax),
        )
    };
}

/// An address that no other live thread has.
#[inline]
pub fn thread_pointer() -> usize {
    let address;
    // SAFETY: every thread's control block starts with its own address.
    unsafe { asm!("mov {}, gs:[0]", out(reg) address, options(nostack, readonly, preserves_flags)) };
    address
}

/// The target of a link that is bound to a function.
///
/// No register is sure to be free, so it jumps by a return. The call gives that one of its own to be predicted
/// wrongly, and so spares those of the callers.
pub(crate) fn target_for(_function: Code) -> Code {
    #[unsafe(naked)]
    unsafe extern "C" fn jump() {
        naked_asm!(
            ".cfi_startproc; .cfi_def_cfa_offset 8; mov eax, [eax]; call 2f; int3",
            "2: .cfi_def_cfa_offset 12; mov [esp], eax; mov eax, [esp + 4]; ret 4; .cfi_endproc",
        )
    }
    jump as Code
}

/// 0 until the processor is asked, which is slow under a hypervisor. Then 2 if it has `xsave`, or else 1.
static SAVING: AtomicU8 = AtomicU8::new(0);

/// Saves the registers, calls the link's resolver, restores them, and jumps to what that gave. As a counted
/// frame's callee it has the link in `esi`.
///
/// ```text
///   ebp - 8    edx, ecx
///   esp        the vectors, with the link in `esi` and how they were saved in `edi`
/// ```
#[unsafe(naked)]
#[allow(bad_asm_style, reason = "Intel's syntax cannot spell the address of the global offset table")]
pub(crate) unsafe extern "C" fn binder<const REASON: u32>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        ".if {is_callee}; push eax; .cfi_def_cfa_offset 8; mov eax, esi; .endif",
        prologue!(8),
        "mov [ebp - 4], ecx; mov [ebp - 8], edx; mov esi, eax; sub esp, 2048; and esp, -64",
        ".att_syntax",
        crate::address_in_eax!("{saving}"),
        ".intel_syntax noprefix",
        "mov edi, eax; movzx ecx, byte ptr [edi]; test ecx, ecx; jnz 2f",
        "mov eax, 1; cpuid; shr ecx, {osxsave}; and ecx, 1; inc ecx; mov [edi], cl",
        "2: mov edi, ecx; cmp ecx, 2; je 3f; fxsave [esp]; jmp 4f",
        "3: xor edx, edx; mov ecx, 64; 31: mov [esp + ecx + 508], edx; sub ecx, 4; jnz 31b",
        "mov eax, {vectors}; xsave [esp]",
        "4: sub esp, 8; push {reason}; push esi; call [esi + {resolver}]; add esp, 16; mov esi, eax",
        "cmp edi, 2; je 5f; fxrstor [esp]; jmp 6f",
        "5: xor edx, edx; mov eax, {vectors}; xrstor [esp]",
        "6: mov ecx, [ebp - 4]; mov edx, [ebp - 8]; mov eax, [ebp + 4]; mov [ebp + 4], esi",
        epilogue!(jump "ret"),
        ".cfi_endproc",
        is_callee = const (REASON == Reason::Closed as u32) as u8,
        saving = sym SAVING,
        osxsave = const 27,
        // The MMX registers, and the three parts of the other vector registers.
        vectors = const 0b100_0111,
        reason = const REASON,
        resolver = const offset::RESOLVER,
    )
}

/// Counts a call in, makes it, and counts it out. It is guarded as an adapter's frame is, with no plan.
///
/// ```text
///   ebp -  4    the visitor
///   ebp -  8    null
///   ebp - 12    the visit
///   esp         a copy of the stack arguments, which `edi` remembers, since the callee may free them
/// ```
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn counted<const COPIES: bool>() {
    naked_asm!(
        ".p2align 4; .cfi_startproc; .cfi_personality 0x1b, {personality}",
        prologue!(8),
        "mov esi, eax; mov edi, [esi + {data}]; mov ebx, gs:[0]",
        "imul eax, ebx, {factor}; shr eax, 32 - {bits}; shl eax, 2; add eax, [edi]; mov eax, [eax]",
        "2: test eax, eax; jz 7f; cmp [eax], ebx; jne 6f",
        "mov [ebp - 4], eax; mov dword ptr [ebp - 8], 0; add eax, [edi + {visit}]; mov [ebp - 12], eax",
        "inc dword ptr [eax]",
        ".if {copies}",
        // The pushes end on a multiple of the alignment, and touch each page on their way.
        "mov ebx, [edi + {stack}]; mov edi, [edi + {align}]; dec edi",
        "mov eax, esp; sub eax, ebx; and eax, edi; sub esp, eax",
        "3: push dword ptr [ebp + ebx + {arguments} - 4]; sub ebx, 4; jnz 3b",
        ".else; and esp, -16; .endif",
        "mov edi, esp; mov eax, [ebp + 4]; call [esi + {callee}]; .long {marker}",
        "mov esi, [ebp - 4]; mov ebx, [ebp - 12]",
        "mov ecx, [esi + {clock}]; inc ecx; mov [esi + {clock}], ecx; mov [ebx + {left_at}], ecx; dec dword ptr [ebx]",
        "mov esi, esp; sub esi, edi; jnz 4f",
        epilogue!(jump "add esp, 4; .cfi_def_cfa_offset 4; ret"),
        "4:",
        epilogue!(freeing),
        "6: mov eax, [eax + {next}]; jmp 2b",
        "7: mov eax, esi",
        epilogue!(jump "jmp {stranger}"),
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
