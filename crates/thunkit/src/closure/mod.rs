//! Rust closures as plain C function pointers, for `qsort`, `atexit` and others that take no context.
//!
//! Nothing here generates code, so it is as fast under `PR_SET_MDWE`, and it is safe across `fork`. A call
//! costs one jump more than a direct one, or a small frame if no argument register is free.
//!
//! | The closure | Use | Pointer |
//! |---|---|---|
//! | captures nothing | [`bare`] | safe; needs no slot |
//! | borrows its caller's locals, or is not `Send` | [`Scoped`] | `unsafe` |
//! | borrows them, and may panic | [`scope`] | `unsafe` |
//! | is returned, stored or shared | [`Closure`] | `unsafe` |
//! | lives for ever | [`leak`] | safe |
//! | goes to code that can take two words | [`Wide`] | needs no slot |
//!
//! ```
//! use std::ffi::{c_int, c_void};
//! use thunkit::closure::Scoped;
//!
//! type Compare = unsafe extern "C" fn(*const c_void, *const c_void) -> c_int;
//! unsafe extern "C" {
//!     fn qsort(base: *mut c_void, count: usize, size: usize, compare: Compare);
//! }
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let (mut numbers, mut comparisons) = ([3, 1, 2], 0);
//! let compare = Scoped::new_mut(|a: *const c_void, b: *const c_void| {
//!     comparisons += 1;
//!     // SAFETY: `qsort` passes pointers to the array's elements.
//!     unsafe { *a.cast::<c_int>() - *b.cast::<c_int>() }
//! })?;
//! // SAFETY: `qsort` calls it on this thread, and forgets it when it returns.
//! unsafe { qsort(numbers.as_mut_ptr().cast(), 3, 4, compare.pointer()) };
//! drop(compare);
//! assert!(numbers == [1, 2, 3] && comparisons >= 2);
//! # Ok(()) }
//! ```
//!
//! The pointer's type comes from where it is used, or from an annotation. It may have any C convention of
//! the target, and up to 16 parameters of any types that C can pass. A parameter cannot be a reference of
//! an unnamed lifetime: use a raw pointer.
//!
//! # Calling a pointer
//!
//! A function pointer is `Copy` and has no lifetime, so calling one is `unsafe`. The caller promises that:
//!
//! - its `Closure` or `Scoped` is not dropped before the call returns, and what it borrows is still there;
//! - the call is on the thread that made it, unless the closure is `Sync` (`Send`, for `FnMut` and `FnOnce`);
//! - two threads do not call an `FnMut` without taking turns.
//!
//! Entering an `FnMut` that is already running, or calling an `FnOnce` twice, is a panic. A panic ends the
//! process with its message, unless the convention is one such as `"C-unwind"`, or [`scope`] catches it.
//!
//! # What does not compile
//!
//! A scoped closure cannot outlive what it borrows:
//!
//! ```compile_fail,E0597
//! # use thunkit::closure::Scoped;
//! let escaped: Scoped<unsafe extern "C" fn() -> i32> = {
//!     let local = 1;
//!     let local = &local;
//!     Scoped::new(move || *local).unwrap()
//! };
//! ```
//!
//! Nor can it leave its [`scope`], or its thread:
//!
//! ```compile_fail
//! let escaped = thunkit::closure::scope(|scope| scope.closure::<unsafe extern "C" fn() -> i32, _>(0, || 1));
//! ```
//! ```compile_fail,E0277
//! let scoped = thunkit::closure::Scoped::<unsafe extern "C" fn()>::new(|| ()).unwrap();
//! std::thread::spawn(move || drop(scoped));
//! ```
//!
//! An owned closure cannot borrow, or hold what other threads may not share:
//!
//! ```compile_fail,E0373
//! let local = 1;
//! thunkit::closure::Closure::<unsafe extern "C" fn() -> i32>::new(|| local);
//! ```
//! ```compile_fail,E0277
//! let cell = std::cell::Cell::new(1);
//! thunkit::closure::Closure::<unsafe extern "C" fn() -> i32>::new(move || cell.get());
//! ```
//!
//! Only [`leak`] and [`bare`] give a safe pointer, and only to an `Fn + Send + Sync + 'static`:
//!
//! ```compile_fail,E0277
//! thunkit::closure::Closure::<extern "C" fn()>::new(|| ());
//! ```
//! ```compile_fail,E0525
//! let mut count = 0;
//! let counter = move || count += 1;
//! thunkit::closure::leak::<extern "C" fn(), _>(counter);
//! ```
//! ```compile_fail,E0277
//! let shared = std::rc::Rc::new(1);
//! thunkit::closure::leak::<extern "C" fn() -> i32, _>(move || *shared);
//! ```
//! ```compile_fail,E0080
//! let number = 1;
//! thunkit::closure::bare::<extern "C" fn() -> i32, _>(move || number);
//! ```

mod body;
mod handle;
mod pointer;
mod route;
mod scope;
mod wide;

pub use body::{Call, CallMut, CallOnce, Exclusive, Shared};
pub use handle::{Closure, Scoped, bare, leak};
pub use pointer::{SafePointer, UnsafePointer};
pub use scope::{Scope, scope};
pub use wide::{Environment, Wide};
