//! [`Parameter`]: a type, and how its value is passed.

use super::{Basic, Kind, RecordBuilder, Target, Type, TypeError, ensure};
use crate::Convention;

/// A parameter of a [`Signature`](super::Signature).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: Option<Box<str>>,
    /// Its type. One that was declared as an array or a function is a pointer.
    pub ty: Type,
    /// Which way the data behind a pointer goes.
    pub flow: Flow,
    /// The flow was spelt out, which tells `[in]` from nothing.
    pub is_flow_declared: bool,
    /// Its length, if it was declared as an array.
    pub length: Option<Length>,
    /// How its value is passed. Any mode but the plain one makes [`Self::ty`] a pointer or a wide pointer.
    pub mode: Mode,
    /// The mode was spelt out, as `[value]` is for Fortran.
    pub(crate) is_mode_declared: bool,
    /// The type of the value that a wide pointer leads to.
    pub(super) delayed: Option<Type>,
}

/// A way to pass a parameter. An adapter converts one to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The callee gets a copy.
    Value,
    /// `[reference]`: it gets the address.
    Reference,
    /// `[copy]`: it gets the address of a private copy, which is written back when it returns.
    Copy,
    /// `[name]`: it gets a wide pointer that evaluates the argument at each call, and returns its address.
    Name,
    /// `[need]`: the same, but the argument is evaluated at most once.
    Need,
}

impl Mode {
    /// Every mode, with its word in a declaration.
    pub const ALL: [(Self, &str); 5] = [
        (Self::Value, "value"),
        (Self::Reference, "reference"),
        (Self::Copy, "copy"),
        (Self::Name, "name"),
        (Self::Need, "need"),
    ];
}

impl std::fmt::Display for Mode {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(Self::ALL[*self as usize].1)
    }
}

/// Which way the data behind a pointer goes: `[in]`, `[out]` or `[in, out]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The callee reads it, or nothing was said.
    In,
    /// The callee writes it.
    Out,
    /// Both.
    InOut,
}

/// The length of a parameter that was declared as an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Length {
    /// None was given, or one that thunkit cannot work out.
    Unknown,
    /// A constant.
    Fixed(u64),
    /// The product of the parameters with these names.
    Product(Vec<Box<str>>),
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Self {
        Self {
            name: None,
            ty,
            flow: Flow::In,
            is_flow_declared: false,
            length: None,
            mode: Mode::Value,
            is_mode_declared: false,
            delayed: None,
        }
    }
}

impl From<(&str, Type)> for Parameter {
    fn from((name, ty): (&str, Type)) -> Self {
        Self { name: Some(name.into()), ..ty.into() }
    }
}

impl Parameter {
    /// Makes the changes that C makes to a parameter's type.
    pub(super) fn adjust(&mut self, target: Target) -> Result<(), TypeError> {
        self.ty = match self.ty.kind() {
            Kind::Array(element, len) => {
                self.length = Some(len.map_or(Length::Unknown, Length::Fixed));
                let element = Type::clone(element);
                if self.ty.is_const() { element.constant() } else { element }.pointer(target)?
            }
            Kind::Function(_) => self.ty.clone().pointer(target)?,
            // System V's is an array of one struct.
            Kind::VaList(Convention::SysV64) => self.ty.clone().pointer(target)?.named("va_list"),
            Kind::Record(record) if record.is_transparent && !record.fields().is_empty() => {
                record.fields()[0].ty.clone()
            }
            _ => return Ok(()),
        };
        Ok(())
    }

    /// This parameter, which has no mode yet, with one.
    ///
    /// By reference or by copy, a pointer or an array is the address itself, and any other type gets one.
    pub fn with_mode(mut self, mode: Mode, target: Target) -> Result<Self, TypeError> {
        ensure!(self.mode == Mode::Value, "a parameter cannot be passed both by {} and by {mode}", self.mode);
        self.adjust(target)?;
        ensure!(!matches!(self.ty.kind(), Kind::Void), "a parameter cannot be `void`");
        match mode {
            Mode::Reference | Mode::Copy if self.ty.pointee().is_none() => {
                self.ty = self.ty.pointer(target)?
            }
            Mode::Name | Mode::Need => {
                ensure!(
                    self.length.is_none(),
                    "an array cannot be passed by {mode}; pass a pointer to it so"
                );
                let word = target.basic(Basic::Void).pointer(target)?;
                let wide = RecordBuilder::structure(target)
                    .field("code", word.clone())
                    .field("environment", word)
                    .build()?;
                self.delayed = Some(std::mem::replace(&mut self.ty, wide.named("thunkit_wide")));
            }
            _ => {}
        }
        Ok(Self { mode, is_mode_declared: true, ..self })
    }

    /// Its declaration, with its mode.
    pub(crate) fn declare(&self) -> String {
        let mode = if self.mode == Mode::Value { String::new() } else { format!("[{}] ", self.mode) };
        mode + &self.delayed.as_ref().unwrap_or(&self.ty).declare(self.name.as_deref().unwrap_or(""))
    }

    /// The type of the value that it stands for, whatever its mode.
    pub fn value_type(&self) -> &Type {
        self.delayed.as_ref().or(self.ty.pointee().filter(|_| self.mode != Mode::Value)).unwrap_or(&self.ty)
    }

    /// How errors speak of the parameter at this index.
    #[doc(hidden)]
    pub fn describe(&self, index: usize) -> String {
        format!("parameter {} (`{}`)", index + 1, self.declare())
    }
}
