//! Where everything is while a plan runs. Frames, the interpreter and the compiler all follow this, and
//! each architecture's `geometry` draws it.

use core::mem::offset_of;

use thunkit_abi::{Direction, Extension, Move, Needs, Op, Phase, Place, Register};

use crate::arch::geometry::{self, CALL_IMAGE, CALLBACK_IMAGE, CALLBACK_RESULT};
use crate::prepared::Routine;
use crate::{Closure, Code, Prepared};

/// Offsets that assembly reads.
#[allow(missing_docs, reason = "each names its field")]
pub mod offset {
    use super::{Closure, Layout, Prepared, Routine, offset_of};

    pub const TAG: usize = offset_of!(Prepared, tag);
    pub const ARGUMENT_COUNT: usize = offset_of!(Prepared, argument_count);
    pub const CALL: usize = offset_of!(Prepared, call);
    pub const CALLBACK: usize = offset_of!(Prepared, callback);
    pub const RESOLVER: usize = offset_of!(Prepared, resolver);

    // From the start of a routine.
    pub const ENTER: usize = offset_of!(Routine, enter);
    pub const LEAVE: usize = offset_of!(Routine, leave);
    pub const GROWN: usize = offset_of!(Routine, grown);
    const LAYOUT: usize = offset_of!(Routine, layout);
    pub const ENTRY: usize = LAYOUT + offset_of!(Layout, entry);
    pub const INLINE: usize = LAYOUT + offset_of!(Layout, inline);
    pub const VECTOR_WIDTH: usize = LAYOUT + offset_of!(Layout, vector_width);
    pub const X87_RESULTS: usize = LAYOUT + offset_of!(Layout, x87_results);
    pub const BY_ADDRESS: usize = LAYOUT + offset_of!(Layout, result_by_address);
    pub const SCRATCH: usize = LAYOUT + offset_of!(Layout, scratch);
    pub const ROOM: usize = LAYOUT + offset_of!(Layout, room);
    pub const POPS: usize = LAYOUT + offset_of!(Layout, pops);
    pub const ALIGN: usize = LAYOUT + offset_of!(Layout, align);

    // From the start of a closure.
    pub const PLAN: usize = offset_of!(Closure, plan);
    pub const FRAME: usize = offset_of!(Closure, frame);
    pub const CONTEXT: usize = offset_of!(Closure, context);
    pub const HANDLER: usize = offset_of!(Closure, handler);
    pub const DATA: usize = offset_of!(Closure, data);
}

/// The usual results, which a frame moves itself to save a jump. Frames rely on this order.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Inline {
    /// No result.
    Nothing = 0,
    /// 4 bytes of the first integer register, extended by their sign.
    SignedInt = 1,
    /// All of that register.
    Word = 2,
    /// 8 bytes of the first vector register.
    Double = 3,
    /// Exactly 4 bytes of the first integer register.
    Int = 4,
    /// 4 bytes of the first vector register.
    Float = 5,
    /// Anything else, which a leaf moves.
    No = 6,
}

/// What a place's offset counts from.
#[derive(Clone, Copy)]
pub(crate) enum Base {
    /// The frame's room.
    Room,
    /// A call's result, or a callback's stack arguments.
    Outer,
    /// One of a call's arguments.
    Argument(u16),
}

/// One routine's use of its frame.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Layout {
    /// A word of the architecture's choosing.
    entry: Code,
    pub inline: Inline,
    /// The most bytes that are used of any vector register.
    pub vector_width: u8,
    /// The bytes of the result that are on the x87 stack.
    x87_results: u8,
    pub result_by_address: bool,
    /// From the room to the scratch.
    pub scratch: u32,
    pub room: u32,
    pub align: u32,
    /// Bytes of stack arguments.
    pub stack: u32,
    /// Those of them that the callee frees.
    pub pops: u32,
    pub direction: Direction,
}

impl Layout {
    const EMPTY: Self = Self {
        entry: core::ptr::null(),
        inline: Inline::Nothing,
        vector_width: 0,
        x87_results: 0,
        result_by_address: false,
        scratch: 0,
        room: 0,
        align: 16,
        stack: 0,
        pops: 0,
        direction: Direction::Call,
    };

    /// The layout of a stand-in, which keeps so many bytes of each vector register.
    pub const fn keeping_vectors(vector_width: u8) -> Self {
        Self { vector_width, ..Self::EMPTY }
    }

    /// The leaf that makes more room, if the fixed room will not do.
    pub const fn grower(&self) -> Option<Code> {
        let (fixed, grower) = geometry::grower(self.direction);
        if self.room > fixed || self.align > 16 { Some(grower) } else { None }
    }

    fn in_image(&self, register: Register) -> i32 {
        geometry::in_image(register, self.vector_width)
    }

    /// Where a place is in memory. A register's place is in the image.
    #[inline]
    pub fn locate(&self, place: Place) -> (Base, i32) {
        match (place, self.direction) {
            (Place::Register(register), Direction::Call) => {
                (Base::Room, CALL_IMAGE + self.in_image(register))
            }
            (Place::Register(register), Direction::Callback) => {
                (Base::Room, CALLBACK_IMAGE + self.in_image(register))
            }
            (Place::Scratch(offset), _) => (Base::Room, (self.scratch + offset) as i32),
            (Place::Argument { index, offset }, _) => (Base::Argument(index), offset as i32),
            (Place::Stack(offset), Direction::Call) => (Base::Room, offset as i32),
            (Place::Result(offset), Direction::Callback) => (Base::Room, CALLBACK_RESULT + offset as i32),
            (Place::Stack(offset), Direction::Callback) | (Place::Result(offset), Direction::Call) => {
                (Base::Outer, offset as i32)
            }
        }
    }
}

/// Works out a [`Layout`] from a plan's moves.
pub(crate) struct Survey(Layout);

impl Survey {
    pub fn new(direction: Direction) -> Self {
        Self(Layout { direction, ..Layout::EMPTY })
    }

    #[inline]
    pub fn note(&mut self, phase: Phase, Move { op, to }: Move) {
        const FIRST: Register = Register::Integer(0);
        let layout = &mut self.0;
        let (Op::Copy(from, size) | Op::Extend(from, size, _) | Op::Address(from, size)) = op else { return };
        let ((Place::Register(register), other) | (other, Place::Register(register))) = (from, to) else {
            return;
        };
        match register {
            Register::Vector(_) => layout.vector_width = layout.vector_width.max(size as u8),
            Register::X87(_) => layout.x87_results += size as u8,
            Register::Integer(_) => {}
        }
        if phase == Phase::Leave {
            layout.inline = match (register, op) {
                _ if layout.inline != Inline::Nothing || other != Place::Result(0) => Inline::No,
                (FIRST, Op::Copy(_, 8)) => Inline::Word,
                (FIRST, Op::Copy(_, 4)) => Inline::Int,
                (FIRST, Op::Extend(_, 4, Extension::Sign)) => Inline::SignedInt,
                (FIRST, Op::Extend(_, 4, Extension::Zero)) if layout.direction == Direction::Callback => {
                    Inline::Int
                }
                (Register::Vector(0), Op::Copy(_, 8)) => Inline::Double,
                (Register::Vector(0), Op::Copy(_, 4)) => Inline::Float,
                _ => Inline::No,
            };
        }
    }

    pub fn finish(self, needs: Needs) -> Layout {
        let layout = self.0;
        let below_scratch = match layout.direction {
            Direction::Call => needs.stack,
            Direction::Callback => (CALLBACK_IMAGE + layout.in_image(Register::Vector(8))) as u32,
        };
        let scratch = below_scratch.next_multiple_of(needs.align);
        let layout = Layout {
            result_by_address: needs.result_by_address,
            scratch,
            room: scratch + needs.scratch,
            align: needs.align,
            stack: needs.stack,
            pops: needs.pops,
            ..layout
        };
        Layout { entry: geometry::entry(&layout), ..layout }
    }
}
