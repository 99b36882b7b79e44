//! Plans: the moves between an array of pointers and a convention's locations.
//!
//! For `double f(int a, struct { long x; double y; } b)` under System V:
//!
//! ```text
//!          call                           callback
//! enter    rdi  <- sign-extend *args[0]   args[0]    <- address of rdi's value
//!          rsi  <- *args[1]               scratch+16 <- rsi
//!          xmm0 <- *(args[1] + 8)         scratch+24 <- xmm0
//!          rax  <- 1                      args[1]    <- address of scratch+16
//! leave    *result <- xmm0                xmm0       <- *result
//! ```
//!
//! A plan is decided by its shapes. It produces its moves on demand, and so needs no storage.

use crate::{Convention, Cursor, Extension, Location, MAX_ARGUMENTS, MAX_VALUE_BYTES, Piece, Placement};
use crate::{Register, Shape};

/// Which side of a plan is the array of pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the array to a native function.
    Call,
    /// From a native caller to a handler that takes the array.
    Callback,
}

/// When a move happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Before the target is entered.
    Enter,
    /// After it returns.
    Leave,
}

/// Something that a move reads or writes. Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register of the native side.
    Register(Register),
    /// The native side's stack arguments.
    Stack(u32),
    /// Memory that lasts as long as the thunk runs. A callback's array of pointers starts at 0.
    Scratch(u32),
    /// The value that a call's array points to.
    Argument {
        /// Which argument.
        index: u16,
        /// Where in it.
        offset: u32,
    },
    /// The result's memory on the array's side.
    Result(u32),
}

impl From<Location> for Place {
    fn from(location: Location) -> Self {
        match location {
            Location::Register(register) => Self::Register(register),
            Location::Stack(offset) => Self::Stack(offset),
        }
    }
}

/// What a move writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Exactly this many bytes of a place. The rest of a register is undefined.
    Copy(Place, u32),
    /// A whole word, made from an integer of this many bytes.
    Extend(Place, u32, Extension),
    /// The address of a place; for a register, of a copy of its first so many bytes.
    Address(Place, u32),
    /// A word with this value.
    Constant(u32),
}

/// One step of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// What is written.
    pub op: Op,
    /// Where it is written.
    pub to: Place,
}

/// What a plan's moves ask of the frame that runs them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Bytes of stack arguments.
    pub stack: u32,
    /// Those of them that the callee frees.
    pub pops: u32,
    /// Bytes of scratch.
    pub scratch: u32,
    /// The alignment of the stack arguments, the scratch and the result's memory.
    pub align: u32,
    /// The callee writes the result through an address. A callback finds it at `Place::Result(0)`.
    pub result_by_address: bool,
}

impl Needs {
    fn take_scratch(&mut self, shape: Shape) -> u32 {
        // Microsoft x64 wants its copies 16-aligned.
        let align = shape.align().max(16);
        let offset = self.scratch.next_multiple_of(align);
        self.scratch = offset + shape.size().next_multiple_of(8);
        self.align = self.align.max(align);
        offset
    }
}

/// The content of a plan. `A` iterates over the arguments' shapes.
#[derive(Clone, Copy, Debug)]
pub struct Plan<A> {
    /// The native side's convention, which made the shapes.
    pub convention: Convention,
    /// The result's shape.
    pub result: Shape,
    /// The arguments' shapes.
    pub arguments: A,
}

/// Moves a piece to a native location. A small integer fills its word, which clang's callees expect.
fn fill(from: Place, size: u32, shape: Shape) -> Op {
    shape.extension().map_or(Op::Copy(from, size), |extension| Op::Extend(from, size, extension))
}

impl<A: ExactSizeIterator<Item = Shape> + Clone> Plan<A> {
    /// Whether the plan is within [`MAX_ARGUMENTS`] and [`MAX_VALUE_BYTES`]. No other may be run.
    pub fn is_within_limits(&self) -> bool {
        let bytes = |shape: Shape| u64::from(shape.size()) + u64::from(shape.align());
        self.arguments.len() <= MAX_ARGUMENTS
            && self.arguments.clone().map(bytes).sum::<u64>() + bytes(self.result) <= MAX_VALUE_BYTES
    }

    /// Places the result, and gives the cursor for [`Convention::place_argument`] to start from.
    #[inline]
    pub fn place_result(&self) -> (Placement, Cursor) {
        self.convention.place_result(self.result, self.arguments.clone())
    }

    /// Visits the moves: first all that enter, then all that leave.
    #[inline]
    pub fn moves(&self, direction: Direction, mut visit: impl FnMut(Phase, Move)) -> Needs {
        let mut visit = |phase, op, to| visit(phase, Move { op, to });
        match direction {
            Direction::Call => self.call(&mut visit),
            Direction::Callback => self.callback(&mut visit),
        }
    }

    #[inline]
    fn call(&self, visit: &mut impl FnMut(Phase, Op, Place)) -> Needs {
        let (result, mut cursor) = self.place_result();
        let mut needs = Needs { align: 16, result_by_address: result.by_address, ..Needs::default() };
        if result.by_address {
            visit(Phase::Enter, Op::Address(Place::Result(0), 0), result.pieces()[0].location.into());
        }
        for (index, shape) in (0..=u16::MAX).zip(self.arguments.clone()) {
            if shape == Shape::ELLIPSIS {
                break;
            }
            let placement = self.convention.place_argument(shape, &mut cursor);
            for &Piece { offset, size, location } in placement.pieces() {
                let from = Place::Argument { index, offset };
                if placement.by_address {
                    let copy = Place::Scratch(needs.take_scratch(shape));
                    visit(Phase::Enter, Op::Copy(from, shape.size()), copy);
                    visit(Phase::Enter, Op::Address(copy, 0), location.into());
                    continue;
                }
                if matches!(location, Location::Stack(_)) && !placement.is_underaligned {
                    needs.align = needs.align.max(shape.align());
                }
                visit(Phase::Enter, fill(from, size, shape), location.into());
                if let Some(register) = placement.also_in {
                    visit(Phase::Enter, Op::Copy(from, size), Place::Register(register));
                }
            }
        }
        // Always set, because callers do not always say that a function is variadic.
        if let Some(register) = self.convention.vector_count() {
            visit(Phase::Enter, Op::Constant(cursor.vectors.into()), Place::Register(register));
        }
        if !result.by_address {
            for &Piece { offset, size, location } in result.pieces() {
                let from = location.into();
                let op = if self.result.is_widened() {
                    fill(from, size, self.result)
                } else {
                    Op::Copy(from, size)
                };
                visit(Phase::Leave, op, Place::Result(offset));
            }
        }
        Needs { stack: cursor.stack, pops: self.convention.pops(&result, cursor), ..needs }
    }

    #[inline]
    fn callback(&self, visit: &mut impl FnMut(Phase, Op, Place)) -> Needs {
        let (result, mut cursor) = self.place_result();
        let word = self.convention.word();
        let scratch = word * self.arguments.len() as u32;
        let mut needs = Needs { stack: 0, pops: 0, scratch, align: 16, result_by_address: result.by_address };
        if result.by_address {
            visit(Phase::Enter, Op::Copy(result.pieces()[0].location.into(), word), Place::Result(0));
        } else {
            needs.align = needs.align.max(self.result.align());
        }
        for (index, shape) in (0..).zip(self.arguments.clone()) {
            let pointer = if shape == Shape::ELLIPSIS {
                let list = needs.scratch.next_multiple_of(16);
                needs.scratch =
                    list + self.convention.va_start(cursor, list, &mut |op, to| visit(Phase::Enter, op, to));
                Op::Address(Place::Scratch(list), 0)
            } else {
                receive(shape, word, &self.convention.place_argument(shape, &mut cursor), &mut needs, visit)
            };
            visit(Phase::Enter, pointer, Place::Scratch(word * index));
        }
        if let Some(register) = result.also_in {
            visit(Phase::Leave, Op::Copy(Place::Result(0), word), Place::Register(register));
        }
        if !result.by_address {
            for &Piece { offset, size, location } in result.pieces() {
                visit(Phase::Leave, fill(Place::Result(offset), size, self.result), location.into());
            }
        }
        Needs { stack: cursor.stack, pops: self.convention.pops(&result, cursor), ..needs }
    }
}

/// Puts a callback's argument together in memory, if it is not there already, and gives its address.
#[inline]
fn receive(
    shape: Shape,
    word: u32,
    placement: &Placement,
    needs: &mut Needs,
    visit: &mut impl FnMut(Phase, Op, Place),
) -> Op {
    match *placement.pieces() {
        [piece] if placement.by_address => Op::Copy(piece.location.into(), word),
        [piece] if piece.size == shape.size() && !placement.is_underaligned => {
            if let Location::Register(_) = piece.location {
                needs.align = needs.align.max(shape.align());
            }
            Op::Address(piece.location.into(), piece.size)
        }
        _ => {
            let start = needs.take_scratch(shape);
            for piece in placement.pieces() {
                // Scratch comes in whole words, so the last piece need not be cut short.
                let size =
                    if piece.offset % word == 0 { piece.size.next_multiple_of(word) } else { piece.size };
                let op = Op::Copy(piece.location.into(), size);
                visit(Phase::Enter, op, Place::Scratch(start + piece.offset));
            }
            Op::Address(Place::Scratch(start), 0)
        }
    }
}
