//! Which threads are inside which modules.
//!
//! A call raises its thread's own counter with a plain store, and then reads its callee. Whoever wants a
//! module empty closes its entries, makes every thread pass a barrier, and then reads the counters. So either
//! the call is seen, or it sees that the way is closed.
//!
//! A thread's counters outlive it, and serve the next thread that gets the same address.

use std::alloc::{self, Layout};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::{iter, ptr};

use thunkit_engine::link::{Buckets, Visit, Visitor, bucket_of, thread_pointer};

/// No two threads' counters share a cache line, or a pair of them.
const APART: usize = 128;

/// The counters of a set of modules.
pub struct Visitors {
    pub buckets: Buckets,
    modules: usize,
}

/// A visitor and its visits, which last as long as their [`Visitors`].
#[derive(Clone, Copy)]
struct Thread<'a>(&'a Visitor, &'a [Visit]);

impl Visitors {
    pub fn new(modules: usize) -> Self {
        Self { buckets: [const { AtomicPtr::new(ptr::null_mut()) }; _], modules }
    }

    /// Bytes from a visitor to its visit of a module.
    pub fn offset(module: usize) -> usize {
        size_of::<Visitor>() + module * size_of::<Visit>()
    }

    fn layout(&self) -> Layout {
        Layout::from_size_align(Self::offset(self.modules), APART)
            .expect("the modules fit in memory")
            .pad_to_align()
    }

    fn list<'a>(&'a self, bucket: &AtomicPtr<Visitor>) -> impl Iterator<Item = Thread<'a>> + use<'a> {
        let mut next = bucket.load(Acquire);
        iter::from_fn(move || {
            // SAFETY: `enrol` made each, with the visits after it, and only `drop` frees them.
            unsafe {
                let visitor = next.as_ref()?;
                let visits = std::slice::from_raw_parts(next.add(1).cast(), self.modules);
                next = visitor.next;
                Some(Thread(visitor, visits))
            }
        })
    }

    fn all(&self) -> impl Iterator<Item = Thread<'_>> {
        self.buckets.iter().flat_map(|bucket| self.list(bucket))
    }

    /// How many calls of this thread are inside a module. `None` if it has never called.
    pub fn own_depth(&self, module: usize) -> Option<&AtomicUsize> {
        let thread = thread_pointer();
        self.list(&self.buckets[bucket_of(thread)])
            .find(|it| it.0.thread == thread)
            .map(|it| &it.1[module].depth)
    }

    /// Gives this thread counters.
    pub fn enrol(&self) {
        let thread = thread_pointer();
        // SAFETY: the layout is not empty, zeros are valid for each field, and nobody else has it yet.
        unsafe {
            let visitor = alloc::alloc_zeroed(self.layout()).cast::<Visitor>();
            if visitor.is_null() {
                alloc::handle_alloc_error(self.layout());
            }
            (*visitor).thread = thread;
            let _ = self.buckets[bucket_of(thread)].fetch_update(AcqRel, Acquire, |first| {
                (*visitor).next = first;
                Some(visitor)
            });
        }
    }

    /// Whether no call is seen inside a module. That is sure only after its entries were closed.
    pub fn is_empty(&self, module: usize) -> bool {
        self.all().all(|thread| thread.1[module].depth.load(Acquire) == 0)
    }

    /// Visits each module that a thread has left since the last time, with how many calls it has ended since.
    pub fn take_uses(&self, mut visit: impl FnMut(usize, usize)) {
        for Thread(visitor, visits) in self.all() {
            for (module, Visit { left_at, noted, .. }) in visits.iter().enumerate() {
                let left_at = left_at.load(Acquire);
                if noted.swap(left_at, Relaxed) != left_at {
                    visit(module, visitor.clock.load(Relaxed).wrapping_sub(left_at));
                }
            }
        }
    }
}

impl Drop for Visitors {
    fn drop(&mut self) {
        let layout = self.layout();
        for bucket in &mut self.buckets {
            let mut next = *bucket.get_mut();
            while !next.is_null() {
                // SAFETY: `enrol` made it with this layout, and no call is left.
                unsafe {
                    let visitor = next;
                    next = (*visitor).next;
                    alloc::dealloc(visitor.cast(), layout);
                }
            }
        }
    }
}
