//! Tail calls from a callback's handler, through the engine.

use std::ffi::c_void;
use std::fmt;

use thunkit_engine::tail::{Refusal, Tail};
use thunkit_engine::{Handler, Prepared, arch};

use crate::callback::{Rules, Shared, answer, pointers_of};
use crate::plan::ReadyPlan;
use crate::{Callback, Caller, Error, Signature, Value, ValueError};

/// A handler in C's style that may name a tail call: `handler(signature, result, arguments, data, tail)`.
pub type RawTailHandler =
    unsafe extern "C-unwind" fn(&Signature, *mut c_void, *mut *mut c_void, *mut c_void, &mut TailCall);

/// Lets a callback's handler name a function to jump to once it has returned.
///
/// That function has the callback's convention and result type, and returns straight to the callback's caller.
/// If it needs more stack arguments than that caller gave, one frame stays for the whole chain to use.
/// Naming a call copies its arguments, and allocates if they take more than 1 KiB of stack.
pub struct TailCall {
    tail: *mut Tail,
    own: ReadyPlan,
    result: *mut c_void,
}

impl TailCall {
    /// Names a call as [`Caller::call_raw`] would make it, in place of any that was named before.
    ///
    /// # Safety
    /// As for that, once the handler has returned: nothing that it uses is in the handler's frame, or is
    /// an argument of an earlier call of the chain. `self` has not been swapped with another handler's.
    #[inline]
    pub unsafe fn call_raw(
        &mut self,
        caller: &Caller,
        target: *const c_void,
        arguments: &[*const c_void],
    ) -> Result<(), Error> {
        debug_assert_eq!(arguments.len(), caller.signature().parameters().len());
        // SAFETY: as the caller promises.
        unsafe { self.name(caller, caller.plan.get(), target, arguments.as_ptr()) }
    }

    /// Names a call as [`Caller::call`] would make it. Text is an error, since it would be freed too soon.
    ///
    /// # Safety
    /// As for [`Self::call_raw`].
    pub unsafe fn call(
        &mut self,
        caller: &Caller,
        target: *const c_void,
        arguments: &[Value],
    ) -> Result<(), Error> {
        let types =
            caller.signature().parameters().iter().map(|it| Some(&it.ty)).chain(std::iter::repeat(None));
        let lends = |(value, ty): (&Value, Option<_>)| {
            ty.map_or(value.has_text(), |ty| crate::callback::lends_text(value, ty))
        };
        if let Some(index) = arguments.iter().zip(types).position(lends) {
            let error =
                ValueError::wrong_type("text would be freed before a tail call; use a pointer".into());
            return Err(error.within(format_args!("argument {}", index + 1)).into());
        }
        // SAFETY: as the caller promises.
        caller.with_converted(arguments, |plan, _, pointers| unsafe {
            self.name(caller, plan, target, pointers.as_ptr().cast())
        })
    }

    /// # Safety
    /// As for [`Self::call_raw`].
    #[inline]
    unsafe fn name(
        &mut self,
        caller: &Caller,
        plan: &Prepared,
        target: *const c_void,
        arguments: *const *const c_void,
    ) -> Result<(), Error> {
        #[cold]
        fn refused(refusal: Option<Refusal>, signature: &Signature) -> Error {
            match refusal {
                None => Error::null(signature),
                Some(Refusal::NoMemory) => Error::Exhausted,
                Some(Refusal::Result) => Error::Unsupported(format!(
                    "a tail call needs the callback's own result type, and `{signature}` has another"
                )),
                Some(Refusal::Convention) => Error::Unsupported(format!(
                    "a tail call needs the callback's own convention, and `{signature}` has another; call it through an adapter"
                )),
            }
        }
        if target.is_null() {
            return Err(refused(None, caller.signature()));
        }
        // SAFETY: as the caller promises. A `TailCall` exists only while its handler runs.
        unsafe { Tail::name(self.tail, self.own.get(), plan, target.cast(), self.result, arguments) }
            .map_err(|refusal| refused(Some(refusal), caller.signature()))
    }
}

impl fmt::Debug for TailCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("TailCall").finish_non_exhaustive()
    }
}

impl Callback {
    /// [`Self::new`], whose handler may name a tail call. If it does, the value that it returns is ignored.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
    /// use thunkit::{Callback, Caller, Signature, Value};
    ///
    /// # fn main() -> Result<(), thunkit::Error> {
    /// static SUM: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
    /// let signature = Signature::parse("int64_t sum(int64_t count, int64_t total)")?;
    /// let caller = Caller::new(signature.clone())?;
    /// let sum = Callback::with_tail_calls(signature.clone(), move |arguments, tail| match *arguments {
    ///     [Value::Int(0), ref total] => total.clone(),
    ///     [Value::Int(count), Value::Int(total)] => {
    ///         // SAFETY: the target is this callback.
    ///         unsafe { tail.call(&caller, SUM.load(Relaxed), &[(count - 1).into(), (total + count).into()]) }.unwrap();
    ///         Value::Void
    ///     }
    ///     _ => unreachable!(),
    /// })?;
    /// SUM.store(sum.address().cast_mut(), Relaxed);
    /// // SAFETY: the callback has that signature.
    /// let total = unsafe { Caller::new(signature)?.call(sum.address(), &[100_000.into(), 0.into()]) }?;
    /// assert_eq!(total, Value::Int(5_000_050_000));
    /// # Ok(()) }
    /// ```
    pub fn with_tail_calls<F: Fn(&[Value], &mut TailCall) -> Value + Send + Sync + 'static>(
        signature: Signature,
        handler: F,
    ) -> Result<Self, Error> {
        let shared = std::sync::Arc::new((signature.clone(), Rules::of(&signature), handler));
        Self::raw_with_tail_calls(signature, move |result, pointers, tail| {
            let (signature, rules, handler) = &*shared.clone();
            // The handler may leave another `TailCall` in the place of its own.
            let own = tail.tail;
            // SAFETY: the engine passes a pointer to each argument and memory for the result, and the handler is running.
            unsafe {
                answer(signature, rules, result, pointers, |values| {
                    Some(handler(values, tail)).filter(|_| !Tail::is_named(own))
                })
            }
        })
    }

    /// [`Self::raw`], whose handler may name a tail call in place of storing a result.
    pub fn raw_with_tail_calls<F>(signature: Signature, handler: F) -> Result<Self, Error>
    where
        F: Fn(*mut c_void, &[*mut c_void], &mut TailCall) + Send + Sync + 'static,
    {
        /// It is `"C"`, and not `"C-unwind"`, so that a panic stops here.
        unsafe extern "C" fn enter<F: Fn(*mut c_void, &[*mut c_void], &mut TailCall)>(
            signature: &Signature,
            result: *mut c_void,
            pointers: *mut *mut c_void,
            handler: &F,
            tail: &mut TailCall,
        ) {
            // SAFETY: the engine made the pointers.
            handler(result, unsafe { pointers_of(signature, pointers) }, tail)
        }
        // SAFETY: a `"C"` function can be called as `"C-unwind"`, and this one suits its data.
        Self::owning(handler, |data| unsafe {
            Self::from_handler_with_tail_calls(
                signature,
                std::mem::transmute::<*const (), RawTailHandler>(enter::<F> as *const ()),
                data,
            )
        })
    }

    /// [`Self::from_handler`], whose handler may name a tail call in place of storing a result.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn from_handler_with_tail_calls(
        signature: Signature,
        handler: RawTailHandler,
        data: *mut c_void,
    ) -> Result<Self, Error> {
        /// Takes back a named call when an exception leaves the handler.
        struct Forget(*mut Tail);
        impl Drop for Forget {
            fn drop(&mut self) {
                // SAFETY: the frame is still there.
                unsafe { Tail::forget(self.0) }
            }
        }
        unsafe extern "C-unwind" fn enter(
            shared: *mut c_void,
            result: *mut c_void,
            pointers: *mut *mut c_void,
            tail: *mut c_void,
        ) {
            // SAFETY: the context is a `Shared` with such a handler, and this frame passes a `Tail`.
            unsafe {
                let (shared, tail) = (&*shared.cast::<Shared>(), tail.cast::<Tail>());
                let (guard, mut call) = (Forget(tail), TailCall { tail, own: shared.plan.clone(), result });
                shared.tail_handler.unwrap_unchecked()(
                    &shared.signature,
                    result,
                    pointers,
                    (*tail).data,
                    &mut call,
                );
                std::mem::forget(guard);
            }
        }
        let frame = arch::tail_frame(signature.convention());
        // SAFETY: as the caller promises, and `enter` suits the frame.
        unsafe { Self::in_frame(frame, signature, enter as Handler, data, Some(handler)) }
    }
}
