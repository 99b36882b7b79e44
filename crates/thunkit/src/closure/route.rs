//! Finds where a shim takes its context, by asking the compiler's own code.
//!
//! That depends on how every argument before it is passed, which Rust does not tell. So a probe with the
//! shim's signature is called once, with a different marker in every integer register and stack word, and
//! says which one it got. This works for any type, with no trait for the user to implement.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use thunkit_abi::{Plan, Role};
use thunkit_engine::{Code, Route, arch};

use super::UnsafePointer;
use crate::plan::ReadyPlan;
use crate::{Convention, ReprC};

/// The strictest alignment that the appending frame keeps.
const MOST_ALIGN: usize = 64;
/// More words than any convention has registers and shadow space.
const SPARE_WORDS: usize = 16;

thread_local! {
    static NOTED: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn note(marker: usize) {
    NOTED.set(marker);
}

/// The answers: a probe's address above 16 bits of route. Probes that the linker merged have the same
/// code, and so the same answer.
static KNOWN: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
const ON_STACK: u16 = 1 << 15;

#[inline(always)]
pub(super) fn of<P: UnsafePointer>() -> Route {
    const {
        assert!(P::EXTENT.1 <= MOST_ALIGN, "a closure's parameters can be aligned to at most 64");
        assert!(
            P::EXTENT.0 / size_of::<usize>() + SPARE_WORDS <= Route::MOST_WORDS as usize,
            "a closure's parameters can have at most 32,000 words"
        );
    }
    let key = P::probe().addr() as u64;
    let index = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - KNOWN.len().ilog2())) as usize;
    let mut known = KNOWN[index].load(Relaxed);
    if known >> 16 != key {
        let result = (size_of::<P::Result>(), align_of::<P::Result>());
        known = look_further(index, key, &|| ask(P::probe(), P::CONVENTION, P::EXTENT.0, result));
    }
    if known as u16 & ON_STACK == 0 {
        Route::Register(known as u8)
    } else {
        Route::Stack(known as u16 & !ON_STACK)
    }
}

/// An answer is in the first entry from `index` that was free. Only a full table forgets one.
#[cold]
fn look_further(index: usize, key: u64, ask: &dyn Fn() -> u16) -> u64 {
    let entries = || KNOWN[index..].iter().chain(&KNOWN[..index]);
    let mut taken = entries().map(|entry| entry.load(Relaxed)).take_while(|&known| known != 0);
    taken.find(|known| known >> 16 == key).unwrap_or_else(|| {
        let known = key << 16 | u64::from(ask());
        if entries().all(|entry| entry.compare_exchange(0, known, Relaxed, Relaxed).is_err()) {
            KNOWN[index].store(known, Relaxed);
        }
        known
    })
}

#[cold]
fn ask(
    probe: Code,
    convention: Convention,
    argument_bytes: usize,
    (result_size, result_align): (usize, usize),
) -> u16 {
    // Any marker may be taken for the address of the result or of an argument, so each is one that will do.
    let (words, align) = (argument_bytes / size_of::<usize>() + SPARE_WORDS, result_align.max(MOST_ALIGN));
    let mut memory = vec![0_u8; (words + 2) * align + result_size.max(argument_bytes)];
    let first = memory.as_mut_ptr().map_addr(|address| address.next_multiple_of(align));
    let markers: Vec<_> = (0..=words).map(|index| first.wrapping_add(index * align)).collect();

    // The first marker is the address of a large result. A last, large argument aligns the stack.
    let large = <[u8; 2 * MOST_ALIGN]>::c_type();
    let large = crate::RecordBuilder::structure(crate::Target::HOST)
        .field("", large)
        .aligned(MOST_ALIGN as u64)
        .build();
    let large = large.expect("it is a plain struct");
    let word = convention.shape(&*crate::repr_c::VOID_POINTER, Role::Named);
    let mut arguments = vec![word; words];
    arguments.push(convention.shape(&large, Role::Named));
    let plan = Plan { convention, result: convention.shape(&large, Role::Result), arguments };
    let pointers = markers[1..].iter().map(|marker| std::ptr::from_ref(marker).cast::<c_void>());
    let pointers: Vec<_> = pointers.chain([first.cast_const().cast()]).collect();
    // SAFETY: whatever the probe takes its arguments and its result to be, they are there, and it ignores them.
    unsafe {
        arch::call(ReadyPlan::interpreted(&plan.borrowed()).get(), probe, first.cast(), pointers.as_ptr())
    };
    arch::forget_result();

    let (result, mut cursor) = plan.borrowed().place_result();
    let placements = std::iter::once(result)
        .chain(std::iter::repeat_with(|| convention.place_argument(word, &mut cursor)));
    let found = placements.zip(markers).find(|(_, marker)| marker.addr() == NOTED.get());
    match found
        .and_then(|(placement, _)| Route::to(placement.pieces()[0].location))
        .expect("every word has a marker")
    {
        Route::Register(number) => number.into(),
        Route::Stack(words) => words | ON_STACK,
    }
}
