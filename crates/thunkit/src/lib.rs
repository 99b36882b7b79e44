//! Calls any C function, and makes function pointers that C can call, from a signature that is known only
//! at run time. Every C type is passed as the compiler passes it, and no code is ever writable.
//!
//! # Recipes
//!
//! Paste a prototype, and call it with checked values:
//!
//! ```
//! use thunkit::{Library, Value};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! // SAFETY: libm is harmless to load, and the prototype is its own.
//! unsafe {
//!     let hypot = Library::open("m")?.function("double hypot(double x, double y);")?;
//!     assert_eq!(hypot.call(&[3.into(), 4.0.into()])?, Value::Float(5.0));
//!
//!     let error = hypot.call(&[3.into(), c"four".into()]).unwrap_err();
//!     assert_eq!(error.to_string(), "parameter 2 (`double y`): `double` cannot take text");
//! }
//! # Ok(()) }
//! ```
//!
//! Call at full speed, with pointers to values that are already in C's layout:
//!
//! ```
//! # fn main() -> Result<(), thunkit::Error> {
//! #[derive(thunkit::ReprC, Default)]
//! #[repr(C)]
//! struct Div { quot: i32, rem: i32 }
//!
//! let signature = thunkit::signature_of::<extern "C" fn(i32, i32) -> Div>();
//! let (a, b, mut result) = (17, 5, Div::default());
//! // SAFETY: that is `div`'s signature, and the pointers lead to values of its types.
//! unsafe {
//!     let div = thunkit::Library::open("c")?.function_from(signature.with_name("div", None))?;
//!     div.call_raw((&raw mut result).cast(), &[(&raw const a).cast(), (&raw const b).cast()]);
//! }
//! assert_eq!((result.quot, result.rem), (3, 2));
//! # Ok(()) }
//! ```
//!
//! Take results out, one of them through a pointer:
//!
//! ```
//! # fn main() -> Result<(), thunkit::Error> {
//! let mut exponent = 0;
//! // SAFETY: the prototype is libm's own, and the pointer leads to an `int`.
//! let fraction: f64 = unsafe {
//!     let frexp = thunkit::Library::open("m")?.function("double frexp(double x, int *exponent)")?;
//!     frexp.call(&[8.0.into(), (&raw mut exponent).into()])?.try_into()?
//! };
//! assert_eq!((fraction, exponent), (0.5, 4));
//! # Ok(()) }
//! ```
//!
//! Be called back:
//!
//! ```
//! use thunkit::{Callback, Library, Signature, Value};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let compare = Callback::new(Signature::parse("int (*compare)(const int *, const int *)")?, |arguments| {
//!     let [Value::Pointer(a), Value::Pointer(b)] = arguments else { unreachable!() };
//!     // SAFETY: `qsort` passes pointers to the array's elements.
//!     Value::from(unsafe { *a.cast::<i32>() - *b.cast::<i32>() })
//! })?;
//! let mut numbers = [3, 1, 2];
//! // SAFETY: the arguments are as `qsort` needs them, and the callback outlives the call.
//! unsafe {
//!     let qsort = Library::open("c")?.function("void qsort(void *, size_t, size_t, int (*)(const void *, const void *))")?;
//!     qsort.call(&[numbers.as_mut_ptr().into(), 3.into(), 4.into(), (&compare).into()])?;
//! }
//! assert_eq!(numbers, [1, 2, 3]);
//! # Ok(()) }
//! ```
//!
//! Take declarations from a real header, call a variadic function, and capture `errno`:
//!
//! ```
//! use thunkit::{Header, Library, Target, Value};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let fcntl = Header::new("fcntl.h").read(Target::HOST)?;
//! // SAFETY: `open` gets a path and flags.
//! let (result, errno) = unsafe {
//!     let open = Library::open("c")?.function_from(fcntl.signature("open")?)?;
//!     open.call_with_errno(&[c"/no/such/file".into(), fcntl.constant("O_RDONLY").unwrap().into(), 0o600.into()])?
//! };
//! assert_eq!(result, Value::Int(-1));
//! assert_eq!(std::io::Error::from_raw_os_error(errno).kind(), std::io::ErrorKind::NotFound);
//! # Ok(()) }
//! ```
//!
//! Build a type, and ask about its layout:
//!
//! ```
//! use thunkit::{RecordBuilder, ReprC, Target};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let flags = RecordBuilder::structure(Target::HOST)
//!     .field("tag", u8::c_type())
//!     .bit_field("mode", u32::c_type(), 3)
//!     .field("weight", f64::c_type())
//!     .packed()
//!     .build()?;
//! assert_eq!((flags.size(), flags.record().unwrap().field("weight").unwrap().offset), (10, 2));
//! # Ok(()) }
//! ```
//!
//! Bind a library whose declarations are known already, with no build script and no `-sys` crate: see
//! [`link::imports!`].
//!
//! Turn a Rust closure into a C function pointer: see [`closure`].
//!
//! Give a function another convention or other parameters: see [`adapt`].
//!
//! Pass an argument by name, or compute a value only when it is needed: see [`lazy`].
//!
//! Call Fortran with scalars by value: see [`fortran`].
//!
//! Make calls that never grow the stack: see [`tail`].
//!
//! Implement and call C++ classes: see [`object`].
//!
//! Load a library at its first call, reload it, or keep it under a budget: see [`link`].
//!
//! Call a library in a helper process, which may crash or be of another architecture: see `remote`, on Linux.
//!
//! Get ready before entering a sandbox: see [`engine`].
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `compile` | on | The leaf compiler. Without it no code is ever generated. |
//! | `derive` | on | `#[derive(ReprC)]` and the other procedural macros. |
//! | `grow` | on | Grows the stack under lazy values that force one another. It needs a C compiler for the target. |
//! | `remote` | on | Libraries in a helper process, on Linux. |
//! | `watch` | on | Reloading a module when its file changes. |
//!
//! The minimum Rust version is 1.89.

pub mod adapt;
mod arity;
mod call;
mod callback;
mod checked;
pub mod closure;
pub mod engine;
mod error;
mod error_number;
pub mod fortran;
mod header;
pub mod lazy;
mod library;
pub mod link;
pub mod object;
mod plan;
mod poison;
#[cfg(all(feature = "remote", target_os = "linux"))]
pub mod remote;
mod repr_c;
pub mod tail;
mod value;

use arity::{for_each_arity, for_each_convention};
pub use call::{Caller, Function};
pub use callback::{Callback, RawHandler};
pub use error::{Error, Fate, HelperError, ValueError};
pub use header::Header;
pub use library::Library;
pub use repr_c::{FnPointer, ReprC, signature_of};
pub use thunkit_abi::Convention;
pub use thunkit_abi::parse::{Declarations, ParseError};
pub use thunkit_abi::types::{
    Basic, Bits, Character, Enumerator, Field, Float, Flow, Kind, Length, Mode, Parameter, Record,
    RecordBuilder, Signature, Target, Type, TypeError,
};
#[cfg(feature = "derive")]
pub use thunkit_macros::ReprC;
pub use value::{Quad, VaList, VaListBuffer, Value};

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;

/// For thunkit's macros and its C library. Nothing here is promised.
#[doc(hidden)]
pub mod private {
    pub use crate::checked::places;
    pub use crate::library::symbol_of;
    pub use crate::repr_c::{enumeration, finish, transparent};
    pub use crate::tail::driver::*;
}
