//! Windows has two error numbers: the C library's `errno`, and what `GetLastError` gives.

use std::ffi::c_int;

unsafe extern "C" {
    safe fn _errno() -> *mut c_int;
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: it is this thread's own word.
    let (last_error, before) = (errno::errno(), unsafe { *_errno() });
    let outcome = work();
    // SAFETY: as above.
    unsafe { *_errno() = before };
    errno::set_errno(last_error);
    outcome
}
