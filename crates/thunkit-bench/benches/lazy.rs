//! Times delayed values beside the standard library's: `cargo bench --features peers --bench lazy`.

#[path = "../../thunkit-cli/benches/common/timing.rs"]
mod timing;

use std::cell::{Cell, LazyCell};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use thunkit::lazy::{Lazy, Stream, SyncLazy, name};
use timing::{at_least, at_most, print_targets_heading, race, summary, table};

type Boxed = Box<dyn FnOnce() -> usize>;
type SendBoxed = Box<dyn FnOnce() -> usize + Send>;

/// A loop of its own that adds up an expression, which is `$at + 1`.
macro_rules! sums {
    (|$at:ident| $value:expr) => {
        &mut |count: usize| {
            let mut total = 0;
            for $at in 0..count {
                total += $value;
            }
            assert_eq!(total, count * (count + 1) / 2);
        }
    };
}

/// Dereferencing forces each of the contestants.
fn value(forced: &usize) -> usize {
    *forced
}

/// The times to make, force and drop, and to read a forced value, for three ways to hold a closure.
macro_rules! contest {
    ($(|$closure:ident| $make:expr;)*) => {[
        ("make, force and drop", race([$(sums!(|at| {
            let $closure = move || at + 1;
            let lazy = black_box($make);
            value(&lazy)
        })),*])),
        ("read a forced value", race([$(&mut {
            let one = black_box(1usize);
            let $closure = move || one;
            let lazy = $make;
            move |count| sums!(|at| {
                let lazy = black_box(&lazy);
                at + value(lazy)
            })(count)
        }),*])),
    ]};
}

fn main() {
    let local = contest! {
        |closure| Lazy::new(closure);
        |closure| Rc::new(LazyCell::new(closure));
        |closure| Rc::new(LazyCell::new(Box::new(closure) as Boxed));
    };
    table("One thread, ns", ["`Lazy`", "`Rc<LazyCell>`", "the same, boxed"], &local);
    let shared = contest! {
        |closure| SyncLazy::new(closure);
        |closure| Arc::new(LazyLock::new(closure));
        |closure| Arc::new(LazyLock::new(Box::new(closure) as SendBoxed));
    };
    table("Thread-safe, ns", ["`SyncLazy`", "`Arc<LazyLock>`", "the same, boxed"], &shared);

    let one = Cell::new(black_box(1));
    // These loops are so short that their place in memory is worth a cycle, so each has three copies.
    macro_rules! uses {
        () => {
            race([
                sums!(|at| at + black_box(name!(one.get())).get()),
                sums!(|at| at + black_box(name!(mut one)).get()),
                sums!(|at| at + black_box::<&dyn Fn() -> usize>(&|| one.get())()),
            ])
        };
    }
    let copies = [uses!(), uses!(), uses!()];
    let [by_name, place, dynamic] =
        std::array::from_fn(|column| copies.iter().map(|times| times[column]).fold(f64::MAX, f64::min));
    let [link, item] = race([
        &mut |count| assert_eq!(*(0..count).fold(Lazy::new(|| 0), |sum, _| sum.map(|sum| sum + 1)), count),
        &mut |count| assert_eq!(Stream::memoise(0..count).into_iter().map(black_box).count(), count),
    ]);
    println!("\nA use by name: {by_name:.1} ns; of a place: {place:.1}; of `&dyn Fn`: {dynamic:.1}.");
    println!("A link of a chain of `map`: {link:.1} ns; an item of a stream: {item:.1}.");

    summary("Delayed value", "a use by name", "Rust", [dynamic, by_name, timing::NONE], "");
    for (work, [ours, unboxed, boxed]) in local {
        summary("Delayed value", work, "Rust", [unboxed, ours, boxed], "`Rc<LazyCell>`, boxed");
    }
    let [ours, unboxed, boxed] = shared[0].1;
    summary(
        "Delayed value",
        "make, force and drop, thread-safe",
        "Rust",
        [unboxed, ours, boxed],
        "`Arc<LazyLock>`, boxed",
    );

    print_targets_heading();
    for (form, peer, rows, lead) in
        [("Lazy", "Rc<LazyCell>", local, 2.0), ("SyncLazy", "Arc<LazyLock>", shared, 1.0)]
    {
        for (work, [ours, unboxed, _]) in rows {
            at_most(&format!("`{form}`: {work}, over `{peer}`"), ours / unboxed, 1.2);
        }
        let (work, [ours, _, boxed]) = rows[0];
        at_least(&format!("`{form}`: {work}, beside a boxed closure"), boxed / ours, lead);
    }
    at_most("a use by name, over `&dyn Fn`", by_name / dynamic, 1.05);
}
