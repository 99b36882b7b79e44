//! The `LD_AUDIT` module of `thunkit run` (see `rtld-audit(7)`).
//!
//! The dynamic loader shows it each library name before searching, ahead of any `RPATH`. It swaps exactly
//! `libffi.so.8` for the drop-in, so a private copy under another name or path is left alone. It links to
//! nothing: a module with dependencies would bring a second C library into every process.

#![no_std]
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod loaded;
mod nested;

use core::ffi::{c_char, c_uint};

// The libraries' paths. The command writes them over these placeholders when it unpacks the module.
static mut DROP_IN: [u8; 256] = [b'@'; 256];
static mut LIBTHUNKIT: [u8; 256] = [b'%'; 256];

/// The name is as the program gave it, not a guess along the search path.
const LA_SER_ORIG: c_uint = 1;

/// Whether a C string is `expected`, which ends with a NUL.
///
/// # Safety
/// `text` is a C string.
unsafe fn is(text: *const c_char, expected: &[u8]) -> bool {
    // SAFETY: the comparison stops at the first difference, so at the text's end at the latest.
    expected.iter().enumerate().all(|(at, &byte)| unsafe { *text.cast::<u8>().add(at) } == byte)
}

#[unsafe(no_mangle)]
extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, step: c_uint) -> *const c_char {
    // SAFETY: as the caller promises.
    if step == LA_SER_ORIG && unsafe { is(name, b"libffi.so.8\0") } {
        (&raw const DROP_IN).cast()
    } else {
        name
    }
}
