//! COM-style interfaces: [`Guid`] and `IUnknown`.

use std::str::FromStr;

use super::{Class, ClassBuilder, Method};
use crate::types::{Basic, Signature, Target, Type, TypeError};

/// The identifier of a COM interface, laid out as Windows's `GUID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Guid(pub u32, pub u16, pub u16, pub [u8; 8]);

impl Guid {
    /// That of `IUnknown`.
    pub const UNKNOWN: Self = Self::from_u128(0xc000_0000_0000_0046);

    /// The one that is written with this number's 32 hexadecimal digits.
    pub const fn from_u128(number: u128) -> Self {
        Self(
            (number >> 96) as u32,
            (number >> 80) as u16,
            (number >> 64) as u16,
            (number as u64).to_be_bytes(),
        )
    }
}

impl FromStr for Guid {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        let bare = text.trim().trim_start_matches('{').trim_end_matches('}');
        let is_guid = bare.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && !bare.contains('+');
        let number = u128::from_str_radix(&bare.replace('-', ""), 16).ok().filter(|_| is_guid);
        number.map(Self::from_u128).ok_or_else(|| {
            TypeError(format!("`{text}` is not a GUID such as `00000000-0000-0000-C000-000000000046`"))
        })
    }
}

impl Class {
    /// COM's `IUnknown`, which may be a base under either ABI.
    pub fn unknown(target: Target) -> Self {
        let build = || {
            let method = |name: &str, result, parameters: Vec<Type>| {
                Signature::new(target, target.basic(result), parameters)
                    .map(|signature| Method::new(signature.with_name(name, None)).pure())
            };
            let guid = Type::opaque("GUID").constant().pointer(target)?.named("const GUID &");
            let found = target.basic(Basic::Void).pointer(target)?.pointer(target)?;
            ClassBuilder::structure(target, "IUnknown")
                .guid(Guid::UNKNOWN)
                .method(method("QueryInterface", Basic::Int, vec![guid, found])?)
                .method(method("AddRef", Basic::UnsignedInt, vec![])?)
                .method(method("Release", Basic::UnsignedInt, vec![])?)
                .build()
        };
        build().expect("`IUnknown` is a class on every target")
    }

    /// Whether it is `IUnknown`.
    pub fn is_unknown(&self) -> bool {
        self.guid() == Some(Guid::UNKNOWN)
    }

    /// The offset of its first `IUnknown`, which stands for the whole object.
    pub fn identity(&self) -> Option<u64> {
        self.parts().iter().find(|part| part.class.is_unknown()).map(|part| part.offset)
    }
}
