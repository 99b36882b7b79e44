//! Compiles a plan's moves to leaves, which are entered as [`super::leaves`] describes.
//!
//! A leaf has no branch and no absolute address. For `long f(int, double)` under System V:
//!
//! ```text
//! mov    rax, rcx             the array of pointers
//! mov    r11, [rax + 8]       memory first, then vector registers, while the others are free
//! movsd  xmm0, [r11]
//! mov    r11, [rax]
//! movsxd rdi, dword [r11]
//! mov    eax, 1
//! jmp    [rbp - 40]           the target returns straight to the frame
//! ```

use thunkit_abi::{Direction, Extension, Move, Op, Phase, Place, Plan, Register, Shape};

use super::encode::*;
use super::geometry::STACK_ARGUMENTS;
use crate::code::{Encoder, Leaves};
use crate::layout::{Base, Inline, Layout, offset};

/// `int3`, which fills the gaps between leaves.
pub const TRAP: u8 = 0xcc;

/// Copies longer than this use `rep movsb`.
const MOST_UNROLLED: u32 = 512;
/// The registers of a handler's arguments.
const HANDLERS: [u8; 4] = if cfg!(windows) { [RCX, RDX, 8, 9] } else { [RDI, RSI, RDX, RCX] };
const RESULT_ADDRESS: Memory = Memory(RBP, -32);
const TARGET: Memory = Memory(RBP, -40);

/// Compiles one direction of a plan, as far as it fits in `buffer`.
pub(crate) fn compile<A: ExactSizeIterator<Item = Shape> + Clone>(
    plan: &Plan<A>,
    layout: &Layout,
    buffer: &mut [u8],
) -> Leaves {
    let direction = layout.direction;
    let moves = &|visit: &mut dyn FnMut(Phase, Move)| _ = plan.moves(direction, visit);
    let mut compiler = Compiler { out: Encoder::new(buffer), moves, layout, spare: RSI, in_r11: None };
    match direction {
        Direction::Call => compiler.enter_call(),
        Direction::Callback => compiler.enter_callback(),
    }
    let leave = compiler.out.len;
    if layout.inline == Inline::No {
        compiler.leave();
    }
    Leaves::two(leave, compiler.out.len)
}

/// Visits a plan's moves.
type Moves<'a> = dyn Fn(&mut dyn FnMut(Phase, Move)) + 'a;

struct Compiler<'a> {
    out: Encoder<'a>,
    moves: &'a Moves<'a>,
    layout: &'a Layout,
    /// An integer register that holds nothing.
    spare: u8,
    /// The argument whose address `r11` holds.
    in_r11: Option<u16>,
}

impl Compiler<'_> {
    fn enter_call(&mut self) {
        self.out.endbr64();
        self.out.with_register(load(8, false), RAX, RCX);
        self.moves(Phase::Enter, |step| !matches!(step.to, Place::Register(_)));
        self.moves(Phase::Enter, |step| matches!(step.to, Place::Register(Register::Vector(_))));
        // The plan sets `al` last, when the array is no longer needed.
        self.moves(Phase::Enter, |step| matches!(step.to, Place::Register(Register::Integer(_))));
        self.out.jump(TARGET);
    }

    fn enter_callback(&mut self) {
        self.spare = RAX;
        self.out.endbr64();
        self.moves(Phase::Enter, |_| true);
        self.end_wide_vectors();
        let (result, arguments) = (self.memory(Place::Result(0)), self.memory(Place::Scratch(0)));
        self.out.with_memory(load(8, false), HANDLERS[0], Memory(R11, offset::CONTEXT as i32));
        self.out.with_memory(
            if self.layout.result_by_address { load(8, false) } else { LEA },
            HANDLERS[1],
            result,
        );
        self.out.with_memory(LEA, HANDLERS[2], arguments);
        self.out.with_register(load(8, false), HANDLERS[3], R10);
        self.out.jump(Memory(R11, offset::HANDLER as i32));
    }

    fn leave(&mut self) {
        self.spare = RSI;
        self.out.endbr64();
        // The x87 stack is pushed from its bottom, and popped from its top.
        let is_first = |step: Move| step.to == Place::Register(Register::X87(1));
        self.moves(Phase::Leave, is_first);
        self.moves(Phase::Leave, |step| !is_first(step));
        if self.layout.direction == Direction::Call {
            self.end_wide_vectors();
        }
        self.out.ret();
    }

    /// Spares the code that follows a penalty for mixing SSE with AVX.
    fn end_wide_vectors(&mut self) {
        if self.layout.vector_width > 16 {
            self.out.vzeroupper();
        }
    }

    fn moves(&mut self, wanted: Phase, mut filter: impl FnMut(Move) -> bool) {
        (self.moves)(&mut |phase, step| {
            if phase == wanted && filter(step) {
                self.step(step);
            }
        });
    }

    fn step(&mut self, Move { op, to }: Move) {
        match (op, to) {
            (Op::Copy(Place::Register(from), size), _) => {
                let to = self.memory(to);
                self.store(from, size, to);
            }
            (_, Place::Register(Register::Integer(register))) => self.word(op, register),
            (Op::Copy(from, size), _) => {
                let from = self.memory(from);
                match to {
                    Place::Register(Register::Vector(register)) => self.load_vector(register, size, from),
                    Place::Register(_) => self.out.push_x87(size, from),
                    _ => {
                        let to = self.memory(to);
                        self.copy(from, size, to);
                    }
                }
            }
            _ => {
                self.word(op, self.spare);
                let to = self.memory(to);
                self.out.with_memory(store(8), self.spare, to);
            }
        }
    }

    /// A place as an operand. An argument's address is loaded into `r11` for that.
    fn memory(&mut self, place: Place) -> Memory {
        match (self.layout.locate(place), self.layout.direction) {
            ((Base::Room, offset), _) => Memory(RSP, 8 + offset),
            ((Base::Outer, offset), Direction::Call) => Memory(RCX, offset),
            ((Base::Outer, offset), Direction::Callback) => Memory(RBP, STACK_ARGUMENTS + offset),
            ((Base::Argument(index), offset), _) => {
                if self.in_r11.replace(index) != Some(index) {
                    self.out.with_memory(load(8, false), R11, Memory(RAX, 8 * i32::from(index)));
                }
                Memory(R11, offset)
            }
        }
    }

    /// Computes a word into an integer register.
    fn word(&mut self, op: Op, register: u8) {
        match op {
            Op::Constant(value) => self.out.constant(register, value),
            Op::Extend(Place::Register(Register::Integer(from)), size, extension) => {
                self.out.with_register(load(size, extension == Extension::Sign), register, from);
            }
            Op::Copy(from, size) | Op::Extend(from, size, _) => {
                let from = self.memory(from);
                self.load_integer(register, size, matches!(op, Op::Extend(_, _, Extension::Sign)), from);
            }
            Op::Address(Place::Result(_), _) => {
                self.out.with_memory(load(8, false), register, RESULT_ADDRESS)
            }
            Op::Address(place, size) => {
                let memory = self.memory(place);
                if let Place::Register(from) = place {
                    self.store(from, size.max(8), memory);
                }
                self.out.with_memory(LEA, register, memory);
            }
        }
    }

    /// Loads 1 to 8 bytes and no more, since the value may end where its page does.
    fn load_integer(&mut self, register: u8, size: u32, is_signed: bool, from: Memory) {
        let part = 1 << size.ilog2();
        self.out.with_memory(load(part, is_signed), register, from.plus(size - part));
        if part != size {
            self.out.shift_left(register, size - part);
            self.out.with_memory(load(part, false), R11, from);
            self.out.with_register(OR, register, R11);
            self.in_r11 = None;
        }
    }

    fn load_vector(&mut self, register: u8, size: u32, from: Memory) {
        if size >= 4 && size.is_power_of_two() {
            self.out.vector(false, size, register, from);
        } else {
            self.load_integer(self.spare, size, false, from);
            self.out.with_register(MOVQ_TO_VECTOR, register, self.spare);
        }
    }

    /// Stores exactly `size` bytes of a register, which may lose its value.
    fn store(&mut self, register: Register, size: u32, to: Memory) {
        match register {
            Register::X87(_) => self.out.pop_x87(size, to),
            Register::Vector(register) if size >= 4 && size.is_power_of_two() => {
                self.out.vector(true, size, register, to);
            }
            Register::Vector(register) => {
                self.out.with_register(MOVQ_FROM_VECTOR, register, self.spare);
                self.store(Register::Integer(self.spare), size, to);
            }
            Register::Integer(register) => {
                let part = 1 << size.ilog2();
                self.out.with_memory(store(part), register, to);
                if part != size {
                    self.out.shift_right(register, size - part);
                    self.out.with_memory(store(part), register, to.plus(size - part));
                }
            }
        }
    }

    /// Only a call copies more than a word, and it does so before it fills any register.
    fn copy(&mut self, from: Memory, size: u32, to: Memory) {
        if size > MOST_UNROLLED {
            self.out.with_memory(LEA, RSI, from);
            self.out.with_memory(LEA, RDI, to);
            self.out.constant(RCX, size);
            return self.out.rep_movsb();
        }
        let mut done = 0;
        while done < size {
            let part = 1 << (size - done).min(16).ilog2();
            if part == 16 {
                self.out.vector(false, part, 0, from.plus(done));
                self.out.vector(true, part, 0, to.plus(done));
            } else {
                self.out.with_memory(load(part, false), self.spare, from.plus(done));
                self.out.with_memory(store(part), self.spare, to.plus(done));
            }
            done += part;
        }
    }
}
