//! [`Imports`].
//!
//! Binding holds no lock, since the loader has one of its own that a constructor runs under. Threads that
//! race each open the library and find the same function.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString, c_void};
use std::fmt;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use thunkit_engine::Code;
use thunkit_engine::link::{Link, Linked, ORDERS_LOADS, Reason};

use super::binding::{Fallback, unnoticed};
use super::{Missing, system};
use crate::poison::locked;
use crate::{Error, Library};

/// A library that is loaded when one of its functions is first called. [`imports!`](super::imports!) declares
/// one as a static.
///
/// ```
/// # fn main() -> Result<(), thunkit::Error> {
/// // SAFETY: the C library is harmless to load.
/// let imports = unsafe { thunkit::link::Imports::new(["c", "msvcrt"]) }?;
/// // SAFETY: that is its type, and `imports` outlives the call.
/// let abs: extern "C" fn(i32) -> i32 = unsafe { std::mem::transmute(imports.address("abs")?) };
/// assert!(!imports.is_loaded());
/// assert_eq!((abs(-3), imports.is_loaded()), (3, true));
/// # Ok(()) }
/// ```
pub struct Imports {
    /// The names to try are in one or the other.
    declared: &'static [&'static str],
    given: Vec<OsString>,
    library: OnceLock<Library>,
    /// How many calls are opening it.
    opening: AtomicUsize,
    /// Its constructors have ended. Nothing is bound before that, or another thread could run ahead of them.
    is_ready: AtomicBool,
    fallback: Fallback,
    made: Mutex<BTreeMap<Box<str>, Box<Made>>>,
    _pinned: PhantomPinned,
}

/// An import that [`Imports::address`] made.
struct Made {
    slot: Linked,
    imports: *const Imports,
    symbol: Box<str>,
}

// SAFETY: the pointer is a shared reference to its owner, which is `Sync`.
unsafe impl Send for Made {}

impl Imports {
    const fn with(declared: &'static [&'static str], given: Vec<OsString>) -> Self {
        Self {
            declared,
            given,
            library: OnceLock::new(),
            opening: AtomicUsize::new(0),
            is_ready: AtomicBool::new(false),
            fallback: Fallback::none(),
            made: Mutex::new(BTreeMap::new()),
            _pinned: PhantomPinned,
        }
    }

    /// # Safety
    /// As for [`Self::new`], and it initialises a static.
    #[doc(hidden)]
    pub const unsafe fn declared(names: &'static [&'static str]) -> Self {
        assert!(!names.is_empty(), "a library needs a name");
        Self::with(names, Vec::new())
    }

    /// For the first of these names that [`Library::open`] can open. It fails only if there is no name.
    ///
    /// # Safety
    /// Any call or question may run the library's constructors, and dropping this runs its destructors.
    pub unsafe fn new(names: impl IntoIterator<Item: Into<OsString>>) -> Result<Pin<Box<Self>>, Error> {
        let names: Vec<_> = names.into_iter().map(Into::into).collect();
        if names.is_empty() {
            return Err(Error::Library("the list of a library's names is empty".into()));
        }
        Ok(Box::pin(Self::with(&[], names)))
    }

    fn names(&self) -> impl Iterator<Item = &OsStr> {
        self.declared.iter().map(OsStr::new).chain(self.given.iter().map(OsString::as_os_str))
    }

    /// Whether the library has been loaded through these imports.
    pub fn is_loaded(&self) -> bool {
        self.library.get().is_some()
    }

    /// Loads the library now. A failure is not remembered, so the next call tries again.
    pub fn load(&self) -> Result<&Library, Error> {
        if self.is_ready.load(Acquire) {
            return Ok(self.library.wait());
        }
        let mut reasons = Vec::new();
        self.opening.fetch_add(1, AcqRel);
        // SAFETY: as whoever made this promised.
        let mut attempts = self.names().map(|name| unsafe { Library::open(name) });
        let opened = attempts.find_map(|it| it.map_err(|error| reasons.push(error.to_string())).ok());
        let is_last = self.opening.fetch_sub(1, AcqRel) == 1;
        let _ = self.library.set(opened.ok_or_else(|| Error::Library(reasons.join("; ")))?);
        if is_last {
            // A slot reads its target with a plain load, which the function's own loads could overtake.
            if !ORDERS_LOADS {
                system::barrier();
            }
            self.is_ready.store(true, Release);
        }
        Ok(self.library.wait())
    }

    /// Whether the library can be loaded. It loads it.
    pub fn is_available(&self) -> bool {
        self.load().is_ok()
    }

    /// Whether the library can be loaded and has this symbol, which may be `name@VERSION`. It loads it.
    pub fn has(&self, symbol: &str) -> bool {
        self.load().is_ok_and(|library| library.find(symbol).is_some())
    }

    /// Sets what a call does if the library or its function is missing. The handler gives a function to bind
    /// in its place, or `None` to end the process with a message. A panic ends the process too.
    ///
    /// # Safety
    /// What the handler gives can be called as the missing function is.
    pub unsafe fn on_missing(
        &self,
        handler: impl Fn(&Missing<'_>) -> Option<*const c_void> + Send + Sync + 'static,
    ) {
        self.fallback.set(handler);
    }

    /// A function pointer that binds a symbol when it is first called. It loads nothing, and gives the same
    /// pointer for the same symbol. On Linux, `name@VERSION` asks for one version.
    pub fn address(&self, symbol: &str) -> Result<*const c_void, Error> {
        unsafe extern "C-unwind" fn resolve(link: &Link, _: Reason) -> Code {
            // SAFETY: its owner is pinned, and outlives the call.
            unsafe {
                let made = &*link.data.load(Relaxed).cast::<Made>();
                (*made.imports).bind(link, &made.symbol)
            }
        }
        let mut all = locked(&self.made);
        if !all.contains_key(symbol) {
            let slot = Linked::new(Link::new(resolve, ptr::null())).ok_or(Error::Exhausted)?;
            let made = all.entry(symbol.into()).or_insert(Box::new(Made {
                slot,
                imports: self,
                symbol: symbol.into(),
            }));
            made.slot.link().data.store(ptr::from_ref(&**made).cast_mut().cast(), Release);
        }
        Ok(all[symbol].slot.code().cast())
    }

    fn bind(&self, link: &Link, symbol: &str) -> Code {
        unnoticed(|| {
            let (function, is_final) = match self.load().and_then(|library| library.symbol(symbol)) {
                Ok(function) => (function.cast_const().cast(), self.is_ready.load(Acquire)),
                Err(error) => {
                    (self.fallback.stand_in(self.names().next().unwrap_or_default(), symbol, &error), true)
                }
            };
            if is_final {
                link.bind(function);
            }
            function
        })
    }
}

impl fmt::Debug for Imports {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Imports({:?})", self.names().collect::<Vec<_>>())
    }
}

/// One function of [`imports!`](super::imports!).
#[repr(C)]
pub struct Import {
    link: Link,
    imports: &'static Imports,
    symbol: &'static str,
}

impl Import {
    /// The initialiser of the static `own`.
    pub const fn new(own: *const Self, imports: &'static Imports, symbol: &'static str) -> Self {
        unsafe extern "C-unwind" fn resolve(link: &Link, _: Reason) -> Code {
            // SAFETY: it is the static that the link is in.
            let import = unsafe { &*link.data.load(Relaxed).cast::<Import>() };
            import.imports.bind(link, import.symbol)
        }
        Self { link: Link::new(resolve, own.cast()), imports, symbol }
    }
}
