//! Conversions between any two numbers, as by a cast in C.

use rustc_apfloat::ieee::{self, Double, Half, Single, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert};

use super::Quad;
use crate::{Float, Kind, Type};

/// A real number, held exactly.
#[derive(Clone, Copy)]
enum Real {
    Signed(i128),
    Unsigned(u128),
    Double(f64),
    Wider(ieee::Quad),
}

impl Real {
    fn decode(ty: &Type, bits: u128) -> Self {
        let spare = 128 - 8 * ty.size() as u32;
        match *ty.kind() {
            Kind::Float(Float::Single) => Self::Double(f32::from_bits(bits as u32).into()),
            Kind::Float(Float::Double) => Self::Double(f64::from_bits(bits as u64)),
            Kind::Float(format) => Self::Wider(Quad::decode(format, bits).0),
            _ if ty.is_signed() => Self::Signed((bits << spare) as i128 >> spare),
            _ => Self::Unsigned(bits),
        }
    }

    fn is_zero(self) -> bool {
        matches!(self, Self::Signed(0) | Self::Unsigned(0) | Self::Double(0.0))
            || matches!(self, Self::Wider(wide) if wide.is_zero())
    }

    fn to_float<F: rustc_apfloat::Float>(self) -> u128
    where
        ieee::Quad: FloatConvert<F>,
    {
        let rounded = match self {
            Self::Signed(value) => F::from_i128(value),
            Self::Unsigned(value) => F::from_u128(value),
            Self::Double(value) => Quad::from(value).0.convert(&mut false),
            Self::Wider(wide) => wide.convert(&mut false),
        };
        rounded.value.to_bits()
    }

    /// C leaves a float that its integer cannot hold undefined. Here it saturates at 128 bits, and then wraps.
    fn encode(self, ty: &Type) -> u128 {
        match (self, ty.kind()) {
            (_, Kind::Bool) => (!self.is_zero()).into(),
            (Self::Unsigned(value), Kind::Float(Float::Double)) => (value as f64).to_bits().into(),
            (Self::Unsigned(value), Kind::Float(Float::Single)) => (value as f32).to_bits().into(),
            (_, Kind::Float(Float::Half)) => self.to_float::<Half>(),
            (_, Kind::Float(Float::Single)) => self.to_float::<Single>(),
            (_, Kind::Float(Float::Double)) => self.to_float::<Double>(),
            (_, Kind::Float(Float::X87)) => self.to_float::<X87DoubleExtended>(),
            (_, Kind::Float(Float::Quad)) => self.to_float::<ieee::Quad>(),
            (Self::Signed(value), _) => value as u128,
            (Self::Unsigned(value), _) => value,
            (Self::Double(value), _) => {
                if ty.is_signed() {
                    value as i128 as u128
                } else {
                    value as u128
                }
            }
            (Self::Wider(wide), _) => {
                if ty.is_signed() {
                    wide.to_i128(128).value as u128
                } else {
                    wide.to_u128(128).value
                }
            }
        }
    }
}

/// # Safety
/// Both types are numbers, real or complex, or the first is a pointer. `from` has one, and `to` room for the other.
pub(crate) unsafe fn convert(old: &Type, from: *const u8, new: &Type, to: *mut u8) {
    let ((old, old_parts), (new, new_parts)) =
        (old.elements().unwrap_or((old, 1)), new.elements().unwrap_or((new, 1)));
    let (old_size, new_size) = (old.size() as usize, new.size() as usize);
    let parts = [0, 1].map(|part| {
        let (mut bytes, len) =
            ([0; 16], if let Kind::Float(Float::X87) = old.kind() { 10 } else { old_size });
        if part < old_parts as usize {
            // SAFETY: as the caller promises.
            unsafe { bytes.as_mut_ptr().copy_from(from.add(part * old_size), len) };
        }
        Real::decode(old, u128::from_le_bytes(bytes))
    });
    for (index, part) in parts.into_iter().enumerate().take(new_parts as usize) {
        let bits = if let Kind::Bool = new.kind() {
            part.encode(new) | parts[1].encode(new)
        } else {
            part.encode(new)
        };
        // SAFETY: as the caller promises.
        unsafe { to.add(index * new_size).copy_from(bits.to_le_bytes().as_ptr(), new_size) };
    }
}
