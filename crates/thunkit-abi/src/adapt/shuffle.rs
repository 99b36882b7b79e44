//! Puts transfers that are meant to happen at once into an order, as steps.
//!
//! A transfer is ready when no other still reads what it writes. If none is ready there is a cycle, and one
//! value waits in a free register. Registers and the words of the caller's stack arguments are treated alike.

use std::collections::{BTreeSet, HashMap};

use super::scalar::Scalar;
use crate::program::{Base, Memory, Number, Step};
use crate::{Extension, Machine, Register, Registers};

/// Copies longer than this are loops.
const MOST_UNROLLED: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Address {
    Direct(Memory),
    /// So many bytes above the address that is stored there.
    Through(Memory, u32),
}

impl Address {
    pub fn plus(self, bytes: u32) -> Self {
        match self {
            Self::Direct(memory) => Self::Direct(memory.plus(bytes)),
            Self::Through(pointer, offset) => Self::Through(pointer, offset + bytes),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spot {
    Register(Register),
    Memory(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Spot(Spot),
    AddressOf(Memory),
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Nothing,
    Convert(Scalar, Scalar),
    /// Adds the word that is there.
    Offset {
        by: Address,
        keeps_null: bool,
    },
}

/// Unless it is a plain copy from memory to memory, its size suits one instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub from: Source,
    pub to: Spot,
    /// Of what is read. What is written has that size too, unless it is converted.
    pub size: u32,
    pub change: Change,
}

/// Too few registers are free.
#[derive(Debug)]
pub(super) struct Stuck;

/// Something that one transfer may write while another reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Register(Register),
    IncomingWord(u32),
}

pub(super) struct Shuffle<'a> {
    machine: &'a Machine,
    steps: &'a mut Vec<Step>,
    /// Registers that may be used for a while, once nothing reads them.
    spare: Registers,
    /// Those of them that the current transfer has.
    busy: Registers,
    readers: HashMap<Resource, u32>,
}

/// Appends steps that make all the transfers, and change no register but those written and `spare`.
pub(super) fn shuffle(
    machine: &Machine,
    spare: Registers,
    mut transfers: Vec<Transfer>,
    steps: &mut Vec<Step>,
) -> Result<(), Stuck> {
    let mut shuffle = Shuffle { machine, steps, spare, busy: Registers::NONE, readers: HashMap::new() };
    transfers.retain(|transfer| {
        let stays = transfer.from == Source::Spot(transfer.to) && transfer.change == Change::Nothing;
        if let (true, Spot::Register(register)) = (stays, transfer.to) {
            shuffle.spare = shuffle.spare.without(register.into());
        }
        !stays
    });
    // Stores free registers, and loads use them up.
    transfers.sort_by_key(|transfer| match (transfer.from, transfer.to, transfer.change) {
        (Source::Spot(Spot::Register(_)), Spot::Memory(Address::Direct(_)), Change::Nothing) => 0,
        (_, Spot::Memory(_), _) => 1,
        (_, _, Change::Convert(..) | Change::Offset { .. }) => 2,
        (_, Spot::Register(Register::Vector(_) | Register::X87(_)), _) => 3,
        _ => 4,
    });
    shuffle.run(transfers)
}

impl Shuffle<'_> {
    fn touched(&self, spot: Spot, size: u32) -> Vec<Resource> {
        let word = self.machine.word;
        match spot {
            Spot::Register(Register::X87(_)) | Spot::Memory(Address::Direct(Memory(Base::Room, _))) => vec![],
            Spot::Register(register) => vec![Resource::Register(register)],
            Spot::Memory(Address::Through(pointer, _)) => {
                self.touched(Spot::Memory(Address::Direct(pointer)), word)
            }
            Spot::Memory(Address::Direct(Memory(Base::Register(number), _))) => {
                vec![Resource::Register(Register::Integer(number))]
            }
            Spot::Memory(Address::Direct(Memory(Base::Incoming, offset))) => {
                // A long copy is alone with the stack, so its start may stand for it.
                (offset / word..(offset + size.min(1024)).div_ceil(word))
                    .map(Resource::IncomingWord)
                    .collect()
            }
        }
    }

    /// Whether writing there changes something that can be read, as opposed to reading a pointer.
    fn is_resource(spot: Spot) -> bool {
        matches!(spot, Spot::Register(_) | Spot::Memory(Address::Direct(Memory(Base::Incoming, _))))
    }

    fn reads(&self, transfer: &Transfer) -> Vec<Resource> {
        let source = if let Source::Spot(spot) = transfer.from { Some(spot) } else { None };
        let offset =
            if let Change::Offset { by, .. } = transfer.change { Some(Spot::Memory(by)) } else { None };
        let pointer = Some(transfer.to).filter(|&to| !Self::is_resource(to));
        [source, offset, pointer]
            .into_iter()
            .flatten()
            .flat_map(|spot| self.touched(spot, transfer.size))
            .collect()
    }

    fn writes(&self, transfer: &Transfer) -> Vec<Resource> {
        let size =
            if let Change::Convert(_, to) = transfer.change { to.size().into() } else { transfer.size };
        if Self::is_resource(transfer.to) { self.touched(transfer.to, size) } else { vec![] }
    }

    fn is_ready(&self, transfer: &Transfer) -> bool {
        let reads = self.reads(transfer);
        self.writes(transfer).iter().all(|written| {
            self.readers.get(written).map_or(0, |&count| count as usize)
                == reads.iter().filter(|&it| it == written).count()
        })
    }

    fn count(&mut self, transfer: &Transfer, change: i32) {
        for read in self.reads(transfer) {
            let count = self.readers.entry(read).or_default();
            *count = count.wrapping_add_signed(change);
        }
    }

    fn run(&mut self, mut transfers: Vec<Transfer>) -> Result<(), Stuck> {
        let mut writers = HashMap::<Resource, Vec<usize>>::new();
        for (index, transfer) in transfers.iter().enumerate() {
            self.count(transfer, 1);
            self.writes(transfer)
                .into_iter()
                .for_each(|written| writers.entry(written).or_default().push(index));
        }
        let mut waiting: BTreeSet<_> = (0..transfers.len()).collect();
        let (mut worth_a_look, mut parked) = (waiting.clone(), BTreeSet::new());
        while !waiting.is_empty() {
            let (index, is_parking) = match worth_a_look.pop_first() {
                Some(index) if waiting.contains(&index) && self.is_ready(&transfers[index]) => (index, false),
                Some(_) => continue,
                None => {
                    let is_in_the_way = |index: &&usize| {
                        let blocks =
                            |read| writers.get(read).is_some_and(|all| all.iter().any(|it| it != *index));
                        !parked.contains(*index) && self.reads(&transfers[**index]).iter().any(blocks)
                    };
                    (*waiting.iter().find(is_in_the_way).ok_or(Stuck)?, true)
                }
            };
            let transfer = transfers[index];
            self.busy = Registers::NONE;
            if is_parking {
                parked.insert(index);
                transfers[index] = self.park(transfer)?;
                self.count(&transfers[index], 1);
            } else {
                waiting.remove(&index);
                self.emit(transfer)?;
                if let Spot::Register(register) = transfer.to {
                    self.spare = self.spare.without(register.into());
                }
            }
            self.count(&transfer, -1);
            worth_a_look.extend(self.reads(&transfer).iter().filter_map(|read| writers.get(read)).flatten());
        }
        Ok(())
    }

    /// Makes a transfer as far as a free register, and gives the rest of it.
    fn park(&mut self, transfer: Transfer) -> Result<Transfer, Stuck> {
        let (is_vector, size) = match (transfer.change, transfer.to) {
            (Change::Convert(_, to), _) => (to.number() != Number::Word, to.size().into()),
            (_, to) => (matches!(to, Spot::Register(Register::Vector(_))), transfer.size),
        };
        if !size.is_power_of_two() || (size > self.machine.word && !is_vector) {
            return Err(Stuck);
        }
        let place = Spot::Register(self.take(is_vector)?);
        self.emit(Transfer { to: place, ..transfer })?;
        Ok(Transfer { from: Source::Spot(place), to: transfer.to, size, change: Change::Nothing })
    }

    fn take(&mut self, is_vector: bool) -> Result<Register, Stuck> {
        let is_free = |&register: &Register| {
            matches!(register, Register::Vector(_)) == is_vector
                && self.readers.get(&Resource::Register(register)).is_none_or(|&count| count == 0)
        };
        let register = self.spare.without(self.busy).iter().find(is_free).ok_or(Stuck)?;
        self.busy = self.busy.and(register.into());
        Ok(register)
    }

    fn take_integer(&mut self) -> Result<u8, Stuck> {
        self.take(false).map(Register::number)
    }

    /// An address as an operand. If a pointer must be loaded for that, it goes in `into` or a free register.
    fn operand(&mut self, address: Address, into: Option<u8>) -> Result<Memory, Stuck> {
        match address {
            Address::Direct(memory) => Ok(memory),
            Address::Through(pointer, offset) => {
                let number = into.map_or_else(|| self.take_integer(), Ok)?;
                self.load(Register::Integer(number), pointer, self.machine.word, Extension::Zero);
                Ok(Memory(Base::Register(number), offset))
            }
        }
    }

    fn load(&mut self, to: Register, from: Memory, size: u32, extension: Extension) {
        self.steps.push(Step::Load { to, from, size: size as u8, extension });
    }

    /// Gets a source into a register. A small integer is extended if that is asked for.
    fn fetch(
        &mut self,
        from: Source,
        to: Register,
        size: u32,
        extension: Option<Extension>,
    ) -> Result<(), Stuck> {
        let extension = extension.filter(|_| size < self.machine.word);
        match (from, to) {
            (Source::Spot(Spot::Register(from)), _) => match extension {
                Some(extension) => self.steps.push(Step::Extend {
                    to: to.number(),
                    from: from.number(),
                    size: size as u8,
                    extension,
                }),
                None => self.steps.extend((from != to).then_some(Step::Move { to, from, size: size as u8 })),
            },
            (Source::Spot(Spot::Memory(address)), _) => {
                let from =
                    self.operand(address, matches!(to, Register::Integer(_)).then_some(to.number()))?;
                self.load(to, from, size, extension.unwrap_or(Extension::Zero));
            }
            (Source::AddressOf(of), _) => self.steps.push(Step::Address { to: to.number(), of }),
            (Source::Constant(value), _) => self.steps.push(Step::Constant { to: to.number(), value }),
        }
        Ok(())
    }

    /// The register in which to make a value: its destination, if that is of the right bank.
    fn workplace(&mut self, to: Spot, is_vector: bool) -> Result<Register, Stuck> {
        match to {
            Spot::Register(register) if matches!(register, Register::Vector(_)) == is_vector => Ok(register),
            _ => self.take(is_vector),
        }
    }

    fn emit(&mut self, Transfer { from, to, size, change }: Transfer) -> Result<(), Stuck> {
        if let Spot::Register(register) = to {
            self.busy = self.busy.and(register.into());
        }
        let (value, size) = match (change, from, to) {
            (Change::Nothing, _, Spot::Register(to)) => return self.fetch(from, to, size, None),
            (Change::Nothing, Source::Spot(Spot::Memory(from)), Spot::Memory(to)) => {
                return self.copy(from, to, size);
            }
            (Change::Nothing, Source::Spot(Spot::Register(from)), _) => (from, size),
            (Change::Convert(old, new), ..) => (self.convert(from, old, new, to)?, new.size().into()),
            _ => {
                let value = self.workplace(to, false)?;
                self.fetch(from, value, size, None)?;
                if let Change::Offset { by, keeps_null } = change {
                    let from = self.operand(by, None)?;
                    self.steps.push(Step::Add { to: value.number(), from, keeps_null });
                }
                (value, size)
            }
        };
        match to {
            Spot::Register(to) => self.fetch(Source::Spot(Spot::Register(value)), to, size, None),
            Spot::Memory(to) => {
                let to = self.operand(to, None)?;
                self.steps.push(Step::Store { to, from: value, size: size as u8 });
                Ok(())
            }
        }
    }

    /// Gives the register that has the new value.
    fn convert(&mut self, from: Source, old: Scalar, new: Scalar, to: Spot) -> Result<Register, Stuck> {
        let [was_float, is_float] = [old, new].map(|scalar| scalar.number() != Number::Word);
        let value = self.workplace(to, is_float)?;
        let fit = |shuffle: &mut Self, from| match new.size() {
            size @ ..4 => shuffle.fetch(from, value, size.into(), Some(new.extension())),
            size => shuffle.fetch(from, value, size.into(), None),
        };
        if was_float || is_float {
            let input = match from {
                Source::Spot(Spot::Register(register))
                    if was_float || u32::from(old.size()) == self.machine.word =>
                {
                    register
                }
                _ => {
                    let input = if was_float == is_float { value } else { self.take(was_float)? };
                    self.fetch(from, input, old.size().into(), (!was_float).then_some(old.extension()))?;
                    input
                }
            };
            self.steps.push(Step::Convert { to: (value, new.number()), from: (input, old.number()) });
            fit(self, Source::Spot(Spot::Register(value)))?;
        } else if new.size() <= old.size() && (new != Scalar::Bool || old == new) {
            fit(self, from)?;
        } else {
            self.fetch(from, value, old.size().into(), Some(old.extension()))?;
            match (new, old.extension()) {
                (Scalar::Bool, _) => self.steps.push(Step::Truth { of: value.number() }),
                (Scalar::Integer(_, Extension::Zero), Extension::Sign) => {
                    fit(self, Source::Spot(Spot::Register(value)))?
                }
                _ => {}
            }
        }
        Ok(value)
    }

    /// Copies exactly so many bytes. The two do not overlap.
    fn copy(&mut self, from: Address, to: Address, size: u32) -> Result<(), Stuck> {
        let (from, to, word) = (self.operand(from, None)?, self.operand(to, None)?, self.machine.word);
        let vector = if size >= 16 { self.take(true).ok() } else { None };
        let (mut integer, mut done) = (None, 0);
        let mut via = |shuffle: &mut Self, part: u32| match (vector, integer) {
            (Some(vector), _) if part >= 4 => Ok(vector),
            (_, Some(integer)) => Ok(integer),
            _ => shuffle.take(false).inspect(|&register| integer = Some(register)),
        };
        let unit = if vector.is_some() { 16 } else { word };
        if size > MOST_UNROLLED {
            let (laps, carrier) = (size / (4 * unit), via(self, unit)?);
            // With a vector to carry the data, the general register is idle until the last bytes.
            let counter = if vector.is_some() { via(self, 1)?.number() } else { self.take_integer()? };
            self.steps.push(Step::Loop { to, from, laps, via: carrier, unit: unit as u8, counter });
            done = laps * 4 * unit;
        }
        while done < size {
            let part = 1 << (size - done).min(unit).ilog2();
            let carrier = via(self, part)?;
            self.load(carrier, from.plus(done), part, Extension::Zero);
            self.steps.push(Step::Store { to: to.plus(done), from: carrier, size: part as u8 });
            done += part;
        }
        Ok(())
    }
}
