//! The binder and the counted frame. Each is entered with the link in `r11`.

use core::arch::{asm, naked_asm};
use core::sync::atomic::AtomicU8;

use super::adapter::{AFTER_GUARDED_CALL, HEADER, finish, show_vectors_to_windows, start};
use super::frames::jump;
use crate::link::{BUCKET_BITS, FREE_ROOM, HASH_FACTOR, Reason, offset};
use crate::{Code, call_rust, cfi, os, seh};

/// Whether a thread's loads are seen in the order of its program.
pub const ORDERS_LOADS: bool = true;

/// The body of a naked function that is the slot of a static that starts with a link.
#[doc(hidden)]
#[macro_export]
macro_rules! link_stub {
    ($link:path) => {
        ::core::arch::naked_asm!(
            ".p2align 4; endbr64",
            $crate::cfi!("mov r11, [rip + {link}@GOTPCREL]"),
            $crate::seh!("lea r11, [rip + {link}]"),
            "jmp [r11 + {target}]",
            link = sym $link,
            target = const $crate::link::TARGET,
        )
    };
}

/// The word in which a thread's control block has its own address.
macro_rules! own_block {
    () => {
        concat!(cfi!("fs:[0]"), seh!("gs:[0x30]"))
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
    // SAFETY: every thread has that word.
    unsafe {
        asm!(concat!("mov {}, ", own_block!()), out(reg) address, options(nostack, readonly, preserves_flags))
    };
    address
}

/// 0 until the processor is asked, which is slow under a hypervisor. Then 2 if it has `xsave`, or else 1.
static SAVING: AtomicU8 = AtomicU8::new(0);

/// Saves the registers, calls the link's resolver, restores them, and jumps to what that gave.
///
/// `xsave` keeps vectors of any width, and also whether their upper parts are clean.
///
/// ```text
///   rbp - 64    rax, rcx, rdx, rsi, rdi, r8, r9, r10
///   rbp - 72    how the vectors were saved
///   rsp         the vectors
/// ```
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn binder<const REASON: u32>() {
    naked_asm!(
        ".p2align 4", cfi!(".cfi_startproc"), seh!(".seh_proc .Lthunkit_binder"),
        "endbr64",
        start!(),
        "mov [rbp - 8], rax; mov [rbp - 16], rcx; mov [rbp - 24], rdx; mov [rbp - 48], r8; mov [rbp - 56], r9",
        "mov [rbp - 32], rsi", seh!(".seh_savereg rsi, {header} - 32"),
        "mov [rbp - 40], rdi", seh!(".seh_savereg rdi, {header} - 40"),
        seh!("mov [rbp - 80], rbx; .seh_savereg rbx, {header} - 80"), show_vectors_to_windows!(),
        seh!(".seh_endprologue; sub rsp, {below}"),
        "mov [rbp - 64], r10; and rsp, -64",
        cfi!("mov rsi, [rip + {saving}@GOTPCREL]"), seh!("lea rsi, [rip + {saving}]"),
        "movzx ecx, byte ptr [rsi]; test ecx, ecx; jnz 2f",
        "mov r8, rbx; mov eax, 1; cpuid; mov rbx, r8; shr ecx, {osxsave}; and ecx, 1; inc ecx; mov [rsi], cl",
        "2: mov [rbp - 72], ecx; cmp ecx, 2; je 3f; fxsave [rsp]; jmp 4f",
        "3: xor edx, edx; .irp n, 0, 1, 2, 3, 4, 5, 6, 7", "mov [rsp + 512 + 8 * \\n], rdx", ".endr",
        "mov eax, {vectors}; xsave [rsp]",
        "4: mov rdi, r11; mov esi, {reason}",
        call_rust!("[r11 + {resolver}]"),
        "mov r11, rax; cmp dword ptr [rbp - 72], 2; je 5f; fxrstor [rsp]; jmp 6f",
        "5: xor edx, edx; mov eax, {vectors}; xrstor [rsp]",
        "6: mov rax, [rbp - 8]; mov rcx, [rbp - 16]; mov rdx, [rbp - 24]; mov rsi, [rbp - 32]",
        "mov rdi, [rbp - 40]; mov r8, [rbp - 48]; mov r9, [rbp - 56]; mov r10, [rbp - 64]",
        finish!(jump!(r11)),
        cfi!(".cfi_endproc"), seh!(".seh_endproc"),
        header = const HEADER,
        below = const 2048,
        saving = sym SAVING,
        osxsave = const 27,
        // The three parts of vector registers 0 to 15.
        vectors = const 0b100_0110,
        reason = const REASON,
        resolver = const offset::RESOLVER,
    )
}

/// Counts a call in, makes it, and counts it out. It is guarded as an adapter's frame is, with no plan.
///
/// ```text
///   rbp -  8    the visitor
///   rbp - 16    null
///   rbp - 24    the visit
///   rsp         a copy of the stack arguments
/// ```
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn counted<const COPIES: bool>() {
    naked_asm!(
        ".p2align 6", cfi!(".cfi_startproc; .cfi_personality 0x1b, {personality}"),
        "endbr64; mov r10, [r11 + {data}]; mov r10, [r10]",
        concat!("mov rax, ", own_block!()),
        "imul eax, eax, {factor}; shr eax, 32 - {bits}; mov r10, [r10 + 8 * rax]",
        concat!("mov rax, ", own_block!()),
        "2: test r10, r10; jz 7f; cmp [r10], rax; jne 6f",
        seh!(".seh_proc .Lthunkit_counted; .seh_handler {personality}, @unwind"),
        start!(),
        seh!(".seh_endprologue; sub rsp, {below}"),
        "mov rax, [r11 + {data}]; mov rax, [rax + {visit}]; add rax, r10",
        "mov [rbp - 8], r10; mov qword ptr [rbp - 16], 0; mov [rbp - 24], rax; inc qword ptr [rax]",
        ".if {copies}",
        "mov r10, [r11 + {data}]; mov rax, [r10 + {stack}]; mov r10, [r10 + {align}]; dec r10",
        // The pushes end on a multiple of the alignment, and touch each page on their way.
        "mov [rbp - 32], rax; neg rax; add rax, rsp; and rax, r10; sub rsp, rax; mov rax, [rbp - 32]",
        "3: push qword ptr [rbp + rax + 8]; sub rax, 8; jnz 3b",
        ".endif",
        "call [r11 + {callee}]; .long {marker}",
        "mov r10, [rbp - 8]; mov r11, [rbp - 24]",
        "mov rcx, [r10 + {clock}]; inc rcx; mov [r10 + {clock}], rcx; mov [r11 + {left_at}], rcx; dec qword ptr [r11]",
        finish!("ret;"),
        cfi!(".cfi_def_cfa rsp, 8; .cfi_restore rbp"), seh!(".seh_endproc"),
        "6: mov r10, [r10 + {next}]; jmp 2b",
        "7: jmp {stranger}",
        cfi!(".cfi_endproc"),
        copies = const COPIES as u8,
        header = const HEADER,
        below = const FREE_ROOM,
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
