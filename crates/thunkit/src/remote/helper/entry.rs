//! How a process becomes the helper.
//!
//! Any program or library that contains this code can be the helper for its own architecture, by a constructor
//! that runs before its others. What asks for that is a sole [`ARGUMENT`], because an argument is not inherited:
//! a runner, and whatever a runner or an earlier constructor starts, have the same environment and files.
//! A process that was asked never reaches `main`, which might open a remote library in its turn.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, ptr};

use super::{give_up, start};
use crate::remote::process::is_privileged;
use crate::remote::wire::{ARGUMENT, VARIABLE};

/// It is not `#[used]`, so a program that opens no remote library can do without it.
#[unsafe(link_section = ".init_array.00100")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *mut c_char) = serve_if_asked;
static HAS_LOOKED: AtomicBool = AtomicBool::new(false);

/// The constructor's address, if it is known to run. A call of this keeps it in the program.
#[doc(hidden)]
pub fn constructor() -> Option<usize> {
    // SAFETY: it is an ordinary static.
    let address = unsafe { ptr::read_volatile(&raw const CONSTRUCTOR) } as usize;
    HAS_LOOKED.load(Ordering::Relaxed).then_some(address)
}

/// # Safety
/// Under glibc, which alone passes them, the two are `main`'s.
unsafe extern "C" fn serve_if_asked(count: c_int, arguments: *const *mut c_char) {
    if !cfg!(target_env = "gnu") {
        return;
    }
    HAS_LOOKED.store(true, Ordering::Relaxed);
    // SAFETY: there are that many, and each is a string that can be written, or is null if the program made it so.
    unsafe {
        let word = if count == 2 { *arguments.add(1) } else { ptr::null_mut() };
        if word.is_null() || CStr::from_ptr(word).to_bytes() != ARGUMENT.as_bytes() {
            return;
        }
        // The remote library may contain thunkit too, and its constructors get the same arguments.
        word.write_bytes(0, ARGUMENT.len());
    }
    if is_privileged() {
        give_up("a privileged program cannot be a helper");
    }
    env::var(VARIABLE).ok().and_then(|files| start(&files));
    give_up(&format!("cannot start; a runner must pass on {VARIABLE}, and the files that it names"));
}
