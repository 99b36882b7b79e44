//! Runs a leg's steps on an image of all the registers, which assembly saves before and loads afterwards.

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicIsize, AtomicPtr};

use thunkit_abi::program::{Base, Memory, Number, Step, leg};
use thunkit_abi::{Extension, Register};

use super::Adapting;
use crate::arch::MACHINE;
use crate::arch::adapter::Image;
use crate::{Closure, promote};

/// What assembly hands over besides the registers.
#[repr(C)]
pub(crate) struct Bases {
    incoming: *mut u8,
    room: *mut u8,
    record: *mut Closure,
}

struct State<'a> {
    image: &'a mut Image,
    bases: &'a Bases,
}

impl State<'_> {
    #[inline(always)]
    fn register(&mut self, register: Register) -> *mut u8 {
        match register {
            Register::Integer(number) => {
                (&raw mut self.image.integers).cast::<usize>().wrapping_add(number.into()).cast()
            }
            register => self.image.other(register),
        }
    }

    #[inline(always)]
    fn word(&mut self, number: u8) -> &mut isize {
        // SAFETY: the image has every general register that a step can name.
        unsafe { &mut *self.register(Register::Integer(number)).cast() }
    }

    #[inline(always)]
    fn address(&mut self, Memory(base, offset): Memory) -> *mut u8 {
        let base = match base {
            Base::Register(number) => ptr::with_exposed_provenance_mut(*self.word(number) as usize),
            Base::Incoming => self.bases.incoming,
            Base::Room => self.bases.room,
        };
        base.wrapping_add(offset as usize)
    }

    /// # Safety
    /// The step's memory is there.
    #[inline(always)]
    unsafe fn step(&mut self, step: &Step) {
        // SAFETY: as the caller promises.
        unsafe {
            match *step {
                Step::Move { to, from, size } => {
                    copy(self.register(from), self.register(to), size.max(MACHINE.word as u8))
                }
                Step::Extend { to, from, size, extension } => {
                    *self.word(to) = extended(self.register(Register::Integer(from)), size, extension);
                }
                Step::Load { to: Register::Integer(to), from, size, extension } => {
                    *self.word(to) = extended(self.address(from), size, extension);
                }
                Step::Load { to, from, size, .. } => copy(self.address(from), self.register(to), size),
                Step::Store { to, from, size } => copy(self.register(from), self.address(to), size),
                Step::Address { to, of } => *self.word(to) = self.address(of).expose_provenance() as isize,
                Step::Constant { to, value } => *self.word(to) = value as isize,
                Step::Add { to, from, keeps_null } => {
                    let (by, word) = (self.address(from).cast::<isize>().read(), self.word(to));
                    *word = if keeps_null && *word == 0 { 0 } else { word.wrapping_add(by) };
                }
                Step::Truth { of } => *self.word(of) = (*self.word(of) != 0).into(),
                Step::Convert { to, from } => {
                    convert(self.register(from.0), from.1, self.register(to.0), to.1)
                }
                Step::Loop { to, from, laps, unit, .. } => {
                    self.address(to)
                        .copy_from_nonoverlapping(self.address(from), laps as usize * 4 * usize::from(unit));
                }
            }
        }
    }
}

/// # Safety
/// Both have so many bytes.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, size: u8) {
    // SAFETY: as the caller promises.
    unsafe {
        match size {
            8 => to.copy_from(from, 8),
            4 => to.copy_from(from, 4),
            16 => to.copy_from(from, 16),
            _ => to.copy_from(from, size.into()),
        }
    }
}

/// # Safety
/// There are so many bytes. A whole word is aligned if another thread may write it.
#[inline(always)]
unsafe fn extended(from: *const u8, size: u8, extension: Extension) -> isize {
    // SAFETY: as the caller promises.
    unsafe {
        match (size, extension) {
            _ if usize::from(size) == size_of::<usize>() && from.cast::<usize>().is_aligned() => {
                AtomicIsize::from_ptr(from.cast_mut().cast()).load(Relaxed)
            }
            (1, Extension::Zero) => from.read() as isize,
            (1, Extension::Sign) => from.cast::<i8>().read() as isize,
            (2, Extension::Zero) => from.cast::<u16>().read_unaligned() as isize,
            (2, Extension::Sign) => from.cast::<i16>().read_unaligned() as isize,
            (4, Extension::Zero) => from.cast::<u32>().read_unaligned() as isize,
            (4, Extension::Sign) => from.cast::<i32>().read_unaligned() as isize,
            _ => from.cast::<isize>().read_unaligned(),
        }
    }
}

/// # Safety
/// Both are registers of the image.
#[inline(always)]
unsafe fn convert(from: *const u8, old: Number, to: *mut u8, new: Number) {
    macro_rules! cast {
        ($value:expr) => {{
            let value = $value;
            match new {
                Number::Word => to.cast::<isize>().write(value as isize),
                Number::Single => to.cast::<f32>().write(value as f32),
                Number::Double => to.cast::<f64>().write_unaligned(value as f64),
            }
        }};
    }
    // SAFETY: as the caller promises.
    unsafe {
        match old {
            Number::Word => cast!(from.cast::<isize>().read()),
            Number::Single => cast!(from.cast::<f32>().read()),
            Number::Double => cast!(from.cast::<f64>().read_unaligned()),
        }
    }
}

/// Runs a leg, and says whether it ends with a jump through the link register.
///
/// # Safety
/// The image and the bases are those of a call of an adapter with this plan.
pub(crate) unsafe extern "C" fn run(
    image: &mut Image,
    plan: &Adapting<'_>,
    bases: &Bases,
    leg: usize,
) -> bool {
    let (mut state, outline) = (State { image, bases }, &plan.program.outline);
    // SAFETY: as the caller promises. Only plans in the table have a countdown, and those last for ever.
    unsafe {
        // A fused slot has the target's leg, and leaves only the last to count.
        if leg == leg::TARGET || leg == leg::LAST {
            let left = plan.countdown.load(Relaxed);
            if left != 0 {
                plan.countdown.store(left - 1, Relaxed);
                promote::tick(&*ptr::from_ref(plan).cast::<Adapting<'static>>(), 0, left - 1);
            }
            // A slot that was made before its leaf finds that now.
            let (entry, own) =
                (plan.entry.load(Acquire), AtomicPtr::from_ptr((&raw mut (*bases.record).frame).cast()));
            if own.load(Relaxed) != entry {
                own.store(entry, Release);
            }
        }
        *state.word(MACHINE.link) = bases.record.expose_provenance() as isize;
        plan.program.leg(leg).iter().for_each(|step| state.step(step));
    }
    outline.jumps(leg)
}
