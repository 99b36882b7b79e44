//! [`Entry`].

use std::ffi::c_void;

use thunkit_abi::types::nearest;
use thunkit_abi::{Direction, Place};
use thunkit_engine::link::FREE_ROOM;

use crate::closure::UnsafePointer;
use crate::plan::check_runs_here;
use crate::{Declarations, Error, Signature, Target};

/// A function of a module: a symbol, or a [`Signature`] that names one.
///
/// Overlays, and modules with hooks, count their calls. That takes a signature, which cannot be variadic.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) symbol: Box<str>,
    signature: Option<Signature>,
}

/// The stack arguments that a counted frame copies.
#[derive(Clone, Copy, Default)]
pub(super) struct Copied {
    pub bytes: usize,
    pub align: usize,
}

impl Entry {
    /// An entry for each function that some C text declares.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Error> {
        Self::all_of(Declarations::new(Target::HOST).add(text)?)
    }

    /// An entry for each function of some declarations.
    pub fn all_of(declarations: &Declarations) -> Result<Vec<Self>, Error> {
        declarations.function_names().map(|name| Ok(declarations.signature(name)?.into())).collect()
    }

    /// Fails if calls of it cannot be counted.
    pub(super) fn copied(&self) -> Result<Copied, Error> {
        let refuse = |lack| {
            Error::Unsupported(format!(
                "`{}` {lack}, so its calls cannot be counted, as those of an overlay or a module with hooks are",
                self.symbol
            ))
        };
        let signature = self.signature.as_ref().ok_or_else(|| refuse("has no signature"))?;
        if signature.is_variadic() {
            return Err(refuse("is variadic"));
        }
        check_runs_here(signature, 0)?;
        let mut is_used = false;
        let needs = signature.plan(Direction::Call)?.borrowed().moves(Direction::Call, |_, step| {
            is_used |= matches!(step.to, Place::Stack(_));
        });
        let bytes = (needs.stack as usize).next_multiple_of(size_of::<usize>());
        Ok(Copied {
            bytes: if is_used || bytes > FREE_ROOM { bytes } else { 0 },
            align: needs.align.max(16) as usize,
        })
    }
}

pub(super) fn unknown<'a>(symbol: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let hint = nearest(symbol, known).map(|near| format!("; did you mean `{near}`?"));
    Error::Symbol(format!("there is no entry `{symbol}`{}", hint.unwrap_or_default()))
}

pub(super) fn typed<P: UnsafePointer>(slot: *const c_void) -> P {
    // SAFETY: it is a function pointer that is `unsafe` to call, and a slot's address is not null.
    unsafe { std::mem::transmute_copy(&slot) }
}

impl From<&str> for Entry {
    fn from(symbol: &str) -> Self {
        Self { symbol: symbol.into(), signature: None }
    }
}

impl From<String> for Entry {
    fn from(symbol: String) -> Self {
        symbol.as_str().into()
    }
}

impl From<Signature> for Entry {
    fn from(signature: Signature) -> Self {
        Self { symbol: signature.symbol().unwrap_or_default().into(), signature: Some(signature) }
    }
}
