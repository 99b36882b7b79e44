use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};
use std::thread;

use thunkit::lazy::{ForceError, Shared, SyncLazy, SyncStream, Weak};

fn on_threads<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let (start, work) = (&Barrier::new(count), &work);
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|at| scope.spawn(move || (start.wait(), work(at)).1)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn threads_that_enter_a_chain_anywhere_compute_each_link_once() {
    let runs = Arc::new(AtomicUsize::new(0));
    let mut chain = vec![SyncLazy::new(|| 0)];
    for _ in 0..40_000 {
        let runs = runs.clone();
        chain.push(chain.last().unwrap().map(move |number| (runs.fetch_add(1, Relaxed), number + 1).1));
    }
    assert_eq!(on_threads(4, |at| *chain[(at + 1) * 10_000]), [10_000, 20_000, 30_000, 40_000]);
    assert_eq!(runs.load(Relaxed), 40_000);
}

#[test]
fn threads_share_a_recursive_stream() {
    let stream = SyncStream::recursive(|itself| SyncStream::cons(1u64, itself.map(|number| number + 1)));
    assert_eq!(on_threads(4, |_| stream.iter().take(10_000).sum::<u64>()), [50_005_000; 4]);
}

#[test]
fn a_circle_across_threads_is_reported_to_one_of_them() {
    for count in 2..6 {
        let ring = SyncLazy::recursive(move |ring: Weak<Vec<SyncLazy<bool>>, Shared>| {
            let all_running = Arc::new(Barrier::new(count));
            let entry = |at: usize| {
                let (ring, all_running) = (ring.clone(), all_running.clone());
                SyncLazy::new(move || {
                    all_running.wait();
                    ring.upgrade().unwrap()[(at + 1) % count].try_force() == Err(ForceError::Cycle)
                })
            };
            (0..count).map(entry).collect()
        });
        assert_eq!(on_threads(count, |at| *ring[at]).iter().filter(|&&found| found).count(), 1);
    }
}

#[test]
fn values_work_while_a_thread_ends() {
    static SUM: AtomicUsize = AtomicUsize::new(0);
    struct Last(SyncLazy<usize>);
    impl Drop for Last {
        fn drop(&mut self) {
            SUM.store(*self.0, Relaxed);
        }
    }
    thread_local!(static LAST: Last = Last((0..50).fold(SyncLazy::ready(0), |sum, _| SyncLazy::new(move || *sum + 1))));
    thread::spawn(|| LAST.with(|_| ())).join().unwrap();
    assert_eq!(SUM.load(Relaxed), 50);
}
