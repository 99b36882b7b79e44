//! Lays an adapter out: jump or frame, what is saved, and which transfers make up each leg.
//!
//! The first try takes each value straight to its place. If hooks must see the values, or registers run
//! short, they are first *gathered* in the room, after which there is no cycle and every register is free.

use super::carry::{Home, Stage};
use super::meaning::{Extent, Meaning, Origin, Outcome, Supply, Treatment};
use super::scalar::Scalar;
use super::shuffle::{Address, Change, Source, Spot, Stuck, shuffle};
use super::side::{Calling, Side};
use super::{Null, Recipe};
use crate::program::{Base, Leg, Memory, Outline, Saves, Step, hook, leg};
use crate::types::{Basic, Signature, TypeError, ensure};
use crate::{Convention, Extension, Machine, Register, Registers};

/// Gives the program, and why it is not a jump.
pub(super) fn plan(
    recipe: &Recipe,
    meaning: &Meaning,
    from: &Side,
    to: &Side,
) -> Result<(Outline, Vec<Step>, Option<&'static str>), TypeError> {
    let target = recipe.target.target();
    let pointers = vec![target.basic(Basic::Void).pointer(target)?; 4];
    let hook = Signature::new(target, target.basic(Basic::Void), pointers)?;
    let hook = &Side::new(&hook, &Calling::of(&hook))?;
    let chain = Register::Integer(target.machine().chain);
    ensure!(
        !(recipe.sets_chain || recipe.wide.is_some()) || !to.argument_registers().has(chain),
        "the static chain goes in {}, where `{}` has an argument",
        target.register_name(chain, 8),
        recipe.target
    );
    let mut facts = Facts::new(recipe, meaning, [from, to, hook]);
    let obstacle = facts.obstacle();
    facts.is_jump = obstacle.is_none();
    if facts.passes_the_rest_on {
        let (target, wanted) = (&recipe.target, &recipe.wanted);
        ensure!(
            from.calling == to.calling,
            "the `...` of `{wanted}` cannot change convention; name its arguments' types"
        );
        ensure!(
            from.cursor == to.cursor,
            "the `...` of `{wanted}` would have to move to suit `{target}`; name its arguments' types"
        );
        if let Some(obstacle) = obstacle {
            return Err(TypeError(format!(
                "only a jump can pass on the `...` of `{wanted}`, but {obstacle}"
            )));
        }
    }
    let tries = [meaning.hooks.contains(&true), true].map(|gathers| [(gathers, false), (gathers, true)]);
    let mut programs = tries
        .as_flattened()
        .iter()
        .flat_map(|&(arguments, result)| Route::new(&facts, arguments).build(result));
    let (outline, steps) = programs
        .next()
        .ok_or(TypeError("the conventions leave no register free to move a value through".into()))?;
    Ok((outline, steps, obstacle))
}

/// What holds for every try.
struct Facts<'a> {
    machine: &'static Machine,
    recipe: &'a Recipe,
    meaning: &'a Meaning,
    from: &'a Side,
    to: &'a Side,
    hook: &'a Side,
    /// For each of the target's arguments: both sides pass it by address, so the caller's copy will do.
    forwarded: Vec<bool>,
    /// The target stores its result in the caller's memory.
    forwards_result: bool,
    /// Both are variadic, with arguments that nothing describes.
    passes_the_rest_on: bool,
    /// The register in which the target is told how many vector registers have arguments.
    vector_count: Option<Register>,
    is_jump: bool,
}

impl<'a> Facts<'a> {
    fn new(recipe: &'a Recipe, meaning: &'a Meaning, [from, to, hook]: [&'a Side; 3]) -> Self {
        let mut is_taken = vec![meaning.hooks[1]; from.arguments.len()];
        let forwarded =
            to.arguments.iter().zip(&meaning.supplies).map(|(placement, supply)| match supply.origin {
                Origin::Parameter(index) if placement.by_address && from.arguments[index].by_address => {
                    !std::mem::replace(&mut is_taken[index], true)
                }
                _ => false,
            });
        let is_open = |signature: &Signature| {
            signature.is_variadic() && signature.named_parameters().len() == signature.parameters().len()
        };
        let passes_the_rest_on = is_open(&recipe.wanted) && is_open(&recipe.target);
        let counts = recipe.target.is_variadic() && !passes_the_rest_on;
        Self {
            machine: recipe.target.target().machine(),
            forwarded: forwarded.collect(),
            forwards_result: from.result.by_address
                && to.result.by_address
                && meaning.outcome == Outcome::Treated(Treatment::Nothing),
            passes_the_rest_on,
            vector_count: to.calling.convention().and_then(Convention::vector_count).filter(|_| counts),
            is_jump: false,
            recipe,
            meaning,
            from,
            to,
            hook,
        }
    }

    /// Whether the caller can take the result from where the target leaves it.
    fn leaves_result(&self) -> bool {
        let (from, to) = (&self.from.result, &self.to.result);
        match self.meaning.outcome {
            Outcome::Dropped => self.to.x87_results() == 0,
            Outcome::Treated(Treatment::Nothing) => {
                self.forwards_result || (!from.by_address && !to.by_address && from.pieces() == to.pieces())
            }
            _ => false,
        }
    }

    /// The registers that calling the target changes.
    fn lost_to_target(&self) -> Registers {
        let chain = (self.meaning.chain.is_some() || self.meaning.wide.is_some())
            .then_some(Register::Integer(self.machine.chain));
        let others = chain.into_iter().chain(self.vector_count).collect();
        let set = self.to.argument_registers().and(self.to.result_registers()).and(others);
        self.machine.usable.without(self.to.preserved).and(set)
    }

    fn obstacle(&self) -> Option<&'static str> {
        let Self { meaning, from, to, .. } = self;
        let is_copied =
            |(placement, is_forwarded): (&crate::Placement, &bool)| placement.by_address && !is_forwarded;
        let lends = meaning.lends_frame
            || meaning.supplies.iter().any(|supply| supply.temporary.is_some())
            || to.arguments.iter().zip(&self.forwarded).any(is_copied)
            || (to.result.by_address && !self.forwards_result);
        let obstacles = [
            (self.recipe.hooks[1] || self.recipe.hooks[2], "a hook runs after the target"),
            (
                self.lost_to_target().within(from.preserved) != Registers::NONE,
                "the target changes registers that the caller expects to keep",
            ),
            (!self.leaves_result(), "the result must be changed or moved"),
            (lends || meaning.hooks[1], "the target gets the address of a temporary"),
            (
                to.cursor.stack > from.cursor.stack || to.align > from.align,
                "the target needs more stack than the caller gave",
            ),
            (to.pops != from.pops, "the two differ in who frees the stack arguments"),
        ];
        obstacles.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    fn record(&self, offset: u32) -> Memory {
        Memory(Base::Register(self.machine.link), offset)
    }

    fn constant(&self, offset: u32) -> Address {
        let start = self.record(self.machine.constants);
        let is_inline = self.meaning.constants_len <= self.machine.inline_constants();
        if is_inline { Address::Direct(start.plus(offset)) } else { Address::Through(start, offset) }
    }

    fn change(&self, treatment: Treatment) -> Change {
        match treatment {
            Treatment::Nothing => Change::Nothing,
            Treatment::Convert(from, to) => Change::Convert(from, to),
            Treatment::Offset(at, null) => {
                Change::Offset { by: self.constant(at), keeps_null: null == Null::Stays }
            }
        }
    }
}

/// A value, where it is now, and what is still to be done to it.
#[derive(Clone, Copy)]
struct Value {
    /// For a forwarded argument, that of its address.
    home: Option<Home>,
    supply: Supply,
}

struct Route<'a> {
    facts: &'a Facts<'a>,
    gathers: bool,
    outline: Outline,
    steps: Vec<Step>,
    /// Where the current leg starts.
    start: u32,
    spare: Registers,
    /// Registers that steps save, and where.
    saved: Vec<(Register, Memory, u8)>,
}

impl<'a> Route<'a> {
    fn new(facts: &'a Facts<'a>, gathers: bool) -> Self {
        let Facts { machine, meaning, from, to, hook, .. } = *facts;
        let has_hooks = meaning.hooks.contains(&true);
        let mut lost = facts.lost_to_target();
        if has_hooks || (gathers && from.calling.convention().is_none()) {
            lost = lost.and(machine.usable.without(hook.preserved));
        }
        if gathers && !machine.can_spare_link {
            lost = machine.usable;
        }
        let lost = lost.within(from.preserved);
        let microsoft = Convention::Win64.preserved().without(Convention::SysV64.preserved());
        let is_microsoft =
            matches!(from.calling.convention(), Some(Convention::Win64 | Convention::Vectorcall));
        let (saves, by_frame, by_steps) = match lost {
            Registers::NONE if machine.can_spare_link => (Saves::Nothing, lost, lost),
            _ if is_microsoft && lost.without(microsoft) == Registers::NONE => {
                (Saves::Microsoft, microsoft, Registers::NONE)
            }
            _ => (Saves::All, Registers::NONE, lost),
        };
        let convention = from.calling.convention().filter(|_| facts.passes_the_rest_on);
        let rest = convention.map_or(Registers::NONE, Convention::variadic_registers);
        let rest = rest.without(from.argument_registers()).without(to.argument_registers());
        let outline = Outline {
            room: [(!facts.is_jump, to), (has_hooks, hook)]
                .map(|(is_called, side)| u32::from(is_called) * side.cursor.stack)
                .into_iter()
                .fold(0, u32::max),
            align: if facts.is_jump { 16 } else { to.align },
            pops: from.pops,
            vector_width: from.vector_width().max(to.vector_width()).max(16) as u8,
            saves,
            is_jump: facts.is_jump,
            is_first_free: !to.argument_registers().and(from.preserved).has(Register::Integer(0)),
            is_guarded: meaning.hooks[2],
            ..Outline::default()
        };
        let spare = machine.usable.without(from.preserved).and(by_frame).and(by_steps);
        let spare = if gathers { spare } else { spare.without(rest) };
        let mut route =
            Self { facts, gathers, outline, steps: Vec::new(), start: 0, spare, saved: Vec::new() };
        for register in by_steps.and(if gathers { rest } else { Registers::NONE }).iter() {
            let size = match register {
                Register::Integer(_) => machine.word,
                _ if rest.has(register) => 16,
                _ => machine.preserved_vector,
            };
            let to = route.take_room((size, size));
            route.steps.push(Step::Store { to, from: register, size: size as u8 });
            route.saved.push((register, to, size as u8));
        }
        route
    }

    fn take_room(&mut self, (size, align): Extent) -> Memory {
        // Microsoft x64 wants its copies 16-aligned.
        let align = align.max(if size > 8 { 16 } else { 8 });
        let offset = self.outline.room.next_multiple_of(align);
        self.outline.room = offset + size.next_multiple_of(8);
        self.outline.align = self.outline.align.max(align);
        Memory(Base::Room, offset)
    }

    fn stage(&self) -> Stage<'static> {
        Stage::new(self.facts.machine)
    }

    fn run(&mut self, stage: Stage<'_>) -> Result<(), Stuck> {
        shuffle(self.facts.machine, self.spare, stage.transfers, &mut self.steps)
    }

    fn end_leg(&mut self, leg: usize, x87: [u8; 2]) {
        let end = self.steps.len() as u32;
        if end != self.start {
            self.outline.legs[leg] = Leg { start: self.start, end, x87 };
        }
        self.start = end;
    }

    fn restore(&mut self) {
        let load = |&(to, from, size): &(Register, Memory, u8)| Step::Load {
            to,
            from,
            size,
            extension: Extension::Zero,
        };
        self.steps.extend(self.saved.iter().map(load));
    }

    fn values(&self) -> Vec<Value> {
        let Facts { machine, meaning, from, forwarded, .. } = self.facts;
        let value = |(entry, &supply): (usize, &Supply)| match supply.origin {
            Origin::Parameter(index) if forwarded.get(entry) == Some(&true) => Value {
                home: Some(Home::of_pieces(&from.arguments[index], Base::Incoming)),
                supply: Supply { size: machine.word, extent: (machine.word, machine.word), ..supply },
            },
            Origin::Parameter(index) => {
                Value { home: Some(Home::of(&from.arguments[index], Base::Incoming)), supply }
            }
            Origin::Pointee(index) => {
                Value { home: Some(Home::of(&from.arguments[index], Base::Incoming).pointee()), supply }
            }
            Origin::Constant(offset) => {
                Value { home: Some(Home::Padded(self.facts.constant(offset))), supply }
            }
            Origin::Chore => Value { home: None, supply },
        };
        meaning.supplies.iter().enumerate().map(value).collect()
    }

    /// Takes a value to a place. `small` is its type, if that is to be extended there.
    fn deliver(
        &mut self,
        stage: &mut Stage<'_>,
        Value { home, supply }: Value,
        to: Home,
        small: Option<Scalar>,
    ) -> Result<(), Stuck> {
        let (Some(home), change) = (home, self.facts.change(supply.treatment)) else { return Ok(()) };
        match (supply.temporary, change, small.filter(|_| matches!(to, Home::Registers(_)))) {
            (Some(extent), ..) => {
                let temporary = self.take_room(extent);
                stage.carry(home, Home::in_room(temporary), supply.size, change)?;
                stage.set(Source::AddressOf(temporary), to)
            }
            (_, Change::Nothing, Some(small)) => {
                stage.carry(home, to, supply.size, Change::Convert(small, small))
            }
            _ => stage.carry(home, to, supply.size, change),
        }
    }

    /// Takes each value to the room, and makes the hooks' array.
    fn gather(&mut self, stage: &mut Stage<'_>, values: &mut [Value]) -> Result<(), Stuck> {
        let (word, has_hooks) = (self.facts.machine.word, self.facts.meaning.hooks.contains(&true));
        let array = self.take_room((u32::from(has_hooks) * word * values.len() as u32, word));
        self.outline.array = array.1;
        for (entry, value) in values.iter_mut().enumerate() {
            let place = self.take_room(value.supply.extent);
            self.deliver(stage, *value, Home::in_room(place), None)?;
            let pointer = Home::in_room(array.plus(word * entry as u32));
            match (has_hooks, value.home.filter(|_| self.facts.forwarded.get(entry) == Some(&true))) {
                (false, _) => {}
                (true, Some(address)) => stage.carry(address, pointer, word, Change::Nothing)?,
                (true, None) => stage.set(Source::AddressOf(place), pointer)?,
            }
            let supply = Supply {
                size: value.supply.extent.0,
                treatment: Treatment::Nothing,
                temporary: None,
                ..value.supply
            };
            *value = Value { home: Some(Home::in_room(place)), supply };
        }
        Ok(())
    }

    /// Ends a leg with the arguments of a hook.
    fn call_hook(&mut self, which: u32, result: Source) -> Result<(), Stuck> {
        let (Facts { machine, hook: side, .. }, mut stage) = (self.facts, self.stage());
        let constant = |word| Source::Spot(Spot::Memory(self.facts.constant(word * machine.word)));
        let array = Source::AddressOf(Memory(Base::Room, self.outline.array));
        for (source, placement) in
            [constant(hook::CONTEXT), result, array, constant(hook::DATA)].into_iter().zip(&side.arguments)
        {
            stage.set(source, Home::of(placement, Base::Room))?;
        }
        stage.set(constant(which), self.link())?;
        self.run(stage)
    }

    fn link(&self) -> Home {
        Home::in_register(Register::Integer(self.facts.machine.link), self.facts.machine.word)
    }

    fn build(mut self, gathers_result: bool) -> Result<(Outline, Vec<Step>), Stuck> {
        let Facts { machine, recipe, meaning, from, to, forwards_result, is_jump, .. } = *self.facts;
        let (word, outgoing) = (machine.word, if is_jump { Base::Incoming } else { Base::Room });
        let (mut stage, mut values) = (self.stage(), self.values());
        // The address of the caller's memory for the result.
        let mut memory = from.result.by_address.then(|| Home::of_pieces(&from.result, Base::Incoming));
        let mut passed_memory = memory;
        if let Some(address) = memory.filter(|_| self.gathers || !forwards_result) {
            let kept = Home::in_room(self.take_room((word, word)));
            stage.carry(address, kept, word, Change::Nothing)?;
            memory = Some(kept);
        }
        if self.gathers {
            self.gather(&mut stage, &mut values)?;
            let gathered = std::mem::replace(&mut stage, self.stage());
            self.run(gathered)?;
            passed_memory = memory;
        }
        if meaning.hooks[0] {
            self.call_hook(hook::BEFORE, Source::Constant(0))?;
            self.end_leg(leg::BEFORE, [0, 0]);
        }

        self.pass_arguments(&mut stage, &values, outgoing)?;
        let result_extent = (recipe.target.result().size() as u32, recipe.target.result().align() as u32);
        let mut result = Home::Registers(to.result);
        match (passed_memory.zip(memory).filter(|_| forwards_result), to.result.by_address) {
            (Some((passed, kept)), _) => {
                stage.carry(passed, Home::of_pieces(&to.result, outgoing), word, Change::Nothing)?;
                result = kept.pointee();
            }
            (None, true) => {
                let place = self.take_room(result_extent);
                stage.set(Source::AddressOf(place), Home::of_pieces(&to.result, outgoing))?;
                result = Home::in_room(place);
            }
            (None, false) => {}
        }
        self.run(stage)?;
        if is_jump {
            self.restore();
        }
        self.end_leg(leg::TARGET, [0, 0]);
        if !is_jump {
            self.finish(result, result_extent, memory, &values, gathers_result)?;
        }
        self.outline.room = self.outline.room.next_multiple_of(16);
        Ok((self.outline, self.steps))
    }

    /// Adds the target's arguments, the static chain and the target itself.
    fn pass_arguments(
        &mut self,
        stage: &mut Stage<'_>,
        values: &[Value],
        outgoing: Base,
    ) -> Result<(), Stuck> {
        let Facts { machine, recipe, meaning, from, to, forwarded, vector_count, .. } = self.facts;
        let word = machine.word;
        for (index, (placement, &value)) in to.arguments.iter().zip(values).enumerate() {
            let place = Home::of_pieces(placement, outgoing);
            if placement.by_address && !forwarded[index] {
                let (size, align) = value.supply.extent;
                let supply = Supply { temporary: Some((size, align.max(16))), ..value.supply };
                self.deliver(stage, Value { supply, ..value }, place, None)?;
                continue;
            }
            // What a caller left in a register is as good for the target as it would be in a direct call.
            let is_extended = matches!(value.home, Some(Home::Registers(_))) && from.calling == to.calling;
            self.deliver(
                stage,
                value,
                place,
                Scalar::if_small(&recipe.target.parameters()[index].ty).filter(|_| !is_extended),
            )?;
            if let Some(second) = placement.also_in {
                self.deliver(stage, value, Home::in_register(second, value.supply.extent.0), None)?;
            }
        }
        if let Some(register) = *vector_count {
            stage.set(Source::Constant(to.cursor.vectors.into()), Home::in_register(register, word))?;
        }
        let wide = meaning.wide.and_then(|entry| match values[entry].home?.spot()? {
            Spot::Memory(address) => Some(address),
            Spot::Register(_) => None,
        });
        let word_at = |address| Source::Spot(Spot::Memory(address));
        if let Some(chain) =
            wide.map(|wide| wide.plus(word)).or(meaning.chain.map(|offset| self.facts.constant(offset)))
        {
            stage.set(word_at(chain), Home::in_register(Register::Integer(machine.chain), word))?;
        }
        stage.set(word_at(wide.unwrap_or(Address::Direct(self.facts.record(0)))), self.link())
    }

    /// The legs that follow the target. `memory` has the address of the caller's memory for the result.
    fn finish(
        &mut self,
        mut result: Home,
        extent: Extent,
        memory: Option<Home>,
        values: &[Value],
        gathers: bool,
    ) -> Result<(), Stuck> {
        let Facts { machine, recipe, meaning, from, to, forwards_result, .. } = *self.facts;
        let (has_hook, mut x87) = (meaning.hooks[1], to.x87_results());
        if !has_hook && self.facts.leaves_result() {
            self.restore();
            self.end_leg(leg::LAST, [x87, x87]);
            return Ok(());
        }
        if let (Home::Registers(_), true) =
            (result, has_hook || gathers || meaning.outcome == Outcome::Dropped)
        {
            let (mut stage, place) = (self.stage(), Home::in_room(self.take_room(extent)));
            stage.carry(result, place, extent.0, Change::Nothing)?;
            self.run(stage)?;
            result = place;
        }
        if has_hook {
            let address = match result.spot() {
                Some(Spot::Memory(Address::Direct(place))) => Source::AddressOf(place),
                _ => Source::Spot(memory.and_then(Home::spot).ok_or(Stuck)?),
            };
            self.call_hook(hook::AFTER, address)?;
            self.end_leg(leg::AFTER, [std::mem::take(&mut x87), 0]);
        }
        let (mut stage, place) = (self.stage(), memory.map_or(Home::Registers(from.result), Home::pointee));
        match meaning.outcome {
            // No step converts onto the x87 stack.
            Outcome::Treated(Treatment::Convert(old, new)) if from.x87_results() != 0 => {
                let (mut first, converted) = (self.stage(), Home::in_room(self.take_room((8, 8))));
                first.carry(result, converted, extent.0, Change::Convert(old, new))?;
                self.run(first)?;
                stage.carry(converted, place, new.size().into(), Change::Nothing)?;
            }
            Outcome::Treated(treatment) if !forwards_result => {
                stage.carry(result, place, extent.0, self.facts.change(treatment))?
            }
            Outcome::At(entry) => {
                stage.carry(
                    values[entry].home.ok_or(Stuck)?,
                    place,
                    recipe.wanted.result().size() as u32,
                    Change::Nothing,
                )?;
            }
            _ => {}
        }
        if let Some((address, register)) = memory.zip(from.result.also_in) {
            stage.carry(address, Home::in_register(register, machine.word), machine.word, Change::Nothing)?;
        }
        self.run(stage)?;
        self.restore();
        self.end_leg(leg::LAST, [x87, from.x87_results()]);
        Ok(())
    }
}
