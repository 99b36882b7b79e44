//! Cuts the way of one value, from where it is to where it is wanted, into transfers.

use super::shuffle::{Address, Change, Source, Spot, Stuck, Transfer};
use crate::program::{Base, Memory};
use crate::{Location, Machine, Piece, Placement, Register};

/// A jump moves a stack argument of up to this many bytes in place, and a larger one through a frame.
const MOST_IN_PLACE: u32 = 512;

/// Where a whole value is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    Registers(Placement),
    /// Memory that is the value's own up to the end of its last word.
    Padded(Address),
    /// Memory of which no further byte may be touched.
    Exact(Address),
}

impl Home {
    /// That of the value itself, whose stack is at `base`.
    pub fn of(placement: &Placement, base: Base) -> Self {
        match (placement.by_address, Self::of_pieces(placement, base)) {
            (true, pointer) => pointer.pointee(),
            (false, home) => home,
        }
    }

    /// That of what is passed, which may be the value's address.
    pub fn of_pieces(placement: &Placement, base: Base) -> Self {
        match placement.pieces() {
            &[Piece { location: Location::Stack(offset), size, .. }] => {
                let address = Address::Direct(Memory(base, offset));
                // Apple packs its stack arguments.
                if placement.is_packed && size % 8 != 0 {
                    Self::Exact(address)
                } else {
                    Self::Padded(address)
                }
            }
            _ => Self::Registers(*placement),
        }
    }

    pub fn in_room(memory: Memory) -> Self {
        Self::Padded(Address::Direct(memory))
    }

    pub fn in_register(register: Register, size: u32) -> Self {
        Self::Registers(Placement::whole(size, Location::Register(register), ""))
    }

    /// What the pointer that is here points to. The pointer itself is not behind another.
    pub fn pointee(self) -> Self {
        Self::Exact(match self.spot() {
            Some(Spot::Register(register)) => Address::Direct(Memory(Base::Register(register.number()), 0)),
            Some(Spot::Memory(Address::Direct(memory))) => Address::Through(memory, 0),
            _ => unreachable!("a pointer is in a register, on the stack or in the room"),
        })
    }

    /// The one place that has it all, if there is one.
    pub fn spot(self) -> Option<Spot> {
        match self {
            Self::Padded(address) | Self::Exact(address) => Some(Spot::Memory(address)),
            Self::Registers(placement) => match *placement.pieces() {
                [Piece { location: Location::Register(register), .. }] => Some(Spot::Register(register)),
                _ => None,
            },
        }
    }
}

/// Transfers that are to happen at once.
pub(super) struct Stage<'a> {
    machine: &'a Machine,
    pub transfers: Vec<Transfer>,
}

impl<'a> Stage<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, transfers: Vec::new() }
    }

    fn push(&mut self, from: Spot, to: Spot, size: u32) {
        self.transfers.push(Transfer { from: Source::Spot(from), to, size, change: Change::Nothing });
    }

    /// Sets a word.
    pub fn set(&mut self, from: Source, to: Home) -> Result<(), Stuck> {
        let to = to.spot().ok_or(Stuck)?;
        self.transfers.push(Transfer { from, to, size: self.machine.word, change: Change::Nothing });
        Ok(())
    }

    /// The bytes that one instruction moves for a piece, if it can.
    fn rounded(&self, register: Register, size: u32, has_slack: bool) -> Result<u32, Stuck> {
        let rounded = match register {
            Register::X87(_) => size,
            Register::Vector(_) => size.next_power_of_two().max(self.machine.least_vector),
            Register::Integer(_) => size.next_power_of_two(),
        };
        if has_slack || rounded == size { Ok(rounded) } else { Err(Stuck) }
    }

    /// It is stuck if the value must first be put together in the room. `size` is the value's where it is.
    pub fn carry(&mut self, from: Home, to: Home, size: u32, change: Change) -> Result<(), Stuck> {
        let in_register = |piece: &Piece| match piece.location {
            Location::Register(register) => register,
            Location::Stack(_) => {
                unreachable!("no convention splits a value between registers and the stack")
            }
        };
        let is_x87 = |home: Home| matches!(home.spot(), Some(Spot::Register(Register::X87(_))));
        match (from, to) {
            _ if size == 0 => {}
            _ if change != Change::Nothing => {
                let spots = from.spot().zip(to.spot()).filter(|_| !is_x87(from) && !is_x87(to));
                let (from, to) = spots.ok_or(Stuck)?;
                self.transfers.push(Transfer { from: Source::Spot(from), to, size, change });
            }
            (Home::Registers(from), Home::Registers(to)) if from.pieces().len() == to.pieces().len() => {
                for (old, new) in from.pieces().iter().zip(to.pieces()) {
                    let registers = [old, new].map(in_register);
                    let is_x87 = registers.iter().any(|register| matches!(register, Register::X87(_)));
                    if (old.offset, old.size) != (new.offset, new.size) || (is_x87 && old != new) {
                        return Err(Stuck);
                    }
                    self.push(
                        Spot::Register(registers[0]),
                        Spot::Register(registers[1]),
                        old.size.next_power_of_two(),
                    );
                }
            }
            (Home::Registers(_), Home::Registers(_)) => return Err(Stuck),
            (Home::Registers(from), Home::Padded(address) | Home::Exact(address)) => {
                for piece in from.pieces() {
                    let size = self.rounded(in_register(piece), piece.size, matches!(to, Home::Padded(_)))?;
                    self.push(
                        Spot::Register(in_register(piece)),
                        Spot::Memory(address.plus(piece.offset)),
                        size,
                    );
                }
            }
            // The x87 stack is pushed from its bottom.
            (Home::Padded(address) | Home::Exact(address), Home::Registers(to)) => {
                for piece in to.pieces().iter().rev() {
                    let size =
                        self.rounded(in_register(piece), piece.size, matches!(from, Home::Padded(_)))?;
                    self.push(
                        Spot::Memory(address.plus(piece.offset)),
                        Spot::Register(in_register(piece)),
                        size,
                    );
                }
            }
            (Home::Padded(old) | Home::Exact(old), Home::Padded(new) | Home::Exact(new)) => {
                let (word, is_padded) =
                    (self.machine.word, matches!((from, to), (Home::Padded(_), Home::Padded(_))));
                let size =
                    if is_padded && !size.is_power_of_two() { size.next_multiple_of(word) } else { size };
                let is_in_place = matches!(new, Address::Direct(Memory(Base::Incoming, _)))
                    && !matches!(old, Address::Direct(Memory(Base::Room, _)));
                match (is_in_place && old != new, size) {
                    (false, _) => self.push(Spot::Memory(old), Spot::Memory(new), size),
                    (true, ..=MOST_IN_PLACE) => (0..size).step_by(word as usize).for_each(|done| {
                        self.push(
                            Spot::Memory(old.plus(done)),
                            Spot::Memory(new.plus(done)),
                            word.min(size - done),
                        );
                    }),
                    (true, _) => return Err(Stuck),
                }
            }
        }
        Ok(())
    }
}
