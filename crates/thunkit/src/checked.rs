//! Calls with [`Value`]s.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::slice;

use thunkit_abi::{MAX_ARGUMENTS, MAX_VALUE_BYTES, Plan, Role};
use thunkit_engine::{Prepared, arch};

use crate::error_number::capturing_errno;
use crate::plan::ReadyPlan;
use crate::value::Quick;
use crate::{Basic, Caller, Error, Signature, Target, Type, Value, ValueError};

/// The most arguments, and the most bytes of converted values, that stay on the stack.
const ARGUMENTS_ON_STACK: usize = 64;
const BYTES_ON_STACK: usize = 2048;

/// What a [`Caller`] works out ahead of its checked calls.
pub(crate) struct Rules {
    /// For each parameter, its type and the offset of its memory for a converted value.
    parameters: Box<[(Quick, usize)]>,
    /// The result's memory is at offset 0.
    result: Quick,
    len: usize,
    align: usize,
    /// The number of values that the quick way takes, which is none at all if they do not fit the stack.
    quick_count: usize,
}

impl Rules {
    pub fn new(signature: &Signature) -> Self {
        let (mut len, mut align) = (0_usize, 16);
        let mut place = |ty: &Type| {
            let own = ty.align() as usize;
            let offset = len.next_multiple_of(own);
            (len, align) = (offset + ty.size() as usize, align.max(own));
            (Quick::of(ty), offset)
        };
        let result = place(signature.result()).0;
        let parameters: Box<[_]> =
            signature.parameters().iter().map(|parameter| place(&parameter.ty)).collect();
        let fits_stack = parameters.len() <= ARGUMENTS_ON_STACK && len <= BYTES_ON_STACK && align == 16;
        Self {
            quick_count: if fits_stack && !has_union(signature.result()) {
                parameters.len()
            } else {
                usize::MAX
            },
            parameters,
            result,
            len,
            align,
        }
    }
}

/// A union is read as bytes, and a call may not write them all.
fn has_union(ty: &Type) -> bool {
    ty.elements().is_some_and(|(element, _)| has_union(element))
        || ty.record().is_some_and(|it| it.is_union() || it.fields().iter().any(|field| has_union(&field.ty)))
}

/// `len` places on the stack if they fit, and otherwise in `heap`.
pub fn places<'a, T, const N: usize>(
    len: usize,
    stack: &'a mut [MaybeUninit<T>; N],
    heap: &'a mut Vec<T>,
) -> &'a mut [MaybeUninit<T>] {
    if len <= N {
        return &mut stack[..len];
    }
    heap.reserve_exact(len);
    &mut heap.spare_capacity_mut()[..len]
}

impl Caller {
    /// # Safety
    /// `bytes` has the result.
    #[inline(always)]
    pub(crate) unsafe fn read_result(&self, bytes: *const u8) -> Result<Value, Error> {
        // SAFETY: as the caller promises.
        unsafe { self.rules.result.read(self.signature.result(), bytes, Ok) }
    }

    /// Makes a call, and lets `take` have the address of the result's bytes.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[inline(always)]
    pub(crate) unsafe fn call_checked<R>(
        &self,
        target: *const c_void,
        values: &[Value],
        errno: Option<&mut i32>,
        take: impl FnOnce(*const u8) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mut pointers = [MaybeUninit::uninit(); ARGUMENTS_ON_STACK];
        let mut memory = [MaybeUninit::<u128>::uninit(); BYTES_ON_STACK / 16];
        let memory = memory.as_mut_ptr().cast::<u8>();
        // SAFETY: as the caller promises. The count says that the arrays are as large as the rules ask.
        unsafe {
            if values.len() != self.rules.quick_count {
                return self.call_slowly(target, values, errno, take);
            }
            for (index, value) in values.iter().enumerate() {
                let (quick, offset) = self.rules.parameters.get_unchecked(index);
                match quick.lend(value, || memory.add(*offset)) {
                    Some(pointer) => pointers.get_unchecked_mut(index).write(pointer),
                    None => return self.call_slowly(target, values, errno, take),
                };
            }
            enter(self.plan.get(), target, memory, &pointers, errno);
        }
        take(memory)
    }

    /// A call that is large or variadic, returns a union, or has a value that is unusual or wrong.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[cold]
    unsafe fn call_slowly<R>(
        &self,
        target: *const c_void,
        values: &[Value],
        errno: Option<&mut i32>,
        take: impl FnOnce(*const u8) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.with_converted(values, |plan, result, pointers| {
            // SAFETY: as the caller promises.
            unsafe { enter(plan, target, result, pointers, errno) };
            take(result)
        })
    }

    /// Converts any values, and lends `call` their plan, zeroed memory for the result, and pointers to them.
    pub(crate) fn with_converted<R>(
        &self,
        values: &[Value],
        call: impl FnOnce(&Prepared, *mut u8, &[MaybeUninit<*const c_void>]) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let Rules { len, align, .. } = self.rules;
        let tail = self.tail(values)?;
        let (mut stack, mut heap) = ([MaybeUninit::uninit(); BYTES_ON_STACK], Vec::<u8>::new());
        if len + align > BYTES_ON_STACK {
            heap.try_reserve_exact(len + align)?;
        }
        let memory =
            places(len + align, &mut stack, &mut heap).as_mut_ptr().map_addr(|at| at.next_multiple_of(align));
        let (mut stack, mut heap) = ([MaybeUninit::uninit(); ARGUMENTS_ON_STACK], Vec::new());
        let pointers = places(values.len(), &mut stack, &mut heap);
        let named = self.rules.parameters.iter().zip(self.signature.parameters());
        for (index, ((quick, offset), parameter)) in named.enumerate() {
            // SAFETY: the rules gave the parameter room at that offset.
            unsafe {
                let (value, spare) = (&values[index], memory.cast::<u8>().add(*offset));
                let converted = || value.write_to(&parameter.ty, spare).map(|()| spare.cast_const().cast());
                let pointer = quick.lend(value, || spare).map_or_else(converted, Ok);
                pointers[index].write(pointer.map_err(|error| error.within(parameter.describe(index)))?);
            }
        }
        let (mut stack, mut heap) = ([MaybeUninit::uninit(); ARGUMENTS_ON_STACK], Vec::new());
        let spare = places(tail.len(), &mut stack, &mut heap);
        let longer = (!tail.is_empty()).then(|| self.plan_tail(tail, spare, pointers)).transpose()?;
        // SAFETY: the result's memory comes first.
        unsafe { memory.write_bytes(0, self.signature.result().size() as usize) };
        call(longer.as_ref().unwrap_or(&self.plan).get(), memory.cast(), pointers)
    }

    /// Converts variadic values into `spare`, sets the last pointers, and gives the plan of the whole call.
    fn plan_tail(
        &self,
        tail: &[Value],
        spare: &mut [MaybeUninit<u128>],
        pointers: &mut [MaybeUninit<*const c_void>],
    ) -> Result<ReadyPlan, Error> {
        let (mut stack, mut heap) = ([MaybeUninit::uninit(); ARGUMENTS_ON_STACK], Vec::new());
        let (shapes, own) = (places(pointers.len(), &mut stack, &mut heap), self.plan.get().plan());
        shapes.iter_mut().zip(own.arguments.clone()).for_each(|(place, shape)| _ = place.write(shape));
        for (index, (value, spare)) in (own.arguments.len()..).zip(tail.iter().zip(spare)) {
            let within = |error: ValueError| error.within(format_args!("argument {}", index + 1));
            let ty = variadic_type(value).map_err(within)?;
            // SAFETY: no such type has more than 16 bytes.
            unsafe { value.write_to(ty, spare.as_mut_ptr().cast()) }.map_err(within)?;
            pointers[index].write(spare.as_ptr().cast());
            shapes[index].write(own.convention.shape(ty, Role::Variadic));
        }
        // SAFETY: they were all just written.
        let arguments =
            unsafe { slice::from_raw_parts(shapes.as_ptr().cast(), shapes.len()) }.iter().copied();
        let plan = Plan { convention: own.convention, result: own.result, arguments };
        if !plan.is_within_limits() {
            return Err(Error::Count(format!(
                "a call has at most {MAX_ARGUMENTS} arguments, of {MAX_VALUE_BYTES} bytes in all"
            )));
        }
        Ok(ReadyPlan::new(&plan))
    }

    /// The values that match `...`.
    fn tail<'a>(&self, values: &'a [Value]) -> Result<&'a [Value], Error> {
        let (signature, wanted) = (&self.signature, self.rules.parameters.len());
        let takes_more = signature.is_variadic() && signature.named_parameters().len() == wanted;
        values.get(wanted..).filter(|tail| takes_more || tail.is_empty()).ok_or_else(|| {
            let (least, plural) =
                (if takes_more { "at least " } else { "" }, if wanted == 1 { "" } else { "s" });
            Error::Count(format!(
                "`{signature}` takes {least}{wanted} argument{plural}, but got {}",
                values.len()
            ))
        })
    }
}

/// # Safety
/// As for [`arch::call`].
#[inline(always)]
unsafe fn enter(
    plan: &Prepared,
    target: *const c_void,
    result: *mut u8,
    pointers: &[MaybeUninit<*const c_void>],
    errno: Option<&mut i32>,
) {
    // SAFETY: as the caller promises.
    let call = || unsafe { arch::call(plan, target.cast(), result.cast(), pointers.as_ptr().cast()) };
    match errno {
        Some(errno) => *errno = capturing_errno(call),
        None => call(),
    }
}

/// The type that a value has when no parameter gives it one.
fn variadic_type(value: &Value) -> Result<&'static Type, ValueError> {
    macro_rules! basic {
        ($name:ident) => {{
            static TYPE: Type = Target::HOST.basic(Basic::$name);
            &TYPE
        }};
    }
    Ok(match *value {
        Value::Bool(_) => basic!(Int),
        Value::Int(value) if i32::try_from(value).is_ok() => basic!(Int),
        Value::Int(value) if value < 0 || i64::try_from(value).is_ok() => basic!(LongLong),
        Value::Int(_) | Value::UInt(_) => basic!(UnsignedLongLong),
        Value::Float(_) => basic!(Double),
        Value::Quad(_) => basic!(LongDouble),
        Value::Pointer(_) | Value::Text(_) => &crate::repr_c::VOID_POINTER,
        _ => {
            let message =
                format!("{} has no type of its own; use `with_variadic_arguments`", value.describe());
            return Err(ValueError::wrong_type(message));
        }
    })
}
