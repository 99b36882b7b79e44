//! Fortran routines as C functions that take scalars by value, and the reverse, by gfortran's rules.
//!
//! Declare a routine as you would like to call it. The manual's page on adapters says what each parameter becomes.
//!
//! ```no_run
//! use thunkit::{Library, Signature, Value, fortran};
//!
//! # fn main() -> Result<(), thunkit::Error> {
//! let signature = Signature::parse("double ddot(int n, const double *x, int incx, const double *y, int incy)")?;
//! let (x, y) = ([1.0, 2.0, 3.0], [4.0, 5.0, 6.0]);
//! // SAFETY: that is BLAS's routine, and the arrays have three elements.
//! unsafe {
//!     let ddot = fortran::function(&Library::open("blas")?, signature)?;
//!     let product = ddot.call(&[3.into(), x.as_ptr().into(), 1.into(), y.as_ptr().into(), 1.into()])?;
//!     assert_eq!(product, Value::Float(32.0));
//! }
//! # Ok(()) }
//! ```

use std::ffi::c_void;

use thunkit_abi::adapt::fortran;

use crate::adapt::{Adapter, Recipe};
use crate::{Error, Function, Library, Signature};

/// The address of the routine that a signature names: in lower case and with a trailing underscore, unless
/// it has that already, or `__asm__` gives its symbol.
pub fn routine(library: &Library, signature: &Signature) -> Result<*const c_void, Error> {
    let mut symbol = crate::library::symbol_of(signature)?.to_owned();
    if signature.name() == Some(&symbol) && !symbol.ends_with('_') {
        symbol = symbol.to_ascii_lowercase() + "_";
    }
    Ok(library.symbol(&symbol)?)
}

/// A library's routine, as a function of this signature.
pub fn function(library: &Library, signature: Signature) -> Result<Function, Error> {
    let adapter = recipe(&signature)?.plan()?.adapt(routine(library, &signature)?)?;
    Ok(Function::new(signature, adapter.address())?.keeping((adapter, library.clone())))
}

/// A procedure that Fortran can call, for a C function of this signature.
pub fn callback(signature: &Signature, function: *const c_void) -> Result<Adapter, Error> {
    callback_recipe(signature)?.plan()?.adapt(function)
}

/// The recipe of an adapter of this signature, whose target is a Fortran routine.
pub fn recipe(signature: &Signature) -> Result<Recipe, Error> {
    let (shape, lengths) = fortran::call(signature)?;
    Ok(lengths.into_iter().fold(shape.into(), |recipe: Recipe, (index, length)| recipe.bind(index, length)))
}

/// The recipe of an adapter that Fortran calls, whose target has this signature.
pub fn callback_recipe(signature: &Signature) -> Result<Recipe, Error> {
    Ok(fortran::callback(signature)?.into())
}
