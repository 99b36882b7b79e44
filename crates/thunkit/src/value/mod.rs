//! Dynamic values.

mod convert;
mod extract;
mod float;
mod quick;
mod read;
mod va_list;
mod write;

use std::ffi::{CStr, CString, c_void};

pub(crate) use convert::convert;
pub use float::Quad;
pub(crate) use quick::Quick;
pub use va_list::{VaList, VaListBuffer};

/// A value of a C type that is known only at run time.
///
/// | C type | Comes back as | Also takes |
/// |---|---|---|
/// | `void` | `Void` | |
/// | `_Bool` | `Bool` | `Int` 0 and 1 |
/// | an integer, an enum, a bit-field | `Int`, or `UInt` above `i128::MAX` | `Bool` |
/// | `_Float16`, `float`, `double` | `Float` | `Quad`, an integer |
/// | `long double`, `_Float128` | `Quad` | `Float`, an integer |
/// | complex | `List` of two parts | a real number |
/// | a pointer | `Pointer` | `Text`, for a pointer to `void` or to any `char` |
/// | a struct, an array, a vector | `List` | `Fields` for a struct; `Text` for an array of `char` |
/// | a union | `Bytes`, which [`Value::read`] can read as any field | `Fields` with one; a `List` of its first |
/// | `va_list` | `VaList` | |
///
/// Any type but a bit-field takes `Bytes` of its size. A number that is out of its type's range is an error. A float is rounded to the nearest that its type
/// has. A `List` has exactly one value for each element, or for each field but unnamed bit-fields. What a
/// `Pointer` leads to is not checked.
///
/// `into` makes one from a Rust number, pointer or C string, and `try_into` gives back a number or a pointer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
// `quick` relies on the order of the variants.
#[repr(C, u8)]
pub enum Value {
    /// No value.
    Void,
    /// `true` or `false`.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// An integer, for those above `i128::MAX`.
    UInt(u128),
    /// A float.
    Float(f64),
    /// A float with more precision.
    Quad(Quad),
    /// An address.
    Pointer(*mut c_void),
    /// A string. C gets its address, which stays valid as long as this value does.
    Text(CString),
    /// The elements or the fields, in order.
    List(Vec<Value>),
    /// Some fields, by name. The others are zero.
    Fields(Vec<(String, Value)>),
    /// Exactly the bytes of a value of any type.
    Bytes(Vec<u8>),
    /// The variadic arguments of a callback, or a `va_list` parameter.
    VaList(VaList),
}

impl Value {
    /// The null pointer.
    pub const NULL: Self = Self::Pointer(std::ptr::null_mut());

    /// Whether it holds text, at any depth.
    pub(crate) fn has_text(&self) -> bool {
        match self {
            Self::List(values) => values.iter().any(Self::has_text),
            Self::Fields(fields) => fields.iter().any(|(_, value)| value.has_text()),
            value => matches!(value, Self::Text(_)),
        }
    }

    /// What kind of value it is, for a message.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Void => "no value",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::UInt(_) => "an integer",
            Self::Float(_) | Self::Quad(_) => "a float",
            Self::Pointer(_) => "a pointer",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Fields(_) => "named fields",
            Self::Bytes(_) => "bytes",
            Self::VaList(_) => "a `va_list`",
        }
    }
}

macro_rules! from {
    ($($($ty:ty),* => |$value:pat_param| $made:expr;)*) => {$($(
        impl From<$ty> for Value {
            #[inline]
            fn from($value: $ty) -> Self {
                $made
            }
        }
    )*)*};
}

from! {
    () => |()| Self::Void;
    bool => |value| Self::Bool(value);
    i8, i16, i32, i64, u8, u16, u32, u64 => |value| Self::Int(value.into());
    i128 => |value| Self::Int(value);
    isize, usize => |value| Self::Int(value as i128);
    u128 => |value| value.try_into().map_or(Self::UInt(value), Self::Int);
    f32 => |value| Self::Float(value.into());
    f64 => |value| Self::Float(value);
    Quad => |value| Self::Quad(value);
    &CStr => |value| Self::Text(value.into());
    Option<&CStr> => |value| value.map_or(Self::NULL, Self::from);
    CString => |value| Self::Text(value);
    Vec<Value> => |values| Self::List(values);
    VaList => |list| Self::VaList(list);
    &crate::Callback => |callback| callback.address().into();
    &crate::Function => |function| function.address().into();
}

impl<T> From<*const T> for Value {
    #[inline]
    fn from(pointer: *const T) -> Self {
        Self::Pointer(pointer.cast_mut().cast())
    }
}

impl<T> From<*mut T> for Value {
    #[inline]
    fn from(pointer: *mut T) -> Self {
        Self::Pointer(pointer.cast())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(values: [T; N]) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}
