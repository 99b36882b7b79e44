//! AArch64, after section 6.8, "Parameter passing", of the AAPCS64, and Apple's variant of it.
//!
//! ```text
//! struct { int a; float b; double c; }   up to 16 bytes        x0, x1
//! struct { float x, y, z; }              homogeneous           s0, s1, s2
//! struct { long a, b, c; }               larger                the address of a copy; a result through x8
//! ```

use super::Rules;
use super::homogeneous::Homogeneous;
use crate::{
    CType, Cursor, Form, Location, Op, Place, Placement, Register, Registers, Role, Shape, VaArg, VaList,
};

/// Argument registers in each bank.
const REGISTERS: u8 = 8;
const RESULT_ADDRESS: Register = Register::Integer(8);

// The first byte of a class is a `Homogeneous`, or 0. The second has log2 of the value's alignment on the
// stack, and these.
const IS_VARIADIC: u8 = 8;
/// It takes only its own bytes of stack, and not whole words.
const IS_PACKED: u8 = 16;

pub type Aapcs64 = Arm64<false>;
/// After Apple's "Writing ARM64 code for Apple platforms".
pub type AppleArm64 = Arm64<true>;
pub struct Arm64<const IS_APPLE: bool>;

impl<const IS_APPLE: bool> Rules for Arm64<IS_APPLE> {
    const NAMES: [&str; 2] = if IS_APPLE { ["apple-arm64", "Apple's arm64"] } else { ["aapcs64", "AAPCS64"] };
    const VA_LIST_SIZE: usize = if IS_APPLE { 8 } else { 32 };
    const PRESERVED: Registers =
        Registers::integers(&[19, 20, 21, 22, 23, 24, 25, 26, 27, 28]).and(Registers::vectors(8, 15));
    const VARIADIC: Registers =
        Registers::integers(&[0, 1, 2, 3, 4, 5, 6, 7]).and(Registers::vectors(0, REGISTERS - 1));

    #[inline]
    fn classify(ty: impl CType, role: Role) -> [u8; 2] {
        let is_member = |form, size| matches!((form, size), (Form::Float, _) | (Form::Vector { .. }, 8 | 16));
        let homogeneous = Homogeneous::of(ty, is_member);
        let is_variadic = IS_APPLE && role == Role::Variadic;
        let is_integer = matches!(ty.form(), Form::Signed | Form::Unsigned);
        let (align, is_packed) = match homogeneous {
            // An `aligned` on the struct itself does not count.
            _ if !IS_APPLE => (ty.members_align().clamp(8, 16), false),
            Some(members) if !is_variadic => (members.size().into(), true),
            None if is_integer && !is_variadic => (ty.size(), true),
            Some(members) => (members.size().max(8).into(), false),
            None => (ty.align().clamp(8, 16), false),
        };
        let flags = u8::from(is_variadic) * IS_VARIADIC + u8::from(is_packed) * IS_PACKED;
        [homogeneous.map_or(0, Homogeneous::to_bits), align.ilog2() as u8 | flags]
    }

    fn place_result(shape: Shape) -> (Placement, Cursor) {
        let placement = match Self::place_argument(shape, &mut Cursor::default()) {
            Placement { by_address: true, .. } => {
                let rule = "over 16 bytes, and not homogeneous: the caller passes the result's address in x8";
                Placement::address(Location::Register(RESULT_ADDRESS), rule)
            }
            placement => placement,
        };
        (placement, Cursor::default())
    }

    #[inline]
    fn place_argument(shape: Shape, cursor: &mut Cursor) -> Placement {
        let ([members, flags], size) = (shape.class(), shape.size());
        let members = Homogeneous::from_bits(members);
        if size == 0 {
            return Placement::new("nothing to pass");
        }
        let by_address = members.is_none() && size > 16;
        let (size, align) = if by_address { (8, 8) } else { (size, 1 << (flags & 7)) };
        let placement = match members {
            _ if flags & IS_VARIADIC != 0 => None,
            Some(members) => in_vectors(members, cursor),
            None => in_integers(size, align == 16 && !IS_APPLE, cursor),
        };
        let placement = placement.unwrap_or_else(|| {
            let (location, rule) = if flags & IS_PACKED != 0 {
                let offset = cursor.stack.next_multiple_of(align);
                cursor.stack = offset + size;
                (
                    Location::Stack(offset),
                    "too few registers are left: the stack, at its own size and alignment",
                )
            } else if flags & IS_VARIADIC != 0 {
                (cursor.take_stack(size, align), "variadic: always whole words of the stack")
            } else {
                (
                    cursor.take_stack(size, align),
                    "too few registers are left: the stack, and the bank is closed",
                )
            };
            Placement {
                is_underaligned: !by_address && align < shape.align(),
                is_packed: flags & IS_PACKED != 0,
                ..Placement::whole(size, location, rule)
            }
        });
        let rule = match () {
            () if by_address => {
                "over 16 bytes, and not homogeneous: the caller makes a copy and passes its address"
            }
            () if IS_APPLE && size < 4 && shape.extension().is_some() && placement.is_in_registers() => {
                "a small integer: the next general register, extended to 32 bits by whoever sets it"
            }
            () => placement.rule,
        };
        Placement { by_address, rule, ..placement }
    }

    // A `va_list` is `{ void *stack, *gr_top, *vr_top; int gr_offs, vr_offs; }`. Apple's is the first of those.

    fn va_start(cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32 {
        visit(Op::Address(Place::Stack(cursor.stack.next_multiple_of(8)), 0), Place::Scratch(list));
        if IS_APPLE {
            return 8;
        }
        let (integers_end, vectors_end) = (list + 48 + 64, list + 48 + 64 + 128);
        let integers = (cursor.integers..REGISTERS).map(|it| (Register::Integer(it), 8, integers_end));
        let vectors = (cursor.vectors..REGISTERS).map(|it| (Register::Vector(it), 16, vectors_end));
        for (register, size, end) in integers.chain(vectors) {
            visit(
                Op::Copy(Place::Register(register), size),
                Place::Scratch(end.wrapping_add_signed(saved_at(register))),
            );
        }
        visit(Op::Address(Place::Scratch(integers_end), 0), Place::Scratch(list + 8));
        visit(Op::Address(Place::Scratch(vectors_end), 0), Place::Scratch(list + 16));
        // A constant fills a word, so each of these spills into what follows it.
        visit(Op::Constant(saved_at(Register::Integer(cursor.integers)) as u32), Place::Scratch(list + 24));
        visit(Op::Constant(saved_at(Register::Vector(cursor.vectors)) as u32), Place::Scratch(list + 28));
        vectors_end - list
    }

    fn va_list_at(address: u64) -> VaList {
        [address, 0, 0, 0]
    }

    fn va_arg([stack, integers_end, vectors_end, offsets]: &mut VaList, shape: Shape) -> VaArg {
        let used =
            |offset: u64, size: i32| (i32::from(REGISTERS) + (offset as i32 / size).clamp(-8, 0)) as u8;
        let mut cursor =
            Cursor { integers: used(*offsets, 8), vectors: used(*offsets >> 32, 16), ..Cursor::default() };
        let address = |register| {
            let end = if let Register::Vector(_) = register { *vectors_end } else { *integers_end };
            end.wrapping_add_signed(saved_at(register).into())
        };
        let argument =
            VaArg::place(&mut cursor, stack, |cursor| Self::place_argument(shape, cursor), address);
        let offset = |register| u64::from(saved_at(register) as u32);
        *offsets =
            offset(Register::Integer(cursor.integers)) | offset(Register::Vector(cursor.vectors)) << 32;
        argument
    }
}

/// Where a register is saved, from the end of its bank's save area.
fn saved_at(register: Register) -> i32 {
    match register {
        Register::Vector(number) => 16 * (i32::from(number) - 8),
        Register::Integer(number) | Register::X87(number) => 8 * (i32::from(number) - 8),
    }
}

/// Takes `count` registers of a bank from `first` on, or else closes the bank.
fn take(used: &mut u8, first: u8, count: u8) -> Option<u8> {
    *used = REGISTERS.min(first + count);
    (first + count <= REGISTERS).then_some(first)
}

fn in_vectors(members: Homogeneous, cursor: &mut Cursor) -> Option<Placement> {
    let next = cursor.vectors;
    let first = take(&mut cursor.vectors, next, members.count())?;
    Some(members.place(
        first..,
        match members.count() {
            1 => "a float or a short vector: the next vector register",
            _ => "homogeneous: a vector register for each member",
        },
    ))
}

fn in_integers(size: u32, is_even: bool, cursor: &mut Cursor) -> Option<Placement> {
    let next = cursor.integers.next_multiple_of(if is_even && size > 8 { 2 } else { 1 });
    let first = take(&mut cursor.integers, next, size.div_ceil(8) as u8)?;
    let register = |number| Location::Register(Register::Integer(number));
    Some(match size {
        ..=8 => Placement::whole(size, register(first), "up to 8 bytes: the next general register"),
        _ => Placement::whole(
            8,
            register(first),
            match is_even {
                true => "aligned to 16: two general registers, from an even one",
                false => "up to 16 bytes: the next two general registers",
            },
        )
        .with(8, size - 8, register(first + 1)),
    })
}
