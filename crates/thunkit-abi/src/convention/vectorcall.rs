//! `__vectorcall` on x64, after Microsoft's page of that name. It is [`Win64`], but for vector registers.
//!
//! ```text
//! f(int a, struct { __m128 x, y; } b, __m256 c, float d)
//!   rcx    xmm0, xmm1                 ymm2      xmm3
//! ```

use super::Rules;
use super::homogeneous::Homogeneous;
use super::win64::{BY_ADDRESS, INTEGER, Win64};
use crate::{CType, Cursor, Form, Op, Place, Placement, Registers, Role, Shape, VaArg, VaList};

const VECTOR_ARGUMENTS: u8 = 6;

/// The first byte of a class is [`Win64`]'s. The second is a [`Homogeneous`] or 0, and this if it is a struct.
const IS_AGGREGATE: u8 = 0x80;

/// A cursor's `vectors` has a bit for each register that is taken or spoken for.
pub struct Vectorcall;

fn members(shape: Shape) -> Option<(Homogeneous, bool)> {
    let class = shape.class()[1];
    Some((Homogeneous::from_bits(class & !IS_AGGREGATE)?, class & IS_AGGREGATE != 0))
}

impl Rules for Vectorcall {
    const NAMES: [&str; 2] = ["vectorcall", "Microsoft's vectorcall"];
    const VA_LIST_SIZE: usize = Win64::VA_LIST_SIZE;
    const PRESERVED: Registers = Win64::PRESERVED;
    const VARIADIC: Registers = Win64::VARIADIC;

    fn classify(ty: impl CType, role: Role) -> [u8; 2] {
        let is_member =
            |form, size| matches!((form, size), (Form::Float, 4 | 8) | (Form::Vector { .. }, 16 | 32 | 64));
        match (Homogeneous::of(ty, is_member), ty.form()) {
            (None, _) => Win64::classify(ty, role),
            (Some(members), Form::Aggregate | Form::Complex) => {
                [BY_ADDRESS, members.to_bits() | IS_AGGREGATE]
            }
            (Some(members), Form::Float) => [INTEGER, members.to_bits()],
            (Some(members), _) => [BY_ADDRESS, members.to_bits()],
        }
    }

    fn place_result(shape: Shape) -> (Placement, Cursor) {
        match members(shape) {
            None => Win64::place_result(shape),
            Some((members, _)) => {
                (members.place(0.., "floats or vectors: a vector register for each"), Win64::FIRST_POSITION)
            }
        }
    }

    /// Aggregates get only the registers that no float or vector has by its position.
    fn look_ahead(arguments: impl Iterator<Item = Shape>, cursor: &mut Cursor) {
        for (position, shape) in (cursor.integers..VECTOR_ARGUMENTS).zip(arguments) {
            cursor.vectors |= u8::from(matches!(members(shape), Some((_, false)))) << position;
        }
    }

    fn place_argument(shape: Shape, cursor: &mut Cursor) -> Placement {
        let (position, stack, taken) = (Win64::position(*cursor), cursor.stack, cursor.vectors);
        let otherwise = Win64::place_argument(shape, cursor);
        let free = (0..VECTOR_ARGUMENTS).filter(|number| taken >> number & 1 == 0);
        let is_early = position < VECTOR_ARGUMENTS.into();
        match members(shape) {
            Some((members, false)) if is_early => {
                members.place(position as u8.., "a float or a vector: the vector register of its position")
            }
            Some((members, true)) if free.clone().count() >= members.count().into() => {
                free.clone().take(members.count().into()).for_each(|number| cursor.vectors |= 1 << number);
                cursor.stack = if is_early { cursor.stack } else { stack };
                members.place(free, "homogeneous: the first vector registers that are left")
            }
            _ => otherwise,
        }
    }

    // A function of this convention cannot be variadic, but it can be given a list.

    fn va_start(cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32 {
        Win64::va_start(cursor, list, visit)
    }

    fn va_list_at(address: u64) -> VaList {
        Win64::va_list_at(address)
    }

    fn va_arg(list: &mut VaList, shape: Shape) -> VaArg {
        Win64::va_arg(list, shape)
    }
}
