//! [`Watcher`].

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use notify::{RecursiveMode, Watcher as _};

use super::Module;
use super::file::Stamp;
use super::module::PATIENCE;
use crate::Error;

/// How long a file must be left alone before it is taken for finished.
const QUIET: Duration = Duration::from_millis(50);
/// How often to look anyway. A folder that was made anew, or a link's target, sends no notice.
const POLL: Duration = Duration::from_millis(500);

/// A thread that reloads a [`Module`] when its file changes. Dropping it stops that, and waits for the thread.
#[must_use = "dropping it stops the watching"]
pub struct Watcher {
    is_stopped: Arc<AtomicBool>,
    wake: SyncSender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Module {
    /// Reloads whenever the file is replaced or overwritten, and tells `report` each outcome, on a thread of its
    /// own. A build that fails is tried once. One that calls keep waiting is tried until it has its turn.
    pub fn watch(&self, report: impl FnMut(Result<u64, Error>) + Send + 'static) -> Result<Watcher, Error> {
        let refusal = |error: &dyn fmt::Display| {
            Error::Library(format!("cannot watch `{}`: {error}", self.path().display()))
        };
        let (wake, woken) = mpsc::sync_channel(1);
        let (notice, name) = (wake.clone(), self.path().file_name().map(ToOwned::to_owned));
        let on_event = move |event: notify::Result<notify::Event>| {
            let is_ours = |event: notify::Event| {
                !event.kind.is_access() && event.paths.iter().any(|path| path.file_name() == name.as_deref())
            };
            if event.is_ok_and(is_ours) {
                let _ = notice.try_send(());
            }
        };
        let mut notifier = notify::recommended_watcher(on_event).map_err(|error| refusal(&error))?;
        // A file that is replaced is another file, so it is the folder that is watched.
        let folder = self.path().parent().unwrap_or(self.path());
        notifier.watch(folder, RecursiveMode::NonRecursive).map_err(|error| refusal(&error))?;
        let (module, is_stopped) = (self.clone(), Arc::new(AtomicBool::new(false)));
        let stopped = is_stopped.clone();
        let thread = thread::Builder::new().name("thunkit-watch".into()).spawn(move || {
            let _notifier = notifier;
            follow(&module, &woken, &stopped, report);
        });
        Ok(Watcher { is_stopped, wake, thread: Some(thread.map_err(|error| refusal(&error))?) })
    }
}

fn follow(
    module: &Module,
    woken: &Receiver<()>,
    is_stopped: &AtomicBool,
    mut report: impl FnMut(Result<u64, Error>),
) {
    let stamp = || Stamp::of(fs::metadata(module.path()));
    let mut tried = None;
    while !is_stopped.load(Relaxed) {
        let seen = stamp();
        let (is_new, is_waiting) = module.is_behind(seen);
        if seen.is_none() || !(is_waiting || is_new && seen != tried) {
            let _ = woken.recv_timeout(POLL);
        } else if woken.recv_timeout(QUIET).is_err() && stamp() == seen {
            let start = Instant::now();
            let outcome = module.reload_while(&|| start.elapsed() < PATIENCE && !is_stopped.load(Relaxed));
            tried = seen;
            if outcome.is_ok() || !is_stopped.load(Relaxed) {
                report(outcome);
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
        let _ = self.wake.try_send(());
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
