//! The table of a module's entries: a link and a slot for each, which never move.

use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::{Arc, OnceLock, Weak, atomic};

use thunkit_engine::link::{CLOSED, Link, Linked, ORDERS_LOADS, Passage, Reason, UNBOUND, counted_frame};
use thunkit_engine::{Code, os};

use super::binding::unnoticed;
use super::visitors::Visitors;
use super::{Entry, system};
use crate::Error;

/// Decides where a call goes when its entry does not say.
pub trait Owner: Send + Sync {
    /// The reason is [`Reason::Unbound`] or [`Reason::Closed`].
    fn resolve(&self, module: usize, entry: usize, reason: Reason) -> Code;
}

#[repr(C)]
struct Row {
    passage: Passage,
    slot: Linked,
    entry: Entry,
    /// Which module, and which of its entries.
    place: (usize, usize),
    visitors: Arc<Visitors>,
    owner: OnceLock<Weak<dyn Owner>>,
}

// SAFETY: the passage's pointer leads into `visitors`, which is both.
unsafe impl Send for Row {}
// SAFETY: as above.
unsafe impl Sync for Row {}

unsafe extern "C-unwind" fn resolve(link: &Link, reason: Reason) -> Code {
    // SAFETY: `attach` set it, and the table outlives its calls.
    let row = unsafe { &*link.data.load(Acquire).cast::<Row>() };
    unnoticed(|| match (reason, row.owner.get().and_then(Weak::upgrade)) {
        (_, None) => os::die("thunkit: a module's function was called after the module was freed\n"),
        (Reason::Stranger, _) => {
            row.visitors.enrol();
            row.slot.code()
        }
        (_, Some(owner)) => owner.resolve(row.place.0, row.place.1, reason),
    })
}

pub struct Table {
    rows: Vec<Row>,
    by_symbol: HashMap<Box<[u8]>, usize>,
    /// Why its calls cannot be counted, if they cannot.
    pub countable: Result<(), Error>,
}

impl Table {
    /// The table of one of the modules that `visitors` counts. Nothing may call it before [`Self::attach`].
    pub fn new(entries: Vec<Entry>, visitors: &Arc<Visitors>, module: usize) -> Result<Self, Error> {
        let mut table = Self { rows: Vec::new(), by_symbol: HashMap::new(), countable: Ok(()) };
        for (index, entry) in entries.into_iter().enumerate() {
            if entry.symbol.is_empty() {
                let way_out = "give a signature one with `with_name`";
                return Err(Error::Symbol(format!("entry {} has no name; {way_out}", index + 1)));
            }
            if table.by_symbol.insert(entry.symbol.as_bytes().into(), index).is_some() {
                return Err(Error::Symbol(format!("`{}` is among the entries twice", entry.symbol)));
            }
            let copied = entry.copied();
            table.countable = table.countable.and(copied.clone().map(drop));
            let copied = copied.unwrap_or_default();
            table.rows.push(Row {
                passage: Passage {
                    visitors: &visitors.buckets,
                    visit: Visitors::offset(module),
                    stack: copied.bytes,
                    align: copied.align,
                },
                slot: Linked::new(Link::new(resolve, ptr::null())).ok_or(Error::Exhausted)?,
                entry,
                place: (module, index),
                visitors: visitors.clone(),
                owner: OnceLock::new(),
            });
        }
        Ok(table)
    }

    pub fn attach(&self, owner: Weak<dyn Owner>) {
        for row in &self.rows {
            row.owner.get_or_init(|| owner.clone());
            row.slot.link().data.store(ptr::from_ref(row).cast_mut().cast(), Release);
        }
    }

    pub fn symbols(&self) -> impl ExactSizeIterator<Item = &str> {
        self.rows.iter().map(|row| &*row.entry.symbol)
    }

    pub fn symbol(&self, entry: usize) -> &str {
        &self.rows[entry].entry.symbol
    }

    pub fn position(&self, symbol: &[u8]) -> Option<usize> {
        self.by_symbol.get(symbol).copied()
    }

    /// An entry's function pointer.
    pub fn code(&self, entry: usize) -> Code {
        self.rows[entry].slot.code()
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.rows.iter().map(|row| row.slot.link())
    }

    /// Sends every call to the owner. A thread that has seen a later change finds none of the old functions.
    pub fn unbind(&self) {
        self.links().for_each(|link| link.target.store(UNBOUND.cast_mut(), Release));
        if !ORDERS_LOADS {
            system::barrier();
        }
    }

    /// Makes each entry a jump to its function.
    pub fn bind(&self, functions: &[Code]) {
        self.links().zip(functions).for_each(|(link, &code)| link.bind(code));
    }

    /// Makes each entry count its calls. They start closed.
    pub fn count(&self) {
        for row in &self.rows {
            row.slot.link().target.store(counted_frame(row.passage.stack != 0).cast_mut(), Release);
        }
    }

    /// Lets counted calls through. With no barrier to close them again, they keep asking the owner, under
    /// whose lock they are seen.
    pub fn open(&self, functions: &[Code]) {
        if system::has_barrier() {
            self.links().zip(functions).for_each(|(link, code)| link.callee.store(code.cast_mut(), Release));
        }
    }

    /// Sends counted calls to the owner. Says whether each that got past can now be seen in its counter.
    pub fn close(&self) -> bool {
        self.links().for_each(|link| link.callee.store(CLOSED.cast_mut(), Release));
        atomic::fence(SeqCst);
        !system::has_barrier() || system::barrier()
    }
}
