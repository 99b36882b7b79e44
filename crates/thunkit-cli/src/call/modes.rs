//! The command line has only values, so a function that takes anything else is called through an adapter.

use std::ffi::c_void;

use anyhow::Result;
use thunkit::adapt::Adapter;
use thunkit::{Library, Mode, Signature, fortran};

pub fn find(library: &Library, declared: &Signature, is_fortran: bool) -> Result<*const c_void> {
    Ok(if is_fortran {
        fortran::routine(library, declared)?
    } else {
        library.symbol(declared.symbol().unwrap_or_default())?
    })
}

/// A function of the signature `wanted` that calls the one that was declared.
pub fn adapt(
    address: *const c_void,
    declared: &Signature,
    wanted: &Signature,
    is_fortran: bool,
) -> Result<*const c_void> {
    if is_fortran {
        return Ok(fortran::recipe(wanted)?.plan()?.adapt(address)?.leak());
    }
    if declared.parameters().iter().all(|parameter| parameter.mode == Mode::Value) {
        return Ok(address);
    }
    let rest =
        wanted.parameters()[declared.parameters().len()..].iter().map(|parameter| parameter.ty.clone());
    let target =
        if declared.is_variadic() { declared.with_variadic_arguments(rest)? } else { declared.clone() };
    Ok(Adapter::new(address, target, wanted.clone())?.leak())
}
