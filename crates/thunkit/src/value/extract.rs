//! From a [`Value`] to a Rust number or pointer.

use super::Value;
use crate::{Error, ValueError};

macro_rules! try_from {
    ($([$($generic:ident)?] $ty:ty: |$value:ident| $found:expr;)*) => {$(
        impl<$($generic)?> TryFrom<&Value> for $ty {
            type Error = Error;

            #[inline]
            fn try_from($value: &Value) -> Result<Self, Error> {
                $found.ok_or_else(|| unsuited($value, stringify!($ty)))
            }
        }

        impl<$($generic)?> TryFrom<Value> for $ty {
            type Error = Error;

            #[inline]
            fn try_from(value: Value) -> Result<Self, Error> {
                Self::try_from(&value)
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty),*) => {
        try_from! {$(
            [] $ty: |value| match *value {
                Value::Bool(value) => Some(value.into()),
                Value::Int(value) => Self::try_from(value).ok(),
                Value::UInt(value) => Self::try_from(value).ok(),
                _ => None,
            };
        )*}
    };
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

try_from! {
    [] bool: |value| if let Value::Bool(value) = *value { Some(value) } else { None };
    [] f64: |value| match *value {
        Value::Float(value) => Some(value),
        Value::Quad(value) => Some(value.to_f64()),
        _ => None,
    };
    [T] *mut T: |value| if let Value::Pointer(pointer) = *value { Some(pointer.cast()) } else { None };
    [T] *const T: |value| if let Value::Pointer(pointer) = *value { Some(pointer.cast_const().cast()) } else { None };
}

#[cold]
fn unsuited(value: &Value, ty: &str) -> Error {
    let is_integer = ty.starts_with(['i', 'u']);
    Error::Value(match value {
        Value::Int(value) if is_integer => {
            ValueError::out_of_range(format!("{value} does not fit in `{ty}`"))
        }
        Value::UInt(value) if is_integer => {
            ValueError::out_of_range(format!("{value} does not fit in `{ty}`"))
        }
        _ => ValueError::wrong_type(format!("`{ty}` cannot be had from {}", value.describe())),
    })
}
