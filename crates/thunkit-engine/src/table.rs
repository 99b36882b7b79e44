//! The plan table: one prepared plan for each distinct content, for the life of the process.
//!
//! Each bucket is a list that only grows at its head, by compare-and-swap. Nobody ever waits.

use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use thunkit_abi::{Plan, Shape};

use crate::arena::Arena;
use crate::counters::{count, counters};
use crate::prepared::{Blueprint, Prepared};
use crate::promote::{self, Hot};

/// Memory for an entry, aligned to 8. There are 20 MiB, which hold about 40,000 plans of six arguments.
pub(crate) fn take(size: usize) -> Option<NonNull<u8>> {
    static MEMORY: Arena<80> = Arena::new();
    MEMORY.take(size.next_multiple_of(8))
}

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    hash.rotate_left(23).wrapping_add(word.wrapping_mul(ODD))
}

/// A kind of plan.
pub(crate) trait Entry: Hot {
    /// The next in the same bucket.
    fn next(&self) -> *const Self;
    fn set_next(&mut self, next: *const Self);
}

pub(crate) struct Table<T, const BUCKETS: usize>([AtomicPtr<T>; BUCKETS]);

impl<T: Entry, const BUCKETS: usize> Table<T, BUCKETS> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; _])
    }

    /// Finds an entry, or adds the one that `make` builds in memory from [`take`].
    #[inline]
    pub fn intern(
        &self,
        hash: u64,
        is_it: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Option<NonNull<T>>,
    ) -> Option<&'static T> {
        let bucket = &self.0[(hash.wrapping_mul(ODD) >> (64 - BUCKETS.ilog2())) as usize];
        search(bucket.load(Acquire), &is_it).or_else(|| insert(bucket, is_it, make))
    }
}

#[inline]
fn search<T: Entry>(mut next: *const T, is_it: impl Fn(&T) -> bool) -> Option<&'static T> {
    // SAFETY: buckets lead only to finished plans in the arena, which last for ever.
    while let Some(candidate) = unsafe { next.as_ref() } {
        if is_it(candidate) {
            return Some(candidate);
        }
        next = candidate.next();
    }
    None
}

#[cold]
#[inline(never)]
fn insert<T: Entry>(
    bucket: &AtomicPtr<T>,
    is_it: impl Fn(&T) -> bool,
    make: impl FnOnce() -> Option<NonNull<T>>,
) -> Option<&'static T> {
    let mut fresh = make()?;
    loop {
        let head = bucket.load(Acquire);
        if let Some(winner) = search(head, &is_it) {
            return Some(winner);
        }
        // SAFETY: no other thread can reach `fresh` until the exchange succeeds.
        unsafe { fresh.as_mut() }.set_next(head);
        if bucket.compare_exchange(head, fresh.as_ptr(), AcqRel, Acquire).is_ok() {
            // SAFETY: it is finished, and the arena lasts for ever.
            let fresh = unsafe { fresh.as_ref() };
            count(&counters().seen);
            promote::admit(fresh);
            return Some(fresh);
        }
    }
}

impl Entry for Prepared {
    #[inline]
    fn next(&self) -> *const Self {
        self.next
    }

    fn set_next(&mut self, next: *const Self) {
        self.next = next;
    }
}

static PLANS: Table<Prepared, { 1 << 14 }> = Table::new();

/// The table's copy of a plan, or `None` if there is no room for it or it is past its limits.
///
/// This never blocks, allocates or changes `errno`.
#[inline]
pub fn intern<A>(plan: &Plan<A>) -> Option<&'static Prepared>
where
    A: ExactSizeIterator<Item = Shape> + Clone,
{
    let hash = plan
        .arguments
        .clone()
        .map(Shape::to_bits)
        .fold(mix(plan.convention as u64, plan.result.to_bits()), mix);
    let is_it = |known: &Prepared| {
        let known = known.plan();
        known.result == plan.result
            && known.convention == plan.convention
            && known.arguments.len() == plan.arguments.len()
            && known.arguments.zip(plan.arguments.clone()).all(|(a, b)| a == b)
    };
    PLANS.intern(hash, is_it, || {
        let blueprint = plan.is_within_limits().then(|| Blueprint::of(plan))?;
        // SAFETY: the memory has the size asked for.
        Some(unsafe { blueprint.build(take(blueprint.size())?) })
    })
}
