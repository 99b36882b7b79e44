//! The life of a helper process, from the caller's side.
//!
//! One thread starts the helper and waits for it. The kernel kills the helper when that thread ends, so the
//! helper cannot outlive the caller, and the thread collects its status at once, so it is never a zombie.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, Once, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, ptr};

use super::launch::Launch;
use super::session::Lane;
use super::wire::{ARGUMENT, VARIABLE};
use crate::Error;
use crate::error::{Fate, HelperError};
use crate::poison::locked;

/// The stack of a thread that runs other people's code.
pub const STACK: usize = 8 << 20;

pub fn helper_error(fate: Fate, message: String) -> Error {
    Error::Helper(HelperError { fate, message: message.into() })
}

pub fn not_started(message: String) -> Error {
    helper_error(Fate::NotStarted, message)
}

/// Whether this process must not trust its environment, or one that it starts would have to think so.
pub fn is_privileged() -> bool {
    // SAFETY: they only ask.
    unsafe {
        libc::getauxval(libc::AT_SECURE) != 0
            || (libc::geteuid(), libc::getegid()) != (libc::getuid(), libc::getgid())
    }
}

/// A number that changes in the child of a `fork`.
#[inline]
pub fn forks() -> u32 {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    static COUNTING: Once = Once::new();
    extern "C" fn count() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler is safe in a child.
    COUNTING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    FORKS.load(Ordering::Relaxed)
}

/// Starts a thread that takes none of the signals that are meant for the program.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    // SAFETY: the sets are valid, and this thread's mask is put back.
    unsafe {
        let (mut blocked, mut before) = mem::zeroed();
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let thread = thread::Builder::new().name(name.into()).stack_size(STACK).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        thread
    }
}

/// Unblocks every signal for this thread.
pub fn accept_signals() {
    // SAFETY: a zeroed set is empty.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) };
}

/// A copy of a descriptor that is no standard stream, as a new one is if the program has closed those.
pub fn above_streams(file: &impl AsRawFd) -> io::Result<File> {
    // SAFETY: the copy is new, and so ours.
    unsafe { adopt(libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 3)) }
}

/// # Safety
/// The descriptor is the caller's own, or is -1.
pub unsafe fn adopt(descriptor: i32) -> io::Result<File> {
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: as the caller promises.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

#[derive(Default)]
pub struct Life {
    /// Until the status is collected, after which the number may be another process's.
    id: Mutex<Option<u32>>,
    collected: Condvar,
    /// The first reason for the end, in words that follow "the helper".
    pub end: OnceLock<(Fate, String)>,
    /// Every lane, to interrupt at the end.
    pub lanes: Mutex<Vec<Arc<Lane>>>,
}

impl Life {
    /// Starts the helper, and gives the thread that waits for it.
    pub fn start(self: &Arc<Self>, launch: Launch, shared: &File) -> io::Result<JoinHandle<()>> {
        // The fuzz target plays the helper.
        if cfg!(thunkit_fuzzing) {
            return spawn("thunkit-remote", || ());
        }
        let (reader, writer) = io::pipe()?;
        let (reader, writer) = (above_streams(&reader)?, above_streams(&writer)?);
        let files = [Some(shared), Some(&reader), launch.file.as_ref()].map(|it| it.map(File::as_raw_fd));
        let mut command = Command::new(&launch.words[0]);
        command
            .args(&launch.words[1..])
            .arg(ARGUMENT)
            .env(VARIABLE, format!("{},{}", shared.as_raw_fd(), reader.as_raw_fd()));
        let parent = std::process::id();
        // SAFETY: the closure only makes system calls.
        unsafe {
            let most_files = libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 20) as i32;
            command.pre_exec(move || {
                accept_signals();
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                // The helper must not hold the program's pipes and sockets open. The quick way takes Linux 5.11.
                if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0 {
                    (3..most_files).for_each(|file| _ = libc::fcntl(file, libc::F_SETFD, libc::FD_CLOEXEC));
                }
                files.iter().flatten().for_each(|&file| _ = libc::fcntl(file, libc::F_SETFD, 0));
                if libc::getppid() as u32 == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
            });
        }
        let (life, (report, outcome)) = (Arc::clone(self), mpsc::channel());
        let thread = spawn("thunkit-remote", move || match command.spawn() {
            Err(error) => _ = report.send(Err(error)),
            Ok(child) => {
                *locked(&life.id) = Some(child.id());
                let _ = report.send(Ok(()));
                life.watch(child, writer);
            }
        })?;
        outcome.recv().map_err(io::Error::other)?.map(|()| thread)
    }

    fn watch(&self, mut child: Child, lifeline: File) {
        // SAFETY: the struct is valid when zeroed. The status stays to be collected.
        let wait = || unsafe {
            libc::waitid(libc::P_PID, child.id(), &mut mem::zeroed(), libc::WEXITED | libc::WNOWAIT)
        };
        while wait() != 0 && errno::errno().0 == libc::EINTR {}
        drop(lifeline);
        let mut id = locked(&self.id);
        let status = child.try_wait().ok().flatten();
        let (fate, words) = match (status.and_then(|it| it.signal()), status.and_then(|it| it.code())) {
            (Some(signal), _) => (Fate::Signal(signal), format!("was killed by {}", signal_name(signal))),
            (_, Some(status)) => (Fate::Exit(status), format!("exited with status {status}")),
            _ => (Fate::Gone, "has ended, and the program ignores SIGCHLD or collected its status".into()),
        };
        self.finish(fate, words);
        *id = None;
        self.collected.notify_all();
    }

    /// Ends every wait for the helper.
    pub fn finish(&self, fate: Fate, words: String) {
        self.end.get_or_init(|| (fate, words));
        locked(&self.lanes).iter().for_each(|lane| lane.mailbox.interrupt());
    }

    pub fn kill(&self, fate: Fate, words: String) {
        self.finish(fate, words);
        if let Some(id) = *locked(&self.id) {
            // SAFETY: the process is our child.
            unsafe { libc::kill(id as _, libc::SIGKILL) };
        }
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.end.get().is_some()
    }

    pub fn id(&self) -> Option<u32> {
        locked(&self.id).filter(|_| !self.has_ended())
    }

    /// Says whether the process is gone within this time.
    pub fn is_collected_within(&self, time: Duration) -> bool {
        self.collected
            .wait_timeout_while(locked(&self.id), time, |id| id.is_some())
            .is_ok_and(|it| it.0.is_none())
    }
}

fn signal_name(signal: i32) -> String {
    // Linux numbers them alike on each architecture that thunkit runs on.
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
        STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
    let name = NAMES.split(' ').zip(1..).find(|&(_, number)| number == signal);
    name.map_or(format!("signal {signal}"), |(name, _)| format!("SIG{name}"))
}
