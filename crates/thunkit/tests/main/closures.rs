//! Rust closures as function pointers. What must not compile is in the module's documentation.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use thunkit::closure::{Closure, Scoped, bare, leak, scope};

use crate::support::{allocations_of, example, function_of, in_own_process, library_of};

type Add = unsafe extern "C" fn(i64) -> i64;
type Unwinding = unsafe extern "C-unwind" fn(i64) -> i64;

/// Calls a pointer whose closure is alive, on the closure's own thread.
macro_rules! call {
    ($pointer:expr $(, $argument:expr)*) => {{
        let pointer = black_box($pointer);
        // SAFETY: as this macro's users know.
        unsafe { pointer($($argument),*) }
    }};
}

macro_rules! structs {
    ($($name:ident($($field:ty),*) $(align $align:literal)?;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C $(, align($align))?)]
        struct $name($($field),*);
    )*};
}

structs! {
    Small(u8, u16);
    Pair(i64, i64);
    Mixed(f64, i32);
    Large([i64; 5]);
    Aligned(i64) align 64;
}

const C_STRUCTS: &str = "typedef struct { unsigned char a; unsigned short b; } Small;
    typedef struct { long a, b; } Pair;
    typedef struct { double a; int b; } Mixed;
    typedef struct { long a[5]; } Large;
    typedef struct { long a; } __attribute__((aligned(64))) Aligned;";

/// For each signature, has C call a small and a large closure with known values, and check the result.
macro_rules! called_from_c {
    ($test:ident, $abi:literal, $attribute:literal) => {
        #[test]
        fn $test() {
            called_from_c! { @ $abi, $attribute,
                () -> i64 = 7 => "long", "", "", "r == 7";
                (a: i8 = -1, b: f32 = 2.5) -> f64 = 0.5 => "double", "signed char, float", "-1, 2.5", "r == 0.5";
                (a: Pair = Pair(1, 2)) -> Pair = Pair(3, 4) => "Pair", "Pair", "(Pair){1, 2}", "r.a == 3 && r.b == 4";
                (a: Small = Small(1, 2), b: Mixed = Mixed(0.5, 3), c: i32 = 4) -> Mixed = Mixed(1.5, 2)
                    => "Mixed", "Small, Mixed, int", "(Small){1, 2}, (Mixed){0.5, 3}, 4", "r.a == 1.5 && r.b == 2";
                (a: i64 = 1, b: i64 = 2, c: i64 = 3, d: i64 = 4) -> Large = Large([1, 2, 3, 4, 5])
                    => "Large", "long, long, long, long", "1, 2, 3, 4", "r.a[0] == 1 && r.a[4] == 5";
                (a: i64 = 1, b: i64 = 2, c: i64 = 3, d: i64 = 4, e: i64 = 5) -> Large = Large([5; 5])
                    => "Large", "long, long, long, long, long", "1, 2, 3, 4, 5", "r.a[0] == 5 && r.a[4] == 5";
                // The pair goes on the stack and leaves a register free.
                (a: i64 = 1, b: i64 = 2, c: i64 = 3, d: i64 = 4, e: i64 = 5, f: Pair = Pair(6, 7)) -> i64 = 8
                    => "long", "long, long, long, long, long, Pair", "1, 2, 3, 4, 5, (Pair){6, 7}", "r == 8";
                (a: Pair = Pair(1, 2), b: Pair = Pair(3, 4), c: Pair = Pair(5, 6), d: u8 = 7, e: Aligned = Aligned(8)) -> i64 = 9
                    => "long", "Pair, Pair, Pair, unsigned char, Aligned", "(Pair){1, 2}, (Pair){3, 4}, (Pair){5, 6}, 7, (Aligned){8}", "r == 9";
                (
                    a: i64 = 1, b: f64 = 2.0, c: Large = Large([3; 5]), d: i32 = 4, e: u8 = 5, f: f32 = 6.0, g: Pair = Pair(7, 8),
                    h: i16 = 9, i: i64 = 10, j: Mixed = Mixed(11.0, 12), k: f64 = 13.0, l: i64 = 14, m: Small = Small(15, 16),
                    n: f64 = 17.0, o: i64 = 18, p: i8 = 19
                ) -> Large = Large([20; 5])
                    => "Large",
                    "long, double, Large, int, unsigned char, float, Pair, short, long, Mixed, double, long, Small, double, long, signed char",
                    "1, 2, (Large){{3, 3, 3, 3, 3}}, 4, 5, 6, (Pair){7, 8}, 9, 10, (Mixed){11, 12}, 13, 14, (Small){15, 16}, 17, 18, 19",
                    "r.a[0] == 20 && r.a[4] == 20";
            }
        }
    };
    (@ $abi:literal, $attribute:literal, $(
        ($($name:ident: $ty:ty = $value:expr),*) -> $result:ty = $answer:expr
            => $c_result:literal, $parameters:literal, $arguments:literal, $check:literal;
    )*) => {
        let callers = [$(format!(
            "({} (__attribute__(({})) *f)({})) {{ {0} r = f({}); return {}; }}\n",
            $c_result, $attribute, $parameters, $arguments, $check
        )),*];
        let callers: String = callers.iter().enumerate().map(|(at, rest)| format!("_Bool call{at}{rest}")).collect();
        let (library, mut index) = (library_of(&format!("{C_STRUCTS}{callers}").replace("long", "long long")), 0..);
        $({
            type Pointer = unsafe extern $abi fn($($ty),*) -> $result;
            let caller: unsafe extern "C" fn(Pointer) -> bool = function_of(&library, &format!("call{}", index.next().unwrap()));
            let (calls, ballast) = (std::cell::Cell::new(0), black_box([1; 9]));
            let check = |$($name: $ty),*| {
                $(assert_eq!($name, $value);)*
                calls.set(calls.get() + 1);
                $answer
            };
            assert!(call!(caller, Scoped::<Pointer>::new(check).unwrap().pointer()));
            let large = move |$($name: $ty),*| (assert_eq!(ballast, [1; 9]), check($($name),*)).1;
            assert!(call!(caller, Scoped::<Pointer>::new_mut(large).unwrap().pointer()));
            assert!(call!(caller, Scoped::<Pointer>::new_once(large).unwrap().pointer()));
            assert_eq!(calls.get(), 3);
        })*
    };
}

called_from_c!(c_calls_closures_of_the_c_convention, "C", "");
called_from_c!(c_calls_closures_that_may_unwind, "C-unwind", "");
called_from_c!(c_calls_closures_of_the_system_convention, "system", "");
#[cfg(target_arch = "x86_64")]
called_from_c!(c_calls_closures_of_sysv64, "sysv64", "sysv_abi");
#[cfg(target_arch = "x86_64")]
called_from_c!(c_calls_closures_of_win64, "win64", "ms_abi");
#[cfg(target_arch = "x86_64")]
called_from_c!(c_calls_closures_of_win64_that_may_unwind, "win64-unwind", "ms_abi");

#[cfg(target_arch = "x86")]
called_from_c!(c_calls_closures_of_stdcall, "stdcall", "stdcall");

/// rustc itself passes structs wrongly to an `"efiapi"` function on Linux, so this has only scalars.
#[test]
fn c_calls_closures_of_efiapi() {
    called_from_c! { @ "efiapi", "ms_abi",
        (a: i8 = -1, b: f32 = 2.5) -> f64 = 0.5 => "double", "signed char, float", "-1, 2.5", "r == 0.5";
        (a: i64 = 1, b: f64 = 2.0, c: i64 = 3, d: i64 = 4, e: i64 = 5) -> i64 = 6
            => "long", "long, double, long, long, long", "1, 2, 3, 4, 5", "r == 6";
    }
}

#[test]
fn captures_of_any_size_and_alignment_are_kept_and_dropped_once() {
    let (shared, aligned) = (Arc::new(5), Aligned(6));
    let (small, large) = (shared.clone(), shared.clone());
    let closures = [
        Closure::<Add>::new(move |number: i64| number + *small).unwrap(),
        Closure::<Add>::new_once(move |number: i64| {
            assert!((&raw const aligned).is_aligned());
            number + *large + aligned.0
        })
        .unwrap(),
    ];
    assert_eq!(Arc::strong_count(&shared), 3);
    let results = std::thread::spawn(move || closures.map(|closure| call!(closure.pointer(), 1)));
    assert_eq!((results.join().unwrap(), Arc::strong_count(&shared)), ([6, 12], 1));
}

#[test]
fn a_closure_without_captures_takes_no_slot_and_a_small_one_no_allocation() {
    let double = |number: i64| 2 * number;
    let [first, second] = [(); 2].map(|()| Closure::<Add>::new(double).unwrap());
    assert_eq!((first.pointer() as usize, call!(first.pointer(), 4)), (second.pointer() as usize, 8));
    assert_eq!(bare::<extern "C" fn(i64) -> i64, _>(double)(4), 8);
    let add = |(a, b): (isize, isize)| drop(Closure::<Add>::new(move |number: i64| number + (a + b) as i64));
    add((0, 0));
    assert_eq!(allocations_of(|| add(black_box((1, 2)))), 0);
}

#[test]
fn a_leaked_closure_is_safe_to_call_from_any_thread() {
    let total = Arc::new(AtomicUsize::new(0));
    let counted = total.clone();
    let count: extern "C" fn() = leak(move || _ = counted.fetch_add(1, Relaxed)).unwrap();
    std::thread::scope(|threads| {
        (0..4).for_each(|_| _ = threads.spawn(move || (0..1000).for_each(|_| count())))
    });
    assert_eq!(total.load(Relaxed), 4000);
}

#[test]
fn parameters_can_take_32_000_words() {
    #[repr(C)]
    struct Huge([usize; 31_992]);
    type Pointer = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, Huge) -> usize;
    let work = || {
        let step = black_box(5);
        let last =
            leak::<Pointer, _>(move |a, _, _, _, _, _, _, h, huge: Huge| a + h + huge.0[31_991] + step);
        black_box(last.unwrap())(1, 0, 0, 0, 0, 0, 0, 2, Huge([10; _]))
    };
    assert_eq!(std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap().join().unwrap(), 18);
}

fn message_of(work: impl FnOnce() -> i64) -> String {
    let panic = catch_unwind(AssertUnwindSafe(work)).unwrap_err();
    panic
        .downcast_ref::<&str>()
        .map_or_else(|| panic.downcast_ref::<String>().unwrap().clone(), |&text| text.into())
}

#[test]
fn reentering_an_fn_mut_and_repeating_an_fn_once_are_caught() {
    let (itself, mut calls) = (OnceLock::<Unwinding>::new(), 0);
    let recursive = Scoped::new_mut(|depth: i64| {
        calls += 1;
        if depth > 0 { call!(*itself.get().unwrap(), depth - 1) } else { calls }
    });
    let pointer = *itself.get_or_init(|| recursive.as_ref().unwrap().pointer());
    assert!(message_of(|| call!(pointer, 1)).contains("while it was already running"));
    assert_eq!(call!(pointer, 0), 2);

    let text = String::from("once");
    let once = Scoped::<Unwinding>::new_once(move |_: i64| text.into_bytes().len() as i64).unwrap();
    assert_eq!(call!(once.pointer(), 0), 4);
    assert!(message_of(|| call!(once.pointer(), 0)).contains("called twice"));
}

#[test]
fn a_panic_unwinds_through_c_and_the_frame_for_stack_arguments() {
    type Long = unsafe extern "C-unwind" fn(i64, i64, i64, i64, i64, i64, i64) -> i64;
    let library = library_of(
        "long long through(long long (*f)()) { return 1 + f(1LL, 2LL, 3LL, 4LL, 5LL, 6LL, 7LL); }",
    );
    let through: unsafe extern "C-unwind" fn(Long) -> i64 = function_of(&library, "through");
    let word = black_box("got");
    let failing = Scoped::<Long>::new(|_, _, _, _, _, _, last: i64| panic!("{word} {last}")).unwrap();
    assert_eq!(message_of(|| call!(through, failing.pointer())), "got 7");
}

#[test]
fn a_panic_under_the_c_convention_aborts_with_its_message() {
    let output = in_own_process(|| {
        let word = black_box("broken");
        let failing = Scoped::<Add>::new(|number: i64| panic!("{word} at {number}")).unwrap();
        let _ = catch_unwind(AssertUnwindSafe(|| call!(failing.pointer(), 3)));
    });
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&output.status), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("broken at 3"));
}

#[test]
fn a_scope_gives_c_the_fallback_and_resumes_the_first_panic() {
    let mut results = Vec::new();
    let message = message_of(|| {
        scope(|scope| {
            let odd = scope
                .closure_mut::<Add, _>(-1, |number: i64| if number == 2 { panic!("two") } else { number });
            results.extend((1..4).map(|number| call!(odd.as_ref().unwrap().pointer(), number)));
            panic!("a consequence")
        })
    });
    assert_eq!((&*message, results), ("two", vec![1, -1, -1]));
    scope(|scope| {
        let same = scope.closure_once::<Add, _>(0, |number: i64| number).unwrap();
        assert_eq!(call!(same.pointer(), 9), 9);
    });
}

fn adder(step: i64) -> Closure<Add> {
    Closure::new(move |number: i64| number + step).unwrap()
}

#[test]
#[ignore = "needs PR_SET_MDWE, which came with Linux 6.3"]
fn ten_million_live_under_mdwe_in_the_default_count_of_mappings() {
    let output = in_own_process(|| {
        // SAFETY: it only restricts this process.
        assert_eq!(unsafe { libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0) }, 0);
        let closures: Vec<_> = (0..10_000_000).map(adder).collect();
        assert!(
            closures
                .iter()
                .zip(0..)
                .step_by(97)
                .all(|(closure, step)| call!(closure.pointer(), 1) == step + 1)
        );
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(maps.lines().count() < 30_000 && !maps.contains(" rwx"));
    });
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_forked_child_cannot_disturb_its_parents_closures() {
    let output = in_own_process(|| {
        let (closure, mut status) = (adder(1), -1);
        // SAFETY: the child only uses this library, and the process has no other thread at work.
        unsafe {
            if libc::fork() == 0 {
                let address = closure.pointer() as usize;
                drop(closure);
                let other = adder(2);
                libc::_exit(i32::from(other.pointer() as usize != address || other.pointer()(1) != 3));
            }
            libc::wait(&raw mut status);
        }
        assert_eq!((status, call!(closure.pointer(), 1)), (0, 2));
    });
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn the_examples_print_what_they_promise() {
    assert_eq!([example("sort_points"), example("incrementer")], ["5,7\n2,2\n3,1\n", "47\n"]);
}
