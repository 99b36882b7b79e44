//! Promotion: gives a hot plan compiled leaves, on a page that is written once and sealed.
//!
//! A page costs microseconds and cannot be reopened, so plans that are merely warm ride along with a hot
//! one. Promotion runs inside a call, which may be in a signal handler. So it takes no lock: a thread
//! claims a routine with one atomic operation, and writes to pages that nobody else has.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize};
use core::{ptr, slice};

use crate::arch;
use crate::arena::Arena;
use crate::counters::{count, counters};
use crate::os;
use crate::policy::SealError;
use crate::{Leaves, Tier, policy};

/// Interpreted runs before promotion: about as many as cost what a page costs.
const HOT_AFTER: u32 = 512;
/// The countdown at which a routine may ride along.
const WARM_AT: u32 = HOT_AFTER - 64;
/// Interpreted runs before the next try, when memory ran out.
const RETRY_AFTER: u32 = 1 << 16;
const CACHE_LINE: usize = 64;
/// The most routines on one page.
const BATCH: usize = 32;

/// 32 MiB of leaves. Past that, plans stay interpreted.
static PAGES: Arena<128> = Arena::new();

/// A kind of plan. It has one or two routines, which are promoted apart.
pub trait Hot: Sized + 'static {
    const ROUTINES: &[usize];
    /// The top of a stack of warm plans. A plan is pushed at most once, so a pop cannot mistake a changed
    /// stack for the one that it saw.
    fn warm(routine: usize) -> &'static AtomicPtr<Self>;
    fn promotion(&self) -> &Promotion<Self>;
    /// Interpreted runs left until promotion, or 0 if none is coming.
    fn countdown(&self, routine: usize) -> &AtomicU32;
    fn compile(&self, routine: usize, buffer: &mut [u8]) -> Leaves;
    /// Either executor can finish what the other began, so the leaves may take over in any order.
    fn publish(&self, routine: usize, leaves: [*mut (); 4]);
}

/// A plan's progress towards compiled leaves.
pub struct Promotion<T> {
    flags: AtomicU8,
    next_warm: [AtomicPtr<T>; 2],
}

// The flags. The first two are shifted by the routine.
const CLAIMED: u8 = 1;
const LISTED: u8 = 4;
const COUNTED_COMPILED: u8 = 16;
const COUNTED_REFUSED: u8 = 32;

impl<T> Promotion<T> {
    pub const fn new() -> Self {
        Self { flags: AtomicU8::new(0), next_warm: [const { AtomicPtr::new(ptr::null_mut()) }; 2] }
    }

    /// Sets a flag, and says whether this caller was the one to do so.
    fn set(&self, flag: u8) -> bool {
        self.flags.fetch_or(flag, Relaxed) & flag == 0
    }
}

/// Starts a plan that has just entered the table on its way.
pub(crate) fn admit<T: Hot>(plan: &'static T) {
    match Tier::current() {
        Tier::Off => {}
        Tier::Auto => {
            T::ROUTINES.iter().for_each(|&routine| plan.countdown(routine).store(HOT_AFTER, Relaxed))
        }
        Tier::Always => promote(plan, T::ROUTINES),
    }
}

/// Compiles all of a plan of the table, if that is allowed. Says whether it has leaves now.
pub fn compile_now<T: Hot>(plan: &'static T) -> bool {
    if Tier::current() != Tier::Off {
        promote(plan, T::ROUTINES);
    }
    plan.promotion().flags.load(Relaxed) & COUNTED_COMPILED != 0
}

/// Acts on a routine's countdown.
#[inline(always)]
pub(crate) fn tick<T: Hot>(plan: &'static T, routine: usize, left: u32) {
    #[cold]
    #[inline(never)]
    fn act<T: Hot>(plan: &'static T, routine: usize, left: u32) {
        if left == 0 { promote(plan, &[routine]) } else { push_warm(plan, routine) }
    }
    if left == 0 || left == WARM_AT {
        act(plan, routine, left);
    }
}

fn push_warm<T: Hot>(plan: &'static T, routine: usize) {
    if plan.promotion().set(LISTED << routine) {
        let _ = T::warm(routine).fetch_update(Release, Relaxed, |head| {
            plan.promotion().next_warm[routine].store(head, Relaxed);
            Some(ptr::from_ref(plan).cast_mut())
        });
    }
}

fn pop_warm<T: Hot>(routine: usize) -> Option<&'static T> {
    // SAFETY: only `&'static T` are pushed.
    let plan = |pointer: *mut T| unsafe { pointer.as_ref() };
    let next = |head| Some(plan(head)?.promotion().next_warm[routine].load(Relaxed));
    plan(T::warm(routine).fetch_update(AcqRel, Acquire, next).ok()?)
}

/// A routine that this thread has claimed.
struct Job<T: 'static> {
    plan: &'static T,
    routine: usize,
    /// The bytes of its leaves, in whole cache lines.
    len: usize,
}

impl<T: Hot> Job<T> {
    /// Claims a routine, unless it is taken or its leaves need more than `limit` bytes.
    fn claim(plan: &'static T, routine: usize, limit: usize) -> Option<Self> {
        let len = plan.compile(routine, &mut []).len.next_multiple_of(CACHE_LINE);
        (len <= limit && plan.promotion().set(CLAIMED << routine)).then_some(Self { plan, routine, len })
    }

    fn give_up(self, error: SealError) {
        match error {
            SealError::Refused => count_refusal(self.plan),
            SealError::NoMemory => {
                self.plan.promotion().flags.fetch_and(!(CLAIMED << self.routine), Relaxed);
                self.plan.countdown(self.routine).store(RETRY_AFTER, Relaxed);
            }
        }
    }
}

fn count_refusal(plan: &impl Hot) {
    if plan.promotion().set(COUNTED_REFUSED) {
        count(&counters().refused);
    }
}

fn promote<T: Hot>(plan: &'static T, routines: &[usize]) {
    if routines.iter().all(|routine| plan.promotion().flags.load(Relaxed) & CLAIMED << routine != 0) {
        return;
    }
    if !policy::may_seal() {
        return count_refusal(plan);
    }
    let mut jobs = [const { None }; BATCH];
    let mut used = 0;
    for (job, &routine) in jobs.iter_mut().zip(routines) {
        *job = Job::claim(plan, routine, usize::MAX);
        used += job.as_ref().map_or(0, |job| job.len);
    }
    if used == 0 {
        return;
    }
    let len = used.next_multiple_of(os::page_size());
    for job in &mut jobs[routines.len()..] {
        let Some(warm) = pop_warm(routines[0]) else { break };
        *job = Job::claim(warm, routines[0], len - used);
        used += job.as_ref().map_or(0, |job| job.len);
    }
    if let Err(error) = write_and_seal(&jobs, used) {
        jobs.into_iter().flatten().for_each(|job| job.give_up(error));
    }
}

/// Lets `write` fill so many bytes of fresh pages, and seals those.
pub(crate) fn write_page(used: usize, write: impl FnOnce(&mut [u8])) -> Result<(), SealError> {
    // Leaves that all began a page would compete for one set of the instruction cache.
    static STAGGER: AtomicUsize = AtomicUsize::new(0);
    let len = used.next_multiple_of(os::page_size());
    let at = STAGGER.fetch_add(used / CACHE_LINE, Relaxed) % ((len - used) / CACHE_LINE + 1) * CACHE_LINE;
    let pages = PAGES.take(len).ok_or(SealError::NoMemory)?;
    // SAFETY: the arena gave these bytes to us alone.
    let code = unsafe { slice::from_raw_parts_mut(pages.as_ptr(), len) };
    code.fill(arch::TRAP);
    write(&mut code[at..][..used]);
    // SAFETY: they are whole pages of ours, and `code` is not used again.
    unsafe { policy::seal(pages, len) }
}

fn write_and_seal<T: Hot>(jobs: &[Option<Job<T>>; BATCH], used: usize) -> Result<(), SealError> {
    let mut entries = [[ptr::null_mut(); 4]; BATCH];
    write_page(used, |mut code| {
        for (job, entry) in jobs.iter().flatten().zip(&mut entries) {
            let own;
            (own, code) = code.split_at_mut(job.len);
            *entry = job
                .plan
                .compile(job.routine, own)
                .starts
                .map(|offset| own.as_mut_ptr().wrapping_add(offset).cast());
        }
    })?;
    for (job, leaves) in jobs.iter().flatten().zip(entries) {
        job.plan.publish(job.routine, leaves);
        if job.plan.promotion().set(COUNTED_COMPILED) {
            count(&counters().compiled);
        }
    }
    Ok(())
}
