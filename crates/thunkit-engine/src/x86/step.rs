//! Encodes one step of an adapter's program.

use thunkit_abi::program::{self, Number, Step};
use thunkit_abi::{Extension, Register};

use super::encode::*;
use crate::code::Encoder;

/// `memory` says where the frame has its places.
pub fn step(out: &mut Encoder<'_>, step: Step, memory: impl Fn(program::Memory) -> Memory) {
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
            X87(_) => out.push_x87(size.into(), memory(from)),
        },
        Step::Store { to, from, size } => match from {
            Integer(from) => out.with_memory(store(size.into()), from, memory(to)),
            Vector(from) => out.vector(true, size.into(), from, memory(to)),
            X87(_) => out.pop_x87(size.into(), memory(to)),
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
