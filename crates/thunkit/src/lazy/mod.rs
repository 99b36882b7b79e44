//! Delayed values: arguments by name, values by need, and streams.
//!
//! | Type | Evaluated | Holds | Threads |
//! |---|---|---|---|
//! | [`Name`], [`NameMut`] | at each use | borrows; no allocation | one |
//! | [`Lazy`] | at most once | owns; one allocation | one |
//! | [`SyncLazy`] | at most once | owns; one allocation | any |
//! | [`Stream`], [`SyncStream`] | each item at most once | owns; one allocation an item | one, any |
//!
//! ```
//! use thunkit::lazy::Lazy;
//!
//! let mut total = Lazy::new(|| 0u64);
//! for step in 1..=100_000 {
//!     total = total.map(move |total| total + step);
//! }
//! assert!(!total.is_forced());
//! assert_eq!(*total.force(), 5_000_050_000);
//! ```
//!
//! # The stack
//!
//! What [`map`](Need::map), [`zip`](Need::zip), [`and_then`](Need::and_then) and a stream's methods compose
//! is forced in constant stack. Any value is dropped in constant stack. Closures that call
//! [`force`](Need::force) themselves nest on the stack. With the feature `grow` it grows as they need, up to
//! [`set_stack_limit`]. Without it they nest [`FIXED_DEPTH`] deep. Past that comes [`ForceError::TooDeep`].
//!
//! # What a failure leaves behind
//!
//! | While a value is forced | Its forcer gets | Afterwards |
//! |---|---|---|
//! | its closure returns an `Err` | that, as any other value | it is kept, and the closure is not run again |
//! | its closure panics | the panic | the captures are dropped, and it is [poisoned](ForceError::Poisoned) |
//! | one that it is composed from fails | the same failure | it is unforced, and keeps its closure |
//! | it is asked for its own value | [`ForceError::Cycle`], in the inner call | its closure goes on |
//! | it is composed from itself | [`ForceError::Cycle`] | the circle is cut, so that it can be freed, and each later use fails alike |
//! | the stack is too deep | [`ForceError::TooDeep`] | it is unforced, and can be forced from higher up |
//!
//! [`try_force`](Need::try_force) returns a [`ForceError`]. [`force`](Need::force) panics with its message,
//! which poisons each value whose closure that panic leaves.
//!
//! # What does not compile
//!
//! A value by need cannot borrow, since its drop may be put off to save stack:
//!
//! ```compile_fail,E0373
//! let local = 1;
//! thunkit::lazy::Lazy::new(|| local);
//! ```
//!
//! The single-threaded form stays on its thread, and the other holds nothing that must:
//!
//! ```compile_fail,E0277
//! let lazy = thunkit::lazy::Lazy::new(|| 1);
//! std::thread::spawn(move || *lazy.force());
//! ```
//! ```compile_fail,E0277
//! let shared = std::rc::Rc::new(1);
//! thunkit::lazy::SyncLazy::new(move || *shared);
//! ```
//! ```compile_fail,E0277
//! thunkit::lazy::SyncLazy::new(|| 1).map(|&one| std::cell::Cell::new(one));
//! ```
//! ```compile_fail,E0277
//! let shared = std::rc::Rc::new(1);
//! thunkit::lazy::SyncStream::memoise(0..).map(move |number: &i32| number + *shared);
//! ```
//!
//! An argument by name cannot outlive its variables:
//!
//! ```compile_fail,E0597
//! let escaped = {
//!     let local = 1;
//!     thunkit::lazy::name!(local + 1)
//! };
//! escaped.get();
//! ```

mod depth;
mod error;
mod force;
mod form;
#[cfg(feature = "grow")]
mod grow;
mod handle;
mod name;
mod need;
mod node;
mod primitives;
mod release;
mod stream;
mod wait;
mod wide;

pub use depth::{FIXED_DEPTH, set_stack_limit};
pub use error::ForceError;
pub use form::{Form, Local, Sends, Shared, Shares};
pub use name::{Name, NameMut};
pub use need::{Lazy, Need, SyncLazy, Weak};
pub use stream::{IntoIter, Iter, NeedStream, Stream, SyncStream};
pub use wide::{Delayed, Evaluate};

#[doc(inline)]
pub use crate::__lazy_name as name;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/lazy.md")]
struct Manual;
