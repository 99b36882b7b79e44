//! A mailbox in shared memory, which two threads of two processes take turns to write.
//!
//! ```text
//! 0      4      8       12       16                 SCRATCH                 LANE
//! │ turn │ kind │ errno │ length │ body…            │ copies of small buffers │
//! ```
//!
//! A small message shares a cache line with `turn`, so it costs what a bare flag does. Whoever waits spins
//! for a moment, and then sleeps on `turn` as a futex.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::wire::{Incoming, MAX_BYTES, Outgoing, Room};
use crate::Error;

/// Offsets and lengths of mappings are multiples of this, which suits any size of page.
pub const GRANULE: usize = 1 << 16;
pub const BODY: usize = 16;
pub const SCRATCH: usize = MAX_BYTES + 64;
pub const LANE: usize = 2 * SCRATCH;

/// Set in `turn` by the side that waits, before it sleeps.
const SLEEPING: u32 = 1;
/// Longer than it takes a sleeper to wake, or two sleepers would never find that spinning pays.
const SPIN: Duration = Duration::from_micros(50);
/// The most waits between two attempts at spinning.
const MAX_BACK_OFF: u32 = 1024;

/// The values of `turn`. Stray writes are unlikely to make either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Caller = 0x7c41_1e70,
    Helper = 0x4e19_e7b2,
}

/// Why a wait ended without a message.
pub enum Stop {
    Abandoned,
    Late,
    Garbled,
}

/// Addresses that nothing can touch.
pub fn reserve(len: usize) -> Result<NonNull<u8>, Error> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_NONE, flags, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or(Error::Exhausted)
}

/// A part of the shared file, before a forbidden page.
pub struct Mapping {
    start: NonNull<u8>,
    pub len: usize,
    pub offset: u64,
}

// SAFETY: it lends no reference, and another process writes the memory anyway.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(file: &File, offset: u64, len: usize) -> Result<Self, Error> {
        let mapping =
            Self { start: reserve(len.checked_add(GRANULE).ok_or(Error::Exhausted)?)?, len, offset };
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: it replaces only the reservation.
        let mapped = unsafe {
            libc::mmap64(mapping.start().cast(), len, access, flags, file.as_raw_fd(), offset as _)
        };
        if mapped == libc::MAP_FAILED { Err(Error::Exhausted) } else { Ok(mapping) }
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn address(&self) -> u64 {
        self.start().expose_provenance() as u64
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping and its guard are ours.
        unsafe { libc::munmap(self.start().cast(), self.len + GRANULE) };
    }
}

/// One side's end of a mailbox. One thread uses it at a time.
pub struct Mailbox {
    pub mapping: Mapping,
    own: u32,
    other: u32,
    /// How many more waits sleep at once, and how many will after the next spin that is in vain.
    sleeps_left: AtomicU32,
    back_off: AtomicU32,
}

impl Mailbox {
    pub fn new(file: &File, offset: u64, own: Side) -> Result<Self, Error> {
        Ok(Self {
            mapping: Mapping::new(file, offset, LANE)?,
            own: own as u32,
            other: if own == Side::Caller { Side::Helper } else { Side::Caller } as u32,
            sleeps_left: 0.into(),
            back_off: 0.into(),
        })
    }

    /// `turn`, `kind`, `errno` and `length`.
    #[inline]
    pub fn head(&self) -> &[AtomicU32; 4] {
        // SAFETY: the mapping starts with them, and any bits are valid.
        unsafe { self.mapping.start.cast().as_ref() }
    }

    /// Says who writes first, before the other side knows of the mailbox.
    pub fn begin_with(&self, side: Side) {
        self.head()[0].store(side as u32, SeqCst);
    }

    #[inline]
    pub fn send(&self, message: Outgoing<'_>) {
        let words = size_of_val(message.words);
        assert!(words + message.bytes.len() <= SCRATCH - BODY);
        // SAFETY: they fit, and every target is little-endian.
        unsafe {
            let body = self.mapping.start().add(BODY);
            body.copy_from_nonoverlapping(message.words.as_ptr().cast(), words);
            body.add(words).copy_from_nonoverlapping(message.bytes.as_ptr(), message.bytes.len());
        }
        self.post(message.kind, message.errno, words + message.bytes.len());
    }

    /// Sends a message whose body is in place.
    #[inline]
    pub fn post(&self, kind: u32, errno: i32, len: usize) {
        let [turn, fields @ ..] = self.head();
        for (field, value) in fields.iter().zip([kind, errno as u32, len as u32]) {
            field.store(value, Relaxed);
        }
        if turn.swap(self.other, SeqCst) != self.own {
            self.futex(libc::FUTEX_WAKE, 1, None);
        }
    }

    /// Makes a wait look again at whether it is abandoned.
    pub fn interrupt(&self) {
        self.head()[0].fetch_and(!SLEEPING, SeqCst);
        self.futex(libc::FUTEX_WAKE, i32::MAX as u32, None);
    }

    /// Waits for a message, and copies it out before it looks at it.
    #[inline]
    pub fn receive<'a>(
        &self,
        room: &'a mut Room,
        deadline: Option<Instant>,
        is_abandoned: impl Fn() -> bool,
    ) -> Result<Incoming<'a>, Stop> {
        if !self.spin() {
            self.sleep(deadline, &is_abandoned)?;
        }
        let [kind, errno, len] = [1, 2, 3].map(|index| self.head()[index].load(Relaxed));
        if len as usize > SCRATCH - BODY {
            return Err(Stop::Garbled);
        }
        let body = room.take(len as usize, 1);
        // SAFETY: the mailbox has that many bytes.
        unsafe { body.as_mut_ptr().copy_from_nonoverlapping(self.mapping.start().add(BODY), body.len()) };
        Ok(Incoming { kind, errno: errno as i32, body })
    }

    /// Says whether the turn came. Each spin in vain doubles the number of waits that do not try.
    #[inline]
    fn spin(&self) -> bool {
        if let Some(left) = self.sleeps_left.load(Relaxed).checked_sub(1) {
            self.sleeps_left.store(left, Relaxed);
            return false;
        }
        let (back_off, mut start) = (self.back_off.load(Relaxed), None);
        loop {
            for lap in 0..64 {
                if self.head()[0].load(Acquire) & !SLEEPING == self.own {
                    // On one core the answer may be there at once, which says nothing for spinning.
                    if lap != 0 || start.is_some() {
                        self.back_off.store(back_off / 2, Relaxed);
                    }
                    return true;
                }
                std::hint::spin_loop();
            }
            if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
                self.sleeps_left.store(back_off, Relaxed);
                self.back_off.store((2 * back_off + 1).min(MAX_BACK_OFF), Relaxed);
                return false;
            }
        }
    }

    fn sleep(&self, deadline: Option<Instant>, is_abandoned: &dyn Fn() -> bool) -> Result<(), Stop> {
        loop {
            let asleep = self.other | SLEEPING;
            match self.head()[0].compare_exchange(self.other, asleep, SeqCst, SeqCst) {
                Err(turn) if turn & !SLEEPING == self.own => return Ok(()),
                _ if is_abandoned() => return Err(Stop::Abandoned),
                Err(turn) if turn != asleep => return Err(Stop::Garbled),
                _ => {}
            }
            let left = deadline.map(|end| end.checked_duration_since(Instant::now()).ok_or(Stop::Late));
            self.futex(libc::FUTEX_WAIT, asleep, left.transpose()?);
        }
    }

    fn futex(&self, operation: i32, value: u32, timeout: Option<Duration>) {
        let timeout: Option<[libc::c_long; 2]> =
            timeout.map(|left| [left.as_secs().min(1 << 30) as _, left.subsec_nanos() as _]);
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the word is mapped, and the timeout is null or the kernel's `timespec`.
        unsafe { libc::syscall(libc::SYS_futex, self.head().as_ptr(), operation, value, timeout) };
    }
}
