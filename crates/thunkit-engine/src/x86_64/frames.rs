//! The frames: the only code of the engine that is on the stack while foreign code runs.
//!
//! [`super::geometry`] draws them. A face that must first find its plan instantiates a frame with a
//! preamble of its own, because one more jump would be a tenth of the whole call.

use core::arch::naked_asm;
use core::ffi::c_void;

use crate::{Code, Prepared, call_rust, cfi, end_frame, epilogue, from_native, native, prologue};

/// The number of a register.
macro_rules! number {
    (rax) => {
        0
    };
    (rcx) => {
        1
    };
    (rdx) => {
        2
    };
    (rbp) => {
        5
    };
    (rsi) => {
        6
    };
    (rdi) => {
        7
    };
    (r8) => {
        8
    };
    (r9) => {
        9
    };
    (r10) => {
        10
    };
    (r11) => {
        11
    };
}
pub(crate) use number;

/// Assembly that jumps to a register, or through `[register + offset]`.
///
/// It has REX.W, by which the Windows unwinder tells the end of a function from a switch. The assembler
/// cannot merge that with another REX bit.
macro_rules! jump {
    ($register:ident) => {
        jump!(@ $register, "0xe0", "")
    };
    ($register:ident, $offset:literal) => {
        jump!(@ $register, "0x60", concat!(", ", $offset))
    };
    (@ $register:ident, $mode:literal, $rest:expr) => {
        concat!(
            ".byte 0x48 + (", $crate::arch::number!($register), " >> 3), 0xff, ",
            $mode, " + (", $crate::arch::number!($register), " & 7)", $rest, ";"
        )
    };
}
pub(super) use jump;

/// Assembly that lowers `rsp` to `r11` and touches each page on the way, so as to hit a guard page.
macro_rules! probe_down_to_r11 {
    () => {
        "test [rsp], eax; 8: sub rsp, 4096; cmp rsp, r11; jbe 9f; test [rsp], eax; jmp 8b; 9: mov rsp, r11; test [rsp], eax;"
    };
}
pub(super) use probe_down_to_r11;

/// The body of a naked function that is a call's frame.
///
/// The preamble leaves the arguments of [`call`] in their registers, and the static chain in `r10`. It may
/// jump to label 7, where the assembly `miss` runs with no frame.
///
/// `through_handle` is [`call`] with a first argument that points to the plan's address.
#[macro_export]
macro_rules! call_frame {
    (through_handle) => {
        $crate::call_frame!(preamble: concat!("mov ", $crate::native!(0), ", [", $crate::native!(0), "]"), miss: "",)
    };
    (preamble: $preamble:expr, miss: $miss:expr, $($operands:tt)*) => {
        ::core::arch::naked_asm!(
            ".p2align 6", $crate::cfi!(".cfi_startproc"), "endbr64",
            $preamble,
            concat!("cmp ", $crate::native!(2), ", [", $crate::native!(0), " + {least_result}]; jb 6f"),
            $crate::prologue!(),
            $crate::from_native!(),
            "sub rsp, 48 + {room}",
            "mov [rbp - 8], rdi; mov [rbp - 32], rdx; mov [rbp - 40], rsi",
            "call [rdi + {enter}]",
            // The target has returned. `esi` is an `Inline`. Each taken branch would cost a tenth of the call.
            "mov rdi, [rbp - 8]; mov rcx, [rbp - 32]; movzx esi, byte ptr [rdi + {inline}]",
            "movq r8, xmm0; cmp esi, 3; ja 2f",
            "cmove rax, r8; movsxd rdx, eax; cmp esi, 1; cmove rax, rdx; cmovb rcx, rsp",
            "mov [rcx], rax",
            $crate::epilogue!(),
            ".p2align 5",
            "2: cmp esi, 5; ja 3f",
            "cmove eax, r8d; mov [rcx], eax",
            $crate::epilogue!(),
            "3: call [rdi + {leave}]",
            $crate::epilogue!(),
            $crate::end_frame!(),
            "6: lea rax, [rip + {discard_result}]; jmp {staged}",
            "7:",
            $miss,
            $crate::cfi!(".cfi_endproc"),
            room = const $crate::arch::geometry::CALL_ROOM,
            least_result = const $crate::layout::offset::CALL + $crate::layout::offset::ENTRY,
            enter = const $crate::layout::offset::CALL + $crate::layout::offset::ENTER,
            leave = const $crate::layout::offset::CALL + $crate::layout::offset::LEAVE,
            inline = const $crate::layout::offset::CALL + $crate::layout::offset::INLINE,
            discard_result = sym $crate::discard_result,
            staged = sym $crate::arch::staged,
            $($operands)*
        )
    };
}

/// The body of a naked function that is a callback's frame, for callers of the given convention.
///
/// The preamble leaves the plan in `rax`, a [`crate::Closure`] in `r11` and the handler's last argument
/// in `r10`, and touches no other register. Only the closure's `context` and `handler` are read. It may
/// jump to label 7, where the assembly `miss` runs with no frame, and may go back to label 6.
#[macro_export]
macro_rules! callback_frame {
    (Native, $($rest:tt)*) => {
        $crate::callback_frame!(@ 32, "", "", $($rest)*)
    };
    // The handler follows System V, which preserves fewer registers than the caller expects.
    (Win64, $($rest:tt)*) => {
        $crate::callback_frame!(
            @ 208,
            "mov [rbp - 32], rsi; .cfi_offset rsi, -48; mov [rbp - 40], rdi; .cfi_offset rdi, -56
            .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movups [rbp - 304 + 16 * \\n], xmm\\n
            .endr",
            "mov rsi, [rbp - 32]; mov rdi, [rbp - 40]
            .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movups xmm\\n, [rbp - 304 + 16 * \\n]
            .endr",
            $($rest)*
        )
    };
    (@ $saved:literal, $save:literal, $restore:literal, preamble: $($rest:tt)*) => {
        $crate::callback_frame!(@ $saved, $save, $restore, extended: (0, "", "", []), preamble: $($rest)*)
    };
    // More bytes below the saved registers, assembly for before and after the handler, and more ways out.
    (
        @ $saved:literal, $save:literal, $restore:literal,
        extended: ($more:expr, $before:expr, $after:expr, [$(($way:expr, $out:expr)),*]),
        preamble: $preamble:expr, miss: $miss:expr, $($operands:tt)*
    ) => {
        ::core::arch::naked_asm!(
            ".p2align 6", $crate::cfi!(".cfi_startproc"), "endbr64",
            $preamble,
            "6:",
            $crate::prologue!(),
            "sub rsp, {reserved}",
            $save,
            "mov [rbp - 8], rax",
            $before,
            "call [rax + {enter}]",
            $after,
            // The handler has returned, and its closure may be gone. `esi` is an `Inline`. A load that is
            // wider than the handler's store would stall, so 4-byte results load zeros for their upper half.
            "mov rdi, [rbp - 8]; movzx esi, byte ptr [rdi + {inline}]",
            "cmp esi, 5; ja 2f",
            "mov ecx, 0b001100; bt ecx, esi; lea rcx, [rbp - 8]; lea rdx, [rsp + {result}]; cmovc rcx, rdx",
            "movsxd rdx, dword ptr [rsp + {result}]; mov eax, edx; cmovc rax, [rcx]",
            "cmp esi, 1; cmove rax, rdx; movq xmm0, rax",
            $restore,
            $crate::epilogue!(),
            "2: call [rdi + {leave}]",
            $restore,
            $crate::epilogue!(),
            $($way, $restore, $crate::epilogue!($out),)*
            $crate::end_frame!(),
            "7:",
            $miss,
            $crate::cfi!(".cfi_endproc"),
            result = const $crate::arch::geometry::CALLBACK_RESULT,
            reserved = const $saved + $more + $crate::arch::geometry::CALLBACK_ROOM,
            enter = const $crate::layout::offset::CALLBACK + $crate::layout::offset::ENTER,
            leave = const $crate::layout::offset::CALLBACK + $crate::layout::offset::LEAVE,
            inline = const $crate::layout::offset::CALLBACK + $crate::layout::offset::INLINE,
            $($operands)*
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
    call_frame!(preamble: "", miss: "",)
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
    call_frame!(preamble: concat!("mov r10, ", native!(4)), miss: "",)
}

/// The frame of a [`crate::Stage`]. Assembly jumps here with the stage in `rax` and the call's four
/// words as arguments. The static chain in `r10` reaches the target.
///
/// ```text
///   rbp - 16   the static chain
///   rbp - 24   the stage
///   rbp - 64   a `Staged`
///   rsp        the stage's room
/// ```
///
/// # Safety
/// Only assembly may enter it, as above.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn staged() {
    naked_asm!(
        cfi!(".cfi_startproc"),
        "endbr64",
        prologue!(),
        from_native!(),
        "sub rsp, 64",
        "mov [rbp - 64], rdi; mov [rbp - 56], rsi; mov [rbp - 48], rdx; mov [rbp - 40], rcx",
        "mov [rbp - 32], rax; mov [rbp - 24], rax; mov [rbp - 16], r10",
        "xor edx, edx",
        "2: lea rdi, [rbp - 64]; mov rsi, rsp",
        call_rust!(stage "[rbp - 24]"),
        "test rax, rax; jz 3f",
        "mov rdx, rax; mov r11, rsp; sub r11, rax; and r11, -16",
        probe_down_to_r11!(),
        "jmp 2b",
        "3: mov rdi, [rbp - 64]; mov rsi, [rbp - 56]; mov rdx, [rbp - 48]; mov rcx, [rbp - 40]",
        from_native!(back),
        concat!("sub rsp, ", native!(shadow), "; mov r10, [rbp - 16]; call [rbp - 32]"),
        epilogue!(),
        end_frame!(),
        cfi!(".cfi_endproc"),
    )
}

/// Defines a function that picks, by convention, one of two callback frames with the same preamble.
#[macro_export]
macro_rules! callback_frames {
    ($(#[$doc:meta])* $name:ident, $($frame:tt)*) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(convention: ::thunkit_abi::Convention) -> $crate::Code {
            #[unsafe(naked)]
            unsafe extern "C" fn native() {
                $crate::callback_frame!(Native, $($frame)*)
            }
            #[cfg(not(windows))]
            #[unsafe(naked)]
            unsafe extern "C" fn win64() {
                $crate::callback_frame!(Win64, $($frame)*)
            }
            match convention {
                #[cfg(not(windows))]
                ::thunkit_abi::Convention::Win64 => win64 as $crate::Code,
                _ => native as $crate::Code,
            }
        }
    };
}

callback_frames!(
    /// The frame for a [`crate::Closure`] whose plan is of this convention.
    closure_frame,
    preamble: "mov rax, [r11 + {plan}]; mov r10, [r11 + {data}]",
    miss: "",
    plan = const crate::layout::offset::PLAN,
    data = const crate::layout::offset::DATA,
);
