//! Microsoft x64, after Microsoft's "x64 calling convention".
//!
//! Every argument takes one position. The first four are registers, and the caller reserves 32 bytes
//! of shadow space for them below the stack arguments:
//!
//! ```text
//! f(int a, double b, struct { char c[3]; } c, float d, int e)
//!   rcx    xmm1      r8 = address of a copy   xmm3     [rsp + 32]
//! ```

use super::Rules;
use crate::{
    CType, Cursor, Form, Location, Op, Place, Placement, Register, Registers, Role, Shape, VaArg, VaList,
};

const RAX: Register = Register::Integer(0);
/// `rcx`, `rdx`, `r8`, `r9`.
const INTEGER_ARGUMENTS: [u8; 4] = [1, 2, 8, 9];
const SHADOW_SPACE: u32 = 32;

const NOTHING: u8 = 0;
pub const INTEGER: u8 = 1;
const VECTOR: u8 = 2;
const BOTH_BANKS: u8 = 3;
pub const BY_ADDRESS: u8 = 4;
const HALF: u8 = 5;

pub struct Win64;

impl Win64 {
    pub const FIRST_POSITION: Cursor = Cursor { integers: 0, vectors: 0, stack: SHADOW_SPACE };

    /// The position of the next argument.
    pub fn position(cursor: Cursor) -> u32 {
        u32::from(cursor.integers) + (cursor.stack - SHADOW_SPACE) / 8
    }
}

impl Rules for Win64 {
    const NAMES: [&str; 2] = ["win64", "Microsoft x64"];
    const VA_LIST_SIZE: usize = 8;
    /// `rbx`, `rsi`, `rdi`, `r12` to `r15`, and `xmm6` to `xmm15`.
    const PRESERVED: Registers =
        Registers::integers(&[3, 6, 7, 12, 13, 14, 15]).and(Registers::vectors(6, 15));
    const VARIADIC: Registers = Registers::integers(&INTEGER_ARGUMENTS).and(Registers::vectors(0, 3));

    fn classify(ty: impl CType, role: Role) -> [u8; 2] {
        let is_result = matches!(role, Role::Result | Role::WidenedResult);
        let class = match (ty.form(), ty.size()) {
            (Form::Void, _) => NOTHING,
            (_, 0) if is_result => NOTHING,
            // A variadic callee looks for a float in the integer register.
            (Form::Float, 4 | 8) if matches!(role, Role::Variadic | Role::Unprototyped) => BOTH_BANKS,
            (Form::Float, 4 | 8) => VECTOR,
            (Form::Float, 2) if !is_result => HALF,
            (_, 1 | 2 | 4 | 8) => INTEGER,
            // `__m128` comes back in `xmm0`. gcc and clang do the same with `__int128`.
            (Form::Vector { .. } | Form::Signed | Form::Unsigned, 16) if is_result => VECTOR,
            _ => BY_ADDRESS,
        };
        [class, 0]
    }

    fn place_result(shape: Shape) -> (Placement, Cursor) {
        let mut cursor = Self::FIRST_POSITION;
        let in_register = |register, rule| Placement::whole(shape.size(), Location::Register(register), rule);
        let placement = match shape.class()[0] {
            NOTHING => Placement::new("nothing to return"),
            INTEGER => in_register(RAX, "1, 2, 4 or 8 bytes: rax"),
            VECTOR => in_register(Register::Vector(0), "a float or a 128-bit vector: xmm0"),
            _ => {
                cursor.integers = 1;
                let first = Location::Register(Register::Integer(INTEGER_ARGUMENTS[0]));
                let rule =
                    "any other size: the caller passes the result's address as a hidden first argument";
                Placement::address(first, rule).also_in(RAX)
            }
        };
        (placement, cursor)
    }

    fn place_argument(shape: Shape, cursor: &mut Cursor) -> Placement {
        const COPIED: &str = "not 1, 2, 4 or 8 bytes: the caller makes a copy and passes its address";
        let class = shape.class()[0];
        if class == NOTHING {
            return Placement::new("nothing to pass");
        }
        let position = cursor.integers;
        let Some(&integer) = INTEGER_ARGUMENTS.get(usize::from(position)) else {
            let word = cursor.take_stack(8, 8);
            return match class {
                BY_ADDRESS => Placement::address(word, COPIED),
                _ => Placement::whole(shape.size(), word, "past the fourth position: the next stack word"),
            };
        };
        cursor.integers += 1;
        let (integer, vector) = (Register::Integer(integer), Register::Vector(position));
        let in_register = |register, rule| Placement::whole(shape.size(), Location::Register(register), rule);
        match class {
            INTEGER => in_register(integer, "1, 2, 4 or 8 bytes: the general register of its position"),
            VECTOR => in_register(vector, "a float: the vector register of its position"),
            BOTH_BANKS => {
                in_register(vector, "a variadic float: both registers of its position").also_in(integer)
            }
            HALF => in_register(integer, "_Float16: both registers, one for gcc and one for clang")
                .also_in(vector),
            _ => Placement::address(Location::Register(integer), COPIED),
        }
    }

    // A `va_list` is a pointer to the next position. The shadow space is for making all of them memory.

    fn va_start(cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32 {
        for (position, register) in (0..).zip(INTEGER_ARGUMENTS).skip(cursor.integers.into()) {
            visit(Op::Copy(Place::Register(Register::Integer(register)), 8), Place::Stack(8 * position));
        }
        let next = 8 * Self::position(cursor);
        visit(Op::Address(Place::Stack(next), 0), Place::Scratch(list));
        8
    }

    fn va_list_at(address: u64) -> VaList {
        [address, 0, 0, 0]
    }

    fn va_arg([next, ..]: &mut VaList, shape: Shape) -> VaArg {
        let mut cursor = Cursor { integers: INTEGER_ARGUMENTS.len() as u8, ..Cursor::default() };
        VaArg::place(&mut cursor, next, |cursor| Self::place_argument(shape, cursor), |_| 0)
    }
}
