//! 32-bit x86: section 2.2, "Function Calling Sequence", of the Intel386 psABI, gcc's attributes, and
//! Microsoft's "Argument passing and naming conventions".
//!
//! ```text
//!              registers       who frees the stack
//! cdecl        none            the caller; on Linux the callee frees the address of a result
//! stdcall      none            the callee
//! fastcall     ecx, edx        the callee
//! thiscall     ecx             the callee
//! regparm(n)   eax, edx, ecx   the caller
//! ```

use super::Rules;
use crate::{
    CType, Cursor, Form, Location, Member, Op, Place, Placement, Register, Registers, Role, Shape, VaArg,
    VaList,
};

const EAX: u8 = 0;
const ECX: u8 = 1;
const EDX: u8 = 2;
const VECTOR_ARGUMENTS: u8 = 3;

// The first byte of a class. The second is 1 if the value is aligned on the stack as it is elsewhere.
/// An integer or a pointer, or a result that comes back as one.
const INTEGER: u8 = 0;
/// A struct that gcc treats as so many words.
const WORDS: u8 = 1;
/// Anything else that is on the stack, or a result in memory.
const MEMORY: u8 = 2;
const X87: u8 = 3;
const VECTOR: u8 = 4;

const CDECL: u8 = 0;
const STDCALL: u8 = 1;
const FASTCALL: u8 = 2;
const THISCALL: u8 = 3;
/// This and the next two.
const REGPARM: u8 = 4;

pub struct I386<const KIND: u8, const IS_WINDOWS: bool>;
pub type Cdecl = I386<CDECL, false>;
pub type Stdcall = I386<STDCALL, false>;
pub type Fastcall = I386<FASTCALL, false>;
pub type Thiscall = I386<THISCALL, false>;
pub type Regparm1 = I386<REGPARM, false>;
pub type Regparm2 = I386<{ REGPARM + 1 }, false>;
pub type Regparm3 = I386<{ REGPARM + 2 }, false>;
pub type Win32Cdecl = I386<CDECL, true>;
pub type Win32Stdcall = I386<STDCALL, true>;
pub type Win32Fastcall = I386<FASTCALL, true>;
pub type Win32Thiscall = I386<THISCALL, true>;

/// Whether gcc gives it the machine mode of a float, a complex number or a vector, as it does a struct or an
/// array that is nothing but one of those.
fn is_not_words(ty: impl CType) -> bool {
    if ty.form() != Form::Aggregate {
        return !matches!(ty.form(), Form::Signed | Form::Unsigned);
    }
    let (mut is_filled, mut is_flexible) = (false, false);
    if ty.size() <= 64 && !ty.is_union() {
        ty.members(|member| {
            if let Member::Field { ty: field, .. } = member {
                is_filled |= field.size() == ty.size() && is_not_words(field);
                is_flexible |= field.is_flexible();
            }
        });
    }
    is_filled && !is_flexible
}

/// Whether it holds a value, such as an `__m128`, that is aligned to 16 by its own type.
fn holds_aligned(ty: impl CType) -> bool {
    ty.align() >= 16
        && if matches!(ty.form(), Form::Aggregate | Form::EmptyArray { .. }) {
            ty.any_part(holds_aligned)
        } else {
            true
        }
}

/// Whether it, or any part of it, has a size that no register or pair of them has.
fn has_odd_size(ty: impl CType) -> bool {
    !matches!(ty.size(), 1 | 2 | 4 | 8) || ty.any_part(has_odd_size)
}

impl<const KIND: u8, const IS_WINDOWS: bool> I386<KIND, IS_WINDOWS> {
    const REGISTERS: &[u8] = match KIND {
        CDECL | STDCALL => &[],
        FASTCALL => &[ECX, EDX],
        THISCALL => &[ECX],
        _ => [EAX, EDX, ECX].split_at((KIND - REGPARM) as usize + 1).0,
    };

    fn in_words(size: u32, registers: &[u8], rule: &'static str) -> Placement {
        let pieces = (0..size).step_by(4).zip(registers);
        pieces.fold(Placement::new(rule), |placement, (offset, &number)| {
            placement.with(offset, (size - offset).min(4), Location::Register(Register::Integer(number)))
        })
    }

    fn on_stack(size: u32, align: u32, cursor: &mut Cursor, rule: &'static str) -> Placement {
        let offset = cursor.stack.next_multiple_of(align);
        cursor.stack = offset + size.next_multiple_of(4);
        Placement::whole(size, Location::Stack(offset), rule)
    }
}

impl<const KIND: u8, const IS_WINDOWS: bool> Rules for I386<KIND, IS_WINDOWS> {
    const NAMES: [&str; 2] =
        [["cdecl", "stdcall", "fastcall", "thiscall", "regparm1", "regparm2", "regparm3"][KIND as usize]; 2];
    const WORD: u32 = 4;
    const VA_LIST_SIZE: usize = 4;
    /// `ebx`.
    const PRESERVED: Registers = Registers::integers(&[3]);
    const VARIADIC: Registers = Registers::NONE;

    fn classify(ty: impl CType, role: Role) -> [u8; 2] {
        let is_result = matches!(role, Role::Result | Role::WidenedResult);
        let class = match (ty.form(), ty.size()) {
            (Form::Void | Form::Signed | Form::Unsigned, _) => INTEGER,
            (Form::Vector { .. }, ..=64) if role != Role::Variadic => VECTOR,
            _ if !is_result => {
                if is_not_words(ty) {
                    MEMORY
                } else {
                    WORDS
                }
            }
            (Form::X87, _) | (Form::Float, 4 | 8) => X87,
            (Form::Float, 2) => VECTOR,
            (Form::Complex, 4) if ty.any_part(|part| part.form() == Form::Float) => VECTOR,
            (Form::Complex, ..=8) => INTEGER,
            _ if IS_WINDOWS && !has_odd_size(ty) => INTEGER,
            _ => MEMORY,
        };
        [class, holds_aligned(ty).into()]
    }

    fn place_result(shape: Shape) -> (Placement, Cursor) {
        let (mut cursor, size) = (Cursor::default(), shape.size());
        let placement = match shape.class()[0] {
            INTEGER if size == 0 => Placement::new("nothing to return"),
            INTEGER => Self::in_words(size, &[EAX, EDX], "up to 8 bytes: eax, and then edx"),
            X87 => Placement::whole(
                size.min(10),
                Location::Register(Register::X87(0)),
                "a float: the top of the x87 stack",
            ),
            VECTOR => Placement::whole(
                size,
                Location::Register(Register::Vector(0)),
                "a vector or `_Float16`: xmm0",
            ),
            _ => {
                let rule = "in memory: the caller passes the result's address as a hidden first argument";
                let pointer = match Self::REGISTERS {
                    [_, ..] if !IS_WINDOWS => {
                        cursor.integers = 1;
                        Self::in_words(4, Self::REGISTERS, rule)
                    }
                    _ => Self::on_stack(4, 4, &mut cursor, rule),
                };
                Placement { by_address: true, ..pointer }.also_in(Register::Integer(EAX))
            }
        };
        (placement, cursor)
    }

    fn place_argument(shape: Shape, cursor: &mut Cursor) -> Placement {
        let ([class, is_aligned], size) = (shape.class(), shape.size());
        let (words, free) = (
            size.div_ceil(4) as usize,
            &Self::REGISTERS[usize::from(cursor.integers).min(Self::REGISTERS.len())..],
        );
        let is_scalar = class == INTEGER && size <= 4;
        let mut rule = "the next words of the stack";
        match class {
            _ if size == 0 => return Placement::new("nothing to pass"),
            VECTOR if cursor.vectors < VECTOR_ARGUMENTS => {
                cursor.vectors += 1;
                let register = Location::Register(Register::Vector(cursor.vectors - 1));
                return Placement::whole(
                    size,
                    register,
                    "one of the first three vectors: the next vector register",
                );
            }
            INTEGER | WORDS if !free.is_empty() && (is_scalar || !IS_WINDOWS) => {
                cursor.integers += words.min(free.len()) as u8;
                if words <= free.len() && (is_scalar || KIND >= REGPARM) {
                    return Self::in_words(size, free, "it fits the next of the convention's registers");
                }
                rule = "the stack, but gcc lets it use up a register for each of its words";
            }
            _ => {}
        }
        let align = if is_aligned != 0 { shape.align() } else { 4 };
        Placement { is_underaligned: align < shape.align(), ..Self::on_stack(size, align, cursor, rule) }
    }

    fn pops(result: &Placement, cursor: Cursor) -> u32 {
        match KIND {
            STDCALL | FASTCALL | THISCALL => cursor.stack,
            _ => 4 * u32::from(!IS_WINDOWS && result.by_address && !result.is_in_registers()),
        }
    }

    // A `va_list` is a pointer to the next word of the stack.

    fn va_start(cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32 {
        visit(Op::Address(Place::Stack(cursor.stack), 0), Place::Scratch(list));
        4
    }

    fn va_list_at(address: u64) -> VaList {
        [address, 0, 0, 0]
    }

    fn va_arg([next, ..]: &mut VaList, shape: Shape) -> VaArg {
        VaArg::place(&mut Cursor::default(), next, |cursor| Cdecl::place_argument(shape, cursor), |_| 0)
    }
}
