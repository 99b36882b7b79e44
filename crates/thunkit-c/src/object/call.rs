//! Calls and casts on any object: `thunkit_virtual` and `thunkit_method_caller`.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use thunkit::object::{self, Abi, Class, MemberPointer, MethodCaller, Virtual};
use thunkit::{Signature, Target};

use super::abi;
use crate::error::{Failure, attempt, checked, given, made};
use crate::text::{Text, items, text};

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_object_delete(class: Option<&Class>, object: *mut c_void) -> bool {
    // SAFETY: the caller's object is of that class. Its destructor may throw, so that is outside `checked`.
    let outcome = class.map(|class| unsafe { object::delete(class, object) });
    checked(|| Ok(given(outcome, "class_")??))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_object_cast(
    object: *mut c_void,
    from: Option<&Class>,
    to: Option<&Class>,
    result: Option<&mut MaybeUninit<*mut c_void>>,
) -> bool {
    checked(|| {
        let from = given(from, "from")?;
        // SAFETY: the caller's object is of that class.
        let cast = unsafe {
            to.map_or_else(|| object::whole_object(object, from), |to| object::dynamic_cast(object, from, to))
        }?;
        given(result, "result")?.write(cast);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_object_type_name(object: *mut c_void, class: Option<&Class>) -> *const c_char {
    // SAFETY: the caller's object is of that class.
    attempt(|| Ok(unsafe { object::type_name(object, given(class, "class_")?) }?.as_ptr()))
        .unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_virtual_new(class: Option<&Class>, method: Option<Text<'_>>) -> Option<Box<Virtual>> {
    made(|| Ok(Virtual::new(given(class, "class_")?, &text(method, "method")?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_virtual_call(
    method: &Virtual,
    object: *mut c_void,
    result: *mut c_void,
    arguments: *const *const c_void,
) {
    // SAFETY: the caller answers for all of them.
    unsafe { thunkit_member_call(method.caller(), method.pointer(), object, result, arguments) }
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_virtual_free(_: Option<Box<Virtual>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_virtual_pointer(method: Option<&Virtual>) -> Option<&MemberPointer> {
    method.map(Virtual::pointer)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_virtual_caller(method: Option<&Virtual>) -> Option<&MethodCaller> {
    method.map(Virtual::caller)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_member_pointer_read(
    class: Option<&Class>,
    from: *const u8,
    size: usize,
    pointer: Option<&mut MaybeUninit<MemberPointer>>,
) -> bool {
    checked(|| {
        // SAFETY: the caller has that many bytes there.
        let read = MemberPointer::from_cpp(given(class, "class_")?, unsafe { items(from, size, "from") }?)?;
        given(pointer, "pointer")?.write(read);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_virtual_write_pointer(
    method: Option<&Virtual>,
    to: Option<ptr::NonNull<u8>>,
    size: usize,
) -> bool {
    checked(|| {
        let bytes = given(method, "method")?.to_cpp()?;
        if bytes.len() != size {
            return Err(Failure::Argument(format!("the pointer has {} bytes, not {size}", bytes.len())));
        }
        // SAFETY: the caller has that many bytes there.
        unsafe { given(to, "to")?.as_ptr().copy_from(bytes.as_ptr(), size) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_method_caller_new(
    signature: Option<&Signature>,
    name: Option<Text<'_>>,
) -> Option<Box<MethodCaller>> {
    made(|| {
        Ok(MethodCaller::new(abi(name)?.unwrap_or(Abi::of(Target::HOST)), given(signature, "signature")?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_member_call(
    caller: &MethodCaller,
    pointer: &MemberPointer,
    object: *mut c_void,
    result: *mut c_void,
    arguments: *const *const c_void,
) {
    // SAFETY: the caller answers for all of them, and has a pointer for each parameter.
    unsafe {
        let count = caller.signature().parameters().len();
        let arguments = if count == 0 { &[] } else { slice::from_raw_parts(arguments, count) };
        caller.call_raw(pointer, object, result, arguments)
    }
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_method_caller_free(_: Option<Box<MethodCaller>>) {}
