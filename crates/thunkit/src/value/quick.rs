//! The quick way between the commonest values and their C bytes: scalars, and flat lists of them.
//!
//! It gives up on anything unusual or wrong, which the general way then converts or explains.
//!
//! Most values need no copy. Every target is little-endian, so an integer that is in range can be read at
//! any width from the start of its `i128`, and a `double` or a pointer is already what C wants.

use std::ffi::c_void;
use std::{ptr, slice};

use super::Value;
use crate::{Float, Kind, Type};

const _: () = assert!(cfg!(target_endian = "little"));

// The tags of `Value`, which is `repr(C, u8)`.
const VOID: u8 = 0;
const INT: u8 = 2;
const FLOAT: u8 = 4;
const POINTER: u8 = 6;
const LIST: u8 = 8;
/// No value has this one.
const NEVER: u8 = u8::MAX;
/// Where every variant's content starts.
const CONTENT: usize = align_of::<Value>();

/// The most parts of a type that takes the quick way.
const MOST_PARTS: u64 = 32;

#[derive(Clone, Copy)]
struct Scalar {
    /// The tag of the values that it takes.
    tag: u8,
    size: u8,
    /// Its offset in the list that it is part of.
    offset: u32,
    /// An integer's least value, and how far its greatest is from that.
    least: i64,
    span: u64,
}

impl Scalar {
    fn of(ty: &Type, offset: u64) -> Self {
        let tag = match ty.kind() {
            Kind::Void => VOID,
            Kind::Integer { .. } | Kind::Enum { .. } if ty.size() <= 8 => INT,
            Kind::Float(Float::Single | Float::Double) => FLOAT,
            Kind::Pointer(_) if ty.va_list_convention().is_none() => POINTER,
            _ => NEVER,
        };
        let span = u64::MAX >> (64 - 8 * ty.size().clamp(1, 8));
        let least = if ty.is_signed() { !(span >> 1) as i64 } else { 0 };
        Self { tag, size: ty.size() as u8, offset: offset as u32, least, span }
    }

    /// The address of the value's content, if it has our tag and is in range.
    #[inline(always)]
    fn content(&self, value: &Value) -> Option<*const u8> {
        let start = ptr::from_ref(value).cast::<u8>();
        // SAFETY: the tag comes first, and says whether an `i128` follows.
        unsafe {
            let content = start.add(CONTENT);
            let is_in_range =
                || content.cast::<i128>().read().wrapping_sub(self.least.into()) as u128 <= self.span.into();
            (start.read() == self.tag && (self.tag != INT || is_in_range())).then_some(content)
        }
    }

    /// # Safety
    /// `content` is from [`Self::content`], and `to` has room for the scalar.
    #[inline(always)]
    unsafe fn store(&self, content: *const u8, to: *mut u8) -> Option<()> {
        // SAFETY: as the caller promises.
        unsafe {
            if self.size == 8 {
                to.copy_from_nonoverlapping(content, 8);
            } else if self.tag == FLOAT {
                let wide = content.cast::<f64>().read();
                to.cast::<f32>().write_unaligned(wide as f32);
                return ((wide as f32).is_normal() || wide == 0.0).then_some(());
            } else if self.size == 4 {
                to.copy_from_nonoverlapping(content, 4);
            } else if self.size != 0 {
                to.copy_from_nonoverlapping(content, self.size.into());
            }
        }
        Some(())
    }

    /// Tests, and not a `match`: a jump table would cost more than all the rest.
    ///
    /// # Safety
    /// The tag is neither `LIST` nor `NEVER`, and `from` has a value of the scalar.
    #[inline(always)]
    unsafe fn load<R>(&self, from: *const u8, take: impl FnOnce(Value) -> R) -> R {
        // SAFETY: as the caller promises.
        unsafe {
            if self.tag == INT {
                let bits = if self.size == 4 {
                    from.cast::<u32>().read_unaligned().into()
                } else if self.size == 8 {
                    from.cast::<u64>().read_unaligned()
                } else {
                    u64::from(from.read())
                        | u64::from(from.add(usize::from(self.size) - 1).read()) << 8 & self.span
                };
                // Flipping the sign bit moves the range up to start at 0.
                take(Value::Int(i128::from(bits ^ self.least.unsigned_abs()) + i128::from(self.least)))
            } else if self.size == 4 && (size_of::<usize>() != 4 || self.tag == FLOAT) {
                take(Value::Float(from.cast::<f32>().read_unaligned().into()))
            } else if self.size == 0 {
                take(Value::Void)
            } else if self.tag == FLOAT {
                take(Value::Float(from.cast::<f64>().read_unaligned()))
            } else {
                take(Value::Pointer(from.cast::<*mut c_void>().read_unaligned()))
            }
        }
    }
}

/// A type, reduced to what the quick way needs.
pub(crate) struct Quick {
    whole: Scalar,
    /// Whether a value that suits it must still be converted.
    needs_copy: bool,
    parts: Box<[Scalar]>,
}

impl Quick {
    pub fn of(ty: &Type) -> Self {
        let mut whole = Scalar::of(ty, 0);
        let is_short = |len: u64| len <= MOST_PARTS && u32::try_from(ty.size()).is_ok();
        let parts: Box<[_]> = match (ty.record(), ty.elements()) {
            (Some(record), _) if is_short(record.fields().len() as u64) && !record.is_union() => {
                let part =
                    |field: &crate::Field| field.bits.is_none().then(|| Scalar::of(&field.ty, field.offset));
                record.fields().iter().map(part).collect::<Option<_>>().unwrap_or_default()
            }
            (_, Some((element, len))) if is_short(len) => {
                (0..len).map(|at| Scalar::of(element, at * element.size())).collect()
            }
            _ => Box::default(),
        };
        if !parts.is_empty() && parts.iter().all(|part| part.tag != NEVER) {
            whole.tag = LIST;
        }
        Self { whole, needs_copy: whole.tag == LIST || (whole.tag == FLOAT && whole.size == 4), parts }
    }

    /// The address of the value's C bytes: inside the value, or else at `spare`.
    ///
    /// # Safety
    /// `spare` has room for the type.
    #[inline(always)]
    pub unsafe fn lend(&self, value: &Value, spare: impl FnOnce() -> *mut u8) -> Option<*const c_void> {
        let content = self.whole.content(value)?;
        if !self.needs_copy {
            return Some(content.cast());
        }
        let spare = spare();
        // SAFETY: as the caller promises, and each part lies inside the type.
        unsafe {
            match value {
                Value::List(values) if values.len() == self.parts.len() => {
                    for (part, value) in self.parts.iter().zip(values) {
                        part.store(part.content(value)?, spare.add(part.offset as usize))?;
                    }
                }
                Value::List(_) => return None,
                _ => self.whole.store(content, spare)?,
            }
        }
        Some(spare.cast())
    }

    /// Stores a scalar, or gives up. Such a value owns nothing.
    ///
    /// # Safety
    /// `to` has room for the type.
    #[inline(always)]
    pub unsafe fn store_scalar(&self, value: &Value, to: *mut u8) -> Option<()> {
        let content = self.whole.content(value).filter(|_| self.whole.tag < LIST)?;
        // SAFETY: as the caller promises.
        unsafe { self.whole.store(content, to) }
    }

    /// Whether [`Self::read`] gives a value that owns nothing.
    pub fn is_scalar(&self) -> bool {
        self.whole.tag < LIST
    }

    /// Reads any value, the general way if need be.
    ///
    /// `take` runs in each branch, so that the value is built where it is wanted. Copying one that was just
    /// written would stall the processor for as long as a call takes.
    ///
    /// # Safety
    /// `self` is that of `ty`, and `from` has a value of that type.
    #[inline(always)]
    pub unsafe fn read<R>(&self, ty: &Type, from: *const u8, take: impl FnOnce(Value) -> R) -> R {
        // SAFETY: as the caller promises.
        unsafe {
            if self.whole.tag < LIST {
                self.whole.load(from, take)
            } else {
                self.read_compound(ty, from, take)
            }
        }
    }

    /// # Safety
    /// As for [`Self::read`].
    #[inline(never)]
    unsafe fn read_compound<R>(&self, ty: &Type, from: *const u8, take: impl FnOnce(Value) -> R) -> R {
        // SAFETY: as the caller promises. Each part lies inside the type, and each place is written.
        unsafe {
            if self.whole.tag == NEVER {
                return take(Value::decode(ty, slice::from_raw_parts(from, ty.size() as usize)));
            }
            let mut values = Vec::with_capacity(self.parts.len());
            for (part, place) in self.parts.iter().zip(values.spare_capacity_mut()) {
                part.load(from.add(part.offset as usize), |value| _ = place.write(value));
            }
            values.set_len(self.parts.len());
            take(Value::List(values))
        }
    }
}
