//! Where a convention puts a value.

/// A register, by its bank and its number in the instruction encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// A general-purpose register.
    Integer(u8),
    /// A floating-point or vector register.
    Vector(u8),
    /// A place on the x87 stack, counted from its top.
    X87(u8),
}

impl Register {
    /// Its number in its bank.
    pub const fn number(self) -> u8 {
        let (Self::Integer(number) | Self::Vector(number) | Self::X87(number)) = self;
        number
    }
}

/// The place of one piece of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In a register.
    Register(Register),
    /// On the stack, this many bytes above the stack pointer at the call instruction.
    Stack(u32),
}

/// A run of a value's bytes that travels in one location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Where the run starts in the value.
    pub offset: u32,
    /// Its length in bytes.
    pub size: u32,
    /// Where it goes.
    pub location: Location,
}

/// The locations of one argument or result.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub(crate) pieces: [Piece; Placement::MOST_PIECES],
    pub(crate) len: u8,
    /// The value is on the stack, at less than its own alignment.
    pub(crate) is_underaligned: bool,
    /// It is on the stack, and takes only its own bytes and not whole words.
    pub is_packed: bool,
    /// The one piece is the value's address, and the caller owns the memory there.
    pub by_address: bool,
    /// A register that holds a second copy: of a float argument, or of a result's address on return.
    pub also_in: Option<Register>,
    /// The rule that decided, in the words of the ABI document.
    pub rule: &'static str,
}

impl Placement {
    /// The most pieces of one value.
    pub const MOST_PIECES: usize = 4;

    /// A placement with no pieces yet.
    pub(crate) const fn new(rule: &'static str) -> Self {
        let unused = Piece { offset: 0, size: 0, location: Location::Stack(0) };
        Self {
            pieces: [unused; Self::MOST_PIECES],
            len: 0,
            is_underaligned: false,
            is_packed: false,
            by_address: false,
            also_in: None,
            rule,
        }
    }

    /// A placement of one piece.
    pub(crate) const fn whole(size: u32, location: Location, rule: &'static str) -> Self {
        Self::new(rule).with(0, size, location)
    }

    /// A placement of the value's address.
    pub(crate) const fn address(location: Location, rule: &'static str) -> Self {
        Self { by_address: true, ..Self::whole(8, location, rule) }
    }

    pub(crate) const fn with(mut self, offset: u32, size: u32, location: Location) -> Self {
        self.pieces[self.len as usize] = Piece { offset, size, location };
        self.len += 1;
        self
    }

    pub(crate) const fn also_in(self, register: Register) -> Self {
        Self { also_in: Some(register), ..self }
    }

    pub(crate) fn is_in_registers(&self) -> bool {
        matches!(self.pieces[0].location, Location::Register(_))
    }

    /// The pieces, by rising offset. Padding may be in none of them.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces[..self.len.into()]
    }
}

/// What the values placed so far have used up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// Integer argument registers.
    pub integers: u8,
    /// Vector argument registers.
    pub vectors: u8,
    /// Bytes of stack.
    pub stack: u32,
}

impl Cursor {
    /// Takes whole words of stack for `size` bytes.
    pub(crate) fn take_stack(&mut self, size: u32, align: u32) -> Location {
        let offset = self.stack.next_multiple_of(align);
        self.stack = offset + size.next_multiple_of(8);
        Location::Stack(offset)
    }
}
