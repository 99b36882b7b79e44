//! What every resolver shares: leaving no trace, and dealing with a function that cannot be had.

use std::ffi::{OsStr, c_void};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use thunkit_engine::{Code, os};

use crate::Error;
use crate::error_number::keeping_errno;
use crate::poison::locked;

/// Runs a resolver's work, and puts `errno` back. A panic ends the process, but an exception passes.
pub fn unnoticed(work: impl FnOnce() -> Code) -> Code {
    struct StopPanic;
    impl Drop for StopPanic {
        fn drop(&mut self) {
            if thread::panicking() {
                os::die("thunkit: a panic cannot leave the call that binds a function\n");
            }
        }
    }
    let guard = StopPanic;
    let code = keeping_errno(work);
    mem::forget(guard);
    code
}

/// A function that was called, and cannot be had.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Missing<'a> {
    /// The library's first name, or the overlay's path.
    pub library: &'a OsStr,
    /// The function's symbol.
    pub symbol: &'a str,
    /// [`Error::Library`] or [`Error::Symbol`].
    pub error: &'a Error,
}

type Handler = Arc<dyn Fn(&Missing<'_>) -> Option<*const c_void> + Send + Sync>;

/// The user's handler for what is missing, if there is one.
pub struct Fallback(Mutex<Option<Handler>>);

impl Fallback {
    pub const fn none() -> Self {
        Self(Mutex::new(None))
    }

    pub fn set(&self, handler: impl Fn(&Missing<'_>) -> Option<*const c_void> + Send + Sync + 'static) {
        *locked(&self.0) = Some(Arc::new(handler));
    }

    /// The handler's stand-in. If there is none, it ends the process.
    pub fn stand_in(&self, library: &OsStr, symbol: &str, error: &Error) -> Code {
        let handler = locked(&self.0).clone();
        match handler.and_then(|handler| handler(&Missing { library, symbol, error })) {
            Some(function) if !function.is_null() => function.cast(),
            _ => os::die(&format!("thunkit: cannot call `{symbol}` of `{}`: {error}\n", library.display())),
        }
    }
}
