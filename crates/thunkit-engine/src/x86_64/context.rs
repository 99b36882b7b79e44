//! Code in the library's text that hands a context to a function: slots for [`crate::Bound`], and the
//! steps between the static chain and an argument.

use core::arch::naked_asm;

use super::frames::{jump, probe_down_to_r11};
use crate::chain::STEP;
use crate::slots::{Pool, Table};
use crate::{Code, cfi, end_frame, epilogue, for_registers, native, prologue};

macro_rules! numbers {
    ($($register:ident)*) => {
        [$(super::number!($register)),*]
    };
}

/// Assembly that moves each argument register to the next, or to the one before.
macro_rules! shift_up {
    ($last:ident) => { "" };
    ($from:ident $to:ident $($rest:ident)*) => {
        concat!(shift_up!($to $($rest)*), "mov ", stringify!($to), ", ", stringify!($from), ";")
    };
}

macro_rules! shift_down {
    ($last:ident) => { "" };
    ($to:ident $from:ident $($rest:ident)*) => {
        concat!("mov ", stringify!($to), ", ", stringify!($from), ";", shift_down!($from $($rest)*))
    };
}

/// The registers of a C function's integer arguments.
pub const SHIFTED: &[u8] = &for_registers!(numbers);

/// Those that may have a method's object.
pub(crate) const ADJUSTED: &[u8] = SHIFTED.split_at(2).0;

const TABLE_LEN: usize = 16 << 10;
const CELL_SIZE: usize = 32;

/// A pool whose slots are `endbr64` and then these lines, in which `.Lthunkit_context` is the offset of
/// the cell's second word from the table's start.
macro_rules! pool {
    ($slot_size:literal, $($line:expr),*) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn table() {
            naked_asm!(
                ".p2align 12",
                "2: .set .Lthunkit_context, {len} + 8",
                ".rept {len} / {slot_size}",
                "endbr64",
                $($line,)*
                ".balign {slot_size}, 0xcc",
                ".set .Lthunkit_context, .Lthunkit_context + {cell_size}",
                ".endr",
                len = const TABLE_LEN,
                slot_size = const $slot_size,
                cell_size = const CELL_SIZE,
            )
        }
        static POOL: Pool =
            Pool::new(Table { start: table as Code, len: TABLE_LEN, slot_size: $slot_size, cell_size: CELL_SIZE, target_offset: 24 });
        &POOL
    }};
}

macro_rules! lending {
    ($($register:ident)*) => {
        [$(pool!(16, concat!("lea ", stringify!($register), ", [rip + 2b + .Lthunkit_context]"), jump!($register, "16"))),*]
    };
}

macro_rules! passing {
    ($($register:ident)*) => {
        [$(passing!("", stringify!($register))),*]
    };
    ($before:expr, $register:expr) => {
        passing!($before, "mov ", $register)
    };
    ($before:expr, $operation:literal, $register:expr) => {
        pool!(
            32,
            concat!($before, $operation, $register, ", [rip + 2b + .Lthunkit_context + 8]"),
            ".byte 0x48; jmp [rip + 2b + .Lthunkit_context + 16]"
        )
    };
}

/// Where an argument register's number is in [`SHIFTED`].
#[inline]
pub(crate) fn position(number: u8) -> usize {
    let positions =
        if cfg!(windows) { [0, 0, 1, 0, 0, 0, 0, 0, 2, 3] } else { [0, 3, 2, 0, 0, 0, 1, 0, 4, 5] };
    positions[usize::from(number)]
}

static LENDING: [&Pool; SHIFTED.len()] = for_registers!(lending);
static PASSING: [&Pool; SHIFTED.len()] = for_registers!(passing);

/// Slots that put the address of their cell's context in an argument register.
#[inline]
pub(crate) fn lending_slots(number: u8) -> &'static Pool {
    LENDING[position(number)]
}

/// Slots that put their cell's context in an argument register or the static chain.
pub(crate) fn passing_slots(number: u8) -> &'static Pool {
    if number == super::MACHINE.chain { passing!("", "r10") } else { PASSING[position(number)] }
}

/// Slots that add their cell's context to one of [`ADJUSTED`].
pub(crate) fn adjusting_slots(number: u8) -> &'static Pool {
    macro_rules! adjusting {
        ($first:ident $second:ident $($rest:ident)*) => {
            [passing!("", "add ", stringify!($first)), passing!("", "add ", stringify!($second))]
        };
    }
    for_registers!(adjusting)[position(number)]
}

pub(crate) fn shifting_slots() -> &'static Pool {
    passing!(for_registers!(shift_up), native!(0))
}

/// Slots for [`APPENDING_FRAME`].
pub(crate) fn appending_slots() -> &'static Pool {
    lending!(r11)[0]
}

pub(crate) fn bound_pools() -> impl Iterator<Item = &'static Pool> {
    LENDING.into_iter().chain(PASSING).chain([
        passing_slots(super::MACHINE.chain),
        shifting_slots(),
        adjusting_slots(ADJUSTED[0]),
        adjusting_slots(ADJUSTED[1]),
        appending_slots(),
    ])
}

pub(crate) const APPENDING_FRAME: Code = append as Code;

/// Calls a function with its caller's arguments and one more word on the stack. `r11` points to a
/// [`crate::bound::Target`] and the context. It uses only `rax`, `r10` and `r11`, so it suits both conventions.
///
/// ```text
///   rbp + 16    the caller's stack arguments
///   rbp         saved rbp
///   rbp - 8     the target
///   rsp + 8n    the context
///   rsp         a copy of the n words, aligned to 64
/// ```
#[unsafe(naked)]
unsafe extern "C" fn append() {
    naked_asm!(
        ".p2align 6", cfi!(".cfi_startproc"), "endbr64",
        prologue!(),
        "mov rax, [r11]; lea r10, [r11 + 8]; bt rax, 48; cmovnc r10, [r11 + 8]",
        "push rax; shr rax, 49; neg rax; lea r11, [rsp + 8 * rax - 8]; and r11, -64; cmp rax, -256; jl 4f",
        "mov rsp, r11; 5: mov r11, [rbp - 8]; shl r11, 16; shr r11, 16; neg rax",
        "mov [rsp + 8 * rax], r10; jnz 3f",
        "2: call r11",
        epilogue!(),
        "3: mov r10, [rbp + 8 * rax + {stack} - 8]; mov [rsp + 8 * rax - 8], r10; dec eax; jnz 3b",
        "call r11",
        epilogue!(),
        "4:",
        probe_down_to_r11!(),
        "jmp 5b",
        end_frame!(),
        cfi!(".cfi_endproc"),
        stack = const super::geometry::STACK_ARGUMENTS,
    )
}

macro_rules! steps_from_chain {
    ($($register:ident)*) => {
        concat!($("endbr64; lea ", stringify!($register), ", [r10 + 8];", jump!(r10, "0"), ".balign {step}, 0xcc;",)*)
    };
}

macro_rules! steps_to_chain {
    ($($register:ident)*) => {
        concat!($("endbr64; mov r10, [", stringify!($register), " + 8];", jump!($register, "0"), ".balign {step}, 0xcc;",)*)
    };
}

/// For each route, code that goes on from the static chain to the target that it points to.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn from_chain() {
    naked_asm!(
        ".p2align 4",
        cfi!(".cfi_startproc"),
        for_registers!(steps_from_chain),
        "endbr64; mov r11, r10; jmp {append}",
        cfi!(".cfi_endproc"),
        step = const STEP,
        append = sym append,
    )
}

/// For each argument register, code that calls the wide pointer that it points to. The last takes the
/// first argument for that, and moves the others down.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn to_chain() {
    naked_asm!(
        ".p2align 4",
        cfi!(".cfi_startproc"),
        for_registers!(steps_to_chain),
        concat!("endbr64; mov r11, ", native!(0)),
        for_registers!(shift_down),
        "mov r10, [r11 + 8]",
        jump!(r11, "0"),
        cfi!(".cfi_endproc"),
        step = const STEP,
    )
}

/// The target and the static chain of a trampoline that gcc or libgcc wrote, if the code is one.
///
/// ```text
/// [endbr64]   mov r11, target (32 or 64 bits)   mov r10, chain   jmp r11
/// ```
///
/// # Safety
/// `code` is a function, or such a trampoline. Nothing past its first instruction that differs is read.
pub unsafe fn read_trampoline(code: Code) -> Option<(Code, *mut ())> {
    let next = core::cell::Cell::new(code.cast::<u8>());
    let eat = |expected: &[u8]| {
        // SAFETY: what has matched so far does not end a function, so another byte follows.
        let matches = expected.iter().enumerate().all(|(at, &byte)| unsafe { *next.get().add(at) } == byte);
        next.set(next.get().wrapping_add(if matches { expected.len() } else { 0 }));
        matches
    };
    let load = |opcode: u8| {
        let len = if eat(&[0x49, opcode]) { 8 } else { eat(&[0x41, opcode]).then_some(4)? };
        let mut bytes = [0; 8];
        // SAFETY: the opcode says that so many follow.
        unsafe { next.replace(next.get().add(len)).copy_to(bytes.as_mut_ptr(), len) };
        Some(core::ptr::with_exposed_provenance_mut::<()>(usize::from_le_bytes(bytes)))
    };
    eat(&[0xf3, 0x0f, 0x1e, 0xfa]);
    let (target, chain) = (load(0xbb)?, load(0xba)?);
    (eat(&[0x49, 0xff, 0xe3]) || eat(&[0x41, 0xff, 0xe3])).then_some((target, chain))
}
