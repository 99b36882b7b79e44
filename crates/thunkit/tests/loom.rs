//! Runs the thread-safe lazy value under a model checker, with a bound on preemptions where one is given:
//! `RUSTFLAGS='--cfg loom' cargo test --package thunkit --test loom --target-dir target/loom`.
#![cfg(loom)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use loom::cell::UnsafeCell;
use loom::thread::{JoinHandle, spawn};
use thunkit::lazy::{ForceError, Shared, SyncLazy, SyncStream, Weak};

/// A number whose making, reading and dropping loom checks for races. Its counter is no part of the model.
struct Watched(UnsafeCell<u32>, Arc<AtomicUsize>);

// SAFETY: a shared reference only reads.
unsafe impl Sync for Watched {}

impl Watched {
    fn new(number: u32, drops: &Arc<AtomicUsize>) -> Self {
        Self(UnsafeCell::new(number), drops.clone())
    }

    fn get(&self) -> u32 {
        // SAFETY: only `drop` writes.
        self.0.with(|number| unsafe { *number })
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.with_mut(|_| self.1.fetch_add(1, Relaxed));
    }
}

/// Checks a model that is to drop so many [`Watched`] numbers.
fn check(expected: usize, preemptions: Option<usize>, model: fn(&Arc<AtomicUsize>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemptions;
    builder.check(move || {
        let drops = Arc::default();
        model(&drops);
        assert_eq!(drops.load(Relaxed), expected);
    });
}

/// The value 7, from a captured 6.
fn seven(drops: &Arc<AtomicUsize>) -> SyncLazy<Watched> {
    let six = Watched::new(6, drops);
    SyncLazy::new(move || Watched::new(six.get() + 1, &six.1))
}

/// Runs `work` on each input at once, and gives the results.
fn each<I: 'static, R: 'static>(inputs: impl IntoIterator<Item = I>, work: fn(I) -> R) -> Vec<R> {
    let mut inputs: Vec<_> = inputs.into_iter().collect();
    let own = inputs.pop().unwrap();
    let threads: Vec<JoinHandle<R>> = inputs.into_iter().map(|input| spawn(move || work(input))).collect();
    let last = work(own);
    threads.into_iter().map(|thread| thread.join().unwrap()).chain([last]).collect()
}

#[test]
fn two_threads_compute_once_and_drop_once() {
    check(2, None, |drops| assert_eq!(each(vec![seven(drops); 2], |lazy| lazy.force().get()), [7; 2]));
}

#[test]
fn three_threads_are_all_woken() {
    check(2, Some(2), |drops| assert_eq!(each(vec![seven(drops); 3], |lazy| lazy.force().get()), [7; 3]));
}

#[test]
fn a_look_without_waiting_sees_all_or_nothing() {
    check(2, None, |drops| {
        let lazy = seven(drops);
        let seen = each([(lazy.clone(), false), (lazy, true)], |(lazy, forces)| {
            if forces { Some(lazy.force().get()) } else { lazy.get().map(Watched::get) }
        });
        assert!(matches!(seen[..], [Some(7) | None, Some(7)]));
    });
}

#[test]
fn an_unforced_closure_is_dropped_once() {
    check(1, None, |drops| drop(each(vec![seven(drops); 2], drop)));
}

#[test]
fn composed_values_share_an_input() {
    check(2, Some(3), |drops| {
        let input = seven(drops).map(Watched::get);
        let outputs = [input.map(|number| number + 1), input.and_then(|number| SyncLazy::ready(number + 2))];
        drop(input);
        assert_eq!(each(outputs, |lazy| *lazy), [8, 9]);
    });
}

#[test]
fn a_panic_wakes_and_poisons() {
    check(1, Some(3), |drops| {
        let captured = Watched::new(0, drops);
        let failing = SyncLazy::<u32>::new(move || resume_unwind(Box::new(captured.get())));
        let outcomes = each([failing.map(|&number| number), failing], |lazy| {
            catch_unwind(AssertUnwindSafe(|| lazy.try_force().copied())).ok()
        });
        assert!(outcomes.contains(&None) && outcomes.contains(&Some(Err(ForceError::Poisoned))));
    });
}

/// Values that each ask for the next, by `link`.
fn ring<T: Send + Sync + 'static>(
    count: usize,
    link: fn(Box<dyn FnOnce() -> SyncLazy<T> + Send>) -> SyncLazy<T>,
) -> Vec<SyncLazy<T>> {
    let all = Arc::new(OnceLock::<Vec<SyncLazy<T>>>::new());
    let next = |at: usize| {
        let all = all.clone();
        link(Box::new(move || all.get().unwrap()[(at + 1) % count].clone()))
    };
    all.get_or_init(|| (0..count).map(next).collect()).clone()
}

#[test]
fn a_circle_through_closures_is_found() {
    fn all_report(count: usize) {
        let values = ring::<ForceError>(count, |next| {
            SyncLazy::new(|| next().try_force().map_or_else(|error| error, |&found| found))
        });
        assert_eq!(each(values, |lazy| *lazy), vec![ForceError::Cycle; count]);
    }
    check(0, Some(4), |_| all_report(2));
    check(0, Some(1), |_| all_report(3));
}

#[test]
fn a_circle_of_composed_values_is_found() {
    check(0, Some(3), |_| {
        let outcomes = each(ring::<u32>(2, SyncLazy::defer), |lazy| lazy.try_force().copied());
        assert_eq!(outcomes, [Err(ForceError::Cycle); 2]);
    });
}

#[test]
fn a_weak_handle_races_the_last_drop() {
    check(1, None, |drops| {
        let (number, escaped) = (Watched::new(7, drops), Arc::new(OnceLock::<Weak<Watched, Shared>>::new()));
        let place = escaped.clone();
        let lazy = SyncLazy::recursive(move |itself| place.set(itself).map(|()| number).unwrap());
        lazy.force();
        let other = spawn(move || escaped.get().unwrap().upgrade().map(|lazy| lazy.force().get()));
        drop(lazy);
        assert!(matches!(other.join().unwrap(), Some(7) | None));
    });
}

#[test]
fn two_threads_read_one_stream() {
    check(2, Some(3), |drops| {
        let stream = SyncStream::memoise([Watched::new(1, drops), Watched::new(2, drops)]);
        assert_eq!(each(vec![stream; 2], |stream| stream.iter().map(Watched::get).sum::<u32>()), [3; 2]);
    });
}
