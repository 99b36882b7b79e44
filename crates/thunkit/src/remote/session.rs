//! One run of a helper, from the caller's side: its lanes, and the exchange of messages on them.
//!
//! A lane joins one thread here to one thread there. A thread keeps its lane, so the library's thread-local
//! state behaves as it would here, and callbacks come back on it to any depth.
//!
//! Nothing that the helper sends is trusted. Whatever makes no sense ends the session.

use std::cell::RefCell;
use std::fs::File;
use std::ptr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::answer::Proxies;
use super::file::SharedFile;
use super::handles::Handles;
use super::launch::{Launch, how_to_install};
use super::mailbox::{LANE, Mailbox, Side, Stop};
use super::memory::Block;
use super::process::{self, Life, forks, helper_error, lock, not_started};
use super::wire::{self, Incoming, Outgoing, Room};
use crate::error::Fate;
use crate::{Error, Target};

/// The most lanes of one helper, and so the most threads that use it at once.
const MAX_LANES: usize = 1024;
/// How long a helper gets for the library's destructors.
const GRACE: Duration = Duration::from_secs(2);

pub struct Lane {
    pub mailbox: Mailbox,
    /// Where the helper has it, if that is known.
    pub address: OnceLock<u64>,
    /// How much of its scratch the calls in progress have.
    pub used: AtomicUsize,
}

pub struct Session {
    /// No two sessions have the same.
    pub serial: u64,
    pub life: Arc<Life>,
    pub handles: Handles,
    pub proxies: Proxies,
    pub shared: SharedFile,
    /// In nanoseconds, or `u64::MAX`.
    timeout: AtomicU64,
    forks: u32,
    /// The first three of `life.lanes`.
    first: [Arc<Lane>; 3],
    control: Mutex<()>,
    idle: Mutex<Vec<Arc<Lane>>>,
    pub spare_blocks: Mutex<Vec<Block>>,
    pub threads: Mutex<Vec<JoinHandle<()>>>,
}

/// What a request is for, and when it must be done.
#[derive(Clone, Copy)]
pub struct Errand<'a> {
    what: &'a str,
    deadline: Option<Instant>,
}

/// A lane that a thread keeps until it ends.
struct Held {
    session: Weak<Session>,
    /// It lives as long as the session.
    lane: *const Lane,
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(session) = self.session.upgrade().filter(|session| session.is_alive()) {
            let lane = lock(&session.life.lanes).iter().find(|&it| Arc::as_ptr(it) == self.lane).cloned();
            lock(&session.idle).extend(lane);
        }
    }
}

thread_local! {
    static HELD: RefCell<Vec<Held>> = const { RefCell::new(Vec::new()) };
}

impl Lane {
    fn new(file: &File, offset: u64, first: Side) -> Result<Arc<Self>, Error> {
        let mailbox = Mailbox::new(file, offset, Side::Caller)?;
        mailbox.begin_with(first);
        Ok(Arc::new(Self { mailbox, address: OnceLock::new(), used: 0.into() }))
    }
}

impl Session {
    /// Starts a helper, and checks that it is the right one.
    pub fn start(launch: Launch, target: Target, timeout: Option<Duration>) -> Result<Arc<Self>, Error> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let shown = launch.words.join(" ".as_ref()).display().to_string();
        let cannot = |reason: String| not_started(format!("cannot start the helper `{shown}`: {reason}"));
        let shared = SharedFile::new().map_err(|error| cannot(format!("no shared memory: {error}")))?;
        shared.grow(3 * LANE)?;
        let lane = |index, first| Lane::new(&shared.file, index * LANE as u64, first);
        let first = [
            lane(wire::CONTROL_LANE, Side::Caller)?,
            lane(wire::DOOR_LANE, Side::Helper)?,
            lane(wire::MAIN_LANE, Side::Caller)?,
        ];
        let (life, serial) = (Arc::new(Life::default()), SERIAL.fetch_add(1, Relaxed));
        lock(&life.lanes).extend(first.clone());
        let watcher = life.start(launch, &shared.file).map_err(|error| cannot(error.to_string()))?;
        let main = Arc::clone(&first[wire::MAIN_LANE as usize]);
        let session = Arc::new(Self {
            serial,
            life,
            handles: Handles::new(serial, target),
            proxies: Proxies::default(),
            shared,
            timeout: u64::MAX.into(),
            forks: forks(),
            idle: vec![Arc::clone(&main)].into(),
            first,
            control: Mutex::new(()),
            spare_blocks: Mutex::default(),
            threads: vec![watcher].into(),
        });
        // A short limit for calls would not be enough for an emulator to start.
        session.set_timeout(Some(timeout.unwrap_or_default().max(Duration::from_secs(30))));
        let hello = Outgoing::new(wire::HELLO, &[], &[]);
        let greeted = session.exchange(&main, session.errand("the greeting"), hello, |reply| {
            reply.split().map(|(words, text)| Ok((words, String::from_utf8_lossy(text).into_owned())))
        });
        let reason = match greeted {
            Ok(([address, contexts], greeting)) if greeting == wire::greeting(target) => {
                main.address.get_or_init(|| address);
                session.handles.set_contexts(contexts);
                session.set_timeout(timeout);
                return Ok(session);
            }
            Ok((_, other)) => {
                format!("it is {other}, not {}. {}", wire::greeting(target), how_to_install(target))
            }
            Err(error) => {
                session.life.end.get().map_or(error.to_string(), |(_, words)| format!("it {words}"))
            }
        };
        session.close(true);
        Err(cannot(reason))
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.timeout.store(timeout.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX), Relaxed);
    }

    #[inline]
    pub fn errand<'a>(&self, what: &'a str) -> Errand<'a> {
        let timeout = Some(self.timeout.load(Relaxed)).filter(|&it| it != u64::MAX);
        Errand { what, deadline: timeout.and_then(|it| Instant::now().checked_add(Duration::from_nanos(it))) }
    }

    #[inline]
    pub fn is_alive(&self) -> bool {
        !self.life.has_ended() && !self.is_inherited()
    }

    /// Whether this process is a fork of the one that started the helper.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.forks != forks()
    }

    /// The error for a request that found the helper gone.
    #[cold]
    fn ended(&self, what: &str, was_sent: bool) -> Error {
        match self.life.end.get().filter(|_| !self.is_inherited()) {
            Some((fate, words)) if was_sent => {
                helper_error(*fate, format!("{what} failed: the helper {words}"))
            }
            Some((fate, words)) => {
                helper_error(*fate, format!("{what} failed: the helper {words} earlier; restart it"))
            }
            None => helper_error(
                Fate::Gone,
                format!("{what} failed: the helper is the parent process's; restart it"),
            ),
        }
    }

    /// Fails if the helper has gone since the errand began.
    pub fn check(&self, errand: Errand<'_>) -> Result<(), Error> {
        if self.is_alive() { Ok(()) } else { Err(self.ended(errand.what, true)) }
    }

    /// Kills the helper, and gives the error for the request in progress.
    #[cold]
    pub fn abandon(&self, errand: Errand<'_>, fate: Fate, because: &str) -> Error {
        // One that has been closed may still be running the library's destructors.
        if self.is_alive() {
            self.life.kill(fate, format!("was killed, because {because}"));
        }
        self.ended(errand.what, true)
    }

    #[cold]
    pub fn garbled(&self, errand: Errand<'_>) -> Error {
        self.abandon(errand, Fate::Broken, "it sent nonsense, so its memory must be corrupt")
    }

    #[cold]
    fn stopped(&self, errand: Errand<'_>, stop: Stop) -> Error {
        let limit = Duration::from_nanos(self.timeout.load(Relaxed));
        match stop {
            Stop::Abandoned => self.ended(errand.what, true),
            Stop::Late => {
                self.abandon(errand, Fate::Timeout, &format!("{} timed out after {limit:?}", errand.what))
            }
            Stop::Garbled => self.garbled(errand),
        }
    }

    /// Sends a request, answers callbacks, and lets `take` have the reply. It gives `None` for nonsense.
    #[inline]
    pub fn exchange<R>(
        self: &Arc<Self>,
        lane: &Lane,
        errand: Errand<'_>,
        request: Outgoing<'_>,
        take: impl FnOnce(Incoming<'_>) -> Option<Result<R, Error>>,
    ) -> Result<R, Error> {
        if !self.is_alive() {
            return Err(self.ended(errand.what, false));
        }
        lane.mailbox.send(request);
        loop {
            let mut room = Room::new();
            let message = self.receive(lane, errand, &mut room)?;
            let outcome = match message.kind {
                wire::DONE => take(message),
                wire::FAILED => message.error().map(Err),
                wire::CALLBACK if request.kind == wire::CALL => {
                    self.answer(lane, errand, message)?;
                    if errand.deadline.is_some_and(|deadline| deadline < Instant::now()) {
                        return Err(self.stopped(errand, Stop::Late));
                    }
                    continue;
                }
                _ => None,
            };
            return outcome.unwrap_or_else(|| Err(self.garbled(errand)));
        }
    }

    #[inline]
    fn receive<'a>(
        &self,
        lane: &Lane,
        errand: Errand<'_>,
        room: &'a mut Room,
    ) -> Result<Incoming<'a>, Error> {
        #[cfg(thunkit_fuzzing)]
        // SAFETY: `fuzz/src/remote.rs` defines it so, and asks for a lane on which this thread waits.
        unsafe {
            unsafe extern "Rust" {
                fn thunkit_fuzzing_answer(lane: *mut u8);
            }
            thunkit_fuzzing_answer(lane.mailbox.mapping.start());
        }
        let received = lane.mailbox.receive(room, errand.deadline, || !self.is_alive());
        received.map_err(|stop| self.stopped(errand, stop))
    }

    /// An exchange whose reply is some words.
    pub fn ask<const N: usize>(
        self: &Arc<Self>,
        lane: &Lane,
        what: &str,
        request: Outgoing<'_>,
    ) -> Result<[u64; N], Error> {
        if request.bytes.len() > wire::MAX_BYTES {
            return Err(Error::Unsupported(format!("a name has more than {} bytes", wire::MAX_BYTES)));
        }
        self.exchange(lane, self.errand(what), request, |reply| {
            reply.split().filter(|(_, rest)| rest.is_empty()).map(|(words, _)| Ok(words))
        })
    }

    /// The same, for a request that runs none of the library's code.
    pub fn control<const N: usize>(
        self: &Arc<Self>,
        what: &str,
        request: Outgoing<'_>,
    ) -> Result<[u64; N], Error> {
        if !self.is_alive() {
            return Err(self.ended(what, false));
        }
        let _turn = lock(&self.control);
        self.ask(&self.first[wire::CONTROL_LANE as usize], what, request)
    }

    /// Lengthens the shared file, and gives the offset of the new part.
    pub fn grow(&self, what: &str, len: usize) -> Result<u64, Error> {
        if !self.is_alive() {
            return Err(self.ended(what, false));
        }
        self.shared.grow(len)
    }

    pub fn new_lane(&self, what: &str, first: Side) -> Result<Arc<Lane>, Error> {
        let lane = Lane::new(&self.shared.file, self.grow(what, LANE)?, first)?;
        let mut lanes = lock(&self.life.lanes);
        if lanes.len() >= MAX_LANES + 2 {
            return Err(Error::Unsupported(format!(
                "at most {MAX_LANES} threads can use one remote library"
            )));
        }
        lanes.push(Arc::clone(&lane));
        Ok(lane)
    }

    /// Lends this thread's lane.
    #[inline]
    pub fn with_lane<R>(
        self: &Arc<Self>,
        what: &str,
        work: impl FnOnce(&Lane) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let find = |held: &RefCell<Vec<Held>>| {
            held.borrow().iter().find(|it| ptr::eq(it.session.as_ptr(), &**self)).map(|it| it.lane)
        };
        // A thread that is ending cannot keep its lane, and gives it back after the work.
        let (lane, _unkept) = match HELD.try_with(find) {
            Ok(Some(lane)) => (lane, None),
            _ => {
                let lane = self.idle_lane(what)?;
                (Arc::as_ptr(&lane), self.keep(&lane))
            }
        };
        // SAFETY: the session has the lane.
        work(unsafe { &*lane })
    }

    #[cold]
    fn idle_lane(self: &Arc<Self>, what: &str) -> Result<Arc<Lane>, Error> {
        if let Some(lane) = self.is_alive().then(|| lock(&self.idle).pop()).flatten() {
            return Ok(lane);
        }
        let lane = self.new_lane(what, Side::Caller)?;
        let [address] =
            self.control(what, Outgoing::new(wire::THREAD, &[lane.mailbox.mapping.offset], &[]))?;
        lane.address.get_or_init(|| address);
        Ok(lane)
    }

    fn keep(self: &Arc<Self>, lane: &Arc<Lane>) -> Option<Held> {
        let mut held = Some(Held { session: Arc::downgrade(self), lane: Arc::as_ptr(lane) });
        let _ = HELD.try_with(|all| {
            all.borrow_mut().retain(|it| it.session.strong_count() != 0);
            all.borrow_mut().extend(held.take());
        });
        held
    }

    /// Starts the thread that gives lanes to the library's own threads.
    pub fn open_door(self: &Arc<Self>) -> Result<(), Error> {
        self.listen(Arc::clone(&self.first[wire::DOOR_LANE as usize]))
    }

    /// Starts a thread that answers the helper's requests on a lane, until the session ends.
    fn listen(self: &Arc<Self>, lane: Arc<Lane>) -> Result<(), Error> {
        let session = Arc::clone(self);
        let listen = move || {
            let (errand, _unkept) = (Errand { what: "a callback", deadline: None }, session.keep(&lane));
            let answer_one = || {
                let mut room = Room::new();
                let request = session.receive(&lane, errand, &mut room)?;
                match request.kind {
                    wire::CALLBACK => session.answer(&lane, errand, request),
                    wire::KNOCK => {
                        let new = session.new_lane(errand.what, Side::Helper)?;
                        let offset = new.mailbox.mapping.offset;
                        session
                            .listen(new)
                            .map(|()| lane.mailbox.send(Outgoing::new(wire::DONE, &[offset], &[])))
                    }
                    _ => Err(session.garbled(errand)),
                }
            };
            if let Some(error) = std::iter::repeat_with(answer_one).find_map(Result::err) {
                session.abandon(
                    errand,
                    Fate::Broken,
                    &format!("one of its threads cannot call back: {error}"),
                );
            }
        };
        lock(&self.threads).push(process::spawn("thunkit-callback", listen).or(Err(Error::Exhausted))?);
        Ok(())
    }

    /// Lets the helper exit, or else kills it. `waits`: also for the callbacks that are running.
    pub fn close(&self, waits: bool) {
        if self.is_inherited() {
            // The threads are the parent's, and their identities may be given to new ones here.
            return std::mem::forget(
                self.threads.try_lock().map(|mut threads| std::mem::take(&mut *threads)).ok(),
            );
        }
        if !self.life.has_ended() {
            self.life.finish(Fate::Gone, "was closed".into());
            let _turn = lock(&self.control);
            self.first[wire::CONTROL_LANE as usize].mailbox.send(Outgoing::new(wire::EXIT, &[], &[]));
        }
        if !self.life.is_collected_within(GRACE) {
            self.life.kill(Fate::Gone, String::new());
            // A process that is stuck in a driver is left to its watcher.
            if !self.life.is_collected_within(GRACE) {
                return;
            }
        }
        let threads = std::mem::take(&mut *lock(&self.threads));
        let others = threads.into_iter().filter(|it| waits && it.thread().id() != thread::current().id());
        others.for_each(|thread| _ = thread.join());
    }
}
