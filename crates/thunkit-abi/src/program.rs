//! Programs: the plans of adapters, which go from one native side to another.
//!
//! The steps are in order, and name every register that they use. For `f(a, b)` that calls `g(b, a, 7)`:
//!
//! ```text
//! rdx <- [r11 + 32]     a constant, from the adapter's record
//! r11 <- [r11]          the target, likewise
//! rax <- rsi            a cycle, broken through a free register
//! rsi <- rdi
//! rdi <- rax
//! ```

use crate::{Extension, Register};

/// What an address counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The general register with this number.
    Register(u8),
    /// The caller's stack arguments.
    Incoming,
    /// The frame's room: stack arguments for what it calls, and then scratch.
    Room,
}

/// An address: so many bytes above a base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory(pub Base, pub u32);

impl Memory {
    /// An address further up.
    pub const fn plus(self, bytes: u32) -> Self {
        Self(self.0, self.1 + bytes)
    }
}

/// A number that one instruction converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    /// A signed integer that fills a general register.
    Word,
    /// A `float`.
    Single,
    /// A `double`.
    Double,
}

/// One step. A `u8` is a general register, and a size is a power of two, or 10 for the x87.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are as their variant says")]
pub enum Step {
    /// Copies at least so many bytes of a register.
    Move { to: Register, from: Register, size: u8 },
    /// Fills a register with a small integer.
    Extend { to: u8, from: u8, size: u8, extension: Extension },
    /// Reads exactly so many bytes. It extends them into a general register, and pushes onto the x87 stack.
    Load { to: Register, from: Memory, size: u8, extension: Extension },
    /// Writes exactly so many bytes. It pops the x87 stack.
    Store { to: Memory, from: Register, size: u8 },
    /// Works out an address.
    Address { to: u8, of: Memory },
    /// Sets a register.
    Constant { to: u8, value: u32 },
    /// Adds a word of memory to a register, unless that is zero and `keeps_null`.
    Add { to: u8, from: Memory, keeps_null: bool },
    /// Makes a register 1, unless it is 0.
    Truth { of: u8 },
    /// Converts by C's rules.
    Convert { to: (Register, Number), from: (Register, Number) },
    /// Copies so many laps of four units through `via`, whose size is the unit.
    Loop { to: Memory, from: Memory, laps: u32, via: Register, unit: u8, counter: u8 },
}

impl Step {
    /// Whether it reads memory at an address in this register.
    pub fn reads_through(&self, number: u8) -> bool {
        matches!(self, Self::Load { from, .. } | Self::Add { from, .. } | Self::Loop { from, .. } if from.0 == Base::Register(number))
    }
}

/// Which registers a frame saves where an unwinder finds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Saves {
    /// None.
    #[default]
    Nothing,
    /// Those that Microsoft x64 preserves and System V does not. The frame restores them too.
    Microsoft,
    /// All that any convention of the architecture preserves. Steps restore those that change.
    All,
}

/// The legs of a program. Each starts with the address of the adapter's record in the link register.
pub mod leg {
    /// Ends with a jump, through the link register, to the hook that precedes the target.
    pub const BEFORE: usize = 0;
    /// Leaves the target in the link register. Every program has it.
    pub const TARGET: usize = 1;
    /// Ends with a jump to the hook that follows the target.
    pub const AFTER: usize = 2;
    /// Puts the result where the caller wants it.
    pub const LAST: usize = 3;
}

/// A run of steps between two calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Leg {
    /// The index of its first step.
    pub start: u32,
    /// The index after its last. If that is 0, the program does not have this leg.
    pub end: u32,
    /// The bytes on the x87 stack when it starts, and when it ends: 4, 8, 10, or 20 for two values.
    pub x87: [u8; 2],
}

/// All of a program but its steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Outline {
    /// The [`leg`]s.
    pub legs: [Leg; 4],
    /// Bytes of room.
    pub room: u32,
    /// The room's alignment.
    pub align: u32,
    /// Where the hooks' array of pointers is in the room.
    pub array: u32,
    /// Bytes of stack arguments that the adapter takes off the stack for its caller.
    pub pops: u32,
    /// The most bytes that matter of any vector register.
    pub vector_width: u8,
    /// What the frame saves.
    pub saves: Saves,
    /// The target returns straight to the adapter's caller.
    pub is_jump: bool,
    /// Neither the target nor the caller has a use for the first general register when the target starts.
    pub is_first_free: bool,
    /// There is a hook for an exception that leaves the target.
    pub is_guarded: bool,
}

impl Outline {
    /// Whether the program has this [`leg`].
    pub const fn has(&self, leg: usize) -> bool {
        self.legs[leg].end != 0
    }

    /// Whether the program is a single leg that leaves the stack pointer alone.
    pub const fn is_frameless(&self) -> bool {
        self.is_jump && self.room == 0 && !self.has(leg::BEFORE) && matches!(self.saves, Saves::Nothing)
    }

    /// Whether a leg ends with a jump through the link register. The others return to their frame.
    pub const fn jumps(&self, leg: usize) -> bool {
        if leg == leg::TARGET { !self.is_jump || self.is_frameless() } else { leg != leg::LAST }
    }
}

/// An adapter's plan. Its constants and its target are in each adapter's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Program<'a> {
    /// Its legs and its frame.
    pub outline: Outline,
    /// The steps of all legs.
    pub steps: &'a [Step],
}

impl<'a> Program<'a> {
    /// The steps of a [`leg`].
    #[inline]
    pub fn leg(&self, leg: usize) -> &'a [Step] {
        let Leg { start, end, .. } = self.outline.legs[leg];
        &self.steps[start as usize..end as usize]
    }
}

/// The constants of a program with hooks start with these words.
pub mod hook {
    /// A hook's first argument.
    pub const CONTEXT: u32 = 0;
    /// Its last.
    pub const DATA: u32 = 1;
    /// The hook that precedes the target.
    pub const BEFORE: u32 = 2;
    /// The hook that follows it.
    pub const AFTER: u32 = 3;
    /// The hook for an exception that leaves it.
    pub const UNWIND: u32 = 4;
    /// How many words these are.
    pub const WORDS: u32 = 5;
}
