//! From a [`Value`] to C's bytes.

use std::slice;

use rustc_apfloat::{Float as _, ieee};
use thunkit_abi::types::nearest;

use super::read::{check_len, span};
use super::{Quad, Quick, Value};
use crate::{Character, Field, Float, Kind, Record, Type, ValueError};

impl Value {
    /// Stores the value as a type, in as many bytes as that has. After an error they may be half written.
    pub fn write(&self, ty: &Type, bytes: &mut [u8]) -> Result<(), ValueError> {
        check_len(ty, bytes.len())?;
        bytes.fill(0);
        self.encode(ty, bytes)
    }

    /// Stores the value in a field, which may be a bit-field, in the bytes of its struct or union.
    pub fn write_field(&self, field: &Field, record: &mut [u8]) -> Result<(), ValueError> {
        let bytes = record
            .get_mut(span(field))
            .ok_or_else(|| ValueError::wrong_type("the bytes end before the field does".into()))?;
        if field.bits.is_none() {
            bytes.fill(0);
        }
        self.encode_field(field, bytes)
    }

    /// # Safety
    /// `to` has room for the type.
    pub(crate) unsafe fn write_to(&self, ty: &Type, to: *mut u8) -> Result<(), ValueError> {
        // SAFETY: as the caller promises, and the bytes are initialised before they are borrowed.
        self.encode(ty, unsafe {
            to.write_bytes(0, ty.size() as usize);
            slice::from_raw_parts_mut(to, ty.size() as usize)
        })
    }

    /// `bytes` are as many as the type has, and are zero.
    fn encode(&self, ty: &Type, bytes: &mut [u8]) -> Result<(), ValueError> {
        let is_char = |ty: &Type| matches!(ty.character(), Character::Plain | Character::Byte);
        let bits = match (ty.kind(), self) {
            (Kind::Record(record), Self::List(values)) => return encode_record(ty, record, values, bytes),
            (Kind::Record(record), Self::Fields(values)) => return encode_fields(ty, record, values, bytes),
            (_, Self::Bytes(given)) => {
                return check_len(ty, given.len()).map(|()| bytes.copy_from_slice(given));
            }
            (Kind::Void, Self::Void) => 0,
            _ if ty.is_integer() => {
                self.integer_bits(ty, if let Kind::Bool = ty.kind() { 1 } else { 8 * bytes.len() as u32 })?
            }
            (Kind::Float(Float::Double), Self::Float(value)) => value.to_bits().into(),
            (Kind::Float(Float::Single), &Self::Float(value)) if (value as f32).is_normal() => {
                (value as f32).to_bits().into()
            }
            (&Kind::Float(format), _) => {
                let quad = self.to_quad().ok_or_else(|| self.mismatch(ty))?;
                quad.encode(format).ok_or_else(|| {
                    ValueError::out_of_range(format!("{:e} does not fit in `{ty}`", quad.to_f64()))
                })?
            }
            (_, Self::VaList(list)) => return list.to_parameter(ty, bytes).ok_or_else(|| self.mismatch(ty)),
            (Kind::Pointer(_), Self::Pointer(_) | Self::Text(_))
                if ty.size() < size_of::<usize>() as u64 && self.address_exceeds(ty) =>
            {
                return Err(ValueError::out_of_range(format!(
                    "the address does not fit in `{ty}`, which is another target's"
                )));
            }
            (Kind::Pointer(_), Self::Pointer(pointer)) => pointer.expose_provenance() as u128,
            (Kind::Pointer(to), Self::Text(text)) if is_char(to) || matches!(to.kind(), Kind::Void) => {
                text.as_ptr().expose_provenance() as u128
            }
            (Kind::Array(element, _), Self::Text(text)) if is_char(element) => {
                let too_long = || {
                    ValueError::out_of_range(format!(
                        "{} bytes of text do not fit in `{ty}`",
                        text.count_bytes()
                    ))
                };
                return bytes
                    .get_mut(..text.count_bytes())
                    .ok_or_else(too_long)
                    .map(|it| it.copy_from_slice(text.as_bytes()));
            }
            (_, Self::List(values)) => {
                return encode_elements(ty, ty.elements().ok_or_else(|| self.mismatch(ty))?, values, bytes);
            }
            (Kind::Complex(part), _) => return self.encode(part, &mut bytes[..part.size() as usize]),
            _ => return Err(self.mismatch(ty)),
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        Ok(())
    }

    fn encode_field(&self, field: &Field, bytes: &mut [u8]) -> Result<(), ValueError> {
        let outcome = match field.bits {
            None => self.encode(&field.ty, bytes),
            Some(bits) => self.encode_bits(&field.ty, bits.shift.into(), bits.width, bytes),
        };
        outcome.map_err(|error| match &field.name {
            Some(name) => error.within(format_args!("field `{name}`")),
            None => error,
        })
    }

    fn encode_bits(&self, ty: &Type, shift: u32, width: u32, bytes: &mut [u8]) -> Result<(), ValueError> {
        let bits = self.integer_bits(ty, width.max(1))?;
        for bit in 0..width {
            let (byte, place) = (&mut bytes[((shift + bit) / 8) as usize], (shift + bit) % 8);
            *byte = *byte & !(1 << place) | ((bits >> bit) as u8 & 1) << place;
        }
        Ok(())
    }

    /// The value in two's complement, if it is an integer that so many bits of the type hold.
    fn integer_bits(&self, ty: &Type, width: u32) -> Result<u128, ValueError> {
        let (bits, is_negative) = match *self {
            Self::Bool(value) => (value.into(), false),
            Self::Int(value) => (value as u128, value < 0),
            Self::UInt(value) => (value, false),
            _ => return Err(self.mismatch(ty)),
        };
        let most = u128::MAX >> (128 - width) >> u8::from(ty.is_signed());
        let least = if ty.is_signed() { !most as i128 } else { 0 };
        if if is_negative { bits as i128 >= least } else { bits <= most } {
            return Ok(bits);
        }
        let value = if is_negative { (bits as i128).to_string() } else { bits.to_string() };
        let part = if u64::from(width) < 8 * ty.size() && !matches!(ty.kind(), Kind::Bool) {
            format!("{width} bits of ")
        } else {
            String::new()
        };
        Err(ValueError::out_of_range(format!(
            "{value} does not fit in {part}`{ty}`, which holds {least} to {most}"
        )))
    }

    fn to_quad(&self) -> Option<Quad> {
        match *self {
            Self::Int(value) => Some(Quad(ieee::Quad::from_i128(value).value)),
            Self::UInt(value) => Some(Quad(ieee::Quad::from_u128(value).value)),
            Self::Float(value) => Some(value.into()),
            Self::Quad(value) => Some(value),
            _ => None,
        }
    }

    #[cold]
    fn address_exceeds(&self, ty: &Type) -> bool {
        let address = match self {
            Self::Pointer(pointer) => pointer.addr(),
            Self::Text(text) => text.as_ptr().addr(),
            _ => 0,
        };
        address >> (8 * ty.size()) != 0
    }

    fn mismatch(&self, ty: &Type) -> ValueError {
        ValueError::wrong_type(format!("`{ty}` cannot take {}", self.describe()))
    }
}

#[cold]
fn wrong_count(ty: &Type, wanted: u64, given: usize) -> ValueError {
    ValueError::wrong_type(format!("`{ty}` takes a list of {wanted}, not of {given}"))
}

fn encode_elements(
    ty: &Type,
    (element, len): (&Type, u64),
    values: &[Value],
    bytes: &mut [u8],
) -> Result<(), ValueError> {
    let size = element.size() as usize;
    if values.len() as u64 != len && !(size == 0 && values.is_empty()) {
        return Err(wrong_count(ty, len, values.len()));
    }
    let quick = (element.record().is_none() && element.elements().is_none()).then(|| Quick::of(element));
    values.iter().enumerate().try_for_each(|(index, value)| {
        let bytes = &mut bytes[index * size..][..size];
        // SAFETY: the bytes are an element's.
        if quick.as_ref().and_then(|quick| unsafe { quick.store_scalar(value, bytes.as_mut_ptr()) }).is_some()
        {
            return Ok(());
        }
        value.encode(element, bytes).map_err(|error| error.within(format_args!("element {index}")))
    })
}

fn encode_record(ty: &Type, record: &Record, values: &[Value], bytes: &mut [u8]) -> Result<(), ValueError> {
    let fields = record.fields().iter().filter(|field| !field.is_padding());
    let wanted = if record.is_union() { fields.clone().take(1).count() } else { fields.clone().count() };
    if values.len() != wanted {
        return Err(wrong_count(ty, wanted as u64, values.len()));
    }
    fields.zip(values).try_for_each(|(field, value)| value.encode_field(field, &mut bytes[span(field)]))
}

fn encode_fields(
    ty: &Type,
    record: &Record,
    values: &[(String, Value)],
    bytes: &mut [u8],
) -> Result<(), ValueError> {
    let fields = record.named_fields();
    let by_name: std::collections::HashMap<_, _> =
        fields.iter().filter_map(|field| Some((field.name.as_deref()?, field))).collect();
    values.iter().try_for_each(|(name, value)| {
        let field = by_name.get(name.as_str()).ok_or_else(|| {
            let hint = nearest(name, by_name.keys()).map(|near| format!("; did you mean `{near}`?"));
            ValueError::wrong_type(format!("`{ty}` has no field `{name}`{}", hint.unwrap_or_default()))
        })?;
        value.write_field(field, bytes)
    })
}
