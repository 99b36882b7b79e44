//! The tables of slots, and code that hands a context to a function. A context always goes on the stack.
//!
//! No instruction reads `eip`, so a slot finds its cell by a call of the next instruction, which processors
//! know not to pair with a return.

use core::arch::naked_asm;

use super::frames::probe_down_to;
use crate::layout::offset::FRAME;
use crate::slots::{Pool, Table};
use crate::{Closure, Code, epilogue, prologue};

/// The registers of a C function's integer arguments.
pub const SHIFTED: &[u8] = &[];
/// Those that may have a method's object.
pub(crate) const ADJUSTED: &[u8] = &[];
pub(crate) const CLOSURE_CODE: usize = 4;

const TABLE_LEN: usize = 16 << 10;

/// A table whose slots are `$before`, code that puts the address of their cell's byte `$start` in `eax`, and `$after`.
macro_rules! table {
    ($before:literal, $start:expr, $after:literal, $target_offset:expr) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn table() {
            naked_asm!(
                ".p2align 12; .set .Lthunkit_distance, {len} + {start}",
                ".rept {len} / 16",
                concat!("2: ", $before, "; call 3f; 3: pop eax; .byte 5; .long .Lthunkit_distance - (3b - 2b)"),
                $after,
                ".fill 16 - (. - 2b), 1, 0xcc; .set .Lthunkit_distance, .Lthunkit_distance + 16",
                ".endr",
                len = const TABLE_LEN,
                start = const $start,
                target = const $target_offset - $start,
            )
        }
        Table { start: table as Code, len: TABLE_LEN, slot_size: 16, cell_size: 32, target_offset: $target_offset }
    }};
}

const _: () = assert!(Closure::CELL_SIZE == 32);
pub(crate) const CLOSURE_TABLE: Table =
    table!("push eax", Closure::OFFSET_IN_CELL, "jmp [eax + {target}]", Closure::OFFSET_IN_CELL + FRAME);

static APPENDING: Pool = Pool::new(table!("push eax", 8, "jmp [eax + {target}]", 24));
/// These lose `eax`, in which only `regparm` has an argument.
static CHAINING: Pool = Pool::new(table!("", 16, "mov ecx, [eax]; jmp [eax + {target}]", 24));

pub(crate) fn passing_slots(_static_chain: u8) -> &'static Pool {
    &CHAINING
}

/// Slots for [`APPENDING_FRAME`].
pub(crate) fn appending_slots() -> &'static Pool {
    &APPENDING
}

pub(crate) fn bound_pools() -> impl Iterator<Item = &'static Pool> {
    [&APPENDING, &CHAINING].into_iter()
}

fn no_register<T>() -> T {
    unreachable!("a C function has no argument in a register here")
}

pub(crate) fn lending_slots(_number: u8) -> &'static Pool {
    no_register()
}

pub(crate) fn adjusting_slots(_number: u8) -> &'static Pool {
    no_register()
}

pub(crate) fn shifting_slots() -> &'static Pool {
    no_register()
}

pub(crate) fn position(_number: u8) -> usize {
    no_register()
}

pub(crate) extern "C" fn to_chain() {
    no_register()
}

pub(crate) const APPENDING_FRAME: Code = append as Code;

/// Calls a function with its caller's arguments and one more word. `eax` points to a [`crate::bound::Target`] and
/// the context. It frees as much of its caller's stack as the function freed of the copy.
#[unsafe(naked)]
unsafe extern "C" fn append() {
    naked_asm!(
        ".p2align 4; .cfi_startproc",
        prologue!(8),
        "movzx ebx, word ptr [eax + 6]; lea esi, [eax + 8]; shr ebx, 1; cmovnc esi, [esi]; mov eax, [eax]; mov [ebp - 4], eax",
        "lea eax, [4 * ebx + 4]; mov edi, esp; sub edi, eax; and edi, -64; cmp eax, 2048; ja 4f; mov esp, edi",
        "5: mov [esp + 4 * ebx], esi; mov esi, ebx; test esi, esi; jz 3f",
        "2: mov eax, [ebp + 8 + 4 * esi]; mov [esp + 4 * esi - 4], eax; dec esi; jnz 2b",
        "3: mov eax, [ebp + 4]; call [ebp - 4]",
        "mov esi, esp; sub esi, edi; jnz 6f",
        epilogue!(jump "add esp, 4; .cfi_def_cfa_offset 4; ret"),
        "6: shl ebx, 2; cmp esi, ebx; cmova esi, ebx",
        epilogue!(freeing),
        "4:",
        probe_down_to!("edi"),
        "jmp 5b",
        ".cfi_endproc",
    )
}

/// Goes on from the static chain to the target that it points to.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn from_chain() {
    naked_asm!(".cfi_startproc; push eax; .cfi_def_cfa_offset 8; mov eax, ecx; jmp {append}; .cfi_endproc", append = sym append)
}

/// The target and the static chain of a trampoline that gcc or libgcc wrote, if the code is one.
///
/// ```text
/// [endbr32]   mov ecx, chain   jmp target
/// ```
///
/// # Safety
/// `code` is a function, or such a trampoline. Nothing past its first instruction that differs is read.
pub unsafe fn read_trampoline(code: Code) -> Option<(Code, *mut ())> {
    const ENDBR32: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfb];
    let code = code.cast::<u8>();
    // SAFETY: what has matched so far does not end a function, so another byte follows.
    unsafe {
        let start = code.add(if (0..4).all(|at| *code.add(at) == ENDBR32[at]) { 4 } else { 0 });
        (*start == 0xb9 && *start.add(5) == 0xe9).then(|| {
            let target =
                start.wrapping_add(10).wrapping_offset(start.add(6).cast::<isize>().read_unaligned());
            (
                core::ptr::with_exposed_provenance(target.addr()),
                start.add(1).cast::<*mut ()>().read_unaligned(),
            )
        })
    }
}
