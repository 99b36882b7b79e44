//! `thunkit_caller` and `thunkit_callback`.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::slice;

use thunkit::tail::{RawTailHandler, TailCall};
use thunkit::{Callback, Caller, RawHandler, Signature, Type, VaList};
use thunkit_engine::{Prepared, call_frame};

use crate::error::{Failure, checked, given, made};
use crate::text::items;

/// `thunkit_caller`.
#[repr(C)]
pub struct Handle {
    /// The caller's plan, which does not move with it.
    plan: *const Prepared,
    pub caller: Caller,
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_caller_new(signature: Option<&Signature>) -> Option<Box<Handle>> {
    made(|| {
        Ok(Caller::new(given(signature, "signature")?.clone())
            .map(|caller| Handle { plan: caller.plan().get(), caller })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_caller_compile(handle: Option<&Handle>) -> bool {
    handle.is_some_and(|handle| handle.caller.compile())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_caller_free(_: Option<Box<Handle>>) {}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_call(
    handle: &Handle,
    function: *const c_void,
    result: *mut c_void,
    arguments: *const *const c_void,
) {
    call_frame!(through_handle)
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_call_errno(
    handle: &Handle,
    function: *const c_void,
    result: *mut c_void,
    arguments: Option<NonNull<*const c_void>>,
) -> c_int {
    let (start, count) =
        (arguments.unwrap_or(NonNull::dangling()), handle.caller.signature().parameters().len());
    // SAFETY: the caller promises what `call_raw` asks.
    unsafe {
        handle.caller.call_raw_with_errno(function, result, slice::from_raw_parts(start.as_ptr(), count))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_callback_new(
    signature: Option<&Signature>,
    handler: Option<RawHandler>,
    data: *mut c_void,
) -> Option<Box<Callback>> {
    made(|| {
        let (signature, handler) = (given(signature, "signature")?.clone(), given(handler, "handler")?);
        // SAFETY: the caller answers for the handler.
        Ok(unsafe { Callback::from_handler(signature, handler, data) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_callback_new_with_tail_calls(
    signature: Option<&Signature>,
    handler: Option<RawTailHandler>,
    data: *mut c_void,
) -> Option<Box<Callback>> {
    made(|| {
        let (signature, handler) = (given(signature, "signature")?.clone(), given(handler, "handler")?);
        // SAFETY: the caller answers for the handler.
        Ok(unsafe { Callback::from_handler_with_tail_calls(signature, handler, data) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_tail_call(
    tail: Option<&mut TailCall>,
    handle: Option<&Handle>,
    function: *const c_void,
    arguments: *const *const c_void,
) -> bool {
    checked(|| {
        let (tail, caller) = (given(tail, "tail")?, &given(handle, "caller")?.caller);
        // SAFETY: the caller promises what `call_raw` asks.
        Ok(unsafe {
            tail.call_raw(
                caller,
                function,
                items(arguments, caller.signature().parameters().len(), "arguments")?,
            )
        }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_callback_function(callback: Option<&Callback>) -> *const c_void {
    callback.map_or(ptr::null(), Callback::address)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_callback_compile(callback: Option<&Callback>) -> bool {
    callback.is_some_and(Callback::compile)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_callback_free(_: Option<Box<Callback>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_va_arg(
    signature: Option<&Signature>,
    list: Option<NonNull<c_void>>,
    ty: Option<&Type>,
    to: Option<NonNull<c_void>>,
) -> bool {
    checked(|| {
        let (signature, ty) = (given(signature, "signature")?, given(ty, "type")?);
        if let Some(promoted) = signature.promoted(ty) {
            return Err(Failure::Argument(format!(
                "C passes a variadic `{ty}` as `{promoted}`; use that type"
            )));
        }
        // SAFETY: the caller promises that the list's next argument has the type.
        unsafe {
            VaList::next_raw(
                signature.convention(),
                given(list, "list")?.as_ptr(),
                ty,
                given(to, "to")?.as_ptr(),
            )
        };
        Ok(())
    })
}
