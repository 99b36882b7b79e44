//! Remote libraries: a library runs in a helper process, so its crash is only an error, and it may be of
//! another architecture.
//!
//! This is fault isolation, and not a security sandbox. The helper has all of the caller's rights.
//!
//! ```
//! use thunkit::{Value, remote};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let libc = remote::Library::open("c")?;
//! let strdup = libc.function("char *strdup(const char *s);")?;
//! let snprintf = libc.function("int snprintf([out] char s[n], size_t n, const char *format, ...);")?;
//! let mut line = [0_u8; 8];
//! // SAFETY: the strings are strings, and the buffer has that length.
//! unsafe {
//!     let copy = strdup.call(&[c"text".into()])?;
//!     assert_eq!(copy.text(), Some(c"text"));
//!     snprintf.call(&[line.as_mut_ptr().into(), 8.into(), c"%s %d".into(), copy.value.clone(), 42.into()])?;
//!     assert_eq!(&line, b"text 42\0");
//!     libc.function("void free(void *p);")?.call(&[copy.value])?;
//!
//!     let error = strdup.call(&[Value::NULL]).unwrap_err();
//!     assert_eq!(error.to_string(), "`strdup` failed: the helper was killed by SIGSEGV");
//! }
//! libc.restart()?;
//! # Ok(()) }
//! ```
//!
//! # What crosses
//!
//! | Declared as | What happens |
//! |---|---|
//! | a number, a struct | It is converted. One that does not fit is an error. |
//! | `const char *` | The string is copied. |
//! | `const T p[n]`, `[in] T *p`, `[out] T p[n]`, `[in, out] T p[n]`, `[out] T *p` | The elements are copied. |
//! | a `char *` result, `[out] char **` | The [`Reply`] has the text, and the pointer is its handle. |
//! | a pointer to a function | It is called back, on the calling thread. |
//! | any other pointer | It is a handle, or leads into a [`SharedBuffer`]. |
//!
//! A handle cannot be followed. Pass it back, or use [`Library::read`] and [`Library::write`].
//! `docs/remote.md` has the rest of the rules, and the limits.

mod answer;
mod call;
mod crossing;
mod file;
mod function;
mod handles;
mod helper;
mod launch;
mod layout;
mod library;
mod mailbox;
mod memory;
mod process;
mod session;
#[cfg(test)]
mod tests;
mod wire;

pub use function::{Function, Reply};
#[doc(hidden)]
pub use helper::constructor;
pub use launch::target_of;
pub use library::{Library, Options};
pub use memory::SharedBuffer;

pub use crate::error::{Fate, HelperError};

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/remote.md")]
struct Manual;
