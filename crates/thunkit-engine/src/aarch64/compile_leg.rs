//! Compiles a leg of an adapter's program, step by step. [`super::adapter`] draws the frame.

use thunkit_abi::program::{self, Base, Number, Program, Step};
use thunkit_abi::{Extension, Register};

use super::MACHINE;
use super::encode::{Access, FAR, FP, Memory, SP, registers};
use super::geometry::STACK_ARGUMENTS;
use crate::code::Encoder;
use crate::{Adapting, Closure};

/// No step names it.
const SPARE: u8 = 16;

/// Writes a slot for a record that has the plan's only leg in it, if the plan has no frame.
pub(crate) fn fuse(plan: &Adapting<'_>, record: *const Closure, out: &mut Encoder<'_>) -> bool {
    out.bti();
    // `movz` and `movk`.
    for (part, opcode) in [0xd280_0000, 0xf2a0_0000, 0xf2c0_0000, 0xf2e0_0000].into_iter().enumerate() {
        out.emit(opcode | u32::from((record.addr() >> (16 * part)) as u16) << 5 | u32::from(MACHINE.link));
    }
    steps_of(&plan.program, program::leg::TARGET, out);
    plan.program.outline.is_frameless()
}

pub(crate) fn compile_leg(program: &Program<'_>, leg: usize, out: &mut Encoder<'_>) {
    out.bti();
    steps_of(program, leg, out);
}

fn steps_of(program: &Program<'_>, leg: usize, out: &mut Encoder<'_>) {
    let (outline, steps) = (&program.outline, program.leg(leg));
    let is_framed = !outline.is_frameless();
    let memory = |program::Memory(base, offset)| match base {
        Base::Register(number) => Memory(number, offset),
        Base::Incoming if is_framed => Memory(FP, STACK_ARGUMENTS as u32 + offset),
        Base::Incoming | Base::Room => Memory(SP, offset),
    };
    if is_framed && steps.iter().any(|step| step.reads_through(MACHINE.link)) {
        out.emit(0xf85f_8000 | registers(MACHINE.link, FP, 0)); // ldur x17, [x29, -8]
    }
    steps.iter().for_each(|&it| step(out, it, memory));
    if outline.jumps(leg) { out.emit(0xd61f_0000 | registers(0, MACHINE.link, 0)) } else { out.ret() }
}

fn step(out: &mut Encoder<'_>, step: Step, memory: impl Fn(program::Memory) -> Memory) {
    use Register::Vector;
    match step {
        Step::Move { to, from, .. } => out.emit(match (to, from) {
            (Vector(to), Vector(from)) => 0x4ea0_1c00 | registers(to, from, from), // orr
            (Vector(to), _) => 0x9e67_0000 | registers(to, from.number(), 0),      // fmov
            (_, Vector(from)) => 0x9e66_0000 | registers(to.number(), from, 0),    // fmov
            _ => 0xaa00_0000 | registers(to.number(), 31, from.number()),          // orr
        }),
        Step::Extend { to, from, size, extension } => {
            out.extract(to, from, 0, size.into(), extension == Extension::Sign)
        }
        Step::Load { to, from, size, extension } => {
            let access = match (to, extension) {
                (Vector(_), _) => Access::LoadVector,
                (_, Extension::Sign) => Access::LoadSigned,
                (_, Extension::Zero) => Access::Load,
            };
            out.access(access, size.into(), to.number(), memory(from));
        }
        Step::Store { to, from, size } => {
            let access = if let Vector(_) = from { Access::StoreVector } else { Access::Store };
            out.access(access, size.into(), from.number(), memory(to));
        }
        Step::Address { to, of } => out.address(to, memory(of)),
        Step::Constant { to, value } => out.constant(to, value),
        Step::Add { to, from, keeps_null } => {
            out.access(Access::Load, 8, SPARE, memory(from));
            if keeps_null {
                out.emit(0xb400_0040 | u32::from(to)); // cbz to, . + 8
            }
            out.emit(0x8b00_0000 | registers(to, to, SPARE)); // add
        }
        Step::Truth { of } => {
            out.emit(0xf100_001f | registers(0, of, 0)); // cmp of, 0
            out.emit(0x9a9f_07e0 | u32::from(of)); // cset of, ne
        }
        Step::Convert { to, from } => {
            let double = |number| u32::from(number == Number::Double) << 22;
            let opcode = match (from.1, to.1) {
                (Number::Word, to) => 0x9e22_0000 | double(to),     // scvtf
                (from, Number::Word) => 0x9e38_0000 | double(from), // fcvtzs
                (Number::Single, _) => 0x1e22_c000,                 // fcvt
                (Number::Double, _) => 0x1e62_4000,                 // fcvt
            };
            out.emit(opcode | registers(to.0.number(), from.0.number(), 0));
        }
        Step::Loop { to, from, laps, via, unit, counter } => {
            // `ldr` and `str`, which then add the unit to their base.
            let store = if unit == 16 { 0x3c81_0400 } else { 0xf800_8400 };
            out.address(SPARE, memory(from));
            out.address(FAR, memory(to));
            out.constant(counter, laps);
            for _ in 0..4 {
                out.emit(store | 1 << 22 | registers(via.number(), SPARE, 0));
                out.emit(store | registers(via.number(), FAR, 0));
            }
            out.emit(0xf100_0400 | registers(counter, counter, 0)); // subs counter, counter, 1
            out.emit(0x54ff_fee1); // b.ne . - 36
        }
    }
}
