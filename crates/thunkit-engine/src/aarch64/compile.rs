//! Compiles a plan's moves to leaves, which are entered as [`super::leaves`] describes.
//!
//! A leaf has no absolute address. For `long f(int, double)`:
//!
//! ```text
//! bti    c
//! mov    x16, x1              the target
//! ldp    x10, x11, [x3]       two of the array's pointers
//! ldrsw  x0, [x10]
//! ldr    d0, [x11]
//! br     x16                  the target returns straight to the frame
//! ```

use thunkit_abi::{Direction, Extension, Move, Op, Phase, Place, Plan, Register, Shape};

use super::encode::{Access, FP, Memory, SP};
use super::geometry::STACK_ARGUMENTS;
use crate::code::{Encoder, Leaves};
use crate::layout::{Base, Inline, Layout, offset};

/// Four of these are `udf`, which fills the gaps between leaves.
pub const TRAP: u8 = 0;

/// Copies longer than this are loops.
const MOST_UNROLLED: u32 = 256;
/// This register and the next hold the addresses of a call's arguments.
const POINTERS: u8 = 10;
/// Registers that hold nothing.
const SPARE: [u8; 2] = [12, 13];
const SPARE_VECTOR: u8 = 16;
/// A call's result's address.
const RESULT: u8 = 2;
const CLOSURE: u8 = 17;

/// Compiles one direction of a plan, as far as it fits in `buffer`.
pub(crate) fn compile<A: ExactSizeIterator<Item = Shape> + Clone>(
    plan: &Plan<A>,
    layout: &Layout,
    buffer: &mut [u8],
) -> Leaves {
    let count = plan.arguments.len();
    let mut compiler =
        Compiler { out: Encoder::new(buffer), layout, array: 3, count, loaded: 0..0, pairable: None };
    let moves = |compiler: &mut Compiler<'_>, wanted| {
        plan.moves(layout.direction, |phase, step| _ = (phase == wanted).then(|| compiler.step(step)));
    };
    compiler.out.bti();
    match layout.direction {
        Direction::Call => {
            compiler.out.address(16, Memory(1, 0));
            let mut fills_array = false;
            plan.moves(Direction::Call, |_, step| {
                fills_array |= step.to == Place::Register(Register::Integer(3))
            });
            if fills_array {
                compiler.array = 9;
                compiler.out.address(9, Memory(3, 0));
            }
            moves(&mut compiler, Phase::Enter);
        }
        Direction::Callback => {
            moves(&mut compiler, Phase::Enter);
            compiler.aim_at_handler();
        }
    }
    compiler.out.jump_to_x16();
    let leave = compiler.out.len;
    if layout.inline == Inline::No {
        compiler.out.bti();
        moves(&mut compiler, Phase::Leave);
        compiler.out.ret();
    }
    Leaves::two(leave, compiler.out.len)
}

struct Compiler<'a> {
    out: Encoder<'a>,
    layout: &'a Layout,
    /// The register with a call's array of pointers, and its length.
    array: u8,
    count: usize,
    /// The arguments whose addresses are in [`POINTERS`].
    loaded: core::ops::Range<u16>,
    /// Where the last vector access ends, and the one that would make a pair with it.
    pairable: Option<(usize, Access, u32, u8, Memory)>,
}

impl Compiler<'_> {
    fn aim_at_handler(&mut self) {
        let (result, arguments) = (self.memory(Place::Result(0)), self.memory(Place::Scratch(0)));
        self.out.access(Access::Load, 8, 0, Memory(CLOSURE, offset::CONTEXT as u32));
        if self.layout.result_by_address {
            self.out.access(Access::Load, 8, 1, result);
        } else {
            self.out.address(1, result);
        }
        self.out.address(2, arguments);
        self.out.address(3, Memory(10, 0));
        self.out.access(Access::Load, 8, 16, Memory(CLOSURE, offset::HANDLER as u32));
    }

    fn step(&mut self, Move { op, to }: Move) {
        match (op, to) {
            (Op::Copy(Place::Register(from), size), _) => {
                let to = self.memory(to);
                self.store(from, size, to);
            }
            (_, Place::Register(Register::Integer(register))) => self.word(op, register),
            (Op::Copy(from, size), Place::Register(Register::Vector(register))) => {
                let from = self.memory(from);
                self.vector(Access::LoadVector, size, register, from);
            }
            (Op::Copy(from, size), _) => {
                let (from, to) = (self.memory(from), self.memory(to));
                self.copy(from, size, to);
            }
            _ => {
                self.word(op, SPARE[0]);
                let to = self.memory(to);
                self.out.access(Access::Store, 8, SPARE[0], to);
            }
        }
    }

    /// A place as an operand. An argument's address is loaded for that, and the next one's with it.
    fn memory(&mut self, place: Place) -> Memory {
        let (base, offset) = self.layout.locate(place);
        let (register, start) = match (base, self.layout.direction) {
            (Base::Room, _) => (SP, 0),
            (Base::Outer, Direction::Call) => (RESULT, 0),
            (Base::Outer, Direction::Callback) => (FP, STACK_ARGUMENTS),
            (Base::Argument(index), _) if self.loaded.contains(&index) => {
                (POINTERS + (index - self.loaded.start) as u8, 0)
            }
            (Base::Argument(index), _) => {
                if usize::from(index) + 1 < self.count.min(64) {
                    self.out.load_pair(POINTERS, self.array, index);
                    self.loaded = index..index + 2;
                } else {
                    self.out.access(Access::Load, 8, POINTERS, Memory(self.array, 8 * u32::from(index)));
                    self.loaded = index..index + 1;
                }
                (POINTERS, 0)
            }
        };
        Memory(register, (start + offset) as u32)
    }

    /// Computes a word into an integer register.
    fn word(&mut self, op: Op, register: u8) {
        let is_signed = matches!(op, Op::Extend(_, _, Extension::Sign));
        match op {
            Op::Constant(value) => self.out.constant(register, value),
            Op::Extend(Place::Register(Register::Integer(from)), size, _) => {
                self.out.extract(register, from, 0, size, is_signed)
            }
            // It loads no more than the value, which may end where its page does.
            Op::Copy(from, size) | Op::Extend(from, size, _) => {
                let (from, part) = (self.memory(from), 1 << size.ilog2());
                self.out.access(
                    if is_signed { Access::LoadSigned } else { Access::Load },
                    part,
                    register,
                    from,
                );
                if part != size {
                    self.out.access(Access::Load, part, SPARE[1], from.plus(size - part));
                    self.out.or_shifted(register, SPARE[1], size - part);
                }
            }
            Op::Address(place, size) => {
                let memory = self.memory(place);
                if let Place::Register(from) = place {
                    self.store(from, size.max(8), memory);
                }
                self.out.address(register, memory);
            }
        }
    }

    /// Loads or stores a vector register, in one instruction with the last if they are neighbours.
    fn vector(&mut self, access: Access, size: u32, register: u8, memory: Memory) {
        if self.pairable.take() == Some((self.out.len, access, size, register, memory)) {
            self.out.len -= 4;
            return self.out.vector_pair(access, size, register - 1, Memory(memory.0, memory.1 - size));
        }
        self.out.access(access, size, register, memory);
        let is_near = size >= 4 && memory.1.is_multiple_of(size) && memory.1 / size < 64;
        self.pairable = is_near.then_some((self.out.len, access, size, register + 1, memory.plus(size)));
    }

    /// Stores exactly `size` bytes of a register.
    fn store(&mut self, register: Register, size: u32, to: Memory) {
        let part = 1 << size.ilog2();
        match register {
            Register::Vector(number) => self.vector(Access::StoreVector, size, number, to),
            Register::Integer(number) | Register::X87(number) => {
                self.out.access(Access::Store, part, number, to);
                if part != size {
                    self.out.extract(SPARE[1], number, size - part, part, false);
                    self.out.access(Access::Store, part, SPARE[1], to.plus(size - part));
                }
            }
        }
    }

    fn copy(&mut self, from: Memory, size: u32, to: Memory) {
        let mut done = 0;
        if size > MOST_UNROLLED {
            self.out.address(SPARE[0], from);
            self.out.address(SPARE[1], to);
            self.out.copy_loop(SPARE[0], SPARE[1], size / 32);
            done = size / 32 * 32;
        }
        while done < size {
            let part = 1 << (size - done).min(16).ilog2();
            self.out.access(Access::LoadVector, part, SPARE_VECTOR, from.plus(done));
            self.out.access(Access::StoreVector, part, SPARE_VECTOR, to.plus(done));
            done += part;
        }
    }
}
