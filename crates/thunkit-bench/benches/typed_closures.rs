//! Times Rust closures beside `closure-ffi` and `libffi`: `cargo bench --features peers --bench typed_closures`.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each pointer's closure is alive, on this thread")]

#[path = "../../thunkit-cli/benches/common/timing.rs"]
mod timing;

use std::hint::black_box;

use closure_ffi::{BareFn, BareFnMut};
use libffi::high::{Closure2, Closure8, ClosureMut2};
use thunkit::closure::{Closure, Environment, Scoped};
use timing::{at_least, at_most, print_targets_heading, race, summary, table};

type Two = unsafe extern "C" fn(i64, i64) -> i64;
type Eight = unsafe extern "C" fn(i64, i64, i64, i64, i64, i64, i64, i64) -> i64;

/// A loop of its own that calls a pointer, which gives twice the sum of its arguments.
macro_rules! calls {
    ($pointer:expr, $type:ty, $($argument:literal),*) => {{
        #[allow(clippy::useless_transmute, clippy::missing_transmute_annotations, reason = "some peers wrap their pointers")]
        let pointer = unsafe { std::mem::transmute::<_, $type>($pointer) };
        move |count: usize| {
            let pointer = black_box(pointer);
            let total: i64 = (0..count).map(|_| unsafe { pointer($($argument),*) }).sum();
            assert_eq!(total, count as i64 * 2 * (0 $(+ $argument)*));
        }
    }};
}

/// The times of a direct call, and of the closure through each crate.
macro_rules! contest {
    ($type:ty, $direct:expr, $closure:expr, $new:ident, $bare:ident, $peer:expr, $($argument:literal),*) => {{
        let (ours, bare, peer) = (Scoped::<$type>::$new($closure).unwrap(), $bare::new_c($closure), $peer);
        race([
            &mut calls!($direct as $type, $type, $($argument),*),
            &mut calls!(ours.pointer(), $type, $($argument),*),
            &mut calls!(bare.bare(), $type, $($argument),*),
            &mut calls!(*peer.code_ptr(), $type, $($argument),*),
        ])
    }};
}

extern "C" fn direct_two(a: i64, b: i64) -> i64 {
    2 * (a + b)
}

extern "C" fn direct_eight(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64) -> i64 {
    2 * (a + b + c + d + e + f + g + h)
}

fn resident_bytes() -> f64 {
    let pages: f64 =
        std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    pages * 4096.0
}

/// The memory of a closure that captures `N` words, less those words.
fn bytes_each<const N: usize>() -> f64 {
    const COUNT: usize = 1_000_000;
    let (captures, before) = (black_box([1; N]), resident_bytes());
    for _ in 0..COUNT {
        black_box(Closure::<Two>::new(move |a: i64, _| a + captures[N - 1]).unwrap().leak());
    }
    (resident_bytes() - before) / COUNT as f64 - size_of_val(&captures) as f64
}

fn main() {
    let weight = black_box(2);
    let two = move |a: i64, b: i64| weight * (a + b);
    let eight = move |a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64| {
        weight * (a + b + c + d + e + f + g + h)
    };
    let mut lent = two;
    let rows = [
        ("`Fn`, 2 arguments", contest!(Two, direct_two, two, new, BareFn, Closure2::new(&two), 1, 2)),
        (
            "`FnMut`, 2 arguments",
            contest!(Two, direct_two, two, new_mut, BareFnMut, ClosureMut2::new(&mut lent), 1, 2),
        ),
        (
            "`Fn`, 8 arguments",
            contest!(Eight, direct_eight, eight, new, BareFn, Closure8::new(&eight), 1, 2, 3, 4, 5, 6, 7, 8),
        ),
    ];
    table("Typed closure, ns", ["direct", "thunkit", "closure-ffi", "libffi"], &rows);

    let large = black_box([2; 6]);
    let large = move |a: i64, b: i64| large[5] * (a + b);
    macro_rules! lives {
        ($closure:expr) => {
            race([
                &mut |count| (0..count).for_each(|_| drop(black_box(Closure::<Two>::new($closure).unwrap()))),
                &mut |count| (0..count).for_each(|_| drop(black_box(BareFn::new_c($closure)))),
            ])
        };
    }
    let lives = [("8 bytes of captures", lives!(two)), ("48 bytes", lives!(large))];
    table("Make and drop, ns", ["thunkit", "closure-ffi"], &lives);

    let environment = Environment::<Two, _>::new(two);
    let [dynamic, wide] = race([
        &mut |count| {
            let total: i64 = (0..count).map(|_| black_box::<&dyn Fn(_, _) -> _>(&two)(1, 2)).sum();
            assert_eq!(total, 6 * count as i64);
        },
        &mut |count| {
            let total: i64 = (0..count).map(|_| black_box(environment.wide()).call((1, 2))).sum();
            assert_eq!(total, 6 * count as i64);
        },
    ]);

    for (work, [direct, ours, peer, _]) in rows {
        summary("Closure", work, "Rust", [direct, ours, peer], "`closure-ffi`");
    }
    summary("Closure", "a wide pointer", "Rust", [dynamic, wide, timing::NONE], "");
    summary(
        "Closure",
        "make and drop",
        "Rust",
        [timing::NONE, lives[0].1[0], lives[0].1[1]],
        "`closure-ffi`",
    );

    print_targets_heading();
    at_most("`Fn` with a free register, over a direct call", rows[0].1[1] / rows[0].1[0], 1.3);
    rows[1..]
        .iter()
        .for_each(|(name, times)| at_least(&format!("{name}, beside libffi"), times[3] / times[1], 4.0));
    lives.iter().for_each(|(name, times)| {
        at_least(&format!("make and drop, {name}, beside closure-ffi"), times[1] / times[0], 5.0)
    });
    at_most("a wide pointer, over `&dyn Fn`", wide / dynamic, 1.3);
    for (captures, bytes) in [(8, bytes_each::<1>()), (24, bytes_each::<3>()), (48, bytes_each::<6>())] {
        let verdict = if bytes.round() < 64.0 { "met" } else { "missed" };
        println!("| memory besides {captures} bytes of captures | {bytes:.0} bytes | under 64 | {verdict} |");
    }
}
