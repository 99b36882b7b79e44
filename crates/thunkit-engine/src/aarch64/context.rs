//! Code in the library's text that hands a context to a function: slots for [`crate::Bound`], and the
//! steps between the static chain and an argument.

use core::arch::naked_asm;

use super::frames::probe_down_to_x11;
use super::geometry::STACK_ARGUMENTS;
use super::slots::TABLE_LEN;
use crate::slots::{Pool, Table};
use crate::{Code, epilogue, prologue};

/// The registers of a C function's integer arguments.
pub const SHIFTED: &[u8] = &[0, 1, 2, 3, 4, 5, 6, 7];

/// Those that may have a method's object.
pub(crate) const ADJUSTED: &[u8] = &[0];

/// A pool whose slots start with `bti c` and these lines, and jump to `x16`. `2b + .Lthunkit_context` is the
/// address of the cell's second word.
macro_rules! pool {
    ($slot_size:literal, $($line:expr),*) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn table() {
            naked_asm!(
                ".p2align 16; 2: .set .Lthunkit_context, {len} + 8",
                concat!(".rept {len} / ", $slot_size),
                "bti c",
                $($line,)*
                concat!("br x16; .balign ", $slot_size),
                ".set .Lthunkit_context, .Lthunkit_context + 32",
                ".endr",
                len = const TABLE_LEN,
            )
        }
        static POOL: Pool = Pool::new(Table { start: table as Code, len: TABLE_LEN, slot_size: $slot_size, cell_size: 32, target_offset: 24 });
        &POOL
    }};
}

macro_rules! lending {
    ($($number:literal)*) => {
        [$(pool!(16, concat!("adr x", $number, ", 2b + .Lthunkit_context; ldr x16, [x", $number, ", 16]"))),*]
    };
}

macro_rules! passing {
    ($($number:literal)*) => {
        [$(pool!(16, concat!("adr x16, 2b + .Lthunkit_context + 8; ldp x", $number, ", x16, [x16]"))),*]
    };
}

static LENDING: [&Pool; 9] = lending!(0 1 2 3 4 5 6 7 9);
static PASSING: [&Pool; 9] = passing!(0 1 2 3 4 5 6 7 18);

/// Slots that put the address of their cell's context in an argument register.
#[inline]
pub(crate) fn lending_slots(number: u8) -> &'static Pool {
    LENDING[usize::from(number)]
}

/// Slots that put their cell's context in an argument register or the static chain.
pub(crate) fn passing_slots(number: u8) -> &'static Pool {
    PASSING[usize::from(number.min(8))]
}

/// Slots that add their cell's context to one of [`ADJUSTED`].
pub(crate) fn adjusting_slots(_number: u8) -> &'static Pool {
    pool!(32, "adr x16, 2b + .Lthunkit_context + 8; ldp x17, x16, [x16]; add x0, x0, x17")
}

pub(crate) fn shifting_slots() -> &'static Pool {
    pool!(
        64,
        "mov x7, x6; mov x6, x5; mov x5, x4; mov x4, x3; mov x3, x2; mov x2, x1; mov x1, x0",
        "adr x16, 2b + .Lthunkit_context + 8; ldp x0, x16, [x16]"
    )
}

/// Slots for [`APPENDING_FRAME`].
pub(crate) fn appending_slots() -> &'static Pool {
    LENDING[8]
}

pub(crate) fn bound_pools() -> impl Iterator<Item = &'static Pool> {
    LENDING.into_iter().chain(PASSING).chain([shifting_slots(), adjusting_slots(0)])
}

pub(crate) const APPENDING_FRAME: Code = append as Code;

/// Calls a function with its caller's arguments and one more word on the stack. `x9` points to a
/// [`crate::bound::Target`] and the context. No stack argument is aligned to more than 16 here.
#[unsafe(naked)]
unsafe extern "C" fn append() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        prologue!(),
        "ldr x12, [x9], 8; tbnz x12, 48, 2f; ldr x9, [x9]",
        "2: lsr x10, x12, 49; and x16, x12, 0xffffffffffff",
        "sub x11, sp, x10, lsl 3; sub x11, x11, 8; and x11, x11, -16; add x12, x29, {stack}",
        probe_down_to_x11!(),
        "str x9, [sp, x10, lsl 3]; cbz x10, 4f",
        "3: subs x10, x10, 1; ldr x9, [x12, x10, lsl 3]; str x9, [sp, x10, lsl 3]; b.ne 3b",
        "4: blr x16; mov sp, x29",
        epilogue!(),
        ".cfi_endproc",
        stack = const STACK_ARGUMENTS,
    )
}

/// For each route, 16 bytes of code that go on from the static chain to the target that it points to.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn from_chain() {
    naked_asm!(
        ".cfi_startproc",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "bti c; add x\\n, x18, 8; ldr x16, [x18]; br x16",
        ".endr",
        "bti c; mov x9, x18; b {append}",
        ".cfi_endproc",
        append = sym append,
    )
}

/// For each argument register, 16 bytes of code that call the wide pointer that it points to. The last
/// takes the first argument for that, and moves the others down.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn to_chain() {
    naked_asm!(
        ".cfi_startproc",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "bti c; ldp x16, x18, [x\\n]; br x16; udf 0",
        ".endr",
        "bti c; ldp x16, x18, [x0]",
        "mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; mov x4, x5; mov x5, x6; mov x6, x7; br x16",
        ".cfi_endproc",
    )
}

/// Where an argument register's number is in [`SHIFTED`].
#[inline]
pub(crate) fn position(number: u8) -> usize {
    number.into()
}

/// The target and the static chain of a trampoline that gcc or libgcc wrote, if the code is one.
///
/// ```text
/// [bti c]   ldr x17, target   ldr x18, chain   br x17
/// ```
///
/// # Safety
/// `code` is a function, or such a trampoline. Nothing past its first instruction that differs is read.
pub unsafe fn read_trampoline(code: Code) -> Option<(Code, *mut ())> {
    const LITERAL_OFFSET: u32 = 0x7ffff << 5;
    // SAFETY: what has matched so far does not end a function, and a load's literal is there.
    unsafe {
        let start = code.cast::<u32>().add(usize::from(*code.cast::<u32>() == super::TRAMPOLINE[0]));
        let literal = |index: usize, register: u32| {
            let (at, instruction) = (start.add(index), *start.add(index));
            (instruction & !LITERAL_OFFSET == 0x5800_0000 | register).then(|| {
                at.offset(((instruction << 8) as i32 >> 13) as isize).cast::<*mut ()>().read_unaligned()
            })
        };
        let (target, chain) = (literal(0, 17)?, literal(1, 18)?);
        (*start.add(2) == 0xd61f_0220).then_some((target, chain))
    }
}

/// Nothing is left of a result that a call did not expect.
pub fn forget_result() {}
