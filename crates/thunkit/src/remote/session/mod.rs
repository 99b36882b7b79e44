//! One run of a helper, from the caller's side: its start, and the ways that it ends.

mod exchange;
mod lanes;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::answer::Proxies;
use super::file::SharedFile;
use super::handles::Handles;
use super::launch::{Launch, how_to_install};
use super::mailbox::{LANE, Side};
use super::memory::Block;
use super::process::{Life, forks, helper_error, not_started};
use super::wire::{self, Outgoing};
use crate::error::Fate;
use crate::poison::locked;
use crate::{Error, Target};

pub use exchange::Errand;
pub use lanes::Lane;

/// How long a helper gets for the library's destructors.
const GRACE: Duration = Duration::from_secs(2);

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
    threads: Mutex<Vec<JoinHandle<()>>>,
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
        locked(&life.lanes).extend(first.clone());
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

    /// Fails if the helper went before a request was made.
    #[inline]
    fn admit(&self, what: &str) -> Result<(), Error> {
        if self.is_alive() { Ok(()) } else { Err(self.ended(what, false)) }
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

    /// Lengthens the shared file, and gives the offset of the new part.
    pub fn grow(&self, what: &str, len: usize) -> Result<u64, Error> {
        self.admit(what)?;
        self.shared.grow(len)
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
            let _turn = locked(&self.control);
            self.first[wire::CONTROL_LANE as usize].mailbox.send(Outgoing::new(wire::EXIT, &[], &[]));
        }
        if !self.life.is_collected_within(GRACE) {
            self.life.kill(Fate::Gone, String::new());
            // A process that is stuck in a driver is left to its watcher.
            if !self.life.is_collected_within(GRACE) {
                return;
            }
        }
        let threads = if waits { std::mem::take(&mut *locked(&self.threads)) } else { Vec::new() };
        let others = threads.into_iter().filter(|it| it.thread().id() != thread::current().id());
        others.for_each(|thread| _ = thread.join());
    }
}
