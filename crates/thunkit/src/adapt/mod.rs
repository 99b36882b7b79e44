//! Adapters: plain function pointers that change what they must, and go on to another function.
//!
//! A [`Recipe`] says what to change. Its steps compose into one [`Plan`], which makes any number of
//! [`Adapter`]s. An adapter is a jump, with no frame, if nothing is left to do after its target and the
//! target's stack arguments fit where the caller's are.
//!
//! ```
//! use std::ffi::c_void;
//! use thunkit::adapt::Recipe;
//! use thunkit::{Signature, Value};
//!
//! extern "C" fn scaled_difference(scale: f64, a: i64, b: i64) -> f64 {
//!     scale * (a - b) as f64
//! }
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let target = Signature::parse("double f(double scale, int64_t a, int64_t b)")?;
//! let wanted = Signature::parse("double f(int b, short a)")?;
//! let plan = Recipe::new(target, wanted).bind(0, 0.5).pass(1, 1).pass(2, 0).plan()?;
//! assert!(plan.is_jump());
//!
//! let adapter = plan.adapt(scaled_difference as *const c_void)?;
//! let function: unsafe extern "C" fn(i32, i16) -> f64 = adapter.pointer();
//! // SAFETY: that is the wanted signature, the target has the other, and the adapter is alive.
//! assert_eq!(unsafe { function(3, -7) }, -5.0);
//!
//! // A hook sees, and may change, the target's arguments and result.
//! let signature = Signature::parse("double f(double, int64_t, int64_t)")?;
//! let checked = Recipe::new(signature.clone(), signature)
//!     .before(|call| println!("called with {:?}", call.argument(1)))
//!     .after(|call| {
//!         if matches!(call.result(), Value::Float(..0.0)) {
//!             call.set_result(0.0).unwrap();
//!         }
//!     })
//!     .plan()?
//!     .adapt(scaled_difference as *const c_void)?;
//! // SAFETY: as above.
//! assert_eq!(unsafe { checked.pointer::<unsafe extern "C" fn(f64, i64, i64) -> f64>()(1.0, 2, 5) }, 0.0);
//! # Ok(()) }
//! ```
//!
//! # Calling an adapter
//!
//! Making one is safe, and calling it is not. The caller promises that the signatures are right, that it is
//! sound to call the target with what the recipe and its hooks make of the arguments, and that the adapter
//! is not dropped before the call returns.
//!
//! A call never blocks, allocates or changes `errno`, unless a hook or a large `[copy]` does. Exceptions and
//! `longjmp` pass through.

mod chores;
mod hooks;
mod plan;
mod recipe;

pub use hooks::Invocation;
pub use plan::{Adapter, Plan};
pub use recipe::Recipe;
pub use thunkit_abi::adapt::{Calling, Null};

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/adapters.md")]
struct Manual;
