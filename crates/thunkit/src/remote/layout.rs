//! Converts a value between its layout in the caller and its layout in the helper.
//!
//! Each array of two here has the caller's first. Both come from the same declaration, read for two targets.

use std::sync::Arc;

use super::crossing::Crossing;
use crate::{Character, Error, Field, Float, Kind, Record, Type, Value};

pub const LOCAL: usize = 0;
pub const REMOTE: usize = 1;

/// What a pointer leads to, as far as crossing goes.
pub enum Pointee {
    Opaque,
    /// A string that is `const`, with characters of so many bytes.
    Text(usize),
    /// Something of the caller's that the library only hands back.
    Context,
    Function(Arc<Crossing>),
}

/// Gives a pointer's value on the other side.
pub type Pointers<'a> = dyn FnMut(&Pointee, u64) -> Result<u64, Error> + 'a;

pub struct Conversion {
    pub sizes: [usize; 2],
    pub aligns: [usize; 2],
    pub way: Way,
}

pub enum Way {
    /// The value is in the first so many bytes, alike on both sides.
    Copy(usize),
    Bool,
    Number(Box<[Type; 2]>),
    Pointer(Pointee),
    Elements(usize, Box<Conversion>),
    Members(Vec<Member>),
}

pub struct Member {
    name: Option<Arc<str>>,
    offsets: [usize; 2],
    /// For a bit-field, its shifts and its width.
    content: Result<Conversion, ([usize; 2], usize)>,
}

/// Says where in something larger a wrong value is.
pub fn within(error: Error, place: impl std::fmt::Display) -> Error {
    if let Error::Value(error) = error { error.within(place).into() } else { error }
}

/// An unsigned number of up to 8 bytes.
#[inline]
pub fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[inline]
pub fn set_word(bytes: &mut [u8], word: u64) {
    bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
}

/// What a type is a part of.
#[derive(Clone, Copy)]
pub struct Setting {
    /// Pointers to functions can become callbacks, which they cannot in a callback's own signature.
    pub has_callbacks: bool,
    pub is_in_union: bool,
}

impl Conversion {
    /// One that only copies.
    pub fn verbatim(ty: &Type) -> Self {
        Self::of([ty, ty], Way::Copy(ty.size() as usize))
    }

    fn of(types: [&Type; 2], way: Way) -> Self {
        Self { sizes: types.map(|ty| ty.size() as usize), aligns: types.map(|ty| ty.align() as usize), way }
    }

    /// The error says why the type cannot cross.
    pub fn new(types @ [local, remote]: [&Type; 2], setting: Setting) -> Result<Self, String> {
        if types.iter().any(|ty| ty.size() > 1 << 30) {
            return Err(format!("`{local}` has more than 1 GiB"));
        }
        let (size, is_same_size) = (local.size() as usize, local.size() == remote.size());
        let way = match (local.kind(), remote.kind(), local.elements().zip(remote.elements())) {
            _ if local.va_list_convention().is_some() => {
                return Err(
                    "a `va_list` does not say what it holds; call the variadic function instead".into()
                );
            }
            (Kind::Void, Kind::Void, _) => Way::Copy(0),
            (Kind::Bool, Kind::Bool, _) if !setting.is_in_union => Way::Bool,
            // Only characters differ in their sign alone, and they are not numbers to be checked.
            _ if local.is_integer() && remote.is_integer() && is_same_size => Way::Copy(size),
            _ if local.is_integer() && remote.is_integer() => {
                Way::Number([local.clone(), remote.clone()].into())
            }
            (Kind::Float(Float::X87), Kind::Float(Float::X87), _) => Way::Copy(10),
            (Kind::Float(one), Kind::Float(other), _) if one == other => Way::Copy(size),
            (Kind::Float(_), Kind::Float(_), _) => Way::Number([local.clone(), remote.clone()].into()),
            (Kind::Pointer(one), Kind::Pointer(other), _) => Way::Pointer(pointee([one, other], setting)),
            (Kind::Record(one), Kind::Record(other), _) => members(local, [one, other], setting)?,
            (.., Some(((one, len), (other, other_len)))) if len == other_len => {
                let element = Self::new([one, other], setting)?;
                let is_copy = element.is_plain() || len == 0;
                if is_copy {
                    Way::Copy(element.sizes[0] * len as usize)
                } else {
                    Way::Elements(len as usize, element.into())
                }
            }
            (.., Some(((_, len), (_, other_len)))) => {
                return Err(format!("`{local}` has {len} elements here, and {other_len} in the helper"));
            }
            _ => return Err(format!("`{local}` is another kind of type in the helper")),
        };
        Ok(Self::of(types, way))
    }

    /// Whether an array of it can be copied whole.
    #[inline]
    pub fn is_plain(&self) -> bool {
        matches!(self.way, Way::Copy(_)) && self.sizes[0] == self.sizes[1]
    }

    /// Converts the value that `from` has on one side. Both slices have the value's size.
    #[inline]
    pub fn convert(
        &self,
        side: usize,
        from: &[u8],
        to: &mut [u8],
        pointers: &mut Pointers<'_>,
    ) -> Result<(), Error> {
        match self.way {
            Way::Copy(len) => to[..len].copy_from_slice(&from[..len]),
            _ => self.convert_parts(side, from, to, pointers)?,
        }
        Ok(())
    }

    fn convert_parts(
        &self,
        side: usize,
        from: &[u8],
        to: &mut [u8],
        pointers: &mut Pointers<'_>,
    ) -> Result<(), Error> {
        match &self.way {
            Way::Copy(_) => self.convert(side, from, to, pointers)?,
            Way::Bool => to[0] = (from[0] != 0).into(),
            Way::Number(types) => {
                Value::read(&types[side], from)?.write(&types[1 - side], to).map_err(|error| {
                    error.within(if side == LOCAL { "in the helper" } else { "in the caller" })
                })?
            }
            Way::Pointer(pointee) => set_word(to, pointers(pointee, word(from))?),
            Way::Elements(len, element) => element.convert_each(*len, side, from, to, pointers)?,
            Way::Members(members) => members.iter().try_for_each(|member| {
                let converted = member.convert(side, from, to, pointers);
                converted.map_err(|error| match &member.name {
                    Some(name) => within(error, format_args!("field `{name}`")),
                    None => error,
                })
            })?,
        }
        Ok(())
    }

    /// Converts an array.
    pub fn convert_each(
        &self,
        len: usize,
        side: usize,
        from: &[u8],
        to: &mut [u8],
        pointers: &mut Pointers<'_>,
    ) -> Result<(), Error> {
        let (old, new) = (self.sizes[side], self.sizes[1 - side]);
        if self.is_plain() {
            to[..len * new].copy_from_slice(&from[..len * old]);
            return Ok(());
        }
        (0..len).try_for_each(|index| {
            self.convert(side, &from[index * old..][..old], &mut to[index * new..][..new], pointers).map_err(
                |error| if len == 1 { error } else { within(error, format_args!("element {index}")) },
            )
        })
    }
}

fn pointee([local, remote]: [&Type; 2], setting: Setting) -> Pointee {
    match (local.kind(), remote.kind(), local.character()) {
        // One that cannot be a callback can still be a handle.
        (Kind::Function(one), Kind::Function(other), _) if setting.has_callbacks => {
            Crossing::callback(one, other).map_or(Pointee::Opaque, |it| Pointee::Function(it.into()))
        }
        (.., Character::Plain | Character::Wide) if local.is_const() && local.size() == remote.size() => {
            Pointee::Text(local.size() as usize)
        }
        _ => Pointee::Opaque,
    }
}

fn members(ty: &Type, records: [&Record; 2], setting: Setting) -> Result<Way, String> {
    let [ours, theirs] =
        records.map(|record| record.fields().iter().filter(|it| !it.is_padding()).collect::<Vec<_>>());
    let outline = |field: &&Field| (field.name.clone(), field.bits.map(|bits| bits.width));
    if !ours.iter().map(outline).eq(theirs.iter().map(outline)) {
        return Err(format!("`{ty}` has other fields in the helper"));
    }
    let overlap = records[0].is_union() && ours.len() > 1;
    let setting = Setting { is_in_union: setting.is_in_union || overlap, ..setting };
    let member = |(one, other): (&&Field, &&Field)| {
        let content = match one.bits.zip(other.bits) {
            Some((bits, others)) => Err(([bits.shift.into(), others.shift.into()], bits.width as usize)),
            None => Ok(Conversion::new([&one.ty, &other.ty], setting)?),
        };
        Ok(Member { name: one.name.clone(), offsets: [one.offset as usize, other.offset as usize], content })
    };
    let members = ours.iter().zip(&theirs).map(member).collect::<Result<Vec<_>, String>>()?;
    match members.iter().try_fold(0, |end, member| Some(member.end_if_alike()?.max(end))) {
        Some(end) => Ok(Way::Copy(end)),
        None if overlap => Err(format!(
            "nothing says which field of the union `{ty}` is set, and one is a pointer or has another layout in \
             the helper; declare only the one that is used"
        )),
        None => Ok(Way::Members(members)),
    }
}

impl Member {
    /// Where it ends, if its bytes are the same on both sides.
    fn end_if_alike(&self) -> Option<usize> {
        let len = match self.content {
            Ok(Conversion { way: Way::Copy(0), .. }) => return Some(0),
            Ok(Conversion { way: Way::Copy(len), .. }) => len,
            Err(([shift, other], width)) if shift == other => (shift + width).div_ceil(8),
            _ => return None,
        };
        (self.offsets[0] == self.offsets[1]).then_some(self.offsets[0] + len)
    }

    fn convert(
        &self,
        side: usize,
        from: &[u8],
        to: &mut [u8],
        pointers: &mut Pointers<'_>,
    ) -> Result<(), Error> {
        let (from, to) = (&from[self.offsets[side]..], &mut to[self.offsets[1 - side]..]);
        match &self.content {
            Ok(inner) => {
                inner.convert(side, &from[..inner.sizes[side]], &mut to[..inner.sizes[1 - side]], pointers)?
            }
            Err((shifts, width)) => {
                for (old, new) in (shifts[side]..).zip(shifts[1 - side]..).take(*width) {
                    to[new / 8] =
                        to[new / 8] & !(1 << (new % 8)) | (from[old / 8] >> (old % 8) & 1) << (new % 8);
                }
            }
        }
        Ok(())
    }
}
