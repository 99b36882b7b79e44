//! What a recipe means for each value, whatever the conventions. Most impossible requests end here.

use std::collections::BTreeSet;

use super::scalar::{Conversion, Scalar, are_alike};
use super::{Chore, Constant, Feed, Null, Pass, Recipe};
use crate::MAX_VALUE_BYTES;
use crate::program::hook;
use crate::types::{Kind, Length, Mode, Parameter, Type, TypeError, ensure};

/// The most bytes of a private copy that stay in the frame.
const MOST_IN_FRAME: u32 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The adapter's parameter with this index.
    Parameter(usize),
    /// What that points to.
    Pointee(usize),
    /// The constant at this offset.
    Constant(u32),
    /// A chore fills it in.
    Chore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    Nothing,
    Convert(Scalar, Scalar),
    /// Adds the constant at this offset.
    Offset(u32, Null),
}

/// A size and an alignment.
pub(super) type Extent = (u32, u32);

fn extent(ty: &Type) -> Extent {
    (ty.size() as u32, ty.align() as u32)
}

/// How one entry of the hooks' array, or one argument, is made.
#[derive(Clone, Copy)]
pub(super) struct Supply {
    pub origin: Origin,
    /// The bytes that are read there.
    pub size: u32,
    pub treatment: Treatment,
    /// The value goes in a temporary, whose address is what is supplied.
    pub temporary: Option<Extent>,
    /// Of what is supplied.
    pub extent: Extent,
}

impl Supply {
    fn new(origin: Origin, extent: Extent) -> Self {
        Self { origin, size: extent.0, treatment: Treatment::Nothing, temporary: None, extent }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Dropped,
    Treated(Treatment),
    /// A chore leaves it at this entry.
    At(usize),
}

pub(super) struct Meaning {
    /// The target's arguments, and then what only chores use.
    pub supplies: Vec<Supply>,
    /// The supply that is a wide pointer to the target.
    pub wide: Option<usize>,
    /// The offset of the constant for the static chain.
    pub chain: Option<u32>,
    pub outcome: Outcome,
    /// Whether a hook runs before the target, after it, and for an exception.
    pub hooks: [bool; 3],
    /// A chore gives the target an address in the frame.
    pub lends_frame: bool,
    pub constants: Vec<(Constant, u32)>,
    pub constants_len: u32,
    pub chores: Vec<Chore>,
    word: u32,
}

/// The feed of each of the target's parameters.
fn feeds(recipe: &Recipe) -> Result<Vec<Feed>, TypeError> {
    let (target, wanted) = (&recipe.target, &recipe.wanted);
    let passed = recipe.feeds.values().filter_map(|feed| {
        if let Feed::Parameter(index) | Feed::Text { start: index, .. } = feed { Some(index) } else { None }
    });
    let named: BTreeSet<_> = passed.chain(&recipe.dropped).chain(&recipe.wide).copied().collect();
    let lasts = [(target, recipe.feeds.keys().chain(recipe.offsets.keys()).max()), (wanted, named.last())];
    for (signature, last) in lasts {
        if let Some(index) = last.filter(|&&index| index >= signature.parameters().len()) {
            return Err(TypeError(format!(
                "`{signature}` has no parameter at index {index}; the first is at 0"
            )));
        }
    }
    let mut others = (0..wanted.parameters().len()).filter(|index| !named.contains(index));
    let feed = |(index, parameter): (usize, &Parameter)| {
        recipe.feeds.get(&index).copied().or_else(|| others.next().map(Feed::Parameter)).ok_or_else(|| {
            TypeError(format!(
                "`{wanted}` has nothing left for the target's {}; bind it, or say what to pass",
                parameter.describe(index)
            ))
        })
    };
    let feeds = target.parameters().iter().enumerate().map(feed).collect::<Result<_, _>>()?;
    match others.next() {
        Some(index) => Err(TypeError(format!(
            "`{target}` has no place for the adapter's {}; drop it, or say where it goes",
            wanted.parameters()[index].describe(index)
        ))),
        None => Ok(feeds),
    }
}

/// A parameter's mode and the type of its value. Beside a mode, a plain pointer to such a value is a reference.
fn seen_beside<'a>(parameter: &'a Parameter, other: &'a Parameter) -> (Mode, &'a Type) {
    let levels = |ty| std::iter::successors(Some(ty), |ty: &&Type| ty.pointee()).count();
    let is_an_address = other.mode != Mode::Value
        && (levels(&parameter.ty) > levels(other.value_type()) || other.length.is_some());
    match (parameter.mode, parameter.ty.pointee().filter(|_| is_an_address)) {
        (Mode::Value, Some(pointee)) if matches!(pointee.kind(), Kind::Void) => {
            (Mode::Reference, other.value_type())
        }
        (Mode::Value, Some(pointee)) => (Mode::Reference, pointee),
        (mode, _) => (mode, parameter.value_type()),
    }
}

impl Meaning {
    pub fn of(recipe: &Recipe) -> Result<Self, TypeError> {
        let mut meaning = Self::with_hooks(recipe, recipe.hooks.contains(&true))?;
        // The hooks' words come first, and only the first try tells whether chores need them.
        if !recipe.hooks.contains(&true) && !meaning.chores.is_empty() {
            meaning = Self::with_hooks(recipe, true)?;
        }
        let bytes = |supply: &Supply| {
            [Some(supply.extent), supply.temporary]
                .into_iter()
                .flatten()
                .map(|(size, align)| u64::from(size) + u64::from(align))
                .sum::<u64>()
        };
        let total = meaning.supplies.iter().map(bytes).sum::<u64>();
        ensure!(total <= MAX_VALUE_BYTES, "the adapter's temporaries take more than {MAX_VALUE_BYTES} bytes");
        Ok(meaning)
    }

    fn with_hooks(recipe: &Recipe, has_hooks: bool) -> Result<Self, TypeError> {
        let (word, feeds) = (recipe.target.target().machine().word, feeds(recipe)?);
        let unset = |parameter: &Parameter| Supply::new(Origin::Chore, extent(&parameter.ty));
        let mut meaning = Self {
            supplies: recipe.target.parameters().iter().map(unset).collect(),
            wide: None,
            chain: None,
            outcome: Outcome::Dropped,
            // A guarded frame is armed only if it has a hook to call afterwards.
            hooks: [recipe.hooks[0], recipe.hooks[1] || recipe.hooks[2], recipe.hooks[2]],
            lends_frame: false,
            constants: Vec::new(),
            constants_len: 0,
            chores: Vec::new(),
            word,
        };
        if has_hooks {
            meaning.constant(Constant::Hooks, hook::WORDS * word);
        }
        for (index, &feed) in feeds.iter().enumerate() {
            meaning.argument(recipe, index, feed).map_err(|reason| {
                let from = match feed {
                    Feed::Parameter(at) | Feed::LengthOf(at) | Feed::Text { start: at, .. } => {
                        format!("the adapter's {}", recipe.wanted.parameters()[at].describe(at))
                    }
                    Feed::Constant => "a constant".into(),
                };
                let to = recipe.target.parameters()[index].describe(index);
                TypeError(format!("{from} cannot become the target's {to}: {reason}"))
            })?;
        }
        meaning.outcome = meaning.result(recipe).map_err(|reason| {
            let (from, to) = (recipe.target.result(), recipe.wanted.result());
            TypeError(format!(
                "the target's result (`{from}`) cannot become the adapter's (`{to}`): {reason}"
            ))
        })?;
        meaning.chain = recipe.sets_chain.then(|| meaning.constant(Constant::Chain, word));
        meaning.wide = recipe.wide.map(|index| meaning.entry(Origin::Pointee(index), (2 * word, word)));
        Ok(meaning)
    }

    fn constant(&mut self, constant: Constant, size: u32) -> u32 {
        let offset = self.constants_len;
        self.constants.push((constant, offset));
        self.constants_len = offset.saturating_add(size.next_multiple_of(self.word));
        offset
    }

    fn entry(&mut self, origin: Origin, extent: Extent) -> usize {
        self.supplies.push(Supply::new(origin, extent));
        self.supplies.len() - 1
    }

    fn note(&mut self) -> usize {
        self.entry(Origin::Chore, (Pass::NOTE_WORDS * self.word, self.word))
    }

    fn conversion(&self, from: &Type, to: &Type) -> Result<Conversion, String> {
        Conversion::between(from, to, self.word).ok_or_else(|| {
            match [from, to].map(|ty| ty.pointee().is_some()) {
                [true, _] | [_, true] => {
                    "a pointer converts only to a pointer, or to an integer of its size".into()
                }
                _ if from.record().and(to.record()).is_some() => "their fields differ".into(),
                _ => format!("C does not convert `{from}` to `{to}`"),
            }
        })
    }

    fn argument(&mut self, recipe: &Recipe, index: usize, feed: Feed) -> Result<(), String> {
        let parameter = &recipe.target.parameters()[index];
        let bound = Parameter::from(
            if parameter.length.is_some() { &parameter.ty } else { parameter.value_type() }.clone(),
        );
        let (source, origin) = match feed {
            Feed::Parameter(at) => (&recipe.wanted.parameters()[at], Origin::Parameter(at)),
            Feed::LengthOf(at) => {
                let entries = [self.entry(Origin::Parameter(at), (self.word, self.word)), index];
                self.chores.push(Chore::Length { entries });
                self.hooks[0] = true;
                return Ok(());
            }
            Feed::Text { start, length } => {
                let (word, ty) = ((self.word, self.word), recipe.wanted.parameters()[length].ty.clone());
                let character = parameter.ty.pointee().ok_or("text needs a pointer")?;
                let pass = Pass {
                    entries: [self.entry(Origin::Parameter(start), word), index],
                    modes: [Mode::Reference, Mode::Copy],
                    types: [character.clone(), character.clone()],
                    converts: false,
                    is_text: true,
                    writes_back: false,
                    length: (1, vec![(self.entry(Origin::Parameter(length), word), ty)]),
                    note: self.note(),
                    spare: (self.entry(Origin::Chore, (MOST_IN_FRAME, 1)), MOST_IN_FRAME),
                };
                self.chores.push(Chore::Pass(pass.into()));
                (self.lends_frame, self.hooks) = (true, [true; 3]);
                return Ok(());
            }
            Feed::Constant => {
                check_size(&bound.ty)?;
                (
                    &bound,
                    Origin::Constant(
                        self.constant(Constant::Argument(index, bound.ty.clone()), extent(&bound.ty).0),
                    ),
                )
            }
        };
        let ((old_mode, old), (new_mode, new)) =
            (seen_beside(source, parameter), seen_beside(parameter, source));
        let [was_address, is_address] =
            [old_mode, new_mode].map(|mode| matches!(mode, Mode::Reference | Mode::Copy));
        let is_array = (was_address && source.length.is_some()) || (is_address && parameter.length.is_some());
        if is_array && !(was_address && is_address) {
            return Err(format!(
                "an array has no meaning by {}",
                if was_address { new_mode } else { old_mode }
            ));
        }
        let conversion = match (old_mode, new_mode) {
            (Mode::Value, _) | (_, Mode::Value) => self.conversion(old, new)?,
            _ if are_alike(old, new) => Conversion::Nothing,
            _ => return Err(format!("what is assigned to a `{new}` could not reach the caller's `{old}`")),
        };
        let mut supply = Supply { size: extent(&source.ty).0, ..Supply::new(origin, extent(&parameter.ty)) };
        if let Conversion::Steps(from, to) = conversion {
            supply.treatment = Treatment::Convert(from, to);
        }
        let is_forwarded = (was_address && new_mode == Mode::Reference)
            || matches!(
                (old_mode, new_mode),
                (Mode::Name | Mode::Need, Mode::Name) | (Mode::Need, Mode::Need)
            );
        if !is_forwarded {
            [old, new].into_iter().try_for_each(check_size)?;
        }
        match (old_mode, new_mode, origin) {
            _ if is_forwarded => {}
            (Mode::Value, Mode::Value, _) if conversion != Conversion::Chore => {}
            (Mode::Value, ..) if is_address && conversion != Conversion::Chore => {
                supply.temporary = Some(extent(new))
            }
            (_, Mode::Value, Origin::Parameter(at)) if was_address && conversion != Conversion::Chore => {
                supply = Supply { origin: Origin::Pointee(at), size: extent(old).0, ..supply };
            }
            _ => {
                let length = if is_array { self.length(recipe, parameter, source)? } else { (1, Vec::new()) };
                let bytes = length.0.saturating_mul(new.size());
                let is_copied = new_mode == Mode::Copy && old_mode != Mode::Value;
                let spare = match old_mode {
                    _ if is_copied && length.1.is_empty() && bytes <= MOST_IN_FRAME.into() => bytes as u32,
                    _ if is_copied => MOST_IN_FRAME,
                    Mode::Value if new_mode != Mode::Value => extent(new).0,
                    _ => 0,
                };
                let pass = Pass {
                    entries: [self.entry(origin, extent(&source.ty)), index],
                    modes: [old_mode, new_mode],
                    types: [old.clone(), new.clone()],
                    converts: conversion != Conversion::Nothing,
                    is_text: false,
                    writes_back: !new.is_const() && !old.is_const(),
                    length,
                    note: self.note(),
                    spare: (self.entry(Origin::Chore, (spare, extent(new).1)), spare),
                };
                self.chores.push(Chore::Pass(pass.into()));
                self.lends_frame |=
                    new_mode != Mode::Value && (old_mode == Mode::Value || new_mode != Mode::Reference);
                self.hooks = [true, self.hooks[1] | is_copied, self.hooks[2] | is_copied];
                supply = self.supplies[index];
            }
        }
        if let Some(&null) = recipe.offsets.get(&index) {
            let is_plain = supply.origin != Origin::Chore
                && supply.temporary.is_none()
                && supply.treatment == Treatment::Nothing;
            if parameter.ty.pointee().is_none() || !is_plain {
                return Err("an offset can only be added to a pointer that is passed on".into());
            }
            supply.treatment = Treatment::Offset(self.constant(Constant::Offset(index), self.word), null);
        }
        self.supplies[index] = supply;
        Ok(())
    }

    /// An array's length. The adapter's own declaration counts if it has one, and otherwise the target's.
    fn length(
        &mut self,
        recipe: &Recipe,
        to: &Parameter,
        from: &Parameter,
    ) -> Result<(u64, Vec<(usize, Type)>), String> {
        let is_own = from.length.as_ref().is_some_and(|length| *length != Length::Unknown);
        let (signature, length) =
            if is_own { (&recipe.wanted, &from.length) } else { (&recipe.target, &to.length) };
        let names = match length {
            Some(Length::Fixed(len)) => return Ok((*len, Vec::new())),
            Some(Length::Product(names)) => names,
            _ => return Err("a copy needs a length, as in `x[n]`".into()),
        };
        let mut factors = Vec::new();
        for name in names {
            let mut parameters = signature.parameters().iter().enumerate();
            let found =
                parameters.find(|(_, it)| it.name.as_ref() == Some(name) && it.value_type().is_integer());
            let (index, factor) = found
                .ok_or_else(|| format!("its length `{name}` is no integer parameter of `{signature}`"))?;
            let (origin, factor) = match if is_own {
                Feed::Parameter(index)
            } else {
                feeds(recipe).map_err(|it| it.0)?[index]
            } {
                Feed::Parameter(at) | Feed::LengthOf(at) | Feed::Text { start: at, .. } => {
                    (Origin::Parameter(at), &recipe.wanted.parameters()[at])
                }
                Feed::Constant => {
                    let ty = factor.value_type();
                    let offset = self.constant(Constant::Argument(index, ty.clone()), extent(ty).0);
                    factors.push((self.entry(Origin::Constant(offset), extent(ty)), ty.clone()));
                    continue;
                }
            };
            let (origin, ty) = match (origin, factor.ty.pointee()) {
                (Origin::Parameter(at), Some(pointee)) => (Origin::Pointee(at), pointee),
                _ => (origin, &factor.ty),
            };
            if !ty.is_integer() {
                return Err(format!(
                    "its length `{name}` must reach the adapter as an integer, by value or by reference"
                ));
            }
            factors.push((self.entry(origin, extent(ty)), ty.clone()));
        }
        Ok((1, factors))
    }

    fn result(&mut self, recipe: &Recipe) -> Result<Outcome, String> {
        let (from, to) = (recipe.target.result(), recipe.wanted.result());
        if let Some(null) = recipe.result_offset {
            return match from.pointee().and(to.pointee()) {
                Some(_) => Ok(Outcome::Treated(Treatment::Offset(
                    self.constant(Constant::ResultOffset, self.word),
                    null,
                ))),
                None => Err("an offset can only be added to a pointer".into()),
            };
        }
        Ok(match (from.kind(), to.kind()) {
            (_, Kind::Void) => Outcome::Dropped,
            (Kind::Void, _) => return Err("there is none".into()),
            _ => match self.conversion(from, to)? {
                Conversion::Nothing => Outcome::Treated(Treatment::Nothing),
                Conversion::Steps(from, to) => Outcome::Treated(Treatment::Convert(from, to)),
                Conversion::Chore => {
                    let entry = self.entry(Origin::Chore, extent(to));
                    self.chores.push(Chore::Result { entry, types: [from.clone(), to.clone()].into() });
                    self.hooks[1] = true;
                    Outcome::At(entry)
                }
            },
        })
    }
}

fn check_size(ty: &Type) -> Result<(), String> {
    match ty.size() {
        _ if !ty.is_complete() => Err(format!("`{ty}` has no size")),
        ..=MAX_VALUE_BYTES => Ok(()),
        _ => Err(format!("`{ty}` has more than {MAX_VALUE_BYTES} bytes")),
    }
}
