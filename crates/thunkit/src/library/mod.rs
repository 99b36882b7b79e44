//! Shared libraries.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::{OsStr, OsString, c_void};
use std::sync::Arc;

use thunkit_abi::types::nearest;

use crate::{Error, Function, Signature};

/// A shared library, which stays loaded until it, its clones and its functions are dropped.
#[derive(Clone, Debug)]
pub struct Library(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    handle: libloading::Library,
    /// What it was opened as.
    name: OsString,
}

impl Library {
    /// Opens a library by its path, its file name (`libm.so.6`, `user32.dll`) or its short name (`m`, `user32`).
    ///
    /// # Safety
    /// Opening a library runs its constructors, and closing it its destructors.
    pub unsafe fn open(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        let name = name.as_ref();
        let mut reason = None;
        for candidate in system::file_names(name) {
            // SAFETY: as the caller promises.
            match unsafe { system::open(&candidate) } {
                Ok(handle) => return Ok(Self(Arc::new(Loaded { handle, name: candidate }))),
                // That a guess does not exist is the least useful thing to say.
                Err(error) if reason.as_deref().is_none_or(str::is_empty) => reason = Some(error),
                Err(_) => {}
            }
        }
        let reason = match reason {
            Some(reason) if !reason.is_empty() => reason,
            _ => format!("there is no such library{}", system::suggestion(name).unwrap_or_default()),
        };
        Err(Error::Library(format!("cannot open `{}`: {reason}", name.display())))
    }

    /// The library of this path or file name, if the process has it loaded.
    pub(crate) fn if_loaded(name: &OsStr) -> Option<Self> {
        Some(Self(Arc::new(Loaded { handle: system::if_loaded(name)?, name: name.into() })))
    }

    /// [`Self::symbol`], without the cost of an explanation.
    pub(crate) fn find(&self, name: &str) -> Option<*mut c_void> {
        // SAFETY: any symbol can be taken as an address.
        let found = unsafe { self.0.handle.get::<*mut c_void>(name) }.ok().map(|symbol| *symbol);
        found.or_else(|| system::versioned(&self.0.name, name)).filter(|address| !address.is_null())
    }

    /// The address of a symbol. On Linux, `name@VERSION` asks for one version of it.
    pub fn symbol(&self, name: &str) -> Result<*mut c_void, Error> {
        self.find(name).ok_or_else(|| {
            let hint =
                nearest(name, system::exports(&self.0.name)).map(|near| format!("; did you mean `{near}`?"));
            Error::Symbol(format!(
                "`{}` has no symbol `{name}`{}",
                self.0.name.display(),
                hint.unwrap_or_default()
            ))
        })
    }

    /// The function that some text declares, after any types that it needs.
    pub fn function(&self, declaration: &str) -> Result<Function, Error> {
        self.function_from(Signature::parse(declaration)?)
    }

    /// The function that a signature names.
    pub fn function_from(&self, signature: Signature) -> Result<Function, Error> {
        let address = self.symbol(symbol_of(&signature)?)?;
        Ok(Function::new(signature, address)?.keeping(self.clone()))
    }
}

/// The symbol that a signature names.
pub fn symbol_of(signature: &Signature) -> Result<&str, Error> {
    signature.symbol().ok_or_else(|| Error::Argument(format!("`{signature}` has no name to look up")))
}
