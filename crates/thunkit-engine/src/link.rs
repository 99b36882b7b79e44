//! Links: entries of a table that can be bound late, switched, and counted.
//!
//! ```text
//! bound:     slot ──> function
//! unbound:   slot ──> binder ──call──> resolver, and then ──jump──> function
//! counted:   slot ──> counted frame ──call──> function, or the binder if the way is closed
//! ```
//!
//! The *binder* saves every register that may hold an argument, so it needs no signature. A *counted frame*
//! keeps count of the calls that are inside a module. It finds its thread's counters by the thread pointer,
//! in a hash table, and so writes nothing that is shared and asks nothing of the loader.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

pub use crate::arch::link::{ORDERS_LOADS, thread_pointer};
use crate::layout::offset::FRAME;
use crate::{Bound, CLOSURE_SLOTS, Closure, Code, arch};

/// Why a call has reached the binder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Reason {
    /// The link's target is [`UNBOUND`]. The resolver gives the function.
    Unbound,
    /// The thread has no [`Visitor`]. The resolver adds one, and gives the slot.
    Stranger,
    /// The link's callee is [`CLOSED`], and the call is counted already. The resolver gives the function.
    Closed,
}

/// Says where a call is to go on. It may unwind.
pub type Resolver = unsafe extern "C-unwind" fn(&Link, Reason) -> Code;

/// The target of a link that asks its resolver.
pub const UNBOUND: Code = arch::link::binder::<{ Reason::Unbound as u32 }> as Code;
/// The callee of a counted link that asks its resolver.
pub const CLOSED: Code = arch::link::binder::<{ Reason::Closed as u32 }> as Code;

/// The record of an entry. It fits a [`Closure`]'s cell, and is reached as one is.
#[repr(C)]
pub struct Link {
    /// What it is bound to, for an architecture whose slot cannot jump straight there.
    function: AtomicPtr<()>,
    unused: [u8; FRAME - size_of::<Code>()],
    /// Where the slot jumps.
    pub target: AtomicPtr<()>,
    /// What a counted frame calls.
    pub callee: AtomicPtr<()>,
    resolver: Resolver,
    /// For the resolver. A counted link's starts with a [`Passage`].
    pub data: AtomicPtr<()>,
}

const _: () = assert!(offset_of!(Link, target) == FRAME && size_of::<Link>() <= size_of::<Closure>());

impl Link {
    /// An unbound link.
    pub const fn new(resolver: Resolver, data: *const ()) -> Self {
        Self {
            function: AtomicPtr::new(core::ptr::null_mut()),
            unused: [0; _],
            target: AtomicPtr::new(UNBOUND.cast_mut()),
            callee: AtomicPtr::new(CLOSED.cast_mut()),
            resolver,
            data: AtomicPtr::new(data.cast_mut()),
        }
    }

    /// Makes its slot a jump to a function.
    pub fn bind(&self, function: Code) {
        self.function.store(function.cast_mut(), Relaxed);
        self.target.store(arch::link::target_for(function).cast_mut(), Release);
    }
}

/// A link with a slot. Dropping it frees that.
pub struct Linked(Bound);

impl Linked {
    /// `None` if no slot can be had.
    pub fn new(link: Link) -> Option<Self> {
        let slot = Bound::unset(&CLOSURE_SLOTS)?;
        // SAFETY: the cell is ours, and a link fits.
        unsafe { Closure::in_cell(slot.cell()).cast::<Link>().write(link) };
        Some(Self(slot))
    }

    /// The function pointer.
    pub fn code(&self) -> Code {
        self.0.code()
    }

    /// The record.
    pub fn link(&self) -> &Link {
        // SAFETY: `new` put it there.
        unsafe { &*Closure::in_cell(self.0.cell()).cast() }
    }
}

/// What a counted frame must know of an entry.
#[repr(C)]
pub struct Passage {
    /// The threads that have called.
    pub visitors: *const Buckets,
    /// Bytes from a [`Visitor`] to its [`Visit`] for this entry's module.
    pub visit: usize,
    /// Bytes of stack arguments: whole words.
    pub stack: usize,
    /// Their alignment, which is at least 16.
    pub align: usize,
}

/// The frame for an entry that has arguments on the stack, or has none. The latter leaves [`FREE_ROOM`].
pub fn counted_frame(copies: bool) -> Code {
    if copies { arch::link::counted::<true> as Code } else { arch::link::counted::<false> as Code }
}

/// The shadow space of Microsoft's convention.
pub const FREE_ROOM: usize = 32;

pub(crate) const BUCKET_BITS: u32 = 6;
pub(crate) const HASH_FACTOR: u32 = 0x61c8_8647;

/// Lists of visitors, which only grow.
pub type Buckets = [AtomicPtr<Visitor>; 1 << BUCKET_BITS];

/// The list that a thread is in.
pub fn bucket_of(thread: usize) -> usize {
    ((thread as u32).wrapping_mul(HASH_FACTOR) >> (32 - BUCKET_BITS)) as usize
}

/// A thread's counters. A [`Visit`] for each module follows.
#[repr(C)]
pub struct Visitor {
    /// Its thread pointer.
    pub thread: usize,
    /// The next of the same list.
    pub next: *mut Visitor,
    /// How many of its calls have ended.
    pub clock: AtomicUsize,
}

/// One thread's calls of one module.
#[repr(C)]
pub struct Visit {
    /// How many are in flight. Only that thread writes it.
    pub depth: AtomicUsize,
    /// The thread's clock when the last one ended.
    pub left_at: AtomicUsize,
    /// For whoever reads `left_at`: what it was the last time.
    pub noted: AtomicUsize,
}

/// Offsets that assembly reads.
pub(crate) mod offset {
    use super::{Link, Passage, Visit, Visitor, offset_of};

    pub const CALLEE: usize = offset_of!(Link, callee);
    pub const RESOLVER: usize = offset_of!(Link, resolver);
    pub const DATA: usize = offset_of!(Link, data);
    pub const VISIT: usize = offset_of!(Passage, visit);
    pub const STACK: usize = offset_of!(Passage, stack);
    pub const ALIGN: usize = offset_of!(Passage, align);
    pub const NEXT: usize = offset_of!(Visitor, next);
    pub const CLOCK: usize = offset_of!(Visitor, clock);
    pub const LEFT_AT: usize = offset_of!(Visit, left_at);

    const _: () =
        assert!(offset_of!(Passage, visitors) + offset_of!(Visitor, thread) + offset_of!(Visit, depth) == 0);
}

/// Where a link's target is, for [`crate::link_stub`].
pub const TARGET: usize = FRAME;

/// Does for an exception what a counted frame does when its callee returns.
///
/// # Safety
/// The two are those that such a frame of this thread keeps, and `visit` is null if it has left already.
pub(crate) unsafe fn leave(visitor: *const Visitor, visit: *const Visit) {
    if !visit.is_null() {
        // SAFETY: as the caller promises.
        let (visitor, visit) = unsafe { (&*visitor, &*visit) };
        visit.left_at.store(visitor.clock.fetch_add(1, Relaxed).wrapping_add(1), Relaxed);
        visit.depth.fetch_sub(1, Release);
    }
}
