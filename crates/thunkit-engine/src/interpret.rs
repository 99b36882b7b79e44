//! The interpreter: runs a plan's moves on an image of the registers.
//!
//! A few lines of assembly on either side load and save the image. Each function here returns before
//! the target is entered, or is called after it has returned.

use core::ptr;
use core::sync::atomic::Ordering::Relaxed;

use thunkit_abi::{Direction, Extension, Move, Op, Phase, Place, Register};

use crate::layout::{Base, Layout};
use crate::{Prepared, promote};

#[derive(Clone, Copy)]
enum Action {
    Copy4,
    Copy8,
    Copy16,
    Copy,
    Zero1,
    Zero2,
    Zero4,
    Sign1,
    Sign2,
    Sign4,
    /// Less than a word, of an odd size, to a whole word.
    ZeroOdd,
    AddressOfSource,
    AddressInRoom,
    AddressOfResult,
    Constant,
    /// A word, to a callback's stack arguments.
    CopyToStack,
}

/// A move whose places have become offsets.
///
/// It reads at `sources[source] + from` and writes at `destination + to`. For a call's arguments the
/// sources are the caller's array. Otherwise they are the [`Base`]s.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Step {
    action: Action,
    source: u16,
    from: i32,
    to: i32,
    size: u32,
}

impl Step {
    #[inline]
    pub fn lower(Move { op, to }: Move, layout: &Layout) -> Self {
        let is_call = layout.direction == Direction::Call;
        let (action, from, size) = match op {
            // A register is loaded as a whole word, which is slow if only part of it was just stored.
            Op::Copy(from, size)
                if (size as usize) < size_of::<usize>()
                    && matches!(to, Place::Register(Register::Integer(_) | Register::Vector(_))) =>
            {
                (extend(size, Extension::Zero), from, size)
            }
            Op::Copy(from, _) if !is_call && matches!(to, Place::Stack(_)) => (Action::CopyToStack, from, 8),
            Op::Copy(from, 4) => (Action::Copy4, from, 4),
            Op::Copy(from, 8) => (Action::Copy8, from, 8),
            Op::Copy(from, 16) => (Action::Copy16, from, 16),
            Op::Copy(from, size) => (Action::Copy, from, size),
            Op::Extend(from, size, extension) => (extend(size, extension), from, size),
            Op::Address(from @ Place::Result(_), _) if is_call => (Action::AddressOfResult, from, 0),
            Op::Address(from, _) if is_call => (Action::AddressInRoom, from, 0),
            Op::Address(from, _) => (Action::AddressOfSource, from, 0),
            Op::Constant(value) => (Action::Constant, to, value),
        };
        let (source, from) = match layout.locate(from) {
            (Base::Room, offset) => (0, offset),
            (Base::Outer, offset) => (1, offset),
            (Base::Argument(index), offset) => (index, offset),
        };
        Self { action, source, from, to: layout.locate(to).1, size }
    }
}

fn extend(size: u32, extension: Extension) -> Action {
    match (extension, size) {
        (Extension::Zero, 1) => Action::Zero1,
        (Extension::Zero, 2) => Action::Zero2,
        (Extension::Zero, 4) => Action::Zero4,
        (Extension::Sign, 1) => Action::Sign1,
        (Extension::Sign, 2) => Action::Sign2,
        (Extension::Sign, 4) => Action::Sign4,
        _ => Action::ZeroOdd,
    }
}

/// # Safety
/// The pointers are the bases that the steps were lowered for. `room` is where the destination will be when
/// the target runs.
#[inline(always)]
pub(crate) unsafe fn run(
    steps: &[Step],
    sources: *const *const u8,
    [destination, room]: [*mut u8; 2],
    result: *mut u8,
) {
    for step in steps {
        // SAFETY: the plan keeps each step inside its value, and the layout inside the frame.
        unsafe {
            let from = || (*sources.add(step.source.into())).offset(step.from as isize);
            let to = destination.wrapping_offset(step.to as isize);
            let word = |value: i64| to.cast::<isize>().write_unaligned(value as isize);
            let address = |value: *const u8| to.cast::<*const u8>().write_unaligned(value);
            match step.action {
                Action::Copy4 => ptr::copy_nonoverlapping(from(), to, 4),
                Action::Copy8 => ptr::copy_nonoverlapping(from(), to, 8),
                Action::Copy16 => ptr::copy_nonoverlapping(from(), to, 16),
                Action::Copy => ptr::copy_nonoverlapping(from(), to, step.size as usize),
                Action::Zero1 => word(from().read().into()),
                Action::Zero2 => word(from().cast::<u16>().read_unaligned().into()),
                Action::Zero4 => word(from().cast::<u32>().read_unaligned().into()),
                Action::Sign1 => word(from().cast::<i8>().read().into()),
                Action::Sign2 => word(from().cast::<i16>().read_unaligned().into()),
                Action::Sign4 => word(from().cast::<i32>().read_unaligned().into()),
                Action::ZeroOdd => {
                    word(
                        (0..step.size as usize)
                            .rev()
                            .fold(0, |bits, at| bits << 8 | i64::from(*from().add(at))),
                    );
                }
                Action::AddressOfSource => address(from()),
                Action::AddressInRoom => address(room.wrapping_offset(step.from as isize)),
                Action::AddressOfResult => address(result),
                Action::Constant => word(step.size.into()),
                Action::CopyToStack => {
                    ptr::copy_nonoverlapping(
                        from(),
                        (*sources.add(1)).offset(step.to as isize).cast_mut(),
                        8,
                    );
                }
            }
        }
    }
}

/// Counts an interpreted run.
///
/// Threads may lose each other's counts, which only delays promotion.
#[inline(always)]
fn warm(plan: &Prepared, direction: Direction) {
    let countdown = &plan.routine(direction).countdown;
    let left = countdown.load(Relaxed);
    if left != 0 {
        countdown.store(left - 1, Relaxed);
        // SAFETY: only plans in the table have a countdown, and those last for ever.
        promote::tick(unsafe { &*ptr::from_ref(plan) }, direction as usize, left - 1);
    }
}

/// Moves a call's arguments to the image and the room.
///
/// # Safety
/// As for [`crate::arch::call`], and `room` is laid out for the plan.
pub(crate) unsafe extern "C" fn enter_call(
    plan: &Prepared,
    room: *mut u8,
    result: *mut u8,
    args: *const *const u8,
) {
    // SAFETY: as the caller promises.
    unsafe { run(plan.call.steps(Phase::Enter), args, [room; 2], result) };
    warm(plan, Direction::Call);
}

/// Moves a call's result from the image.
///
/// # Safety
/// As for [`enter_call`].
pub(crate) unsafe extern "C" fn leave_call(plan: &Prepared, room: *mut u8, result: *mut u8) {
    // SAFETY: as the caller promises.
    unsafe { run(plan.call.steps(Phase::Leave), &room.cast_const(), [result; 2], result) }
}

/// Makes a callback's array of pointers from the image and the caller's stack arguments.
///
/// # Safety
/// `room` is laid out for the plan, and the native caller passed what the plan says.
pub(crate) unsafe extern "C" fn enter_callback(plan: &Prepared, room: *mut u8, stack: *const u8) {
    // SAFETY: as the caller promises.
    unsafe { run(plan.callback.steps(Phase::Enter), [room, stack].as_ptr(), [room; 2], room) };
    warm(plan, Direction::Callback);
}

/// Moves a callback's result to the image.
///
/// # Safety
/// As for [`enter_callback`].
pub(crate) unsafe extern "C" fn leave_callback(plan: &Prepared, room: *mut u8) {
    // SAFETY: as the caller promises.
    unsafe { run(plan.callback.steps(Phase::Leave), &room.cast_const(), [room; 2], room) }
}
