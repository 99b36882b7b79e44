//! One loaded copy of a module, and its hooks.

use std::ffi::c_void;
use std::path::Path;
use std::{mem, ptr, slice};

use thunkit_engine::Code;

use super::file::{Contents, lacks, refusal};
use super::table::Table;
use crate::{Error, Library};

pub const SAVE: &str = "thunkit_module_save";
pub const RESTORE: &str = "thunkit_module_restore";
pub const IMPORT_PREFIX: &str = "thunkit_import_";

/// What a module has written so far, unless memory ran out.
type Sink = Option<Vec<u8>>;
type Write = unsafe extern "C" fn(&mut Sink, *const u8, usize);

#[derive(Clone, Copy)]
pub struct Hooks {
    save: unsafe extern "C" fn(Write, &mut Sink),
    restore: unsafe extern "C" fn(*const c_void, usize) -> bool,
}

impl Hooks {
    /// # Safety
    /// The module is loaded, and no other thread is inside it.
    pub unsafe fn save(self) -> Result<Vec<u8>, Error> {
        unsafe extern "C" fn write(sink: &mut Sink, bytes: *const u8, len: usize) {
            sink.take_if(|state| state.try_reserve(len).is_err());
            if let Some(state) = sink.as_mut().filter(|_| len != 0) {
                // SAFETY: the module has that many there.
                state.extend_from_slice(unsafe { slice::from_raw_parts(bytes, len) });
            }
        }
        let mut sink = Some(Vec::new());
        // SAFETY: as the caller promises.
        unsafe { (self.save)(write, &mut sink) };
        sink.ok_or(Error::Exhausted)
    }

    /// # Safety
    /// As for [`Self::save`].
    pub unsafe fn restore(self, state: &[u8], path: &Path) -> Result<(), Error> {
        #[derive(Clone)]
        #[repr(C, align(16))]
        struct Aligned([u8; 16]);
        let mut aligned = Vec::new();
        aligned.try_reserve_exact(state.len().div_ceil(16))?;
        aligned.resize(state.len().div_ceil(16), Aligned([0; 16]));
        // SAFETY: there is room for the state, and the rest is as the caller promises.
        let is_taken = unsafe {
            ptr::copy_nonoverlapping(state.as_ptr(), aligned.as_mut_ptr().cast(), state.len());
            (self.restore)(aligned.as_ptr().cast(), state.len())
        };
        if is_taken { Ok(()) } else { Err(refusal(path, format_args!("its `{RESTORE}` refused the state"))) }
    }
}

/// Dropping it closes the library.
pub struct Loaded {
    library: Library,
    /// In the table's order.
    pub functions: Box<[Code]>,
    pub hooks: Option<Hooks>,
}

// SAFETY: the addresses are only passed on.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

/// Fails if a module imports what `entry` does not know.
pub fn imported(
    contents: &Contents,
    path: &Path,
    entry: impl Fn(&str) -> Option<Code>,
) -> Result<Vec<Code>, Error> {
    let unknown = |name| {
        Error::Symbol(format!(
            "`{}` has `{IMPORT_PREFIX}{name}`, but there is no entry `{name}`",
            path.display()
        ))
    };
    contents.imports.iter().map(|name| entry(name).ok_or_else(|| unknown(name))).collect()
}

impl Loaded {
    /// Makes the library outlast this.
    pub fn keep_mapped(&self) {
        mem::forget(self.library.clone());
    }

    /// Finds a library's functions and hooks, and gives it what [`imported`] found.
    ///
    /// # Safety
    /// Its hooks and its imports have the types that they should.
    pub unsafe fn link(
        library: &Library,
        path: &Path,
        contents: &Contents,
        table: &Table,
        imports: &[Code],
    ) -> Result<Self, Error> {
        let find = |symbol: &str| library.find(symbol).ok_or_else(|| lacks(path, symbol));
        let functions = table.symbols().map(|symbol| Ok(find(symbol)?.cast_const().cast()));
        let functions = functions.collect::<Result<_, Error>>()?;
        // SAFETY: as the caller promises.
        unsafe {
            for (name, &code) in contents.imports.iter().zip(imports) {
                find(&format!("{IMPORT_PREFIX}{name}"))?.cast::<Code>().write(code);
            }
            let hooks = match contents.has_hooks {
                true => Some(Hooks {
                    save: mem::transmute_copy(&find(SAVE)?),
                    restore: mem::transmute_copy(&find(RESTORE)?),
                }),
                false => None,
            };
            Ok(Self { library: library.clone(), functions, hooks })
        }
    }
}
