//! One adapter: a slot, with a target and constants in its cell.
//!
//! The cell is a [`Closure`]'s. Its `code` has the target, and its last three words the constants. The
//! commonest programs need no leaf, since a table of slots does just what they do.

use core::mem::offset_of;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

use thunkit_abi::Register;
use thunkit_abi::program::{Base, Memory, Program, Step};

use super::{Adapting, Fused};
use crate::arch::{MACHINE, SHIFTED};
use crate::{Bound, CLOSURE_SLOTS, Closure, Code, Route, arch};

const _: () =
    assert!(offset_of!(Closure, context) == MACHINE.constants as usize && offset_of!(Closure, code) == 0);

/// A record's constants, or in the first word the address of more.
pub type Constants = [*mut (); 3];

#[derive(Clone, Copy)]
pub(super) enum Shortcut {
    /// The first constant goes in this register.
    Set(u8),
    /// It is added to this register.
    Add(u8),
}

impl Shortcut {
    pub(super) fn of(program: &Program<'_>) -> Option<Self> {
        const TARGET: Memory = Memory(Base::Register(MACHINE.link), 0);
        const FIRST: Memory = TARGET.plus(MACHINE.constants);
        let [others @ .., Step::Load { from: TARGET, .. }] = program.steps else { return None };
        let shortcut = match *others {
            [Step::Load { to: Register::Integer(to), from: FIRST, size, .. }]
                if u32::from(size) == MACHINE.word && (to == MACHINE.chain || SHIFTED.contains(&to)) =>
            {
                Self::Set(to)
            }
            [Step::Add { to, from: FIRST, keeps_null: false }] if arch::ADJUSTED.contains(&to) => {
                Self::Add(to)
            }
            _ => return None,
        };
        program.outline.is_frameless().then_some(shortcut)
    }
}

/// An adapter's slot. Dropping it frees that.
pub struct Adapted {
    code: Code,
    target: NonNull<AtomicPtr<()>>,
    /// A fused slot belongs to no pool.
    pooled: Option<Bound>,
}

// SAFETY: the target is atomic, and lies in the slot's cell.
unsafe impl Send for Adapted {}
// SAFETY: as above.
unsafe impl Sync for Adapted {}

impl Drop for Adapted {
    #[inline]
    fn drop(&mut self) {
        if self.pooled.is_none() {
            self.retarget(crate::slots::freed_slot as Code);
        }
    }
}

impl Adapted {
    /// `None` if no slot can be had. Whoever calls it answers for the plan and the constants being there.
    #[inline(always)]
    pub fn new(plan: &Adapting<'_>, target: Code, constants: &Constants) -> Option<Self> {
        if let Some(shortcut) = plan.shortcut {
            let slot = match shortcut {
                Shortcut::Set(number) => Bound::passing(Route::Register(number), target, constants[0]),
                Shortcut::Add(number) => Bound::adjusting(number, target, constants[0]),
            }?;
            return Some(Self { code: slot.code(), target: slot.target(), pooled: Some(slot) });
        }
        let (code, record, pooled) = match Fused::take(plan) {
            Some((code, record)) => (code, record.as_ptr(), None),
            None => Bound::unset(&CLOSURE_SLOTS)
                .map(|slot| (slot.code(), Closure::in_cell(slot.cell()), Some(slot)))?,
        };
        // SAFETY: the record is ours.
        unsafe {
            record.cast::<Code>().write(target);
            (*record).plan = ptr::from_ref(plan).cast();
            (*record).frame = plan.entry.load(Acquire);
            (&raw mut (*record).context).cast::<Constants>().write(*constants);
            Some(Self { code, target: NonNull::new_unchecked(record.cast()), pooled })
        }
    }

    /// The function pointer.
    #[inline]
    pub fn code(&self) -> Code {
        self.code
    }

    /// The function that it calls.
    pub fn target(&self) -> Code {
        // SAFETY: the cell lives as long as `self`.
        unsafe { self.target.as_ref() }.load(Acquire)
    }

    /// Points it at another function. Each call reads the target once.
    pub fn retarget(&self, target: Code) {
        // SAFETY: the cell lives as long as `self`.
        unsafe { self.target.as_ref() }.store(target.cast_mut(), Release);
    }
}
