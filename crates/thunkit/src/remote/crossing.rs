//! How each parameter of a signature gets to the other process, which is decided once, when it is bound.

use std::ffi::c_void;
use std::ops::Range;

use thunkit_abi::Direction;

use super::layout::{Conversion, Pointee, Setting, Way};
use super::wire::{self, MAX_BYTES};
use crate::{
    Basic, Caller, Character, Error, Flow, Kind, Length, Mode, Parameter, Signature, Type, Value, ValueError,
};

pub struct Crossing {
    /// The caller's view.
    pub signature: Signature,
    /// How errors speak of the function.
    pub what: String,
    pub rules: Vec<Rule>,
    pub result: Conversion,
    pub returns_string: bool,
    pub is_verbatim: bool,
    /// The helper's plan, as it is sent.
    pub plan: Vec<u8>,
    /// How many bytes the arguments take in a message.
    pub len: usize,
    /// For a callback, what calls the caller's function, and what is equal if two cross alike.
    pub callee: Option<(Caller, Vec<u8>)>,
}

pub struct Rule {
    pub value: Conversion,
    /// Where it is in a message.
    pub span: Range<usize>,
    pub buffer: Option<Buffer>,
}

/// A parameter that points to elements which are copied.
pub struct Buffer {
    pub element: Conversion,
    pub is_sent: bool,
    pub back: Back,
    /// Its length is this, times the parameters at these indices.
    constant: u64,
    pub factors: Vec<usize>,
    /// It is an `[out] char **`.
    pub has_string: bool,
}

/// Whether a buffer is copied back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Back {
    Never,
    /// Nothing was said, so the memory may be written, or may be read-only.
    IfChanged,
    Always,
}

fn is_string(ty: &Type) -> bool {
    ty.pointee().is_some_and(|pointee| pointee.character() == Character::Plain)
}

/// Whether a direction or a mode says that a pointer leads to a value of the caller's.
fn is_lent(parameter: &Parameter) -> bool {
    parameter.is_flow_declared || matches!(parameter.mode, Mode::Reference | Mode::Copy)
}

fn function_of(parameter: &Parameter) -> Option<&Signature> {
    if let Kind::Function(signature) = parameter.ty.pointee()?.kind() { Some(signature) } else { None }
}

impl Crossing {
    pub fn call(local: &Signature, remote: &Signature) -> Result<Self, Error> {
        Self::new(local, remote, Direction::Call)
    }

    pub fn callback(local: &Signature, remote: &Signature) -> Result<Self, Error> {
        if local.is_variadic() {
            return Err(Error::Unsupported("a variadic callback does not say what its arguments are".into()));
        }
        let mut crossing = Self::new(local, remote, Direction::Callback)?;
        let describe = |it: &Parameter| {
            format!("{} {} {:?} {} {:?};", it.mode, it.ty, it.flow, it.is_flow_declared, it.length)
        };
        let identity: String =
            local.parameters().iter().map(describe).chain([local.result().to_string()]).collect();
        let own_plan = wire::encode_plan(&local.plan(Direction::Call)?);
        let identity = [identity.as_bytes(), &own_plan, &crossing.plan].concat();
        crossing.callee = Some((Caller::new(local.clone())?, identity));
        Ok(crossing)
    }

    /// Every value is in the helper's layout already.
    pub fn verbatim(remote: &Signature) -> Result<Self, Error> {
        Self::with_rules(remote, remote, Direction::Call, Conversion::verbatim(remote.result()), |index| {
            Ok((Conversion::verbatim(&remote.parameters()[index].ty), None))
        })
    }

    fn new(local: &Signature, remote: &Signature, direction: Direction) -> Result<Self, Error> {
        let (ours, theirs) = (local.parameters(), remote.parameters());
        if ours.len() != theirs.len() {
            return Err(Error::Count(format!("`{local}` has other parameters in the helper: `{remote}`")));
        }
        local.plan(Direction::Call)?;
        let setting = Setting { has_callbacks: direction == Direction::Call, is_in_union: false };
        let result = Conversion::new([local.result(), remote.result()], setting).map_err(|reason| {
            Error::Unsupported(format!("the result of `{local}` cannot cross: {reason}"))
        })?;
        let rule = |index: usize| {
            let (one, other) = (&ours[index], &theirs[index]);
            if matches!(one.mode, Mode::Name | Mode::Need) {
                return Err("it would be evaluated in the caller's memory; pass a callback instead".into());
            }
            let mut value = Conversion::new([&one.ty, &other.ty], setting)?;
            if let (Way::Pointer(pointee @ Pointee::Opaque), true) = (&mut value.way, setting.has_callbacks) {
                if let Some((one, other)) = function_of(one).zip(function_of(other)) {
                    Self::callback(one, other).map_err(|error| error.to_string())?;
                }
                let neighbours = &ours[index.saturating_sub(1)..ours.len().min(index + 2)];
                let is_void = one.ty.pointee().is_some_and(|it| matches!(it.kind(), Kind::Void));
                if is_void && neighbours.iter().any(|it| function_of(it).is_some()) {
                    *pointee = Pointee::Context;
                }
            }
            Ok((value, Buffer::new(local, [one, other], setting)?))
        };
        let crossing = Self::with_rules(local, remote, direction, result, rule)?;
        Ok(Self { returns_string: is_string(local.result()), is_verbatim: false, ..crossing })
    }

    fn with_rules(
        local: &Signature,
        remote: &Signature,
        direction: Direction,
        result: Conversion,
        rule: impl Fn(usize) -> Result<(Conversion, Option<Buffer>), String>,
    ) -> Result<Self, Error> {
        let plan = remote.plan(direction)?;
        let (spans, what) =
            (wire::spans(&plan), local.name().map_or(format!("`{local}`"), |name| format!("`{name}`")));
        let too_large =
            format!("the values of one call have at most {MAX_BYTES} bytes; pass it by its address");
        if plan.result.size() as usize > MAX_BYTES {
            return Err(Error::Unsupported(format!("the result of {what} cannot cross: {too_large}")));
        }
        let len = spans.last().map_or(0, |span| span.end);
        let rules = spans.into_iter().enumerate().map(|(index, span)| {
            let fits = span.end.max(8 * (index + 3)) <= MAX_BYTES;
            let (value, buffer) =
                if fits { rule(index) } else { Err(too_large.clone()) }.map_err(|reason| {
                    let parameter = local.parameters()[index].describe(index);
                    Error::Unsupported(format!("{parameter} of {what} cannot cross: {reason}"))
                })?;
            Ok(Rule { value, span, buffer })
        });
        Ok(Self {
            rules: rules.collect::<Result<_, Error>>()?,
            signature: local.clone(),
            what,
            result,
            returns_string: false,
            is_verbatim: true,
            plan: wire::encode_plan(&plan),
            len,
            callee: None,
        })
    }

    /// Says which parameter a wrong value is in.
    #[cold]
    pub fn blame(&self, index: usize, error: Error) -> Error {
        super::layout::within(error, self.signature.parameters()[index].describe(index))
    }

    /// How many elements a buffer has. `is_readable` says whether a pointer to a length can be followed.
    ///
    /// # Safety
    /// `arguments` point to the values of its factors, in the caller's layout.
    pub unsafe fn count(
        &self,
        buffer: &Buffer,
        arguments: &[*const c_void],
        is_readable: impl Fn(usize) -> bool,
    ) -> Result<usize, Error> {
        let mut count = i128::from(buffer.constant);
        for &index in &buffer.factors {
            let (parameter, place) = (&self.signature.parameters()[index], arguments[index].cast::<u8>());
            // SAFETY: as the caller promises.
            let value = unsafe {
                match parameter.ty.pointee().map(|ty| (ty, place.cast::<*const u8>().read_unaligned())) {
                    None => Value::read_from(&parameter.ty, place),
                    Some((ty, pointer)) if is_readable(pointer.addr()) => Value::read_from(ty, pointer),
                    Some(_) => Value::Void,
                }
            };
            count = match value {
                Value::Int(factor @ 0..) => count.saturating_mul(factor),
                Value::Int(factor) => {
                    return Err(ValueError::out_of_range(format!("its length is {factor}")).into());
                }
                _ => {
                    let message = format!("its length cannot be read from {}", parameter.describe(index));
                    return Err(ValueError::wrong_type(message).into());
                }
            };
        }
        let size = buffer.element.sizes.into_iter().fold(1, usize::max);
        let fits = |count: &usize| count.checked_mul(size).is_some_and(|len| len < isize::MAX as usize / 2);
        let too_long =
            || ValueError::out_of_range(format!("{count} elements are more than memory holds")).into();
        usize::try_from(count).ok().filter(fits).ok_or_else(too_long)
    }
}

impl Buffer {
    fn new(
        signature: &Signature,
        [one, other]: [&Parameter; 2],
        setting: Setting,
    ) -> Result<Option<Self>, String> {
        let Some(pointees) = one.ty.pointee().zip(other.ty.pointee()).map(<[_; 2]>::from) else {
            return Ok(None);
        };
        let (pointee, name) = (pointees[0], one.name.as_deref().unwrap_or("p"));
        let is_void = matches!(pointee.kind(), Kind::Void);
        // With a mode, `const char c` and `const char *s` are the same parameter.
        let is_text =
            one.mode == Mode::Value && matches!(pointee.character(), Character::Plain | Character::Wide);
        let is_bytes = is_void || pointee.character() != Character::No;
        let (constant, factors) = match &one.length {
            Some(Length::Fixed(_)) if one.length != other.length => {
                return Err("its length is another in the helper".into());
            }
            Some(Length::Fixed(len)) => (*len, vec![]),
            Some(Length::Product(names)) => {
                (1, names.iter().map(|name| factor(signature, name)).collect::<Result<_, _>>()?)
            }
            _ if !is_lent(one) || (one.flow == Flow::In && is_text && pointee.is_const()) => {
                return Ok(None);
            }
            // Microsoft's pages mark a handle so.
            None if one.flow == Flow::In && !pointee.is_complete() => return Ok(None),
            None if !is_bytes => (1, vec![]),
            _ => {
                let example = pointee.declare(&format!("{name}[n]"));
                return Err(format!(
                    "a buffer needs a length that is a constant or other parameters, as in `{example}`"
                ));
            }
        };
        let is_flexible = |record: &crate::Record| {
            record.fields().last().is_some_and(|last| matches!(last.ty.kind(), Kind::Array(_, None)))
        };
        let element = match () {
            () if is_void => Conversion::verbatim(&signature.target().basic(Basic::UnsignedChar)),
            () if pointee.is_complete() && !pointee.record().is_some_and(is_flexible) => {
                Conversion::new(pointees, setting)?
            }
            () => return Err(format!("the size of `{pointee}` is unknown, so it can only be a handle")),
        };
        let back = match one.flow {
            Flow::In if pointee.is_const() || one.is_flow_declared => Back::Never,
            Flow::In => Back::IfChanged,
            _ => Back::Always,
        };
        let has_string = back == Back::Always && is_string(pointee) && constant == 1 && factors.is_empty();
        Ok(Some(Self { element, is_sent: one.flow != Flow::Out, back, constant, factors, has_string }))
    }
}

/// The index of a parameter that is a length, or that brings one in.
fn factor(signature: &Signature, name: &str) -> Result<usize, String> {
    let is_length = |it: &Parameter| match it.ty.pointee() {
        Some(pointee) => {
            let is_scalar = is_lent(it) && pointee.character() == Character::No;
            let is_one = it.length.as_ref().map_or(is_scalar, |length| *length == Length::Fixed(1));
            pointee.is_integer() && is_one && it.flow != Flow::Out
        }
        None => it.ty.is_integer(),
    };
    signature.parameters().iter().position(|it| it.name.as_deref() == Some(name) && is_length(it)).ok_or_else(
        || {
            format!(
                "its length `{name}` is neither an integer parameter nor an `[in, out]` pointer to an integer"
            )
        },
    )
}
