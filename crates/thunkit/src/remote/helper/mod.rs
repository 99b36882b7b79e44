//! The helper process. It knows no C type: it runs plans on bytes that the caller has laid out for it.

mod entry;
mod exit;
mod proxy;

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{OsStr, c_void};
use std::fs::File;
use std::io::Read;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, OnceLock};
use std::{env, ptr, thread};

use thunkit_abi::Shape;
use thunkit_engine::arch;

use super::mailbox::{self, BODY, LANE, Mailbox, Mapping, Side};
use super::process::{STACK, forks};
use super::wire::{self, Incoming, Outgoing, Room, VARIABLE};
use crate::checked::places;
use crate::plan::ReadyPlan;
use crate::poison::locked;
use crate::{Error, Library, Target};

pub use entry::constructor;

fn give_up(reason: &str) -> ! {
    eprintln!("thunkit's helper: {reason}");
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(125) }
}

struct Helper {
    file: File,
    inode: u64,
    forks: u32,
    library: OnceLock<Library>,
    /// By the body of their request.
    functions: Mutex<HashMap<Vec<u8>, &'static Bound>>,
    mappings: Mutex<HashMap<u64, Mapping>>,
    door: Mutex<Mailbox>,
    /// The lanes for the library's own threads that none is using.
    idle: Mutex<Vec<Mailbox>>,
}

/// A plan, and where its values are in messages.
struct Bound {
    plan: ReadyPlan,
    spans: Vec<Range<usize>>,
    result: Shape,
    /// A function's address, or a callback's number.
    target: u64,
}

thread_local! {
    /// The lane whose caller waits for this thread, while the library's code runs.
    static CURRENT: Cell<*const Mailbox> = const { Cell::new(ptr::null()) };
    /// How many of the caller's requests this thread is running the library's code for.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Serves the caller, and returns only if it cannot.
fn start(files: &str) -> Option<()> {
    let (file, lifeline) = files.split_once(',')?;
    let adopt = |number: &str| {
        let number = number.parse().ok()?;
        // SAFETY: the descriptor is open, and was left for this purpose.
        unsafe {
            (libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) == 0).then(|| File::from_raw_fd(number))
        }
    };
    let (file, mut lifeline) = (adopt(file)?, adopt(lifeline)?);
    exit::take_over()?;
    // SAFETY: the program has not begun, and glibc frees nothing that another reader of the environment may hold.
    // The name is a string.
    unsafe {
        env::remove_var(VARIABLE);
        libc::prctl(libc::PR_SET_NAME, c"thunkit-helper".as_ptr());
    }
    let lane = |index| Mailbox::new(&file, index * LANE as u64, Side::Helper).ok();
    let (control, door, main) = (lane(wire::CONTROL_LANE)?, lane(wire::DOOR_LANE)?, lane(wire::MAIN_LANE)?);
    let helper: &Helper = Box::leak(Box::new(Helper {
        inode: file.metadata().ok()?.ino(),
        file,
        forks: forks(),
        library: OnceLock::new(),
        functions: Mutex::default(),
        mappings: Mutex::default(),
        door: door.into(),
        idle: Mutex::default(),
    }));
    // The signal at the caller's death reaches only its own child, which may be a runner's script.
    let watch = move || {
        if lifeline.read_to_end(&mut Vec::new()).is_ok() {
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(125) }
        }
        // The library closed the descriptor, and its number may be in use again.
        std::mem::forget(lifeline);
    };
    super::process::spawn("thunkit-helper", watch).ok()?;
    super::process::spawn("thunkit-helper", move || helper.serve(&control, &mut [])).ok()?;
    helper.serve(&main, &mut []);
    None
}

impl Helper {
    /// Answers requests until an answer comes, whose body goes in `result`. Gives its `errno`.
    fn serve(&'static self, lane: &Mailbox, result: &mut [u8]) -> i32 {
        loop {
            let mut room = Room::new();
            let Ok(request) = lane.receive(&mut room, None, || false) else { overwritten() };
            match request.kind {
                wire::DONE if request.body.len() == result.len() => {
                    result.copy_from_slice(request.body);
                    return request.errno;
                }
                wire::CALL => self.call(lane, request),
                _ => self.answer(lane, request).unwrap_or_else(|error| {
                    let text = error.to_string();
                    let text = &text.as_bytes()[..text.len().min(wire::MAX_BYTES)];
                    lane.send(Outgoing::new(wire::FAILED, &[wire::error_code(&error)], text));
                }),
            }
        }
    }

    /// Runs the library's code, whose callbacks come back on this lane.
    #[inline]
    fn enter<R>(&self, lane: &Mailbox, code: impl FnOnce() -> R) -> R {
        let depth = DEPTH.get() + 1;
        DEPTH.set(depth);
        CURRENT.set(lane);
        let outcome = code();
        // The caller waits for an inner call, and would take this one's result for that.
        if DEPTH.replace(depth - 1) != depth {
            give_up("the library has left a callback by `longjmp`, which the caller cannot follow");
        }
        CURRENT.set(ptr::null());
        self.leave();
        outcome
    }

    /// What comes before each message to the caller, after the library's code has run.
    #[inline]
    fn leave(&self) {
        unsafe extern "C" {
            static stdout: *mut libc::FILE;
            fn __fpending(stream: *mut libc::FILE) -> usize;
        }
        // SAFETY: `stdout` is a stream, even once it is closed.
        unsafe {
            // What the library printed keeps its place, and survives the helper.
            if __fpending(stdout) != 0 {
                libc::fflush(stdout);
            }
            // The library forked, and only one process may answer.
            if forks() != self.forks {
                libc::_exit(0);
            }
        }
    }

    fn call(&self, lane: &Mailbox, request: Incoming<'_>) {
        let ([key], arguments) = split(request);
        // SAFETY: `BIND` gave that address out.
        let bound = unsafe { &*at(key).cast::<Bound>() };
        let (mut stack, mut heap, mut room) = ([MaybeUninit::uninit(); 16], Vec::new(), Room::new());
        let pointers = places::<*const c_void, _>(bound.spans.len(), &mut stack, &mut heap);
        for (pointer, span) in pointers.iter_mut().zip(&bound.spans) {
            pointer.write(arguments[span.clone()].as_ptr().cast());
        }
        let result = room.take(bound.result.size() as usize, bound.result.align().max(64) as usize);
        let errno = self.enter(lane, || {
            errno::set_errno(errno::Errno(request.errno));
            let (target, result) = (at(bound.target), result.as_mut_ptr());
            // SAFETY: this process exists to take that risk.
            unsafe { arch::call(bound.plan.get(), target.cast(), result.cast(), pointers.as_ptr().cast()) };
            errno::errno().0
        });
        lane.send(Outgoing { kind: wire::DONE, errno, words: &[], bytes: result });
    }

    #[inline(never)]
    fn answer(&'static self, lane: &Mailbox, request: Incoming<'_>) -> Result<(), Error> {
        let done = |words: &[u64]| lane.send(Outgoing::new(wire::DONE, words, &[]));
        match request.kind {
            wire::HELLO => {
                let words = [lane.mapping.address(), mailbox::reserve(wire::CONTEXTS)?.addr().get() as u64];
                lane.send(Outgoing::new(wire::DONE, &words, wire::greeting(Target::HOST).as_bytes()));
            }
            wire::OPEN => {
                // SAFETY: this process exists to take that risk.
                let library =
                    self.enter(lane, || unsafe { Library::open(OsStr::from_bytes(request.body)) })?;
                self.library.get_or_init(|| library);
                done(&[]);
            }
            wire::SYMBOL => {
                let library = self.library.get().unwrap_or_else(|| overwritten());
                done(&[library.symbol(&String::from_utf8_lossy(request.body))?.expose_provenance() as u64]);
            }
            wire::BIND => done(&[ptr::from_ref(self.bound(request)?).expose_provenance() as u64]),
            wire::PROXY => done(&[proxy::new(self, self.bound(request)?)?]),
            // The kernel copies, so that a wrong address is an error and not a crash.
            wire::READ => {
                let ([address, len], _) = split(request);
                let (file, body) = (self.file()?.as_raw_fd(), lane.mapping.offset + BODY as u64);
                let from = libc::iovec { iov_base: at(address).cast(), iov_len: len as usize };
                let [low, high] = [body, body >> 32].map(|half| half as libc::c_ulong);
                // A search for a string's end reads past it, for which a sanitizer's `pwrite` would abort.
                // SAFETY: the caller asks for no more than a body holds.
                let copied = unsafe { libc::syscall(libc::SYS_pwritev, file, &from, 1_usize, low, high) };
                lane.post(wire::DONE, 0, copied.max(0) as usize);
            }
            wire::WRITE => {
                let ([address], bytes) = split(request);
                let (file, body) = (self.file()?.as_raw_fd(), lane.mapping.offset + BODY as u64 + 8);
                // SAFETY: this process exists to take that risk.
                done(&[unsafe { libc::pread64(file, at(address).cast(), bytes.len(), body as _) } as u64]);
            }
            wire::MAP => {
                let ([offset, len], _) = split(request);
                let mapping = Mapping::new(self.file()?, offset, len.try_into().or(Err(Error::Exhausted))?)?;
                let address = mapping.address();
                locked(&self.mappings).insert(address, mapping);
                done(&[address]);
            }
            wire::UNMAP => {
                locked(&self.mappings).remove(&split::<1>(request).0[0]);
                done(&[]);
            }
            wire::THREAD => {
                let new = Mailbox::new(self.file()?, split::<1>(request).0[0], Side::Helper)?;
                let address = new.mapping.address();
                let serve = move || {
                    super::process::accept_signals();
                    self.serve(&new, &mut [])
                };
                thread::Builder::new().stack_size(STACK).spawn(serve).or(Err(Error::Exhausted))?;
                done(&[address]);
            }
            // SAFETY: it runs the library's destructors, as the end of any program does.
            wire::EXIT => unsafe { libc::exit(0) },
            _ => overwritten(),
        }
        Ok(())
    }

    /// Makes each only once, and keeps it where a leak checker looks, which a slot's cell is not.
    fn bound(&self, request: Incoming<'_>) -> Result<&'static Bound, Error> {
        let mut functions = locked(&self.functions);
        if !functions.contains_key(request.body) {
            functions.insert(request.body.into(), Bound::new(request)?);
        }
        Ok(functions[request.body])
    }

    /// The shared file, unless the library has closed it, and perhaps opened another under its number.
    fn file(&self) -> Result<&File, Error> {
        let closed = || Error::Library("the library has closed a file of its helper's; restart it".into());
        let is_ours = self.file.metadata().is_ok_and(|found| found.ino() == self.inode && found.nlink() == 0);
        is_ours.then_some(&self.file).ok_or_else(closed)
    }
}

impl Bound {
    fn new(request: Incoming<'_>) -> Result<&'static Self, Error> {
        let ([target], plan) = split(request);
        let plan = wire::decode_plan(plan).unwrap_or_else(|| overwritten());
        let ready = ReadyPlan::new(&plan.borrowed());
        if let Some(feature) = arch::missing_for_vectors(ready.get().vector_width()) {
            return Err(Error::Unsupported(format!(
                "the helper's processor has no {feature} for the vectors"
            )));
        }
        Ok(Box::leak(Box::new(Self { plan: ready, spans: wire::spans(&plan), result: plan.result, target })))
    }
}

fn at(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

fn split<const N: usize>(request: Incoming<'_>) -> ([u64; N], &[u8]) {
    request.split().unwrap_or_else(|| overwritten())
}

fn overwritten() -> ! {
    give_up("the library has overwritten the memory that the helper shares with its caller")
}
