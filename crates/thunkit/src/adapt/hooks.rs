//! Hooks, and what they see of a call.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use crate::callback::lends_text;
use crate::{Error, RawHandler, Signature, Type, Value, ValueError};

pub(super) type Closure = Arc<dyn Fn(&mut Invocation<'_>) + Send + Sync>;

/// For before the target, after it, and an exception.
#[derive(Clone)]
pub(super) enum Hooks {
    Raw([Option<RawHandler>; 3], *mut c_void),
    Closures(Box<[Option<Closure>; 3]>),
}

impl Hooks {
    pub fn set_closure(&mut self, which: usize, closure: Closure) {
        let mut closures =
            if let Self::Closures(closures) = self { closures.clone() } else { Box::default() };
        closures[which] = Some(closure);
        *self = Self::Closures(closures);
    }

    /// The handlers, and their data, which lives as long as `self`.
    pub fn handlers(&self) -> ([Option<RawHandler>; 3], *mut c_void) {
        /// It is `"C"`, and not `"C-unwind"`, so that a panic stops here.
        unsafe extern "C" fn enter<const WHICH: usize>(
            signature: &Signature,
            result: Option<NonNull<u8>>,
            arguments: *const *mut u8,
            closures: &[Option<Closure>; 3],
        ) {
            // SAFETY: the array starts with a pointer for each of the target's parameters.
            let arguments = unsafe { slice::from_raw_parts(arguments, signature.parameters().len()) };
            if let Some(closure) = &closures[WHICH] {
                closure(&mut Invocation { signature, result, arguments });
            }
        }
        match self {
            Self::Raw(handlers, data) => (*handlers, *data),
            Self::Closures(closures) => {
                let entries = [enter::<0> as *const (), enter::<1> as *const (), enter::<2> as *const ()];
                // SAFETY: a `"C"` function can be called as `"C-unwind"`, and all its parameters are pointers.
                let handler =
                    |which: usize| unsafe { std::mem::transmute::<*const (), RawHandler>(entries[which]) };
                let handlers = std::array::from_fn(|which| closures[which].is_some().then(|| handler(which)));
                (handlers, ptr::from_ref(&**closures).cast_mut().cast())
            }
        }
    }
}

/// One call of an adapter's target, as a hook sees it.
#[derive(Debug)]
pub struct Invocation<'a> {
    signature: &'a Signature,
    result: Option<NonNull<u8>>,
    arguments: &'a [*mut u8],
}

impl Invocation<'_> {
    /// The target's signature.
    pub fn signature(&self) -> &Signature {
        self.signature
    }

    /// The target's argument at an index.
    ///
    /// # Panics
    /// If it has none there, as do the other methods.
    pub fn argument(&self, index: usize) -> Value {
        // SAFETY: it points to a value of the parameter's type.
        unsafe { Value::read_from(&self.signature.parameters()[index].ty, self.arguments[index]) }
    }

    /// Changes an argument. Text is an error, since it would be freed before the target runs.
    pub fn set_argument(&mut self, index: usize, value: impl Into<Value>) -> Result<(), Error> {
        let parameter = &self.signature.parameters()[index];
        // SAFETY: it points to a value of the parameter's type.
        Ok(unsafe { store(&value.into(), &parameter.ty, self.arguments[index]) }
            .map_err(|error| error.within(parameter.describe(index)))?)
    }

    /// The address of an argument.
    #[inline]
    pub fn argument_address(&self, index: usize) -> *mut c_void {
        self.arguments[index].cast()
    }

    /// The target's result, or [`Value::Void`] if it has not returned.
    pub fn result(&self) -> Value {
        // SAFETY: it points to a value of the result's type.
        self.result.map_or(Value::Void, |result| unsafe {
            Value::read_from(self.signature.result(), result.as_ptr())
        })
    }

    /// Changes the result. It is an error if the target has not returned.
    pub fn set_result(&mut self, value: impl Into<Value>) -> Result<(), Error> {
        let result = self
            .result
            .ok_or_else(|| ValueError::wrong_type("only the hook after the target has a result".into()))?;
        // SAFETY: it points to a value of the result's type.
        Ok(unsafe { store(&value.into(), self.signature.result(), result.as_ptr()) }
            .map_err(|error| error.within("the result"))?)
    }

    /// The address of the result, or null if the target has not returned.
    #[inline]
    pub fn result_address(&self) -> *mut c_void {
        self.result.map_or(ptr::null_mut(), |result| result.as_ptr().cast())
    }
}

/// Replaces a value, or leaves it whole.
///
/// # Safety
/// `to` has room for the type.
unsafe fn store(value: &Value, ty: &Type, to: *mut u8) -> Result<(), ValueError> {
    if lends_text(value, ty) {
        return Err(ValueError::wrong_type("text would be freed at once; use a pointer".into()));
    }
    let (mut stack, mut heap) = ([std::mem::MaybeUninit::uninit(); 64], Vec::<u8>::new());
    let bytes = crate::checked::places(ty.size() as usize, &mut stack, &mut heap);
    // SAFETY: both have the type's size.
    unsafe {
        value
            .write_to(ty, bytes.as_mut_ptr().cast())
            .map(|()| to.copy_from(bytes.as_ptr().cast(), bytes.len()))
    }
}
