//! What promotion needs of each kind of plan.

use core::ptr;
use core::sync::atomic::Ordering::Release;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use thunkit_abi::program::leg;

use crate::prepared::DIRECTIONS;
use crate::promote::{Hot, Promotion};
use crate::{Adapting, Leaves, Prepared, adapter, arch};

/// A routine is a direction.
impl Hot for Prepared {
    const ROUTINES: &[usize] = &[0, 1];

    fn warm(routine: usize) -> &'static AtomicPtr<Self> {
        static WARM: [AtomicPtr<Prepared>; 2] = [const { AtomicPtr::new(ptr::null_mut()) }; 2];
        &WARM[routine]
    }

    fn promotion(&self) -> &Promotion<Self> {
        &self.promotion
    }

    fn countdown(&self, routine: usize) -> &AtomicU32 {
        &self.routine(DIRECTIONS[routine]).countdown
    }

    fn compile(&self, routine: usize, buffer: &mut [u8]) -> Leaves {
        arch::compile(&self.plan(), &self.routine(DIRECTIONS[routine]).layout, buffer)
    }

    fn publish(&self, routine: usize, [enter, leave, ..]: [*mut (); 4]) {
        let routine = self.routine(DIRECTIONS[routine]);
        routine.leave.store(leave, Release);
        if routine.layout.grower().is_some() { &routine.grown } else { &routine.enter }.store(enter, Release);
    }
}

/// All legs are one routine.
impl Hot for Adapting<'static> {
    const ROUTINES: &'static [usize] = &[0];

    fn warm(_: usize) -> &'static AtomicPtr<Self> {
        static WARM: AtomicPtr<Adapting<'static>> = AtomicPtr::new(ptr::null_mut());
        &WARM
    }

    fn promotion(&self) -> &Promotion<Self> {
        &self.promotion
    }

    fn countdown(&self, _: usize) -> &AtomicU32 {
        &self.countdown
    }

    fn compile(&self, _: usize, buffer: &mut [u8]) -> Leaves {
        adapter::listing(&self.program, buffer)
    }

    fn publish(&self, _: usize, leaves: [*mut (); 4]) {
        let outline = &self.program.outline;
        if outline.is_frameless() {
            return self.entry.store(leaves[leg::TARGET], Release);
        }
        (0..4).filter(|&leg| outline.has(leg)).for_each(|leg| self.leaves[leg].store(leaves[leg], Release));
    }
}
