//! Plain function pointers that add a context to their caller's arguments, with no new code.
//!
//! There is a table of slots for each register that a context can go in, so the usual cost is one jump.
//! When no register is left, a frame copies the stack arguments and puts the context after them.
//!
//! ```text
//! a cell:  | the slot's address | (more context) | context | target |     8 bytes each, on any architecture
//! ```

use core::ptr::NonNull;

use thunkit_abi::{Location, Register};

use crate::slots::{Cell, Pool};
use crate::{Code, arch};

/// Where a function takes a last argument that is a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// In the integer register with this number.
    Register(u8),
    /// On the stack, after so many words.
    Stack(u16),
}

impl Route {
    /// The most words of stack arguments that can precede a context.
    pub const MOST_WORDS: u16 = (1 << 15) - 1;

    /// The route to a word's location, unless it is too far up the stack.
    pub fn to(location: Location) -> Option<Self> {
        match location {
            Location::Register(Register::Integer(number)) => Some(Self::Register(number)),
            Location::Stack(offset) => u16::try_from(offset as usize / size_of::<usize>())
                .ok()
                .filter(|&words| words <= Self::MOST_WORDS)
                .map(Self::Stack),
            Location::Register(_) => None,
        }
    }
}

/// A target, and what the appending frame must know of it, in 8 bytes. The context follows in memory.
///
/// The low 48 bits are the address. Bits from 49 up count the words to copy, and bit 48 says that the
/// target gets the context's address and not its value.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Target(u64);

impl Target {
    /// The target of a route, which gets the address of the word that follows this one.
    #[inline]
    pub fn lent(target: Code, route: Route) -> Self {
        match route {
            Route::Register(_) => Self(word(target)),
            Route::Stack(words) => Self(word(target) | u64::from(words) << 49 | 1 << 48),
        }
    }

    /// The address.
    #[inline]
    pub fn code(self) -> Code {
        core::ptr::with_exposed_provenance((self.0 & ((1 << 48) - 1)) as usize)
    }
}

#[inline]
fn word(pointer: Code) -> u64 {
    pointer.expose_provenance() as u64
}

/// A slot that is bound to a target and a context. Dropping it frees the slot.
pub struct Bound {
    pool: &'static Pool,
    cell: NonNull<Cell>,
}

// SAFETY: a cell may be freed by any thread, and its content is its user's business.
unsafe impl Send for Bound {}
// SAFETY: as above.
unsafe impl Sync for Bound {}

impl Bound {
    /// A slot whose cell is still to be filled in.
    #[inline]
    pub(crate) fn unset(pool: &'static Pool) -> Option<Self> {
        Some(Self { pool, cell: pool.allocate()? })
    }

    #[inline]
    pub(crate) fn cell(&self) -> NonNull<Cell> {
        self.cell
    }

    #[inline]
    fn new(pool: &'static Pool, words: [u64; 3]) -> Option<Self> {
        // SAFETY: all but the first word of a cell is its user's.
        Self::unset(pool).inspect(|bound| unsafe { bound.cell.cast::<u64>().add(1).cast().write(words) })
    }

    /// The word that the slot jumps through.
    #[inline]
    pub(crate) fn target<T>(&self) -> NonNull<T> {
        // SAFETY: it is inside the cell.
        unsafe { self.cell.cast::<u64>().add(3).cast() }
    }

    /// A slot that adds `offset` to one of [`arch::ADJUSTED`].
    pub(crate) fn adjusting(number: u8, target: Code, offset: *mut ()) -> Option<Self> {
        Self::new(arch::adjusting_slots(number), [0, word(offset), word(target)])
    }

    /// The bytes of context that [`Self::lending`] has room for. They are aligned to 8.
    #[inline]
    pub const fn room(route: Route) -> usize {
        if let Route::Register(_) = route { 16 } else { 8 }
    }

    /// A slot that gives `target` the address of some room in its own cell, and that address.
    #[inline]
    pub fn lending(route: Route, target: Code) -> Option<(Self, *mut u8)> {
        let bound = match route {
            Route::Register(number) => Self::new(arch::lending_slots(number), [0, 0, word(target)]),
            Route::Stack(_) => Self::new(
                arch::appending_slots(),
                [Target::lent(target, route).0, 0, word(arch::APPENDING_FRAME)],
            ),
        }?;
        let room = bound.cell.as_ptr().cast::<u8>().wrapping_add(24 - Self::room(route));
        Some((bound, room))
    }

    /// A slot that gives `target` the word `context`.
    pub fn passing(route: Route, target: Code, context: *mut ()) -> Option<Self> {
        match route {
            Route::Register(number) => {
                Self::new(arch::passing_slots(number), [0, word(context), word(target)])
            }
            Route::Stack(words) => {
                let target = word(target) | u64::from(words) << 49;
                Self::new(arch::appending_slots(), [target, word(context), word(arch::APPENDING_FRAME)])
            }
        }
    }

    /// A slot that sets the static chain.
    pub fn chained(target: Code, chain: *mut ()) -> Option<Self> {
        Self::passing(Route::Register(arch::MACHINE.chain), target, chain)
    }

    /// A slot that moves each of [`arch::SHIFTED`] to the next, and puts `context` in the first.
    pub fn shifting(target: Code, context: *mut ()) -> Option<Self> {
        Self::new(arch::shifting_slots(), [0, word(context), word(target)])
    }

    /// The function pointer.
    #[inline]
    pub fn code(&self) -> Code {
        // SAFETY: the cell came from a pool.
        unsafe { Cell::slot(self.cell) }
    }
}

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the cell came from this pool, and is ours.
        unsafe { self.pool.free(self.cell) }
    }
}

/// Makes sure that `count` slots of every kind can be made without a system call.
pub fn reserve_bound_slots(count: usize) -> bool {
    arch::bound_pools().chain([&crate::CLOSURE_SLOTS]).all(|pool| pool.reserve(count))
}
