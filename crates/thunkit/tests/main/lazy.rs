//! Delayed values. What needs no other program is in `tests/lazy`, so that it runs under Wine too.

use std::cell::Cell;
use std::process::{Command, Output};

use thunkit::Signature;
use thunkit::adapt::Recipe;
use thunkit::lazy::{Delayed, Lazy, Name, NameMut, SyncLazy, name};

use crate::support::{allocations_of, function_of, library_of};

#[test]
fn a_name_allocates_nothing_and_a_need_once() {
    let i = Cell::new(1);
    let by_name = || {
        let (place, twice) = (name!(mut i), name!(2 * i.get()));
        place.set(twice.get());
    };
    assert_eq!((allocations_of(by_name), i.get()), (0, 2));

    let large = [7u64; 40];
    assert_eq!(allocations_of(|| assert_eq!(*Lazy::new(move || large[3]).clone(), 7)), 1);
    assert_eq!(allocations_of(|| assert_eq!(*SyncLazy::new(move || large[3]).clone(), 7)), 1);
    let chain = || (0..999).fold(Lazy::new(|| 0), |lazy, _| lazy.map(|number| number + 1));
    assert_eq!(allocations_of(|| assert_eq!(*chain(), 999)), 1000);
    assert_eq!(allocations_of(|| drop(chain())), 1000);
}

const C_SIDE: &str = "
    typedef struct { int *(*code)(void); void *environment; } wide;
    #define USE(w) (*__builtin_call_with_static_chain(w.code(), w.environment))
    int sum(wide index, int count, wide term) {
        int total = 0;
        for (USE(index) = 0; USE(index) < count; USE(index) += 1) total += USE(term);
        return total;
    }
    int numbers[3] = {10, 20, 30}, uses;
    static int *next(void) { return &numbers[uses++ % 3]; }
    wide each_in_turn(void) { return (wide){next, 0}; }
";

#[test]
fn c_reads_and_assigns_through_lent_values() {
    let library = library_of(C_SIDE);
    let sum: unsafe extern "C-unwind" fn(Delayed<i32>, i32, Delayed<i32>) -> i32 =
        function_of(&library, "sum");
    let (i, need) = (Cell::new(0), Lazy::new(|| 5));
    // SAFETY: that is the function's type.
    let sum = |count, term: Delayed<'_, i32>| name!(mut i).lend(|index| unsafe { sum(index, count, term) });
    assert_eq!((name!(i.get() * i.get()).lend(|term| sum(4, term)), i.get()), (14, 4));
    assert_eq!((need.lend(|term| sum(0, term)), need.is_forced()), (0, false));
    assert_eq!((need.lend(|term| sum(3, term)), need.is_forced()), (15, true));
}

#[test]
fn rust_reads_and_assigns_through_a_pointer_from_c() {
    let library = library_of(C_SIDE);
    // SAFETY: that is the function's type, and its pointer leads to the library's array.
    unsafe {
        let wide = function_of::<unsafe extern "C" fn() -> Delayed<'static, i32>>(&library, "each_in_turn")();
        let (name, place, need) = (Name::from_wide(&wide), NameMut::from_wide(&wide), Lazy::from_wide(wide));
        place.set(11);
        assert_eq!([name.get(), *need, *need, name.get()], [20, 30, 30, 11]);
        assert_eq!(*SyncLazy::from_wide(wide), 20);
    }
}

#[test]
fn adapters_take_and_give_delayed_values() {
    unsafe extern "C-unwind" fn square(number: Delayed<'_, i32>) -> i32 {
        // SAFETY: the adapter passes an `int`.
        let number = unsafe { Name::from_wide(&number) };
        number.get() * number.get()
    }
    let [target, wanted] =
        ["int f([need] int n)", "int f([name] int n)"].map(|text| Signature::parse(text).unwrap());
    let adapter = Recipe::new(target, wanted).plan().unwrap().adapt(square as *const _).unwrap();
    // SAFETY: that is the wanted signature.
    let adapted: unsafe extern "C-unwind" fn(Delayed<i32>) -> i32 =
        unsafe { std::mem::transmute(adapter.address()) };
    let count = Cell::new(3);
    // SAFETY: both take an `int` by name.
    let results = name!(count.replace(count.get() + 1)).lend(|wide| unsafe { [adapted(wide), square(wide)] });
    assert_eq!(results, [3 * 3, 4 * 5]);
}

fn example(words: &str) -> Output {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--example"]).args(words.split(' '));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap()
}

#[test]
fn the_examples_print_what_they_promise() {
    for (words, expected) in [
        ("jensen", "5.187377518\n"),
        ("man_or_boy 0", "1\n"),
        ("man_or_boy 10", "-67\n"),
        ("man_or_boy 20", "-175416\n"),
        ("lazy_streams", "2880067194370816120\n859963392\n"),
        ("integrate", "0.25\n"),
    ] {
        let output = example(words);
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
    }
    for (words, expected) in
        [("man_or_boy", "usage"), ("man_or_boy 26", "0 to 25"), ("man_or_boy ten", "`ten`")]
    {
        let output = example(words);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(expected),
            "{output:?}"
        );
    }
}
