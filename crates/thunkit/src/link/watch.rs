//! [`Watcher`].

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::Module;
use super::file::Stamp;
use super::module::PATIENCE;
use crate::Error;

/// How long a file must be left alone before it is taken for finished.
const QUIET: Duration = Duration::from_millis(50);
/// The same, if its writer has not closed it. Some linkers fill a file in from several places.
const QUIET_WHILE_OPEN: Duration = Duration::from_secs(10);
/// How often to look anyway. A folder that was made anew, or a link's target, sends no notice.
const POLL: Duration = Duration::from_millis(500);

/// A thread that reloads a [`Module`] when its file changes. Dropping it stops that, and waits for the thread.
#[must_use = "dropping it stops the watching"]
pub struct Watcher {
    signals: Arc<Signals>,
    thread: Option<JoinHandle<()>>,
}

/// What the thread is told.
struct Signals {
    is_stopped: AtomicBool,
    is_changed: AtomicBool,
    is_open: AtomicBool,
    wake: SyncSender<()>,
}

impl Signals {
    fn notice(&self, kind: EventKind) {
        match kind {
            EventKind::Access(AccessKind::Close(AccessMode::Write)) => self.is_open.store(false, Relaxed),
            EventKind::Access(_) => return,
            EventKind::Modify(ModifyKind::Metadata(_)) => {}
            _ => {
                self.is_open.store(matches!(kind, EventKind::Modify(ModifyKind::Data(_))), Relaxed);
                self.is_changed.store(true, Relaxed);
            }
        }
        let _ = self.wake.try_send(());
    }
}

/// A file that is replaced is another file, so it is the folder that is watched.
fn watch_folder(notifier: &mut RecommendedWatcher, path: &Path) -> notify::Result<()> {
    notifier.watch(path.parent().unwrap_or(path), RecursiveMode::NonRecursive)
}

impl Module {
    /// Reloads whenever the file is replaced or overwritten, and tells `report` each outcome, on a thread of its
    /// own. A build that fails is tried once. One that calls keep waiting is tried until it has its turn.
    pub fn watch(&self, report: impl FnMut(Result<u64, Error>) + Send + 'static) -> Result<Watcher, Error> {
        let refusal = |error: &dyn fmt::Display| {
            Error::Library(format!("cannot watch `{}`: {error}", self.path().display()))
        };
        let (wake, woken) = mpsc::sync_channel(1);
        let signals = Arc::new(Signals {
            is_stopped: false.into(),
            is_changed: false.into(),
            is_open: false.into(),
            wake,
        });
        let (noticed, name) = (signals.clone(), self.path().file_name().map(ToOwned::to_owned));
        let on_event = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if event.paths.iter().any(|path| path.file_name() == name.as_deref()) => {
                noticed.notice(event.kind)
            }
            _ => {}
        };
        let mut notifier = notify::recommended_watcher(on_event).map_err(|error| refusal(&error))?;
        watch_folder(&mut notifier, self.path()).map_err(|error| refusal(&error))?;
        let (module, followed) = (self.clone(), signals.clone());
        let thread = thread::Builder::new()
            .name("thunkit-watch".into())
            .spawn(move || follow(&module, notifier, &woken, &followed, report));
        Ok(Watcher { signals, thread: Some(thread.map_err(|error| refusal(&error))?) })
    }
}

fn follow(
    module: &Module,
    mut notifier: RecommendedWatcher,
    woken: &Receiver<()>,
    Signals { is_stopped, is_changed, is_open, .. }: &Signals,
    mut report: impl FnMut(Result<u64, Error>),
) {
    let stamp = || Stamp::of(fs::metadata(module.path()));
    let mut tried = None;
    while !is_stopped.load(Relaxed) {
        let seen = stamp();
        let (is_new, is_waiting) = module.is_behind(seen);
        let (is_noticed, is_new) = (is_changed.load(Relaxed), is_new && seen != tried);
        let quiet = if is_open.load(Relaxed) { QUIET_WHILE_OPEN } else { QUIET };
        if seen.is_none() || !(is_noticed || is_new || is_waiting) {
            let _ = woken.recv_timeout(POLL);
        } else if woken.recv_timeout(quiet).is_err() && stamp() == seen {
            if is_new && !is_noticed {
                let _ = watch_folder(&mut notifier, module.path());
            }
            is_changed.store(false, Relaxed);
            is_open.store(false, Relaxed);
            tried = seen;
            let start = Instant::now();
            let outcome = module.reload_while(&|| start.elapsed() < PATIENCE && !is_stopped.load(Relaxed));
            if outcome.is_ok() || !is_stopped.load(Relaxed) {
                report(outcome);
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.signals.is_stopped.store(true, Relaxed);
        let _ = self.signals.wake.try_send(());
        // The report itself may drop the watcher.
        if let Some(thread) = self.thread.take().filter(|it| it.thread().id() != thread::current().id()) {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Watcher")
    }
}
