//! Compiles a leg of an adapter's program, step by step. [`super::adapter`] draws the frame.

use thunkit_abi::program::{self, Base, Number, Program, Step, leg};
use thunkit_abi::{Extension, Register};

use super::encode::*;
use crate::code::Encoder;
use crate::{Adapting, Closure};

const RECORD: Memory = Memory(RBP, -8);

/// Writes a slot for a record that has the target's leg in it, if the plan can have one.
///
/// For a frame it does what that would have done up to its call, and jumps to the rest.
pub(crate) fn fuse(plan: &Adapting<'_>, record: *const Closure, out: &mut Encoder<'_>) -> bool {
    let program = &plan.program;
    let rest = super::adapter::rest_of_frame(program.outline.saves, plan.calls);
    out.endbr64();
    out.address(R11, record.cast());
    match rest {
        _ if program.outline.is_frameless() => steps_of(program, leg::TARGET, out),
        None => return false,
        Some(rest) => {
            out.enter(16 + program.outline.room);
            if program.outline.has(leg::LAST) {
                out.with_memory(store(8), R11, RECORD);
            }
            program.leg(leg::TARGET).iter().for_each(|&it| step(out, it, |place| memory(place, true, 0)));
            out.jump_to_address(rest);
        }
    }
    true
}

pub(crate) fn compile_leg(program: &Program<'_>, leg: usize, out: &mut Encoder<'_>) {
    out.endbr64();
    if !program.outline.is_frameless() && program.leg(leg).iter().any(|step| step.reads_through(R11)) {
        out.with_memory(load(8, false), R11, RECORD);
    }
    steps_of(program, leg, out);
}

/// The room is so many bytes above the stack pointer.
fn memory(program::Memory(base, offset): program::Memory, is_framed: bool, room: i32) -> Memory {
    match base {
        Base::Register(number) => Memory(number, offset as i32),
        Base::Incoming if is_framed => Memory(RBP, 16 + offset as i32),
        Base::Incoming | Base::Room => Memory(RSP, room + offset as i32),
    }
}

/// A leg's steps, and its way out.
fn steps_of(program: &Program<'_>, leg: usize, out: &mut Encoder<'_>) {
    let (outline, steps) = (&program.outline, program.leg(leg));
    let memory = |place| memory(place, !outline.is_frameless(), 8);
    let (steps, through) = match steps {
        [others @ .., Step::Load { to: Register::Integer(R11), from, .. }] if outline.jumps(leg) => {
            (others, Some(*from))
        }
        _ => (steps, None),
    };
    steps.iter().for_each(|&it| step(out, it, memory));
    // This spares a hook a penalty for mixing SSE with AVX.
    if outline.vector_width > 16 && matches!(leg, leg::BEFORE | leg::AFTER) {
        out.vzeroupper();
    }
    match through {
        Some(target) => out.jump(memory(target)),
        None if outline.jumps(leg) => out.jump_to_register(R11),
        None => out.ret(),
    }
}

fn step(out: &mut Encoder<'_>, step: Step, memory: impl Fn(program::Memory) -> Memory) {
    use Register::{Integer, Vector, X87};
    match step {
        Step::Move { to: Vector(to), from: Vector(from), size } => out.move_vector(size.into(), to, from),
        Step::Move { to: Vector(to), from, .. } => out.with_register(MOVQ_TO_VECTOR, to, from.number()),
        Step::Move { to, from: Vector(from), .. } => out.with_register(MOVQ_FROM_VECTOR, from, to.number()),
        Step::Move { to, from, .. } => out.with_register(load(8, false), to.number(), from.number()),
        Step::Extend { to, from, size, extension } => {
            out.with_register(load(size.into(), extension == Extension::Sign), to, from)
        }
        Step::Load { to, from, size, extension } => match to {
            Integer(to) => out.with_memory(load(size.into(), extension == Extension::Sign), to, memory(from)),
            Vector(to) => out.vector(false, size.into(), to, memory(from)),
            X87(_) => out.push_x87(memory(from)),
        },
        Step::Store { to, from, size } => match from {
            Integer(from) => out.with_memory(store(size.into()), from, memory(to)),
            Vector(from) => out.vector(true, size.into(), from, memory(to)),
            X87(_) => out.pop_x87(memory(to)),
        },
        Step::Address { to, of } => out.with_memory(LEA, to, memory(of)),
        Step::Constant { to, value } => out.constant(to, value),
        Step::Add { to, from, keeps_null } => {
            if keeps_null {
                let mut measure = Encoder::new(&mut []);
                measure.with_memory(ADD, to, memory(from));
                out.with_register(TEST, to, to);
                out.branch(true, out.len + 2 + measure.len);
            }
            out.with_memory(ADD, to, memory(from));
        }
        Step::Truth { of } => {
            out.with_register(TEST, of, of);
            out.with_register(SET_IF_NOT_ZERO, 0, of);
            out.with_register(load(1, false), of, of);
        }
        Step::Convert { to, from } => {
            // The instruction keeps the rest of its register, and would wait for that.
            if to.1 != Number::Word && to.0 != from.0 {
                out.with_register(XORPS, to.0.number(), to.0.number());
            }
            out.with_register(convert(from.1, to.1), to.0.number(), from.0.number());
        }
        Step::Loop { to, from, laps, via, unit, counter } => {
            let (unit, opcodes) = (
                i32::from(unit),
                if unit == 16 { [movups(false), movups(true)] } else { [load(8, false), store(8)] },
            );
            out.constant(counter, laps * 4 * unit as u32);
            let start = out.len;
            for back in 1..=4 {
                for (opcode, Memory(base, offset)) in opcodes.into_iter().zip([memory(from), memory(to)]) {
                    out.with_index(opcode, via.number(), Memory(base, offset - back * unit), counter);
                }
            }
            out.add_constant(counter, (-4 * unit) as i8);
            out.branch(false, start);
        }
    }
}
