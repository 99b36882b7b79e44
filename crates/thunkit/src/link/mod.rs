//! Linking through thunks. When every call into a library goes through a table, the library can be loaded
//! late, replaced while the program runs, or thrown out and brought back.
//!
//! | To | Use |
//! |---|---|
//! | load a library at its first call | [`imports!`], or [`Imports`] for names known at run time |
//! | replace a library under running threads | [`Module`] |
//! | keep a set of libraries under a budget | [`Overlays`] |
//!
//! ```
//! use std::ffi::{c_char, c_int};
//!
//! thunkit::link::imports! {
//!     static C_LIBRARY = ["libc.so.6", "msvcrt"];
//!     unsafe extern "C" {
//!         safe fn abs(number: c_int) -> c_int;
//!         fn sprintf(buffer: *mut u8, format: *const c_char, ...) -> c_int;
//!         fn from_a_later_release();
//!     }
//! }
//!
//! assert!(!C_LIBRARY.is_loaded());
//! assert_eq!(abs(-3), 3);
//! let mut buffer = [0; 8];
//! // SAFETY: the buffer has room, and the format suits the arguments.
//! unsafe { sprintf(buffer.as_mut_ptr(), c"%d %.1f".as_ptr(), 1, 2.5) };
//! assert_eq!(&buffer[..6], b"1 2.5\0");
//! assert!(!C_LIBRARY.has("from_a_later_release"));
//! ```
//!
//! # What a module may export
//!
//! A reloadable module or an overlay is an ordinary shared library, and need not link with thunkit. To keep
//! its state, it exports both of these hooks:
//!
//! ```c
//! void thunkit_module_save(void (*write)(void *sink, const void *bytes, size_t size), void *sink);
//! bool thunkit_module_restore(const void *state, size_t size);
//! ```
//!
//! The first writes the state out, and leaves it usable. The second gets those bytes, aligned to 16, in the
//! next copy that is loaded, and may refuse them. Neither runs while a call is inside the module, and neither
//! may unwind.
//!
//! To call the entry `f` through the table, a module exports a pointer named `thunkit_import_f`. That is set
//! after the module's constructors have run.
//!
//! # Calling an entry
//!
//! Its caller promises that the type is right, that the call itself is sound, and that the entry's owner is not
//! dropped before the call returns. A call into an overlay, or into a module with hooks, must end on the
//! thread that began it, and must not be made by a signal handler.

mod binding;
mod entry;
mod file;
mod imports;
mod loaded;
mod lock;
mod macros;
mod module;
mod overlays;
mod residence;
mod table;
mod visitors;
#[cfg(feature = "watch")]
mod watch;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use binding::Missing;
pub use entry::Entry;
pub use imports::Imports;
pub use module::Module;
pub use overlays::{Budget, Change, Event, Overlays, OverlaysBuilder};
#[cfg(feature = "watch")]
pub use watch::Watcher;

#[doc(inline)]
pub use crate::__thunkit_imports as imports;

/// For [`imports!`]. Nothing here is promised.
#[doc(hidden)]
pub mod private {
    pub use thunkit_engine::link_stub;

    pub use super::imports::Import;
    pub use super::macros::unraw;
}

#[cfg(all(doctest, feature = "watch"))]
#[doc = include_str!("../../../../docs/linking.md")]
struct Manual;
