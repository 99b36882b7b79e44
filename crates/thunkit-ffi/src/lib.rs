//! The drop-in `libffi.so.8`. `include/ffi.h` documents its interface, and `libffi.map` lists it.
//!
//! Every exported function asks of its caller what libffi's does.

#![no_std]
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod call;
mod cif;
mod closure;
mod memo;
mod raw;
mod stats;
mod types;
mod view;

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;

use core::ffi::{c_char, c_uint, c_ulong};

/// `ffi_status`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
enum Status {
    Ok,
    BadTypedef,
    BadAbi,
    BadArgtype,
}

impl<T> From<Result<T, Status>> for Status {
    fn from(outcome: Result<T, Status>) -> Self {
        outcome.err().unwrap_or(Status::Ok)
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    // A program may clear its environment, or be in a signal handler, by the time of its first call.
    extern "C" fn read_environment() {
        thunkit_engine::Tier::current();
        stats::attach();
    }
    read_environment
};

/// The libffi whose interface this is.
#[unsafe(no_mangle)]
extern "C" fn ffi_get_version() -> *const c_char {
    c"3.8.0".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ffi_get_version_number() -> c_ulong {
    30800
}

#[unsafe(no_mangle)]
extern "C" fn ffi_get_default_abi() -> c_uint {
    arch::DEFAULT_ABI
}

#[unsafe(no_mangle)]
extern "C" fn ffi_get_closure_size() -> usize {
    size_of::<thunkit_engine::Closure>()
}
