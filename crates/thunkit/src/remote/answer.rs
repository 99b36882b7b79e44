//! Callbacks, from the caller's side: the helper gets a proxy for a function, and calls to it come back here.
//!
//! Every argument is the helper's word, so each length is bounded, and the function sees only private copies.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use thunkit_engine::link::thread_pointer;

use super::crossing::{Back, Buffer, Crossing};
use super::layout::{LOCAL, Pointee, REMOTE, set_word, within, word};
use super::memory::{MAX_FETCH, zeroed};
use super::session::{Errand, Lane, Session};
use super::wire::{self, Incoming, Outgoing, Room};
use crate::error::Fate;
use crate::poison::locked;
use crate::{Error, ValueError};

#[derive(Default)]
pub struct Proxies(Mutex<Tables>, Condvar);

#[derive(Default)]
struct Tables {
    /// By its number, each function and how it is called. One that was withdrawn has `None`.
    functions: Vec<(Option<usize>, Arc<Crossing>)>,
    /// For each function, the numbers and the addresses of its proxies.
    proxies: HashMap<usize, Vec<(usize, u64)>>,
    /// The callbacks in progress: each one's function and thread.
    running: Vec<(usize, usize)>,
    /// How many threads wait for one of those to end.
    waiting: usize,
    is_door_open: bool,
}

impl Proxies {
    #[cfg(test)]
    pub fn cross_as(&self, number: usize, crossing: &Arc<Crossing>) {
        locked(&self.0).functions[number].1 = Arc::clone(crossing);
    }

    /// Refuses later calls of a function, and waits for those in progress, unless this thread is inside one.
    pub fn withdraw(&self, function: usize) {
        let mut tables = locked(&self.0);
        let Tables { functions, proxies, running, .. } = &mut *tables;
        for &(number, _) in proxies.get(&function).into_iter().flatten() {
            functions[number].0 = None;
        }
        if !running.contains(&(function, thread_pointer())) {
            let is_running = |tables: &mut Tables| tables.running.iter().any(|it| it.0 == function);
            tables.waiting += 1;
            self.1.wait_while(tables, is_running).unwrap_or_else(PoisonError::into_inner).waiting -= 1;
        }
    }

    /// How a proxy's function is called, and the function, unless it was withdrawn.
    fn begin(&self, number: usize) -> Option<(Arc<Crossing>, Option<Running<'_>>)> {
        let mut tables = locked(&self.0);
        let (function, crossing) = tables.functions.get(number)?.clone();
        tables.running.extend(function.map(|function| (function, thread_pointer())));
        Some((crossing, function.map(|function| Running { proxies: self, function })))
    }
}

/// A callback in progress, which [`Proxies::withdraw`] waits for.
struct Running<'a> {
    proxies: &'a Proxies,
    function: usize,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let (mut tables, own) = (locked(&self.proxies.0), (self.function, thread_pointer()));
        let at = tables.running.iter().rposition(|&it| it == own).expect("`begin` added it");
        tables.running.remove(at);
        // Waking costs a system call, even if nobody waits.
        if tables.waiting != 0 {
            self.proxies.1.notify_all();
        }
    }
}

/// Aligned, private bytes.
struct Owned(Vec<u8>, usize, usize);

impl Owned {
    fn zeroed(len: usize, align: usize) -> Result<Self, Error> {
        let bytes = zeroed(len + align)?;
        let start = bytes.as_ptr().addr().wrapping_neg() & (align - 1);
        Ok(Self(bytes, start, len))
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.0[self.1..][..self.2]
    }
}

/// A copy of a buffer of the helper's.
struct Copied<'a> {
    index: usize,
    buffer: &'a Buffer,
    address: u64,
    count: usize,
    own: Owned,
    /// As it came, if it did.
    before: Vec<u8>,
}

/// One call of a callback.
struct Visit<'a> {
    session: &'a Arc<Session>,
    lane: &'a Lane,
    errand: Errand<'a>,
    /// The copies of strings, by their own addresses, with the helper's.
    texts: BTreeMap<u64, (Vec<u8>, u64)>,
    /// How many bytes all the copies take.
    fetched: usize,
}

impl Session {
    /// The helper's address for a function of the caller's. It is the same each time, so it can be compared.
    pub fn proxy(self: &Arc<Self>, crossing: &Arc<Crossing>, function: usize) -> Result<u64, Error> {
        let tables = &mut *locked(&self.proxies.0);
        let identity = crossing.callee.as_ref().map(|(_, identity)| identity);
        for &(number, address) in tables.proxies.get(&function).into_iter().flatten() {
            let (target, known) = &mut tables.functions[number];
            if known.callee.as_ref().map(|(_, identity)| identity) == identity {
                *target = Some(function);
                return Ok(address);
            }
        }
        if !tables.is_door_open {
            self.open_door()?;
            tables.is_door_open = true;
        }
        let number = tables.functions.len();
        let [address] =
            self.control(&crossing.what, Outgoing::new(wire::PROXY, &[number as u64], &crossing.plan))?;
        tables.functions.push((Some(function), Arc::clone(crossing)));
        tables.proxies.entry(function).or_default().push((number, address));
        self.handles.receive_as(address, function);
        Ok(address)
    }

    /// Runs a callback, and sends its result. The library can be told of no error, so one ends the session.
    #[inline(never)]
    pub fn answer(
        self: &Arc<Self>,
        lane: &Lane,
        errand: Errand<'_>,
        request: Incoming<'_>,
    ) -> Result<(), Error> {
        let found = request.split().and_then(|([number], arguments)| {
            let (crossing, running) = self.proxies.begin(usize::try_from(number).ok()?)?;
            (arguments.len() == crossing.len).then_some((running, crossing, arguments))
        });
        let (running, crossing, arguments) = found.ok_or_else(|| self.garbled(errand))?;
        let running = running
            .ok_or_else(|| self.abandon(errand, Fate::Broken, "it called a callback that was withdrawn"))?;
        let mut visit = Visit { session: self, lane, errand, texts: BTreeMap::new(), fetched: 0 };
        visit.run(&crossing, running.function, request.errno, arguments).map_err(|error| match error {
            Error::Helper(_) => error,
            _ => self.abandon(
                errand,
                Fate::Broken,
                &format!("the callback {} could not cross: {error}", crossing.what),
            ),
        })
    }
}

impl Visit<'_> {
    fn run(&mut self, crossing: &Crossing, function: usize, errno: i32, bytes: &[u8]) -> Result<(), Error> {
        let mut values = Vec::with_capacity(crossing.rules.len());
        for (index, rule) in crossing.rules.iter().enumerate() {
            let mut own = Owned::zeroed(rule.value.sizes[LOCAL], rule.value.aligns[LOCAL])?;
            if rule.buffer.is_none() {
                let converted =
                    rule.value.convert(REMOTE, &bytes[rule.span.clone()], own.bytes(), &mut |to, it| {
                        self.receive(to, it)
                    });
                converted.map_err(|error| crossing.blame(index, error))?;
            }
            values.push(own);
        }
        let mut copies = Vec::new();
        // A length may be in a buffer, whose own length is then a constant.
        for has_factors in [false, true] {
            for (index, rule) in crossing.rules.iter().enumerate() {
                let Some(buffer) = rule.buffer.as_ref().filter(|it| it.factors.is_empty() != has_factors)
                else {
                    continue;
                };
                let address = word(&bytes[rule.span.clone()]);
                if address != 0 {
                    let copied = self.copy(crossing, index, buffer, address, &pointers(&mut values));
                    let mut copied = copied.map_err(|error| crossing.blame(index, error))?;
                    set_word(
                        values[index].bytes(),
                        copied.own.bytes().as_mut_ptr().expose_provenance() as u64,
                    );
                    copies.push(copied);
                }
            }
        }
        let mut result = Owned::zeroed(crossing.result.sizes[LOCAL], crossing.result.aligns[LOCAL])?;
        let (arguments, (caller, _)) =
            (pointers(&mut values), crossing.callee.as_ref().expect("it is a callback"));
        errno::set_errno(errno::Errno(errno));
        // SAFETY: whoever passed the function promised that it has this signature, and may be called.
        unsafe {
            caller.call_raw(
                ptr::with_exposed_provenance(function),
                result.bytes().as_mut_ptr().cast(),
                &arguments,
            )
        };
        let errno = errno::errno().0;
        for copied in &mut copies {
            self.write_back(copied).map_err(|error| crossing.blame(copied.index, error))?;
        }
        let mut room = Room::new();
        let bytes = room.take(crossing.result.sizes[REMOTE], 1);
        let converted = crossing.result.convert(LOCAL, result.bytes(), bytes, &mut |_, it| self.send(it));
        converted.map_err(|error| within(error, "the result"))?;
        // The child of a callback that forked must not answer too.
        if !self.session.is_inherited() {
            self.lane.mailbox.send(Outgoing { kind: wire::DONE, errno, words: &[], bytes });
        }
        self.session.check(self.errand)
    }

    fn account_for(&mut self, len: usize) -> Result<(), Error> {
        self.fetched = self.fetched.saturating_add(len);
        let too_many =
            || ValueError::out_of_range(format!("a callback's buffers have at most {MAX_FETCH} bytes"));
        Ok((self.fetched <= MAX_FETCH).then_some(()).ok_or_else(too_many)?)
    }

    fn receive(&mut self, pointee: &Pointee, address: u64) -> Result<u64, Error> {
        match (pointee, self.session.handles.flag(address)) {
            (&Pointee::Text(unit), None) => {
                let mut text = self.session.read_text(self.lane, self.errand, address, unit)?;
                let pointer = text.as_mut_ptr().expose_provenance() as u64;
                self.account_for(text.len())?;
                self.texts.insert(pointer, (text, address));
                Ok(pointer)
            }
            _ => Ok(self.session.handles.pointer(address)? as u64),
        }
    }

    fn send(&self, pointer: u64) -> Result<u64, Error> {
        let in_text = self.texts.range(..=pointer).next_back().and_then(|(start, (text, address))| {
            (pointer - start < text.len() as u64).then(|| address.wrapping_add(pointer - start))
        });
        in_text.map_or_else(|| self.session.handles.require(pointer as usize), Ok)
    }

    fn copy<'a>(
        &mut self,
        crossing: &Crossing,
        index: usize,
        buffer: &'a Buffer,
        address: u64,
        arguments: &[*const c_void],
    ) -> Result<Copied<'a>, Error> {
        // SAFETY: each factor has been converted, and one that is a pointer is null or leads to a copy.
        let (count, element) =
            (unsafe { crossing.count(buffer, arguments, |pointer| pointer != 0) }?, &buffer.element);
        let [own_len, len] = element.sizes.map(|size| size * count);
        self.account_for(own_len.max(len))?;
        let (mut own, mut before) = (Owned::zeroed(own_len, element.aligns[LOCAL])?, Vec::new());
        if buffer.is_sent {
            before = zeroed(len)?;
            self.session.read(self.lane, self.errand, address, &mut before)?;
            element.convert_each(count, REMOTE, &before, own.bytes(), &mut |to, it| self.receive(to, it))?;
        }
        Ok(Copied { index, buffer, address, count, own, before })
    }

    fn write_back(
        &self,
        Copied { buffer, address, count, own, before, .. }: &mut Copied<'_>,
    ) -> Result<(), Error> {
        if buffer.back == Back::Never {
            return Ok(());
        }
        // Padding stays as it was, so that a buffer which did not change is seen not to have.
        let mut after = zeroed(*count * buffer.element.sizes[REMOTE])?;
        after[..before.len()].copy_from_slice(before);
        buffer.element.convert_each(*count, LOCAL, own.bytes(), &mut after, &mut |_, it| self.send(it))?;
        if buffer.back == Back::IfChanged && *before == after {
            Ok(())
        } else {
            self.session.write(self.lane, self.errand, *address, &after)
        }
    }
}

fn pointers(values: &mut [Owned]) -> Vec<*const c_void> {
    values.iter_mut().map(|value| value.bytes().as_ptr().cast()).collect()
}
