//! `thunkit_value`, and checked calls.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::slice;

use thunkit::private::places;
use thunkit::{Field, Quad, Type, Value};

use crate::call::Handle;
use crate::error::{Failure, Outcome, checked, given, record};
use crate::text::{Text, items};
use crate::types::find;

const VOID: c_uint = 0;
const INT: c_uint = 1;
const UINT: c_uint = 2;
const FLOAT: c_uint = 3;
const POINTER: c_uint = 4;
const LIST: c_uint = 5;
const BYTES: c_uint = 6;

/// No type is nested deeper, so a deeper list contains itself.
const MAX_DEPTH: u32 = 130;

/// `thunkit_value`.
#[repr(C)]
pub struct CValue {
    kind: c_uint,
    length: usize,
    content: Content,
}

#[repr(C)]
union Content {
    integer: i64,
    natural: u64,
    real: f64,
    pointer: *mut c_void,
}

impl CValue {
    /// # Safety
    /// The content is what the kind says.
    #[inline]
    pub unsafe fn to_rust(&self, depth: u32) -> Outcome<Value> {
        // SAFETY: as the caller promises.
        unsafe {
            Ok(match self.kind {
                VOID => Value::Void,
                INT => self.content.integer.into(),
                UINT => self.content.natural.into(),
                FLOAT => self.content.real.into(),
                POINTER => self.content.pointer.into(),
                LIST if depth < MAX_DEPTH => {
                    let list = items(self.content.pointer.cast::<Self>(), self.length, "list")?;
                    Value::List(list.iter().map(|item| item.to_rust(depth + 1)).collect::<Outcome<_>>()?)
                }
                BYTES => Value::Bytes(items(self.content.pointer.cast::<u8>(), self.length, "bytes")?.into()),
                LIST => return Err(Failure::Argument("a list is nested deeper than any type".into())),
                kind => return Err(Failure::Argument(format!("{kind} is no thunkit_value_kind"))),
            })
        }
    }

    /// `value` if it is a scalar that fits, and otherwise the bytes that it was read from.
    fn from_rust(value: Option<Value>, bytes: &[u8]) -> Self {
        let (kind, content) = match value {
            Some(Value::Void) => (VOID, Content { integer: 0 }),
            Some(Value::Bool(value)) => (INT, Content { integer: value.into() }),
            Some(Value::Int(value)) if i64::try_from(value).is_ok() => {
                (INT, Content { integer: value as i64 })
            }
            Some(Value::Int(value)) if u64::try_from(value).is_ok() => {
                (UINT, Content { natural: value as u64 })
            }
            Some(Value::Float(real)) => (FLOAT, Content { real }),
            Some(Value::Quad(wide)) if Quad::from(wide.to_f64()).to_bits() == wide.to_bits() => {
                (FLOAT, Content { real: wide.to_f64() })
            }
            Some(Value::Pointer(pointer)) => (POINTER, Content { pointer }),
            _ => (BYTES, Content { pointer: bytes.as_ptr().cast_mut().cast() }),
        };
        Self { kind, length: if kind == BYTES { bytes.len() } else { 0 }, content }
    }
}

/// Unlike the others it catches nothing, because an exception from the callee must pass.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_call_checked(
    handle: Option<&Handle>,
    function: Option<NonNull<c_void>>,
    result: *mut c_void,
    arguments: *const CValue,
    count: usize,
    error_number: *mut c_int,
) -> bool {
    /// Drops the values that have been converted.
    struct Converted<'a>(&'a mut [MaybeUninit<Value>], usize);
    impl Drop for Converted<'_> {
        fn drop(&mut self) {
            // SAFETY: that many were written.
            unsafe {
                ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr().cast::<Value>(), self.1).drop_in_place()
            }
        }
    }
    // SAFETY: the caller has that many values there, room for the result, and answers for the call.
    let call = || unsafe {
        let (caller, function) = (&given(handle, "caller")?.caller, given(function, "function")?.as_ptr());
        let (arguments, mut errno) = (items(arguments, count, "arguments")?, 0);
        let (mut stack, mut heap) = ([const { MaybeUninit::uninit() }; 64], Vec::new());
        let mut values = Converted(places(count, &mut stack, &mut heap), 0);
        for argument in arguments {
            values.0[values.1].write(argument.to_rust(0)?);
            values.1 += 1;
        }
        let values = slice::from_raw_parts(values.0.as_ptr().cast(), count);
        caller.call_into(function, values, result, (!error_number.is_null()).then_some(&mut errno))?;
        NonNull::new(error_number).inspect(|place| place.write(errno));
        Ok(())
    };
    call().map_err(record).is_ok()
}

/// # Safety
/// `start` has a value of the type.
unsafe fn bytes_of<'a>(ty: &Type, start: Option<NonNull<u8>>) -> Outcome<&'a [u8]> {
    // SAFETY: as the caller promises.
    unsafe {
        items(start.map_or(ptr::null(), |start| start.as_ptr()), ty.size() as usize, "the value's address")
    }
}

/// Lets `write` change a copy of a value's bytes, so that an error leaves them as they were.
///
/// # Safety
/// `to` has room for the type.
unsafe fn rewrite(
    ty: &Type,
    to: Option<NonNull<u8>>,
    write: impl FnOnce(&mut [u8]) -> Outcome<()>,
) -> Outcome<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let mut copy = bytes_of(ty, to)?.to_vec();
        write(&mut copy)?;
        to.inspect(|to| to.as_ptr().copy_from(copy.as_ptr(), copy.len()));
    }
    Ok(())
}

fn placed(ty: &Type, name: Option<Text<'_>>) -> Outcome<Field> {
    let (field, offset) = find(ty, name)?;
    let mut field = field.clone();
    field.offset = offset;
    Ok(field)
}

fn is_scalar(ty: &Type) -> bool {
    ty.record().is_none() && ty.elements().is_none()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_value_write(
    value: Option<&CValue>,
    ty: Option<&Type>,
    to: Option<NonNull<u8>>,
) -> bool {
    // SAFETY: the caller answers for the value, and for the room.
    checked(|| unsafe {
        let (value, ty) = (given(value, "value")?.to_rust(0)?, given(ty, "type")?);
        rewrite(ty, to, |bytes| Ok(value.write(ty, bytes)?))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_value_write_field(
    value: Option<&CValue>,
    ty: Option<&Type>,
    name: Option<Text<'_>>,
    to: Option<NonNull<u8>>,
) -> bool {
    // SAFETY: the caller answers for the value, and for the room.
    checked(|| unsafe {
        let (value, ty) = (given(value, "value")?.to_rust(0)?, given(ty, "type")?);
        rewrite(ty, to, |bytes| Ok(value.write_field(&placed(ty, name)?, bytes)?))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_value_read(
    ty: Option<&Type>,
    from: Option<NonNull<u8>>,
    out: Option<&mut MaybeUninit<CValue>>,
) -> bool {
    checked(|| {
        let ty = given(ty, "type")?;
        // SAFETY: the caller has a value of the type there.
        let bytes = unsafe { bytes_of(ty, from) }?;
        given(out, "value")?
            .write(CValue::from_rust(is_scalar(ty).then(|| Value::read(ty, bytes)).transpose()?, bytes));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_value_read_field(
    ty: Option<&Type>,
    name: Option<Text<'_>>,
    from: Option<NonNull<u8>>,
    out: Option<&mut MaybeUninit<CValue>>,
) -> bool {
    checked(|| {
        let ty = given(ty, "type")?;
        // SAFETY: the caller has a value of the type there.
        let (field, bytes) = (placed(ty, name)?, unsafe { bytes_of(ty, from) }?);
        let value = is_scalar(&field.ty).then(|| Value::read_field(&field, bytes)).transpose()?;
        given(out, "value")?
            .write(CValue::from_rust(value, &bytes[field.offset as usize..][..field.size() as usize]));
        Ok(())
    })
}
