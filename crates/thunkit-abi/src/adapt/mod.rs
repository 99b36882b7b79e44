//! Plans adapters.
//!
//! ```text
//! Recipe ──meaning──> a supply for each of the target's arguments ──route, carry──> transfers ──shuffle──> steps
//! ```

mod carry;
mod display;
pub mod fortran;
mod meaning;
mod route;
mod scalar;
mod shuffle;
mod side;

use std::collections::{BTreeMap, BTreeSet};

pub use side::Calling;

use crate::program::{Outline, Program, Step};
use crate::types::{Mode, Signature, Type, TypeError, ensure};
use meaning::Meaning;
use side::Side;

/// Where one of the target's arguments comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// The adapter's parameter with this index.
    Parameter(usize),
    /// The adapter's record.
    Constant,
    /// The length of the C string that the adapter's parameter with this index points to.
    LengthOf(usize),
    /// A C string, made from Fortran's text in two of the adapter's parameters.
    Text {
        /// The one with its address.
        start: usize,
        /// The one with its length.
        length: usize,
    },
}

/// What an offset does to a null pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Null {
    /// It is moved like any other, which saves a test.
    Moves,
    /// It stays null, as in a C++ cast.
    Stays,
}

/// What an adapter is to do, without the values of its constants.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The signature of the function that is called.
    pub target: Signature,
    /// The signature of the adapter.
    pub wanted: Signature,
    /// The target's convention.
    pub target_calling: Calling,
    /// The adapter's convention.
    pub wanted_calling: Calling,
    /// By the target's parameter. The others take, in order, the adapter's that nothing else names.
    pub feeds: BTreeMap<usize, Feed>,
    /// Parameters of the adapter that go nowhere.
    pub dropped: BTreeSet<usize>,
    /// Parameters of the target to which a constant is added.
    pub offsets: BTreeMap<usize, Null>,
    /// A constant is added to the result.
    pub result_offset: Option<Null>,
    /// The static chain is a constant.
    pub sets_chain: bool,
    /// This parameter of the adapter points to a wide pointer, which is the target.
    pub wide: Option<usize>,
    /// There is a hook before the target, after it, and for an exception.
    pub hooks: [bool; 3],
}

/// A value in an adapter's record.
#[derive(Clone, Debug)]
pub enum Constant {
    /// The words of [`crate::program::hook`].
    Hooks,
    /// For the target's parameter with this index, of this type.
    Argument(usize, Type),
    /// What is added to the target's parameter with this index.
    Offset(usize),
    /// What is added to the result.
    ResultOffset,
    /// The static chain.
    Chain,
}

/// Work that steps cannot do, for a routine that runs as a hook. A `usize` is an index in the hooks' array.
#[derive(Clone, Debug)]
pub enum Chore {
    /// Makes an argument.
    Pass(Box<Pass>),
    /// Measures a C string.
    Length {
        /// The entry of its address, and that of its length.
        entries: [usize; 2],
    },
    /// Converts the target's result, and stores it there.
    Result {
        /// The entry for the adapter's result.
        entry: usize,
        /// The target's type, and the adapter's.
        types: Box<[Type; 2]>,
    },
}

/// Makes an argument of another mode, or of a type that takes a routine to convert.
#[derive(Clone, Debug)]
pub struct Pass {
    /// The entry of what the adapter got, and of what the target gets.
    pub entries: [usize; 2],
    /// Their modes.
    pub modes: [Mode; 2],
    /// The types of their values, or of their elements.
    pub types: [Type; 2],
    /// Whether those differ.
    pub converts: bool,
    /// The copy is of Fortran's text: it loses its trailing blanks, and gains a NUL.
    pub is_text: bool,
    /// Whether a private copy is written back.
    pub writes_back: bool,
    /// The number of elements: this, times the integers at those entries.
    pub length: (u64, Vec<(usize, Type)>),
    /// An entry of [`Self::NOTE_WORDS`] words for the routine's own use.
    pub note: usize,
    /// An entry for a temporary, and its size.
    pub spare: (usize, u32),
}

impl Pass {
    /// The size of a note.
    pub const NOTE_WORDS: u32 = 6;

    /// Whether the target gets a private copy of the caller's memory.
    pub fn is_copied(&self) -> bool {
        self.modes[1] == Mode::Copy && self.modes[0] != Mode::Value
    }
}

/// A recipe, planned.
#[derive(Clone, Debug)]
pub struct Adaptation {
    /// All of the program but its steps.
    pub outline: Outline,
    /// The steps.
    pub steps: Vec<Step>,
    /// Each constant, with its offset among them.
    pub constants: Vec<(Constant, u32)>,
    /// The bytes of all constants.
    pub constants_len: u32,
    /// What the hooks must do besides calling the user's.
    pub chores: Vec<Chore>,
    /// Why the adapter is not a jump.
    pub why_not_a_jump: Option<&'static str>,
}

impl Adaptation {
    /// The program.
    pub fn program(&self) -> Program<'_> {
        Program { outline: self.outline, steps: &self.steps }
    }
}

impl Recipe {
    /// A recipe that passes the arguments on in order.
    pub fn new(target: Signature, wanted: Signature) -> Self {
        Self {
            target_calling: Calling::of(&target),
            wanted_calling: Calling::of(&wanted),
            target,
            wanted,
            feeds: BTreeMap::new(),
            dropped: BTreeSet::new(),
            offsets: BTreeMap::new(),
            result_offset: None,
            sets_chain: false,
            wide: None,
            hooks: [false; 3],
        }
    }

    /// Fails if the request is impossible, and then names the parameter.
    pub fn plan(&self) -> Result<Adaptation, TypeError> {
        let targets = [&self.target, &self.wanted].map(Signature::target);
        ensure!(
            targets[0] == targets[1],
            "the target is for {}, but the adapter for {}",
            targets[0],
            targets[1]
        );
        let (from, to) =
            (Side::new(&self.wanted, &self.wanted_calling)?, Side::new(&self.target, &self.target_calling)?);
        let meaning = Meaning::of(self)?;
        let (outline, steps, why_not_a_jump) = route::plan(self, &meaning, &from, &to)?;
        let Meaning { constants, constants_len, chores, .. } = meaning;
        Ok(Adaptation { outline, steps, constants, constants_len, chores, why_not_a_jump })
    }
}
