//! `libthunkit`. `include/thunkit.h` documents each function, and what it asks of its caller.
//!
//! A C pointer that may be null is an `Option` of a reference or a `Box` here.

mod adapt;
mod call;
mod closure;
mod declarations;
mod error;
mod lazy;
mod link;
mod nested;
mod object;
#[cfg(target_os = "linux")]
mod remote;
mod signature;
mod text;
mod types;
mod value;

use std::ffi::c_char;

use thunkit::engine;

/// `thunkit_counters`.
#[repr(C)]
struct Counters(u64, u64, u64);

#[unsafe(no_mangle)]
extern "C" fn thunkit_read_counters() -> Counters {
    let counters = engine::counters();
    Counters(counters.seen, counters.compiled, counters.refused)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_reserve_callback_slots(count: usize) -> bool {
    error::checked(|| Ok(engine::reserve_callback_slots(count)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_reserve_slots(count: usize) -> bool {
    error::checked(|| Ok(engine::reserve_slots(count)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_freeze() {
    engine::freeze();
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
