//! Slots that have their plan's leaf inside them, and so save a jump.
//!
//! A slot cannot change once it is sealed, so these are made with a plan's first adapter, and not when it is
//! hot. There is one page of them for a plan, and none is used twice. Later adapters get shared slots.

use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32};

use super::Adapting;
use crate::code::Encoder;
use crate::{Closure, Code, arch, policy, promote, table};

/// The most slots for a plan, and the most plans.
const MOST_SLOTS: usize = 32;
const MOST_PLANS: u32 = 1024;

/// A record, with the address of its slot.
#[repr(C)]
struct Cell {
    slot: Code,
    record: Closure,
}

pub(super) struct Fused {
    /// How many were asked for, until that is all of them.
    taken: AtomicU32,
    cells: AtomicPtr<[Cell; MOST_SLOTS]>,
}

impl Fused {
    /// None can be had unless the plan lasts for ever.
    pub const fn new(is_in_table: bool) -> Self {
        Self {
            taken: AtomicU32::new(if is_in_table { 0 } else { MOST_SLOTS as u32 }),
            cells: AtomicPtr::new(ptr::null_mut()),
        }
    }

    /// A slot and its record.
    #[inline]
    pub fn take(plan: &Adapting<'_>) -> Option<(Code, NonNull<Closure>)> {
        if plan.fused.taken.load(Relaxed) as usize >= MOST_SLOTS { None } else { Self::take_next(plan) }
    }

    #[cold]
    fn take_next(plan: &Adapting<'_>) -> Option<(Code, NonNull<Closure>)> {
        let index = plan.fused.taken.fetch_add(1, Relaxed) as usize;
        if index == 0 {
            plan.fused.cells.store(make(plan).map_or(ptr::null_mut(), NonNull::as_ptr), Release);
        }
        let cell =
            NonNull::new(plan.fused.cells.load(Acquire)).filter(|_| index < MOST_SLOTS)?.cast::<Cell>();
        // SAFETY: the cells last for ever, and this one is nobody else's.
        unsafe {
            let cell = cell.add(index).as_ptr();
            Some(((*cell).slot, NonNull::new_unchecked(&raw mut (*cell).record)))
                .filter(|(slot, _)| !slot.is_null())
        }
    }
}

fn make(plan: &Adapting<'_>) -> Option<NonNull<[Cell; MOST_SLOTS]>> {
    static PLANS: AtomicU32 = AtomicU32::new(0);
    let mut measure = Encoder::new(&mut []);
    if !policy::may_seal() || !arch::fuse(plan, ptr::null(), &mut measure) {
        return None;
    }
    let len = measure.len.next_multiple_of(64);
    let count = (4096 / len).min(MOST_SLOTS);
    if count == 0 || PLANS.fetch_add(1, Relaxed) >= MOST_PLANS {
        return None;
    }
    let cells = table::take(size_of::<[Cell; MOST_SLOTS]>())?.cast::<Cell>();
    let written = promote::write_page(count * len, |code| {
        for (index, code) in code.chunks_mut(len).enumerate() {
            // SAFETY: the cells are ours, and zeroed.
            unsafe {
                let cell = cells.add(index).as_ptr();
                (*cell).slot = code.as_ptr().cast();
                arch::fuse(plan, &raw const (*cell).record, &mut Encoder::new(code));
            }
        }
    });
    written.ok().map(|()| cells.cast())
}
