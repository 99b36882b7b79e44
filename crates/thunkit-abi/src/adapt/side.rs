//! One side of an adapter: where a standard convention, or one that the user describes, has everything.

use std::fmt;

use crate::types::{Float, Kind, Signature, Target, Type, TypeError, ensure};
use crate::{Convention, Cursor, Direction, Location, Placement, Register, Registers};

/// A convention for one side of an adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calling {
    target: Target,
    rules: Rules,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rules {
    Standard(Convention),
    Named { arguments: Vec<Register>, results: Vec<Register>, preserved: Registers },
}

impl Calling {
    /// Reads the name of a convention, or a description of one.
    ///
    /// A description is lists of registers, such as `arguments: rax rbx xmm0; result: rax; preserves: r12`.
    /// An integer or a pointer takes the next general register of its list, and a float or a vector the next
    /// vector register. An argument that finds none takes the next words of the stack, which the caller frees.
    /// A list that is left out is empty, but for `preserves`, which is then that of plain C functions. No
    /// register is preserved that the `result` list has.
    pub fn parse(target: Target, text: &str) -> Result<Self, TypeError> {
        let text = text.trim_start_matches('\u{feff}');
        if !text.contains([':', '=']) {
            return Self::standard(target, text.trim().parse()?);
        }
        let (mut lists, mut current) = ([const { None::<Vec<Register>> }; 3], None);
        let spaced = text.to_ascii_lowercase().replace([':', '='], " : ").replace([',', ';'], " ");
        let mut words = spaced.split_whitespace().peekable();
        while let Some(word) = words.next() {
            if words.next_if_eq(&":").is_some() {
                let index = ["argument", "result", "preserve"]
                    .iter()
                    .position(|&it| it == word.trim_end_matches('s'));
                let unknown =
                    || format!("a convention has `arguments`, `result` and `preserves`, but no `{word}`");
                let index = index.ok_or_else(|| TypeError(unknown()))?;
                ensure!(lists[index].replace(Vec::new()).is_none(), "the convention has `{word}` twice");
                current = Some(index);
                continue;
            }
            let list = current.and_then(|index| lists[index].as_mut());
            let list = list.ok_or_else(|| {
                TypeError(format!("`{word}` must follow `arguments:`, `result:` or `preserves:`"))
            })?;
            let register = usable_register(target, word)?;
            ensure!(!list.contains(&register), "one list of the convention has `{word}` twice");
            list.push(register);
        }
        let [arguments, results, preserved] = lists;
        let (arguments, results) = (arguments.unwrap_or_default(), results.unwrap_or_default());
        let preserved = preserved.map_or(target.conventions()[0].preserved(), Registers::from_iter);
        let preserved = preserved.without(results.iter().copied().collect());
        Ok(Self { target, rules: Rules::Named { arguments, results, preserved } })
    }

    /// A convention of the target's architecture. An adapter can use System V on Windows too.
    pub fn standard(target: Target, convention: Convention) -> Result<Self, TypeError> {
        let is_second = convention == Convention::SysV64 && target.conventions().contains(&Convention::Win64);
        let own = target.convention(convention).or(is_second.then_some(convention));
        let convention =
            own.ok_or_else(|| TypeError(format!("{target} has no convention `{}`", convention.names()[0])))?;
        Ok(Self { target, rules: Rules::Standard(convention) })
    }

    /// That of a signature.
    pub fn of(signature: &Signature) -> Self {
        Self { target: signature.target(), rules: Rules::Standard(signature.convention()) }
    }

    pub(super) fn convention(&self) -> Option<Convention> {
        if let Rules::Standard(convention) = self.rules { Some(convention) } else { None }
    }
}

impl fmt::Display for Calling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.convention().map_or("named registers", |convention| convention.names()[1]))
    }
}

fn usable_register(target: Target, word: &str) -> Result<Register, TypeError> {
    let usable = target.machine().usable;
    let is_it = |&register: &Register| {
        [4, 8, 16].into_iter().any(|size| target.register_name(register, size) == word)
            || matches!(register, Register::Vector(number) if word == format!("v{number}"))
    };
    usable.iter().find(is_it).ok_or_else(|| {
        let names: Vec<_> = usable.iter().map(|register| target.register_name(register, 16)).collect();
        TypeError(format!("a convention cannot use `{word}` on {target}; it can use {}", names.join(" ")))
    })
}

/// A signature's locations.
pub(super) struct Side {
    pub calling: Calling,
    pub arguments: Vec<Placement>,
    pub result: Placement,
    /// What the arguments have used.
    pub cursor: Cursor,
    /// The alignment of the stack arguments.
    pub align: u32,
    /// The bytes of them that the callee frees.
    pub pops: u32,
    pub preserved: Registers,
}

impl Side {
    pub fn new(signature: &Signature, calling: &Calling) -> Result<Self, TypeError> {
        let target = signature.target();
        ensure!(
            calling.target == target,
            "`{signature}` is for {target}, but its convention for {}",
            calling.target
        );
        let convention = calling.convention().unwrap_or(target.conventions()[0]);
        let plan = signature.plan_under(convention, Direction::Call)?;
        let (arguments, result, cursor, preserved): (Vec<_>, _, _, _) = match &calling.rules {
            Rules::Standard(_) => {
                let (result, mut cursor) = plan.borrowed().place_result();
                let place = |&shape| convention.place_argument(shape, &mut cursor);
                (plan.arguments.iter().map(place).collect(), result, cursor, convention.preserved())
            }
            Rules::Named { arguments, results, preserved } => {
                ensure!(
                    !signature.is_variadic(),
                    "`{signature}` is variadic, which named registers cannot be"
                );
                let (mut cursor, mut placed) = (Cursor::default(), Vec::new());
                for (index, parameter) in signature.parameters().iter().enumerate() {
                    let placement = place(target, &parameter.ty, arguments, &mut cursor);
                    placed.push(placement.ok_or_else(|| no_rule(&parameter.describe(index)))?);
                }
                let (ty, described) = (signature.result(), format!("the result (`{}`)", signature.result()));
                let result =
                    place(target, ty, results, &mut Cursor::default()).ok_or_else(|| no_rule(&described))?;
                ensure!(
                    ty.size() == 0 || result.is_in_registers(),
                    "the convention names no register for {described}"
                );
                (placed, result, cursor, *preserved)
            }
        };
        let on_stack = arguments.iter().zip(&plan.arguments).filter(|(placement, _)| {
            !placement.is_in_registers() && !placement.by_address && !placement.is_underaligned
        });
        let align = on_stack.map(|(_, shape)| shape.align()).fold(16, u32::max);
        let pops = calling.convention().map_or(0, |convention| convention.pops(&result, cursor));
        Ok(Self { calling: calling.clone(), arguments, result, cursor, align, pops, preserved })
    }

    /// The registers of the arguments, and of the result's address.
    pub fn argument_registers(&self) -> Registers {
        let placements = self.arguments.iter().chain(self.result.by_address.then_some(&self.result));
        let seconds = self.arguments.iter().filter_map(|placement| placement.also_in);
        placements.flat_map(registers_of).chain(seconds).collect()
    }

    /// The registers that have the result, or its address, on return.
    pub fn result_registers(&self) -> Registers {
        let pieces = registers_of(&self.result).filter(|_| !self.result.by_address);
        pieces.chain(self.result.also_in).collect()
    }

    /// The most bytes that are used of any vector register.
    pub fn vector_width(&self) -> u32 {
        let pieces = self.arguments.iter().chain([&self.result]).flat_map(Placement::pieces);
        let vectors =
            pieces.filter(|piece| matches!(piece.location, Location::Register(Register::Vector(_))));
        vectors.map(|piece| piece.size).max().unwrap_or(0)
    }

    /// The bytes of the result that are on the x87 stack.
    pub fn x87_results(&self) -> u8 {
        let is_there = |piece: &&crate::Piece| matches!(piece.location, Location::Register(Register::X87(_)));
        self.result.pieces().iter().filter(is_there).map(|piece| piece.size as u8).sum()
    }
}

fn registers_of(placement: &Placement) -> impl Iterator<Item = Register> {
    placement.pieces().iter().filter_map(|piece| match piece.location {
        Location::Register(register) => Some(register),
        Location::Stack(_) => None,
    })
}

fn no_rule(described: &str) -> TypeError {
    TypeError(format!(
        "named registers pass integers, pointers, `float`, `double` and vectors of 16 bytes, and {described} is \
         none of those; pass its address"
    ))
}

/// Places a value in the next of the registers that suits it, or on the stack.
fn place(target: Target, ty: &Type, registers: &[Register], cursor: &mut Cursor) -> Option<Placement> {
    let (size, word) = (ty.size() as u32, target.machine().word);
    let is_vector = match ty.kind() {
        Kind::Void => return Some(Placement::new("nothing to return")),
        Kind::Float(Float::Single | Float::Double) => true,
        Kind::Vector(..) if size == 16 => true,
        _ if (ty.is_integer() || ty.pointee().is_some()) && size <= word => false,
        _ => return None,
    };
    let used = if is_vector { &mut cursor.vectors } else { &mut cursor.integers };
    let mut bank = registers.iter().filter(|register| matches!(register, Register::Vector(_)) == is_vector);
    Some(match bank.nth((*used).into()) {
        Some(&register) => {
            *used += 1;
            Placement::whole(size, Location::Register(register), "the next register that was named")
        }
        None => {
            let offset = cursor.stack.next_multiple_of(if size == 16 { 16 } else { word });
            cursor.stack = offset + size.next_multiple_of(word);
            Placement::whole(size, Location::Stack(offset), "no register is left: the stack")
        }
    })
}
