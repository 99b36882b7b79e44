//! From C's bytes to a [`Value`].

use super::{Quad, VaList, Value};
use crate::{Field, Float, Kind, Type, ValueError};

/// Up to 16 bytes as a number.
pub(super) fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

pub(super) fn check_len(ty: &Type, len: usize) -> Result<(), ValueError> {
    if len as u64 == ty.size() {
        Ok(())
    } else {
        Err(ValueError::wrong_type(format!("`{ty}` has {} bytes, not {len}", ty.size())))
    }
}

/// Where a field's bytes are in its record's.
pub(super) fn span(field: &Field) -> std::ops::Range<usize> {
    field.offset as usize..(field.offset + field.size()) as usize
}

impl Value {
    /// The value that some bytes hold. They must be as many as the type has.
    pub fn read(ty: &Type, bytes: &[u8]) -> Result<Self, ValueError> {
        check_len(ty, bytes.len()).map(|()| Self::decode(ty, bytes))
    }

    /// # Safety
    /// A value of the type is there.
    pub(crate) unsafe fn read_from(ty: &Type, from: *const u8) -> Self {
        // SAFETY: as the caller promises.
        Self::decode(ty, unsafe { std::slice::from_raw_parts(from, ty.size() as usize) })
    }

    /// The value of a field, which may be a bit-field, in the bytes of its struct or union.
    pub fn read_field(field: &Field, record: &[u8]) -> Result<Self, ValueError> {
        let bytes = record
            .get(span(field))
            .ok_or_else(|| ValueError::wrong_type("the bytes end before the field does".into()))?;
        Ok(Self::from_field(field, bytes))
    }

    fn from_field(field: &Field, bytes: &[u8]) -> Self {
        let Some(bits) = field.bits.filter(|bits| bits.width != 0) else {
            return if field.bits.is_some() { Self::Int(0) } else { Self::decode(&field.ty, bytes) };
        };
        // A packed `__int128` can reach into a 17th byte.
        let overhang = bytes.get(16).map_or(0, |&byte| u128::from(byte) << (128 - bits.shift));
        Self::integer(&field.ty, little_endian(bytes) >> bits.shift | overhang, bits.width)
    }

    /// The integer in the low `width` bits.
    fn integer(ty: &Type, bits: u128, width: u32) -> Self {
        let high = bits << (128 - width);
        match ty.kind() {
            Kind::Bool => Self::Bool(high != 0),
            _ if ty.is_signed() => Self::Int(high as i128 >> (128 - width)),
            _ => Self::from(high >> (128 - width)),
        }
    }

    /// `bytes` are as many as the type has.
    pub(super) fn decode(ty: &Type, bytes: &[u8]) -> Self {
        if let Some(record) = ty.record() {
            if record.is_union() {
                return Self::Bytes(bytes.into());
            }
            let mut values = Vec::with_capacity(record.fields().len());
            for field in record.fields().iter().filter(|field| !field.is_padding()) {
                values.push(Self::from_field(field, &bytes[span(field)]));
            }
            return Self::List(values);
        }
        match (ty.kind(), ty.elements()) {
            (_, Some((element, _))) if element.size() == 0 => Self::List(vec![]),
            (_, Some((element, len))) => Self::List(
                bytes
                    .chunks(element.size() as usize)
                    .take(len as usize)
                    .map(|it| Self::decode(element, it))
                    .collect(),
            ),
            (Kind::Float(Float::Single), _) => f32::from_bits(little_endian(bytes) as u32).into(),
            (Kind::Float(Float::Double), _) => f64::from_bits(little_endian(bytes) as u64).into(),
            (Kind::Float(Float::Half), _) => {
                Self::Float(Quad::decode(Float::Half, little_endian(bytes)).to_f64())
            }
            (&Kind::Float(format), _) => Self::Quad(Quad::decode(format, little_endian(bytes))),
            _ if ty.is_integer() => Self::integer(ty, little_endian(bytes), 8 * bytes.len() as u32),
            _ => VaList::from_parameter(ty, bytes).map_or_else(
                || match ty.kind() {
                    Kind::Pointer(_) => {
                        Self::Pointer(std::ptr::with_exposed_provenance_mut(little_endian(bytes) as usize))
                    }
                    Kind::VaList(_) => Self::Bytes(bytes.into()),
                    _ => Self::Void,
                },
                Self::VaList,
            ),
        }
    }
}
