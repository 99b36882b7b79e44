//! Each thread's last error.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use thunkit::Error;

/// `thunkit_error`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum Code {
    Ok,
    Parse,
    Type,
    Header,
    Library,
    Symbol,
    Unsupported,
    Count,
    Value,
    Exhausted,
    Argument,
    Helper,
    Force,
}

pub enum Failure {
    Thunkit(Error),
    /// An argument that is wrong in this way.
    Argument(String),
    /// Why a delayed value cannot be forced.
    Force(String),
    /// The argument of this name is null, perhaps because the call that made it failed.
    Null(&'static str),
}

pub type Outcome<T> = Result<T, Failure>;

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Thunkit(error.into())
    }
}

pub fn given<T>(argument: Option<T>, name: &'static str) -> Outcome<T> {
    argument.ok_or(Failure::Null(name))
}

pub fn not_null<T>(address: *const T, name: &'static str) -> Outcome<*const T> {
    given((!address.is_null()).then_some(address), name)
}

thread_local! {
    static LAST: RefCell<(Code, CString)> = RefCell::new((Code::Ok, c"no error".into()));
    /// The failure that the last one goes back to, until the program asks for the code or the message.
    static UNREAD: RefCell<Option<(Code, String)>> = const { RefCell::new(None) };
}

/// Keeps a failure for `thunkit_error_message`.
#[cold]
pub fn record(failure: Failure) {
    let (code, message) = match failure {
        // The call that should have made the argument is the likely cause, unless its failure was seen to.
        Failure::Null(name) => match UNREAD.try_with(RefCell::take).ok().flatten() {
            Some(cause) => cause,
            None => (Code::Argument, format!("`{name}` is NULL")),
        },
        Failure::Argument(message) => (Code::Argument, message),
        Failure::Force(message) => (Code::Force, message),
        Failure::Thunkit(error) => {
            let code = match error {
                Error::Parse(_) => Code::Parse,
                Error::Type(_) => Code::Type,
                Error::Header(_) => Code::Header,
                Error::Library(_) => Code::Library,
                Error::Symbol(_) => Code::Symbol,
                Error::Argument(_) => Code::Argument,
                Error::Count(_) => Code::Count,
                Error::Value(_) => Code::Value,
                Error::Exhausted => Code::Exhausted,
                Error::Helper(_) => Code::Helper,
                _ => Code::Unsupported,
            };
            (code, error.to_string())
        }
    };
    // A thread that is ending has nowhere to keep it.
    let _ = UNREAD.try_with(|unread| unread.replace(Some((code, message.clone()))));
    let _ = LAST
        .try_with(|last| last.replace((code, CString::new(message.replace('\0', " ")).unwrap_or_default())));
}

/// Runs the body of a function that can fail. A panic is a failure too.
pub fn attempt<T>(body: impl FnOnce() -> Outcome<T>) -> Option<T> {
    let bug =
        |_| Err(Error::Unsupported("thunkit has a bug; its message is on standard error".into()).into());
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(bug).map_err(record).ok()
}

/// The same, for a function that makes an object.
pub fn made<T>(body: impl FnOnce() -> Outcome<T>) -> Option<Box<T>> {
    attempt(body).map(Box::new)
}

/// The same, for a function that says whether it worked.
pub fn checked(body: impl FnOnce() -> Outcome<()>) -> bool {
    attempt(body).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_error_code() -> Code {
    let _ = UNREAD.try_with(RefCell::take);
    LAST.try_with(|last| last.borrow().0).unwrap_or(Code::Ok)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_error_message() -> *const c_char {
    let _ = UNREAD.try_with(RefCell::take);
    LAST.try_with(|last| last.borrow().1.as_ptr()).unwrap_or(c"the thread is ending".as_ptr())
}
