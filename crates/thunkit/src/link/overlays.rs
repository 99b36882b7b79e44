//! [`Overlays`], as its users see it. [`super::residence`] does the loading and evicting.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, mem};

use super::binding::Fallback;
use super::file::{self, refusal};
use super::residence::{Observer, Overlay, Set};
use super::table::Table;
use super::visitors::Visitors;
use super::{Entry, Missing, entry};
use crate::Error;
use crate::closure::UnsafePointer;

/// How much of a set of [`Overlays`] may be resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// So many modules.
    Count(usize),
    /// So many bytes of the modules' own mappings, in whole pages. What they allocate is not counted.
    Bytes(usize),
}

/// What has happened to an overlay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Change {
    /// It was brought in.
    Loaded,
    /// It was thrown out.
    Evicted,
    /// The loader would not unload it. It counts as resident from now on, and is not tried again.
    Stuck,
}

/// A change to a set of [`Overlays`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What happened.
    pub change: Change,
    /// To which module.
    pub path: &'a Path,
    /// How many modules are now resident.
    pub resident_count: usize,
    /// How many bytes those map.
    pub resident_bytes: usize,
}

/// The modules of a set of [`Overlays`] that is still to be made.
#[must_use]
pub struct OverlaysBuilder {
    budget: Budget,
    modules: Vec<(PathBuf, Vec<Entry>)>,
    observer: Option<Observer>,
    fallback: Fallback,
}

impl OverlaysBuilder {
    /// Adds the library at a path. Its entries need signatures, and symbols that no other entry has.
    pub fn module(mut self, path: impl Into<PathBuf>, entries: impl IntoIterator<Item: Into<Entry>>) -> Self {
        self.modules.push((path.into(), entries.into_iter().map(Into::into).collect()));
        self
    }

    /// Reports each change, on the thread that makes it, while other loads wait. A panic ends the process.
    pub fn on_event(mut self, observer: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }

    /// Sets what a call does if its module cannot be loaded. The handler gives a function to take this one
    /// call, or `None` to end the process with a message.
    pub fn on_missing(
        self,
        handler: impl Fn(&Missing<'_>) -> Option<*const c_void> + Send + Sync + 'static,
    ) -> Self {
        self.fallback.set(handler);
        self
    }

    /// Checks each module's file, and loads none.
    ///
    /// # Safety
    /// Each module is sound to load and unload at any time that no call through the table is inside it. So it
    /// leaves no thread, callback or pointer that leads to its code or data, and copes with its globals being
    /// reset. Its hooks and imports have their types, and so does what the handler gives.
    pub unsafe fn build(self) -> Result<Overlays, Error> {
        let visitors = Arc::new(Visitors::new(self.modules.len()));
        let (mut modules, mut places, mut files) = (Vec::<Overlay>::new(), HashMap::new(), HashSet::new());
        for (index, (path, entries)) in self.modules.into_iter().enumerate() {
            let (path, table) = (file::absolute(&path)?, Table::new(entries, &visitors, index)?);
            table.countable.clone()?;
            if !files.insert(fs::canonicalize(&path).map_err(|error| refusal(&path, error))?) {
                return Err(refusal(&path, "it is among the overlays twice"));
            }
            for (entry, symbol) in table.symbols().enumerate() {
                if let Some((other, _)) = places.insert(symbol.into(), (index, entry)) {
                    let (first, second) = (modules[other].path.display(), path.display());
                    return Err(Error::Symbol(format!(
                        "`{symbol}` is an entry of both `{first}` and `{second}`"
                    )));
                }
            }
            table.count();
            modules.push(Overlay::new(path, table));
        }
        let set = Arc::new(Set::new(self.budget, modules, places, visitors, self.observer, self.fallback));
        for (index, module) in set.modules.iter().enumerate() {
            set.inspect(index)?;
            module.table.attach(Arc::<Set>::downgrade(&set));
        }
        Ok(Overlays(set))
    }
}

impl fmt::Debug for OverlaysBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "OverlaysBuilder({:?}, {} modules)", self.budget, self.modules.len())
    }
}

/// A set of libraries under a budget. Calling one that is absent brings it in, and evicts those that were
/// least recently used. One that a thread is inside is never evicted; if all are, the set goes over budget.
///
/// Dropping it unloads them. [The parent page](super) describes the hooks that keep a module's state, how
/// modules call each other, and what a caller promises.
///
/// ```no_run
/// use thunkit::link::{Budget, Entry, Overlays};
///
/// # fn main() -> Result<(), thunkit::Error> {
/// let builder = Overlays::builder(Budget::Bytes(8 << 20))
///     .module("./libparse.so", Entry::parse_all("int parse(const char *);")?)
///     .module("./libprint.so", Entry::parse_all("void print(int); void flush(void);")?);
/// // SAFETY: neither leaves anything behind, and `parse` has this type.
/// unsafe {
///     let overlays = builder.build()?;
///     let parse: unsafe extern "C" fn(*const std::ffi::c_char) -> i32 = overlays.pointer("parse")?;
///     parse(c"1 + 2".as_ptr());
/// }
/// # Ok(()) }
/// ```
pub struct Overlays(Arc<Set>);

impl Overlays {
    /// Starts a set.
    pub fn builder(budget: Budget) -> OverlaysBuilder {
        OverlaysBuilder { budget, modules: Vec::new(), observer: None, fallback: Fallback::none() }
    }

    /// An entry's function pointer.
    pub fn address(&self, symbol: &str) -> Result<*const c_void, Error> {
        let symbols = self.0.modules.iter().flat_map(|module| module.table.symbols());
        Ok(self.0.code(symbol).ok_or_else(|| entry::unknown(symbol, symbols))?.cast())
    }

    /// The same, as a type.
    pub fn pointer<P: UnsafePointer>(&self, symbol: &str) -> Result<P, Error> {
        self.address(symbol).map(entry::typed)
    }

    /// The paths of the modules that are resident, in the order that they were added.
    pub fn resident(&self) -> Vec<&Path> {
        self.0.modules.iter().filter(|module| module.size().is_some()).map(|module| &*module.path).collect()
    }

    /// The bytes that those map.
    pub fn resident_bytes(&self) -> usize {
        self.0.resident().1
    }

    /// Evicts what it can of a set that has gone over budget. Each load does this too.
    pub fn trim(&self) {
        self.0.trim();
    }
}

impl Drop for Overlays {
    fn drop(&mut self) {
        if !self.0.clear() {
            // A call was left by `longjmp`, or is still running.
            mem::forget(self.0.clone());
        }
    }
}

impl fmt::Debug for Overlays {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Overlays(resident: {:?})", self.resident())
    }
}
