//! Compiles a leg of an adapter's program, step by step. [`super::adapter`] draws the frame.

use thunkit_abi::Register;
use thunkit_abi::program::{self, Base, Program, Step, leg};

use super::encode::*;
use crate::code::Encoder;
use crate::x86::step::step;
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
