//! The registers of each architecture, as adapters use them.

use crate::Register;

/// A set of general and vector registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(u64);

impl Registers {
    /// No register.
    pub const NONE: Self = Self(0);

    /// The general registers with these numbers.
    pub const fn integers(numbers: &[u8]) -> Self {
        match numbers {
            [] => Self::NONE,
            [first, rest @ ..] => Self(1 << *first).and(Self::integers(rest)),
        }
    }

    /// The vector registers from `first` to `last`.
    pub const fn vectors(first: u8, last: u8) -> Self {
        Self(((2 << last) - (1 << first)) << 32)
    }

    /// Those of either set.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Those that the other set lacks.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Those of both sets.
    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Whether it has this one.
    pub fn has(self, register: Register) -> bool {
        self.within(register.into()) != Self::NONE
    }

    /// Its registers, the general ones first.
    pub fn iter(self) -> impl Iterator<Item = Register> + Clone {
        let register = |bit: u8| if bit < 32 { Register::Integer(bit) } else { Register::Vector(bit - 32) };
        (0..64).filter(move |bit| self.0 >> bit & 1 != 0).map(register)
    }
}

impl From<Register> for Registers {
    fn from(register: Register) -> Self {
        match register {
            Register::Integer(number) => Self(1 << number),
            Register::Vector(number) => Self::vectors(number, number),
            Register::X87(_) => Self::NONE,
        }
    }
}

impl FromIterator<Register> for Registers {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        registers.into_iter().fold(Self::NONE, |set, register| set.and(register.into()))
    }
}

/// An architecture.
#[derive(Debug, PartialEq, Eq)]
pub struct Machine {
    /// The bytes of a general register.
    pub word: u32,
    /// The registers that a convention may use. The others are the stack's, the frame's and thunkit's.
    pub usable: Registers,
    /// The register in which a slot leaves the address of its record. The record starts with the target.
    pub link: u8,
    /// The static chain.
    pub chain: u8,
    /// Where a record has room for three words of constants, or for the address of more.
    pub constants: u32,
    /// The fewest bytes that one instruction moves to or from a vector register.
    pub least_vector: u32,
    /// The bytes of a vector register that a callee preserves, if it preserves any.
    pub preserved_vector: u32,
    /// No convention minds if the link register changes, so an adapter can do without a frame.
    pub can_spare_link: bool,
}

impl Machine {
    /// x86-64.
    pub const X86_64: Self = Self {
        word: 8,
        usable: Registers::integers(&[0, 1, 2, 3, 6, 7, 8, 9, 10, 12, 13, 14, 15])
            .and(Registers::vectors(0, 15)),
        link: 11,
        chain: 10,
        constants: 32,
        least_vector: 4,
        preserved_vector: 16,
        can_spare_link: true,
    };

    /// AArch64.
    pub const AARCH64: Self = Self {
        word: 8,
        usable: Registers(u64::MAX).without(Registers::integers(&[15, 16, 17, 29, 30, 31])),
        link: 17,
        chain: 18,
        constants: 24,
        least_vector: 1,
        preserved_vector: 8,
        can_spare_link: true,
    };

    /// 32-bit x86. `esi` and `edi` are the frame's, which every adapter has.
    pub const I386: Self = Self {
        word: 4,
        usable: Registers::integers(&[0, 1, 2, 3]).and(Registers::vectors(0, 7)),
        link: 6,
        chain: 1,
        constants: 12,
        least_vector: 4,
        preserved_vector: 16,
        can_spare_link: false,
    };

    /// The bytes of constants that a record holds itself.
    pub const fn inline_constants(&self) -> u32 {
        3 * self.word
    }
}
