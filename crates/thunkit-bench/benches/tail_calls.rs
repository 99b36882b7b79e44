//! Times tail calls in Rust: `cargo bench --features peers --bench tail_calls`. The floor needs clang-19.

#[path = "../../thunkit-cli/benches/common/timing.rs"]
mod timing;

use std::hint::black_box;
use std::process::Command;

use thunkit::tail::{self, tail_calls};
use timing::{at_least, at_most, print_row, print_targets_heading, race, summary};

/// Each step does this to its total, which no compiler can fold.
#[inline(always)]
fn mix(total: u64, left: u64) -> u64 {
    total.rotate_left(1) ^ left
}

#[inline(never)]
fn looped(mut left: u64, mut total: u64) -> u64 {
    while left != 0 {
        (left, total) = (left - 1, mix(total, left));
    }
    total
}

#[inline(never)]
#[tail_calls]
fn own(left: u64, total: u64) -> u64 {
    if left == 0 { total } else { own(left - 1, mix(total, left)) }
}

// Each contestant has two functions, which find each other in a table.

type Pointer = tail::Pointer![fn(u64, u64, &Ours) -> u64];
struct Ours([Pointer; 2]);

#[tail_calls]
fn ours<const NEXT: usize>(left: u64, total: u64, table: &Ours) -> u64 {
    if left == 0 { total } else { tail!(table.0[NEXT](left - 1, mix(total, left), table)) }
}

/// The fastest driver loop that was found: the state is in memory, and the next function comes back in a register.
#[derive(Clone, Copy)]
struct ByHand(fn(&mut (u64, u64), &[ByHand; 2]) -> Option<ByHand>);

fn by_hand<const NEXT: usize>(state: &mut (u64, u64), table: &[ByHand; 2]) -> Option<ByHand> {
    *state = (state.0.checked_sub(1)?, mix(state.1, state.0));
    Some(table[NEXT])
}

type Tramped = fn(u64, u64, &'static Tramp) -> tramp::Rec<u64>;
struct Tramp([Tramped; 2]);

fn tramped<const NEXT: usize>(left: u64, total: u64, table: &'static Tramp) -> tramp::Rec<u64> {
    if left == 0 {
        tramp::rec_ret!(total)
    } else {
        tramp::rec_call!(table.0[NEXT](left - 1, mix(total, left), table))
    }
}

type Thunked = fn(u64, u64) -> tailcall::runtime::Thunk<'static, u64>;
/// `tailcall` has room for two words of arguments, so its table is a static.
static THUNKS: std::sync::OnceLock<[Thunked; 2]> = std::sync::OnceLock::new();

fn thunked<const NEXT: usize>(left: u64, total: u64) -> tailcall::runtime::Thunk<'static, u64> {
    use tailcall::runtime::Thunk;
    if left == 0 {
        Thunk::value(total)
    } else {
        Thunk::bounce(move || THUNKS.get().unwrap()[NEXT](left - 1, mix(total, left)))
    }
}

const MUSTTAIL: &str = "
    typedef unsigned long word;
    struct table { word (*next[2])(word, word, struct table *); };
    #define STEP(name, index) static word name(word left, word total, struct table *table) { \
        if (!left) return total; \
        __attribute__((musttail)) return table->next[index](left - 1, (total << 1 | total >> 63) ^ left, table); }
    STEP(even, 1) STEP(odd, 0)
    struct table table = {{even, odd}};
    word run(word left) { return table.next[0](left, 0, &table); }";

fn musttail() -> extern "C" fn(u64) -> u64 {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("musttail.c");
    std::fs::write(&path, MUSTTAIL).unwrap();
    let mut clang = Command::new("clang-19");
    assert!(
        clang
            .args(["-O2", "-shared", "-fPIC", "-o"])
            .arg(path.with_extension("so"))
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    // SAFETY: the library is the text above, and stays loaded.
    unsafe {
        std::mem::transmute(
            Box::leak(thunkit::Library::open(path.with_extension("so")).unwrap().into())
                .symbol("run")
                .unwrap(),
        )
    }
}

fn main() {
    let expected = looped(10_000, 0);
    let check = |total: u64| assert_eq!(total, expected);
    let [by_loop, by_self] = race([&mut |count| check(looped(black_box(count as u64), 0)), &mut |count| {
        check(own(black_box(count as u64), 0))
    }]);
    println!("\n| Tail call of itself, ns | `loop` | thunkit |\n|---|---|---|");
    print_row("one step", &[by_loop, by_self]);

    let (floor, ours_table) = (musttail(), Ours([tail::pointer!(ours::<1>), tail::pointer!(ours::<0>)]));
    static TRAMP: Tramp = Tramp([tramped::<1>, tramped::<0>]);
    THUNKS.set(black_box([thunked::<1>, thunked::<0>])).unwrap();
    let times = race([
        &mut |count| check(floor(count as u64)),
        &mut |count| check(ours::<1>(count as u64, 0, black_box(&ours_table))),
        &mut |count| {
            let (table, mut state) =
                (black_box([ByHand(by_hand::<1>), ByHand(by_hand::<0>)]), (count as u64, 0));
            let mut next = Some(table[0]);
            while let Some(step) = next {
                next = step.0(&mut state, &table);
            }
            check(state.1);
        },
        &mut |count| check(thunked::<1>(count as u64, 0).call()),
        &mut |count| check(tramp::tramp(tramped::<1>(count as u64, 0, black_box(&TRAMP)))),
    ]);
    println!(
        "\n| Tail call through a pointer, ns | clang's `musttail` | thunkit | a driver loop | `tailcall` | `tramp` |\n|---|---|---|---|---|---|"
    );
    print_row("one step", &times);

    summary("Tail call", "of itself", "Rust", [by_loop, by_self, timing::NONE], "");
    summary("Tail call", "through a pointer", "Rust", [times[0], times[1], times[2]], "a driver loop");

    print_targets_heading();
    at_most("a call of itself, beside `loop`", by_self / by_loop, 1.02);
    at_least("through a pointer, beside a driver loop", times[2] / times[1], 1.0);
    at_least("the same, beside `tailcall`", times[3] / times[1], 1.0);
    at_least("the same, beside `tramp`", times[4] / times[1], 4.0);
}
