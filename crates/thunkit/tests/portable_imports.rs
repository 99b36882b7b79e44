//! The import macro on every platform, with no C compiler. It is a program of its own, so nothing else has bound
//! these functions.

use std::ffi::{c_char, c_int};

thunkit::link::imports! {
    static C = ["libc.so.6", "msvcrt"];
    unsafe extern "C" {
        safe fn abs(number: c_int) -> c_int;
        fn sprintf(buffer: *mut u8, format: *const c_char, ...) -> c_int;
    }
}

#[test]
fn a_first_call_may_be_variadic_and_keeps_the_last_error() {
    let mut buffer = [0; 16];
    assert!(std::fs::metadata("no such file").is_err() && !C.is_loaded());
    let before = std::io::Error::last_os_error().raw_os_error();
    assert_eq!((abs(-3), std::io::Error::last_os_error().raw_os_error()), (3, before));
    // SAFETY: the buffer has room, and the format suits the arguments.
    let len = unsafe { sprintf(buffer.as_mut_ptr(), c"%.1f %d %.1f %d".as_ptr(), 0.5, 1, 2.5, 3) };
    assert_eq!(&buffer[..len as usize], b"0.5 1 2.5 3");
}
