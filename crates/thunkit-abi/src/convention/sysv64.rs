//! System V on x86-64, after section 3.2.3, "Parameter Passing", of the AMD64 psABI.
//!
//! Each eightbyte of a value gets a class, and the classes pick the registers:
//!
//! ```text
//! struct { int a; float b; double c; }   INTEGER, SSE    rdi, xmm0
//! struct { __m128 v; }                   SSE, SSEUP      xmm0
//! struct { long double x; }              X87, X87UP      the stack, or st0 as a result
//! struct { long a, b, c; }               MEMORY          the stack, or through rdi as a result
//! ```

use super::Rules;
use crate::{
    CType, Cursor, Form, Location, Member, Op, Place, Placement, Register, Registers, Role, Shape, VaArg,
    VaList,
};
use Class::*;

const RAX: u8 = 0;
/// `rdi`, `rsi`, `rdx`, `rcx`, `r8`, `r9`.
const INTEGER_ARGUMENTS: [u8; 6] = [7, 6, 2, 1, 8, 9];
/// `rax`, `rdx`.
const INTEGER_RESULTS: [u8; 2] = [RAX, 2];
const VECTOR_ARGUMENTS: u8 = 8;
/// Where the vector registers start and end in the register save area of section 3.5.7.
const SAVED_VECTORS: u32 = 48;
const SAVED_END: u32 = 176;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// NO_CLASS.
    Empty,
    Integer,
    Sse,
    SseUp,
    X87,
    X87Up,
    ComplexX87,
    Memory,
}

impl Class {
    fn merge(&mut self, other: Class) {
        *self = match (*self, other) {
            (a, b) if a == b => a,
            (Empty, class) | (class, Empty) => class,
            (Memory, _) | (_, Memory) => Memory,
            (Integer, _) | (_, Integer) => Integer,
            (X87 | X87Up, _) | (_, X87 | X87Up) => Memory,
            _ => Sse,
        };
    }

    fn of(shape: Shape) -> [Class; 2] {
        const ALL: [Class; 8] = [Empty, Integer, Sse, SseUp, X87, X87Up, ComplexX87, Memory];
        shape.class().map(|class| ALL[usize::from(class & 7)])
    }
}

/// The classes of a value's eightbytes. A value of more than eight is in memory.
struct Eightbytes([Class; 8]);

impl Eightbytes {
    const EMPTY: Self = Self([Empty; 8]);

    /// Merges `first` into the eightbyte at `offset`, and `rest` into the others that `size` reaches.
    #[inline]
    fn cover(&mut self, offset: u64, size: u64, first: Class, rest: Class) {
        let (start, end) = ((offset / 8) as usize, (offset + size).div_ceil(8).min(8) as usize);
        for index in start..end {
            self.0[index].merge(if index == start { first } else { rest });
        }
    }

    /// Merges in a value that starts `offset` bytes into the argument.
    #[inline]
    fn add(&mut self, ty: impl CType, offset: u64) {
        let size = ty.size();
        let (first, rest) = match ty.form() {
            Form::Void | Form::EmptyArray { .. } => return,
            Form::Aggregate | Form::Complex => return self.add_aggregate(ty, offset),
            // An unaligned field puts the whole argument in memory.
            _ if offset & (size - 1) != 0 => return self.0[0] = Memory,
            Form::Signed | Form::Unsigned => (Integer, Integer),
            Form::X87 => (X87, X87Up),
            // The document has no class for these two. Here is what gcc does.
            Form::Vector { floats: 1 } => (Memory, Memory),
            Form::Vector { floats: 0 } if size < 8 => (Integer, Integer),
            Form::Float | Form::Vector { .. } => (Sse, SseUp),
        };
        self.cover(offset, size, first, rest);
    }

    /// An aggregate is classified on its own, cleanup included, before it meets its neighbours.
    fn add_aggregate(&mut self, ty: impl CType, offset: u64) {
        let (start, end) = ((offset / 8) as usize, (offset + ty.size()).div_ceil(8).min(8) as usize);
        if ty.size() == 0 || start >= end {
            return;
        }
        let mut own = Self::EMPTY;
        ty.members(|member| match member {
            Member::Field { offset: within, ty } => own.add(ty, offset + within),
            Member::Bits { width: 0, .. } => {}
            Member::Bits { width, is_in_union: true, .. }
                if !offset.is_multiple_of(width.div_ceil(8).next_power_of_two()) =>
            {
                own.0[0] = Memory
            }
            Member::Bits { offset: within, width, .. } => {
                own.cover(offset + within / 8, (within % 8 + width).div_ceil(8), Integer, Integer);
            }
        });
        if own.0[0] == Memory || !clean_up(&mut own.0[start..end]) {
            self.0[0] = Memory;
        }
        for index in start..end {
            self.0[index].merge(own.0[index]);
        }
    }
}

fn has_flexible_member(ty: impl CType) -> bool {
    let mut found = ty.form() == Form::EmptyArray { is_flexible: true };
    ty.members(|member| found |= matches!(member, Member::Field { ty, .. } if has_flexible_member(ty)));
    found
}

/// The post merger cleanup. Returns false if the aggregate is in memory.
#[inline]
fn clean_up(classes: &mut [Class]) -> bool {
    if classes.len() > 2 {
        return classes[0] == Sse && classes[1..].iter().all(|&class| class == SseUp);
    }
    let mut before = Empty;
    for class in classes {
        match *class {
            Memory => return false,
            X87Up if before != X87 => return false,
            SseUp if !matches!(before, Sse | SseUp) => *class = Sse,
            _ => {}
        }
        before = *class;
    }
    true
}

/// Gives each eightbyte the next register of its class. The caller knows that there are enough.
#[inline]
fn in_registers(shape: Shape, integers: &[u8], cursor: &mut Cursor) -> Placement {
    let classes = Class::of(shape);
    let mut placement = Placement::new(match classes {
        [Empty, Empty] => "NO_CLASS: nothing to pass",
        [Integer, Empty] => "INTEGER: the next general register",
        [Integer, Integer] => "INTEGER, INTEGER: the next two general registers",
        [Sse, Empty] => "SSE: the next vector register",
        [Sse, Sse] => "SSE, SSE: the next two vector registers",
        [Sse, SseUp] => "SSE, SSEUP: one whole vector register",
        _ => "each eightbyte takes the next register of its own class",
    });
    for (offset, class) in [0, 8].into_iter().zip(classes) {
        let register = match class {
            Integer => Register::Integer(integers[usize::from(take(&mut cursor.integers))]),
            Sse => Register::Vector(take(&mut cursor.vectors)),
            _ => continue,
        };
        let size = if classes[1] == SseUp { shape.size() } else { (shape.size() - offset).min(8) };
        placement = placement.with(offset, size, Location::Register(register));
    }
    placement
}

fn take(used: &mut u8) -> u8 {
    *used += 1;
    *used - 1
}

pub struct SysV64;

impl Rules for SysV64 {
    const NAMES: [&str; 2] = ["sysv64", "System V x86-64"];
    const VA_LIST_SIZE: usize = 24;
    /// `rbx`, and `r12` to `r15`.
    const PRESERVED: Registers = Registers::integers(&[3, 12, 13, 14, 15]);
    const VARIADIC: Registers = Registers::integers(&INTEGER_ARGUMENTS)
        .and(Registers::integers(&[RAX]))
        .and(Registers::vectors(0, VECTOR_ARGUMENTS - 1));
    /// `al`, which a variadic callee reads.
    const VECTOR_COUNT: Option<Register> = Some(Register::Integer(RAX));

    #[inline]
    fn classify(ty: impl CType, role: Role) -> [u8; 2] {
        let mut complex_x87 = false;
        if ty.form() == Form::Complex {
            ty.members(|part| {
                complex_x87 = matches!(part, Member::Field { ty, .. } if ty.form() == Form::X87)
            });
        }
        let classes = if complex_x87 {
            [ComplexX87, Empty]
        } else if ty.size() > 64 || (ty.size() > 16 && role == Role::Variadic) {
            // `va_arg` finds `__m256` and `__m512` on the stack.
            [Memory, Empty]
        } else if ty.size() == 0
            && !matches!(role, Role::Result | Role::WidenedResult)
            && has_flexible_member(ty)
        {
            // gcc passes nothing, but aligns the stack for it.
            [Memory, Empty]
        } else {
            let mut eightbytes = Eightbytes::EMPTY;
            eightbytes.add(ty, 0);
            let [first, second, ..] = eightbytes.0;
            if first == Memory { [Memory, Empty] } else { [first, second] }
        };
        classes.map(|class| class as u8)
    }

    fn place_result(shape: Shape) -> (Placement, Cursor) {
        let mut cursor = Cursor::default();
        let st = |depth| Location::Register(Register::X87(depth));
        let placement = match Class::of(shape)[0] {
            Memory => {
                let first = Register::Integer(INTEGER_ARGUMENTS[usize::from(take(&mut cursor.integers))]);
                let rule = "MEMORY: the caller passes the result's address as a hidden first argument";
                Placement::address(Location::Register(first), rule).also_in(Register::Integer(RAX))
            }
            X87 => Placement::whole(10, st(0), "X87: the top of the x87 stack"),
            ComplexX87 => {
                Placement::whole(10, st(0), "COMPLEX_X87: the top two of the x87 stack").with(16, 10, st(1))
            }
            _ => in_registers(shape, &INTEGER_RESULTS, &mut Cursor::default()),
        };
        (placement, cursor)
    }

    #[inline]
    fn place_argument(shape: Shape, cursor: &mut Cursor) -> Placement {
        let classes = Class::of(shape);
        let count = |wanted| u8::from(classes[0] == wanted) + u8::from(classes[1] == wanted);
        let fits = usize::from(cursor.integers + count(Integer)) <= INTEGER_ARGUMENTS.len()
            && cursor.vectors + count(Sse) <= VECTOR_ARGUMENTS;
        let rule = match classes[0] {
            Memory => "MEMORY: copied to the stack",
            X87 | ComplexX87 => "X87: an argument of this class goes on the stack",
            _ if fits => return in_registers(shape, &INTEGER_ARGUMENTS, cursor),
            _ => "too few registers are left, so the whole argument goes on the stack",
        };
        Placement::whole(shape.size(), cursor.take_stack(shape.size(), shape.align().max(8)), rule)
    }

    // A `va_list` is `{ unsigned gp_offset, fp_offset; void *overflow_arg_area, *reg_save_area; }`.

    fn va_start(cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32 {
        let saved = list + 32;
        let integers =
            INTEGER_ARGUMENTS[cursor.integers.into()..].iter().map(|&it| (Register::Integer(it), 8));
        for (register, size) in
            integers.chain((cursor.vectors..VECTOR_ARGUMENTS).map(|it| (Register::Vector(it), 16)))
        {
            visit(Op::Copy(Place::Register(register), size), Place::Scratch(saved + saved_at(register)));
        }
        // A constant fills a word, so each of these two spills into the next field before that is set.
        visit(Op::Constant(8 * u32::from(cursor.integers)), Place::Scratch(list));
        visit(Op::Constant(saved_at(Register::Vector(cursor.vectors))), Place::Scratch(list + 4));
        visit(Op::Address(Place::Stack(cursor.stack), 0), Place::Scratch(list + 8));
        visit(Op::Address(Place::Scratch(saved), 0), Place::Scratch(list + 16));
        32 + SAVED_END
    }

    fn va_list_at(address: u64) -> VaList {
        [u64::from(SAVED_VECTORS) | u64::from(SAVED_END) << 32, address, 0, 0]
    }

    fn va_arg([offsets, stack, saved, _]: &mut VaList, shape: Shape) -> VaArg {
        let integers = (*offsets as u32).min(SAVED_VECTORS) / 8;
        let vectors = (((*offsets >> 32) as u32).clamp(SAVED_VECTORS, SAVED_END) - SAVED_VECTORS) / 16;
        let mut cursor = Cursor { integers: integers as u8, vectors: vectors as u8, stack: 0 };
        let place = |cursor: &mut Cursor| Self::place_argument(shape, cursor);
        let argument =
            VaArg::place(&mut cursor, stack, place, |register| *saved + u64::from(saved_at(register)));
        *offsets =
            (8 * u64::from(cursor.integers)) | u64::from(saved_at(Register::Vector(cursor.vectors))) << 32;
        argument
    }
}

/// Where an argument register is in the register save area.
fn saved_at(register: Register) -> u32 {
    match register {
        Register::Vector(number) => SAVED_VECTORS + 16 * u32::from(number),
        _ => 8 * INTEGER_ARGUMENTS.iter().take_while(|&&it| Register::Integer(it) != register).count() as u32,
    }
}
