//! Which types convert to which, and whether a few instructions can do it.

use crate::program::Number;
use crate::types::{Field, Float, Kind, Type};
use crate::{CType, Extension};

/// A scalar that fits one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    Bool,
    Integer(u8, Extension),
    Float(Number),
}

impl Scalar {
    fn of(ty: &Type, word: u32) -> Option<Self> {
        let extension = if ty.is_signed() { Extension::Sign } else { Extension::Zero };
        match ty.kind() {
            Kind::Bool => Some(Self::Bool),
            Kind::Float(Float::Single) => Some(Self::Float(Number::Single)),
            Kind::Float(Float::Double) => Some(Self::Float(Number::Double)),
            _ if (ty.is_integer() || ty.pointee().is_some()) && ty.size() <= word.into() => {
                Some(Self::Integer(ty.size() as u8, extension))
            }
            _ => None,
        }
    }

    pub fn size(self) -> u8 {
        match self {
            Self::Bool => 1,
            Self::Integer(size, _) => size,
            Self::Float(Number::Single) => 4,
            Self::Float(_) => 8,
        }
    }

    pub fn extension(self) -> Extension {
        if let Self::Integer(_, extension) = self { extension } else { Extension::Zero }
    }

    pub fn number(self) -> Number {
        if let Self::Float(number) = self { number } else { Number::Word }
    }

    /// A type that clang's callees expect to have been extended.
    pub fn if_small(ty: &Type) -> Option<Self> {
        Self::of(ty, 2).filter(|scalar| scalar.size() < 4)
    }
}

/// What it takes to make a value of one type into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Conversion {
    /// Its bytes stay.
    Nothing,
    Steps(Scalar, Scalar),
    /// A routine in Rust.
    Chore,
}

impl Conversion {
    /// `None` if C has none, or if it would cut a pointer short.
    pub fn between(from: &Type, to: &Type, word: u32) -> Option<Self> {
        let is_number = |ty: &Type| ty.is_integer() || matches!(ty.kind(), Kind::Float(_) | Kind::Complex(_));
        let is_address = |ty: &Type| ty.pointee().is_some() || (ty.is_integer() && ty.size() == word.into());
        let is_test = from.pointee().is_some() && matches!(to.kind(), Kind::Bool);
        if are_alike(from, to) || (is_address(from) && is_address(to)) {
            return Some(Self::Nothing);
        }
        if !(is_test || (is_number(from) && is_number(to))) {
            return None;
        }
        let natural = Scalar::Integer(word as u8, Extension::Zero);
        Some(match (Scalar::of(from, word), Scalar::of(to, word)) {
            (Some(Scalar::Float(_)), Some(to)) if to == natural || to == Scalar::Bool => Self::Chore,
            (Some(from), Some(Scalar::Float(_))) if from == natural => Self::Chore,
            (Some(Scalar::Integer(from, _)), Some(Scalar::Integer(to, _))) if from == to && to >= 4 => {
                Self::Nothing
            }
            (Some(from), Some(to)) => Self::Steps(from, to),
            _ => Self::Chore,
        })
    }
}

/// Whether two types, which may come from different texts, have the same layout and meaning. All pointers do.
pub(super) fn are_alike(a: &Type, b: &Type) -> bool {
    let same_field =
        |(a, b): (&Field, &Field)| (a.offset, a.bits) == (b.offset, b.bits) && are_alike(&a.ty, &b.ty);
    (a.size(), a.form()) == (b.size(), b.form())
        && match (a.kind(), b.kind(), a.elements().zip(b.elements())) {
            (Kind::Record(a), Kind::Record(b), _) => {
                std::sync::Arc::ptr_eq(a, b)
                    || (a.fields().len() == b.fields().len()
                        && a.fields().iter().zip(b.fields()).all(same_field))
            }
            (.., Some(((a, _), (b, _)))) => are_alike(a, b),
            (Kind::VaList(a), Kind::VaList(b), _) => a == b,
            (Kind::Record(_) | Kind::VaList(_), ..) | (_, Kind::Record(_) | Kind::VaList(_), _) => false,
            (a, b, _) => matches!(a, Kind::Bool) == matches!(b, Kind::Bool),
        }
}
