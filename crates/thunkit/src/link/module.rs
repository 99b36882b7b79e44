//! [`Module`].
//!
//! With no hooks an entry is one jump, and the table still switches at once: every entry is first sent to the
//! resolver, which reads one pointer; that pointer is changed; and only then are the entries bound again.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use thunkit_engine::Code;
use thunkit_engine::link::Reason;

use super::file::{self, Contents, Private, Stamp, lacks, refusal};
use super::loaded::{self, Hooks, Loaded, RESTORE};
use super::lock::Turn;
use super::table::{Owner, Table};
use super::visitors::Visitors;
use super::{Entry, entry, system};
use crate::closure::UnsafePointer;
use crate::poison::locked;
use crate::{Error, Library};

/// How long a reload waits for calls to end, unless it is told.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// A library that can be replaced while the program runs. Its function pointers stay the same.
///
/// Clones are cheap, and are the same module. [The parent page](super) describes the hooks that keep its
/// state, and what a caller promises.
///
/// ```no_run
/// # fn main() -> Result<(), thunkit::Error> {
/// // SAFETY: every build is sound to load, and `step` has this type.
/// unsafe {
///     let game = thunkit::link::Module::open("./libgame.so", ["step"])?;
///     let step: unsafe extern "C" fn(f64) = game.pointer("step")?;
///     step(0.1);
///     game.reload()?;
///     step(0.1);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Module(Arc<Shared>);

struct Shared {
    path: PathBuf,
    table: Table,
    visitors: Arc<Visitors>,
    /// The copy that calls go to, which is among `builds.copies`.
    current: AtomicPtr<Loaded>,
    version: AtomicU64,
    /// Held through a reload.
    reloading: Turn,
    /// Held while counted calls are kept out.
    gate: Turn,
    builds: Mutex<Builds>,
    unloads_when_dropped: AtomicBool,
}

#[derive(Default)]
struct Builds {
    /// Everything that is mapped, each with a file that may still have to be removed.
    copies: Vec<(Arc<Loaded>, Option<Private>)>,
    /// The file as it was when it was last read.
    stamp: Option<Stamp>,
    /// Its copy, if calls kept that from taking over.
    waiting: Option<Arc<Loaded>>,
}

impl Module {
    /// Loads a private copy of the library at a path, which must define each of the entries.
    ///
    /// # Safety
    /// This and every later build at that path is sound to load, and its hooks and imports have their types.
    pub unsafe fn open(
        path: impl AsRef<Path>,
        entries: impl IntoIterator<Item: Into<Entry>>,
    ) -> Result<Self, Error> {
        let visitors = Arc::new(Visitors::new(1));
        let shared = Arc::new(Shared {
            path: file::absolute(path.as_ref())?,
            table: Table::new(entries.into_iter().map(Into::into).collect(), &visitors, 0)?,
            visitors,
            current: AtomicPtr::default(),
            version: AtomicU64::new(0),
            reloading: Turn::default(),
            gate: Turn::default(),
            builds: Mutex::default(),
            unloads_when_dropped: AtomicBool::new(false),
        });
        shared.table.attach(Arc::<Shared>::downgrade(&shared));
        system::sweep(&shared.path);
        let module = Self(shared);
        module.reload().map(|_| module)
    }

    /// The path that it reloads from.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// 1 at first, and one more after each reload.
    pub fn version(&self) -> u64 {
        self.0.version.load(Acquire)
    }

    /// An entry's function pointer.
    pub fn address(&self, symbol: &str) -> Result<*const c_void, Error> {
        let table = &self.0.table;
        let entry =
            table.position(symbol.as_bytes()).ok_or_else(|| entry::unknown(symbol, table.symbols()))?;
        Ok(table.code(entry).cast())
    }

    /// The same, as a type.
    pub fn pointer<P: UnsafePointer>(&self, symbol: &str) -> Result<P, Error> {
        self.address(symbol).map(entry::typed)
    }

    /// Switches every entry at once to the file's present build, and gives the new version. An error changes
    /// nothing.
    ///
    /// A module with hooks first waits, for up to five seconds, until no call is inside it.
    pub fn reload(&self) -> Result<u64, Error> {
        self.reload_within(PATIENCE)
    }

    /// The same, with another limit on the wait. New calls are held back for part of that time.
    pub fn reload_within(&self, patience: Duration) -> Result<u64, Error> {
        let start = Instant::now();
        self.reload_while(&|| start.elapsed() < patience)
    }

    pub(super) fn reload_while(&self, is_patient: &dyn Fn() -> bool) -> Result<u64, Error> {
        let shared = &*self.0;
        if shared.reloading.is_ours()
            || shared.visitors.own_depth(0).is_some_and(|depth| depth.load(Relaxed) > 0)
        {
            return Err(refusal(&shared.path, "the thread that asks is itself inside the module"));
        }
        let _turn = shared.reloading.take();
        let new = shared.load()?;
        match shared.current().and_then(|old| old.hooks).zip(new.hooks) {
            Some(hooks) => shared.hand_over(&new, hooks, is_patient)?,
            None => shared.switch(&new),
        }
        Ok(shared.version.fetch_add(1, Release) + 1)
    }

    /// Whether the file is not the one that was last read, and whether a build waits for calls to end.
    #[cfg(feature = "watch")]
    pub(super) fn is_behind(&self, stamp: Option<Stamp>) -> (bool, bool) {
        let builds = locked(&self.0.builds);
        (builds.stamp != stamp, builds.waiting.is_some())
    }

    /// Unloads every copy but the present one, and says how many those were.
    ///
    /// # Safety
    /// No call that began before the last reload is still in flight, and nothing else leads into an old copy:
    /// no thread, callback, exit handler or pointer to its data.
    pub unsafe fn unload_old_copies(&self) -> usize {
        if self.0.reloading.is_ours() {
            return 0;
        }
        let _turn = self.0.reloading.take();
        let mut builds = locked(&self.0.builds);
        let current = self.0.current.load(Acquire).cast_const();
        let old: Vec<_> = builds
            .copies
            .extract_if(.., |it| Arc::as_ptr(&it.0) != current && Arc::strong_count(&it.0) == 1)
            .collect();
        drop(builds);
        old.len()
    }

    /// Drops it. When the last clone goes, every copy is unloaded too, which otherwise none is.
    ///
    /// # Safety
    /// By then nothing leads into any copy.
    pub unsafe fn unload(self) {
        self.0.unloads_when_dropped.store(true, Relaxed);
    }
}

impl Shared {
    fn current(&self) -> Option<&Loaded> {
        // SAFETY: a copy is freed only on a promise that no call from its time is left, or with the module.
        unsafe { self.current.load(Acquire).as_ref() }
    }

    /// Loads the file, which no entry leads to yet.
    fn load(&self) -> Result<Arc<Loaded>, Error> {
        let path = &*self.path;
        let opened = file::open(path);
        let stamp = opened.as_ref().ok().and_then(|file| Stamp::of(file.metadata()));
        let mut builds = locked(&self.builds);
        let is_same = mem::replace(&mut builds.stamp, stamp) == stamp;
        if let Some(waiting) = builds.waiting.take().filter(|_| is_same) {
            return Ok(waiting);
        }
        drop(builds);
        let mut original = opened?;
        let (copy, file) = Private::copy(&mut original, path)?;
        if !Stamp::of(original.metadata()).zip(stamp).is_some_and(|(now, then)| now.has_content_of(then)) {
            return Err(refusal(path, "it is half-written: it changed while it was read"));
        }
        let contents = Contents::read(&file, path, &self.table)?;
        drop(file);
        if contents.has_hooks {
            self.table.countable.clone()?;
        } else if self.current().is_some_and(|old| old.hooks.is_some()) {
            return Err(lacks(path, RESTORE));
        }
        let entry = |name: &str| self.table.position(name.as_bytes()).map(|entry| self.table.code(entry));
        let imports = loaded::imported(&contents, path, entry)?;
        // SAFETY: as whoever opened the module promised.
        let library = unsafe { Library::open(&copy.0) }.map_err(|error| {
            Error::Library(error.to_string().replace(&*copy.0.to_string_lossy(), &path.to_string_lossy()))
        })?;
        // SAFETY: as above.
        let new = unsafe { Loaded::link(&library, path, &contents, &self.table, &imports) };
        // Its constructors have run, so it stays mapped whatever becomes of it.
        let new = Arc::new(new.inspect_err(|_| mem::forget(library))?);
        locked(&self.builds).copies.push((new.clone(), copy.remove()));
        Ok(new)
    }

    /// Takes over from a copy that has no state to give.
    fn switch(&self, new: &Arc<Loaded>) {
        self.table.unbind();
        self.current.store(Arc::as_ptr(new).cast_mut(), Release);
        if new.hooks.is_some() {
            self.table.count();
            self.table.open(&new.functions);
        } else {
            self.table.bind(&new.functions);
        }
    }

    /// Takes over at a point where no call is in flight.
    ///
    /// A call that is inside may be waiting for one that is held back. So the gate opens again between
    /// attempts, each of which is twice as long as the last.
    fn hand_over(
        &self,
        new: &Arc<Loaded>,
        (from, to): (Hooks, Hooks),
        is_patient: &dyn Fn() -> bool,
    ) -> Result<(), Error> {
        let mut attempt = Duration::from_millis(16);
        loop {
            let gate = self.gate.take();
            let is_empty = self.table.close() && wait(attempt, is_patient, || self.visitors.is_empty(0));
            let outcome = is_empty.then(|| {
                // SAFETY: both are loaded, and no other thread is inside either.
                let state = unsafe { from.save() }?;
                // The hook's own calls through the table must reach its own copy.
                let old = self.current.swap(Arc::as_ptr(new).cast_mut(), Release);
                // SAFETY: as above.
                unsafe { to.restore(&state, &self.path) }.inspect_err(|_| self.current.store(old, Release))
            });
            self.table.open(&self.current().expect("there was a copy before").functions);
            drop(gate);
            if let Some(outcome) = outcome {
                return outcome;
            }
            wait(attempt / 2, is_patient, || false);
            if !is_patient() {
                locked(&self.builds).waiting = Some(new.clone());
                return Err(refusal(
                    &self.path,
                    "a call is still in flight, so its state cannot be handed over",
                ));
            }
            attempt *= 2;
        }
    }
}

/// Waits for a condition that nobody announces, and says whether it came.
fn wait(limit: Duration, is_patient: &dyn Fn() -> bool, is_met: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_met() {
        match start.elapsed() {
            waited if waited >= limit || !is_patient() => return false,
            waited if waited < Duration::from_micros(20) => std::hint::spin_loop(),
            waited => thread::sleep((waited / 8).min(Duration::from_millis(1))),
        }
    }
    true
}

impl Owner for Shared {
    fn resolve(&self, _module: usize, entry: usize, reason: Reason) -> Code {
        // A call that is deeper in must pass, or the one that made it would never end.
        let depth =
            self.visitors.own_depth(0).filter(|depth| reason == Reason::Closed && depth.load(Relaxed) == 1);
        if let Some(depth) = depth {
            depth.store(0, Release);
            let _gate = self.gate.take();
            depth.store(1, Relaxed);
        }
        let current = self.current().expect("no pointer is given out before the first load");
        // A call that was not counted starts again, now that the module has hooks.
        if reason == Reason::Unbound && current.hooks.is_some() {
            self.table.code(entry)
        } else {
            current.functions[entry]
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !*self.unloads_when_dropped.get_mut() {
            locked(&self.builds).copies.iter().for_each(|copy| copy.0.keep_mapped());
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Module({}, version {})", self.path().display(), self.version())
    }
}
