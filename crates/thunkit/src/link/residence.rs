//! Loading and evicting overlays.
//!
//! One thread at a time changes a set. What it runs meanwhile (constructors, destructors, hooks, the observer)
//! may call through the table and so come back here, so a module's state is never locked across such a call.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use thunkit_engine::Code;
use thunkit_engine::link::Reason;

use super::binding::Fallback;
use super::file::{self, Contents, lacks};
use super::loaded::{self, Loaded, RESTORE};
use super::lock::Turn;
use super::table::{Owner, Table};
use super::visitors::Visitors;
use super::{Budget, Change, Event};
use crate::poison::locked;
use crate::{Error, Library};

pub type Observer = Box<dyn Fn(&Event<'_>) + Send + Sync>;

/// A file's contents, and the entries that it imports.
type Inspected = (Contents, Vec<Code>);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Absent,
    /// The thread that has the turn is bringing it in or throwing it out.
    Moving,
    Resident,
    Stuck,
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// What was last loaded.
    inspected: Option<Inspected>,
    loaded: Option<Loaded>,
    /// Its functions, from the end of its constructors to the end of its destructors.
    functions: Box<[Code]>,
    /// What its hook saved.
    saved: Option<Vec<u8>>,
    /// The round in which it was last seen used, and how many calls its thread had ended since.
    last_use: (u64, Reverse<usize>),
}

// SAFETY: the addresses are only passed on.
unsafe impl Send for State {}

pub struct Overlay {
    pub path: PathBuf,
    state: Mutex<State>,
    pub table: Table,
}

impl Overlay {
    pub fn new(path: PathBuf, table: Table) -> Self {
        Self { path, table, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// The bytes that it maps, if it is resident.
    pub fn size(&self) -> Option<usize> {
        let state = self.state();
        state.inspected.as_ref().filter(|_| state.phase != Phase::Absent).map(|it| it.0.size)
    }

    /// Loads it, gives it its state, and lets calls in.
    fn install(&self, inspected: Inspected, phase: Phase) -> Result<(), Error> {
        let mut state = self.state();
        (state.phase, state.inspected, state.functions) =
            (Phase::Moving, Some(inspected.clone()), Box::default());
        let saved = state.saved.take();
        drop(state);
        // SAFETY: as whoever made the set promised. Other threads are kept out until the table is opened.
        let load = || unsafe {
            let loaded = Loaded::link(
                &Library::open(&self.path)?,
                &self.path,
                &inspected.0,
                &self.table,
                &inspected.1,
            )?;
            self.state().functions = loaded.functions.clone();
            if let Some(saved) = &saved {
                let restored =
                    loaded.hooks.ok_or_else(|| lacks(&self.path, RESTORE))?.restore(saved, &self.path);
                // One that never left still has its state.
                restored.or_else(|error| if phase == Phase::Stuck { Ok(()) } else { Err(error) })?;
            }
            Ok(loaded)
        };
        let outcome = load();
        let mut state = self.state();
        match outcome {
            Ok(loaded) => {
                self.table.open(&loaded.functions);
                (state.phase, state.loaded) = (phase, Some(loaded));
                Ok(())
            }
            Err(error) => {
                (state.phase, state.saved, state.functions) = (Phase::Absent, saved, Box::default());
                Err(error)
            }
        }
    }

    /// Closes its library, which no call is inside. If there is no memory for its state, it stays and opens again.
    fn unload(&self, keeps_state: bool) -> bool {
        let mut state = self.state();
        state.phase = Phase::Moving;
        let loaded = state.loaded.take();
        drop(state);
        let hooks = loaded.as_ref().and_then(|loaded| loaded.hooks).filter(|_| keeps_state);
        // SAFETY: it is still loaded, and empty.
        let Ok(saved) = hooks.map(|hooks| unsafe { hooks.save() }).transpose() else {
            let mut state = self.state();
            self.table.open(&state.functions);
            (state.phase, state.loaded) = (Phase::Resident, loaded);
            return false;
        };
        drop(loaded);
        let mut state = self.state();
        (state.phase, state.saved, state.functions) = (Phase::Absent, saved, Box::default());
        true
    }
}

pub struct Set {
    budget: Budget,
    pub modules: Vec<Overlay>,
    /// Each symbol's module and entry.
    places: HashMap<Box<str>, (usize, usize)>,
    visitors: Arc<Visitors>,
    observer: Option<Observer>,
    fallback: Fallback,
    turn: Turn,
    round: AtomicU64,
}

impl Set {
    pub fn new(
        budget: Budget,
        modules: Vec<Overlay>,
        places: HashMap<Box<str>, (usize, usize)>,
        visitors: Arc<Visitors>,
        observer: Option<Observer>,
        fallback: Fallback,
    ) -> Self {
        Self { budget, modules, places, visitors, observer, fallback, turn: Turn::default(), round: 0.into() }
    }

    pub fn code(&self, symbol: &str) -> Option<Code> {
        self.places.get(symbol).map(|&(module, entry)| self.modules[module].table.code(entry))
    }

    pub fn inspect(&self, module: usize) -> Result<Inspected, Error> {
        let Overlay { path, table, .. } = &self.modules[module];
        let contents = Contents::read(&file::open(path)?, path, table)?;
        loaded::imported(&contents, path, |symbol| self.code(symbol)).map(|imports| (contents, imports))
    }

    /// How many modules are resident, and their bytes.
    pub fn resident(&self) -> (usize, usize) {
        self.modules
            .iter()
            .filter_map(Overlay::size)
            .fold((0, 0), |(count, bytes), size| (count + 1, bytes + size))
    }

    fn report(&self, change: Change, module: &Overlay) {
        if let Some(observer) = &self.observer {
            let (resident_count, resident_bytes) = self.resident();
            let event = Event { change, path: &module.path, resident_count, resident_bytes };
            catch_unwind(AssertUnwindSafe(|| observer(&event))).unwrap_or_else(|_| std::process::abort());
        }
    }

    /// The function of a call that is counted already, so that its module stays once it is in.
    fn function(&self, index: usize, entry: usize) -> Result<Code, Error> {
        let (_turn, module) = (self.turn.take(), &self.modules[index]);
        let is_absent = || module.state().phase == Phase::Absent;
        if is_absent() {
            let inspected = self.inspect(index)?;
            self.make_room(Some(inspected.0.size));
            // What the evictions ran may have called it.
            if is_absent() {
                module.install(inspected, Phase::Resident)?;
                self.report(Change::Loaded, module);
            }
        }
        if let Some(&function) = module.state().functions.get(entry) {
            return Ok(function);
        }
        // The call comes from its own constructors, so the loader has it.
        // SAFETY: as whoever made the set promised.
        let library = unsafe { Library::open(&module.path) }?;
        Ok(library.symbol(module.table.symbol(entry))?.cast_const().cast())
    }

    pub fn trim(&self) {
        let _turn = self.turn.take();
        self.make_room(None);
    }

    /// Evicts until the budget is kept, with one more module of some size, or until the rest are busy.
    fn make_room(&self, coming: Option<usize>) {
        // Threads keep no common clock, so their uses are put in one order only here.
        let round = self.round.fetch_add(1, Relaxed) + 1;
        self.visitors.take_uses(|module, age| {
            let mut state = self.modules[module].state();
            state.last_use = state.last_use.max((round, Reverse(age)));
        });
        let resident = self.modules.iter().enumerate().filter(|it| it.1.state().phase == Phase::Resident);
        let mut order: Vec<_> = resident.map(|(index, module)| (module.state().last_use, index)).collect();
        order.sort_unstable();
        for (_, index) in order {
            let (count, bytes) = self.resident();
            let fits = match self.budget {
                Budget::Count(most) => count + usize::from(coming.is_some()) <= most,
                Budget::Bytes(most) => bytes.saturating_add(coming.unwrap_or(0)) <= most,
            };
            if fits {
                break;
            }
            if self.modules[index].state().phase == Phase::Resident && self.shut(index) {
                self.evict(&self.modules[index]);
            }
        }
    }

    /// Closes a module's entries if no call is inside it, and says whether it did.
    fn shut(&self, index: usize) -> bool {
        let module = &self.modules[index];
        if !self.visitors.is_empty(index) {
            return false;
        }
        let is_empty = module.table.close() && self.visitors.is_empty(index);
        if !is_empty {
            module.table.open(&module.state().functions);
        }
        is_empty
    }

    fn evict(&self, module: &Overlay) {
        if !module.unload(true) {
            return;
        }
        let inspected = module.state().inspected.clone();
        let kept = Library::if_loaded(module.path.as_os_str()).zip(inspected);
        let is_stuck = kept.is_some_and(|(_kept, inspected)| module.install(inspected, Phase::Stuck).is_ok());
        self.report(if is_stuck { Change::Stuck } else { Change::Evicted }, module);
    }

    /// Unloads every module, and says whether that could be done.
    pub fn clear(&self) -> bool {
        let _turn = self.turn.take();
        let is_loaded = |module: &Overlay| module.state().loaded.is_some();
        // A destructor may bring back a module that has gone.
        for (index, module) in self.modules.iter().enumerate().cycle().take(4 * self.modules.len()) {
            if is_loaded(module) && self.shut(index) {
                module.unload(false);
            }
        }
        !self.modules.iter().any(is_loaded)
    }
}

impl Owner for Set {
    fn resolve(&self, index: usize, entry: usize, _: Reason) -> Code {
        let module = &self.modules[index];
        self.function(index, entry).unwrap_or_else(|error| {
            self.fallback.stand_in(module.path.as_os_str(), module.table.symbol(entry), &error)
        })
    }
}
