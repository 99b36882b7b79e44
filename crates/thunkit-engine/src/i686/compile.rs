//! Compiles plans to leaves, which are entered as [`super::leaves`] and [`super::adapter`] describe.
//!
//! A call's or a callback's moves become the steps that adapters have. For `int f(int, double)`:
//!
//! ```text
//! mov   edi, [ebp + 20]       the array of pointers
//! mov   edi, [edi]
//! mov   eax, [edi]
//! mov   [esp + 4], eax
//! mov   edi, [ebp + 20]
//! mov   edi, [edi + 4]
//! movsd xmm7, [edi]
//! movsd [esp + 8], xmm7
//! jmp   [ebp + 12]            the target returns straight to the frame
//! ```

use thunkit_abi::program::{self, Base, Program, Step};
use thunkit_abi::{Direction, Extension, Move, Op, Phase, Place, Plan, Register, Shape};

use super::MACHINE;
use super::geometry::STACK_ARGUMENTS;
use crate::code::{Encoder, Leaves};
use crate::layout::{self, Inline, Layout, offset};
use crate::x86::encode::{self, Memory, OR, RAX, RBP, RCX, RDI, RSI, RSP};
use crate::x86::step::step;
use crate::{Adapting, Closure};

/// `int3`, which fills the gaps between leaves.
pub const TRAP: u8 = 0xcc;

/// Copies longer than this are loops.
const MOST_UNROLLED: u32 = 256;
const SPARE: Register = Register::Integer(RAX);
const SPARE_VECTOR: Register = Register::Vector(7);

fn operand(program::Memory(base, offset): program::Memory) -> Memory {
    match base {
        Base::Register(number) => Memory(number, offset as i32),
        Base::Incoming => Memory(RBP, STACK_ARGUMENTS + offset as i32),
        Base::Room => Memory(RSP, 4 + offset as i32),
    }
}

pub(crate) fn compile_leg(program: &Program<'_>, leg: usize, out: &mut Encoder<'_>) {
    out.with_memory(encode::load(4, false), MACHINE.link, Memory(RBP, -4));
    program.leg(leg).iter().for_each(|&it| step(out, it, operand));
    if program.outline.jumps(leg) { out.jump_to_register(MACHINE.link) } else { out.ret() }
}

/// No slot is fused here, since every adapter has a frame.
pub(crate) fn fuse(_: &Adapting<'_>, _: *const Closure, _: &mut Encoder<'_>) -> bool {
    false
}

/// Compiles one direction of a plan, as far as it fits in `buffer`.
pub(crate) fn compile<A: ExactSizeIterator<Item = Shape> + Clone>(
    plan: &Plan<A>,
    layout: &Layout,
    buffer: &mut [u8],
) -> Leaves {
    let mut compiler = Compiler { out: Encoder::new(buffer), layout };
    let moves = |compiler: &mut Compiler<'_>, wanted, filter: fn(Move) -> bool| {
        plan.moves(layout.direction, |phase, it| {
            _ = (phase == wanted && filter(it)).then(|| compiler.lower(it))
        });
    };
    let in_register =
        |it: Move| matches!(it.op, Op::Copy(Place::Register(_), _) | Op::Address(Place::Register(_), _));
    match layout.direction {
        // `eax` is spare until the general registers are filled.
        Direction::Call => {
            moves(&mut compiler, Phase::Enter, |it| !matches!(it.to, Place::Register(Register::Integer(_))));
            moves(&mut compiler, Phase::Enter, |it| matches!(it.to, Place::Register(Register::Integer(_))));
            compiler.out.jump(Memory(RBP, 12));
        }
        // `eax` is spare once the registers are stored.
        Direction::Callback => {
            plan.moves(Direction::Callback, |phase, it| {
                _ = (phase == Phase::Enter && in_register(it)).then(|| compiler.save(it))
            });
            moves(&mut compiler, Phase::Enter, |it| !matches!(it.op, Op::Copy(Place::Register(_), _)));
            compiler.aim_at_handler();
        }
    }
    let leave = compiler.out.len;
    if layout.inline != Inline::Nothing {
        moves(&mut compiler, Phase::Leave, |_| true);
        compiler.out.ret();
    }
    Leaves::two(leave, compiler.out.len)
}

struct Compiler<'a> {
    out: Encoder<'a>,
    layout: &'a Layout,
}

impl Compiler<'_> {
    fn emit(&mut self, it: Step) {
        step(&mut self.out, it, operand);
    }

    fn aim_at_handler(&mut self) {
        let closure = |offset: usize| program::Memory(Base::Register(RSI), offset as u32);
        let result = if self.layout.result_by_address {
            Op::Copy(Place::Result(0), 4)
        } else {
            Op::Address(Place::Result(0), 0)
        };
        let argument = |index: u32| program::Memory(Base::Room, 4 * index);
        self.copy(closure(offset::CONTEXT), argument(0), 4);
        for (index, op) in [(1, result), (2, Op::Address(Place::Scratch(0), 0))] {
            self.word(op, RAX);
            self.store(SPARE, argument(index), 4);
        }
        self.store(Register::Integer(RDI), argument(3), 4);
        if self.layout.vector_width > 16 {
            self.out.vzeroupper();
        }
        self.out.jump(operand(closure(offset::HANDLER)));
    }

    /// A place as an operand. An argument's address is loaded into `edi` for that.
    fn memory(&mut self, place: Place) -> program::Memory {
        let (base, offset) = self.layout.locate(place);
        let base = match (base, self.layout.direction) {
            (layout::Base::Room, _) => Base::Room,
            (layout::Base::Outer, Direction::Call) => Base::Register(RCX),
            (layout::Base::Outer, Direction::Callback) => Base::Incoming,
            (layout::Base::Argument(index), _) => {
                self.out.with_memory(encode::load(4, false), RDI, Memory(RBP, 20));
                self.out.with_memory(encode::load(4, false), RDI, Memory(RDI, 4 * i32::from(index)));
                Base::Register(RDI)
            }
        };
        program::Memory(base, offset as u32)
    }

    /// Stores a callback's argument that is in a register.
    fn save(&mut self, Move { op, to }: Move) {
        let (from, size, to) = match op {
            Op::Copy(Place::Register(from), size) => (from, size, to),
            Op::Address(place @ Place::Register(from), size) => (from, size.max(4), place),
            _ => return,
        };
        let to = self.memory(to);
        self.store(from, to, size);
    }

    fn lower(&mut self, it @ Move { op, to }: Move) {
        match (op, to) {
            (Op::Copy(Place::Register(_), _), _) => self.save(it),
            (_, Place::Register(Register::Integer(register))) => self.word(op, register),
            // No instruction loads 2 bytes of a vector register.
            (Op::Copy(_, size @ ..4), Place::Register(to)) => {
                self.word(op, RAX);
                self.emit(Step::Move { to, from: SPARE, size: size as u8 });
            }
            (Op::Copy(from, size), Place::Register(to)) => {
                let from = self.memory(from);
                self.load(to, from, size, Extension::Zero);
            }
            (Op::Copy(from, size), _) => {
                let (from, to) = (self.memory(from), self.memory(to));
                self.copy(from, to, size);
            }
            _ => {
                self.word(op, RAX);
                let to = self.memory(to);
                self.store(SPARE, to, 4);
            }
        }
    }

    fn load(&mut self, to: Register, from: program::Memory, size: u32, extension: Extension) {
        self.emit(Step::Load { to, from, size: size as u8, extension });
    }

    fn store(&mut self, from: Register, to: program::Memory, size: u32) {
        let is_narrow = matches!(from, Register::Vector(_)) && size < 4;
        if is_narrow {
            self.emit(Step::Move { to: SPARE, from, size: 4 });
        }
        self.emit(Step::Store { to, from: if is_narrow { SPARE } else { from }, size: size as u8 });
    }

    /// Computes a word into a general register. It reads no more than the value, which may end where its page does.
    fn word(&mut self, op: Op, to: u8) {
        match op {
            Op::Constant(value) => self.emit(Step::Constant { to, value }),
            Op::Extend(Place::Register(from), size, extension) => {
                self.emit(Step::Extend { to, from: from.number(), size: size as u8, extension });
            }
            Op::Copy(from, 3) => {
                let from = self.memory(from);
                self.load(Register::Integer(to), from.plus(1), 2, Extension::Zero);
                self.out.shift_left(to, 1);
                self.load(Register::Integer(RSI), from, 1, Extension::Zero);
                self.out.with_register(OR, to, RSI);
            }
            Op::Copy(from, size) | Op::Extend(from, size, _) => {
                let (from, extension) = (
                    self.memory(from),
                    if let Op::Extend(.., extension) = op { extension } else { Extension::Zero },
                );
                self.load(Register::Integer(to), from, size, extension);
            }
            Op::Address(Place::Result(_), _) if self.layout.direction == Direction::Call => {
                self.out.with_memory(encode::load(4, false), to, Memory(RBP, 16));
            }
            Op::Address(place, _) => {
                let of = self.memory(place);
                self.emit(Step::Address { to, of });
            }
        }
    }

    fn copy(&mut self, from: program::Memory, to: program::Memory, size: u32) {
        let mut done = 0;
        if size > MOST_UNROLLED {
            self.emit(Step::Loop { to, from, laps: size / 64, via: SPARE_VECTOR, unit: 16, counter: RAX });
            done = size / 64 * 64;
        }
        while done < size {
            let part = 1 << (size - done).min(16).ilog2();
            let via = if part > 4 { SPARE_VECTOR } else { SPARE };
            self.load(via, from.plus(done), part, Extension::Zero);
            self.store(via, to.plus(done), part);
            done += part;
        }
    }
}
