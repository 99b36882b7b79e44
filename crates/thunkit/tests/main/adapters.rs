//! `thunkit::adapt`. The command's tests check random adapters against the compiler.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use thunkit::adapt::{Adapter, Calling, Null, Recipe};
use thunkit::{Signature, Target, Value};

use crate::support::{allocations_of, example};

fn recipe(target: &str, wanted: &str) -> Recipe {
    Recipe::new(Signature::parse(target).unwrap(), Signature::parse(wanted).unwrap())
}

extern "C" fn digits(a: i32, b: i32, c: i32) -> i32 {
    100 * a + 10 * b + c
}

const THREE: &str = "int f(int a, int b, int c)";

#[test]
fn a_cycle_is_a_jump_and_no_call_allocates() {
    let plan = recipe(THREE, THREE).pass(0, 1).pass(1, 2).pass(2, 0).plan().unwrap();
    let adapter = plan.adapt(digits as _).unwrap();
    let function: unsafe extern "C" fn(i32, i32, i32) -> i32 = adapter.pointer();
    // SAFETY: that is its signature.
    let allocations =
        allocations_of(|| (0..1000).for_each(|_| assert_eq!(unsafe { function(1, 2, 3) }, 231)));
    assert!(allocations == 0 && plan.is_jump());
    assert_eq!(allocations_of(|| drop(plan.adapt(digits as _))), 0);
}

#[test]
fn bound_text_outlives_its_plan_and_each_adapter_may_have_its_own() {
    unsafe extern "C" fn length(text: *const c_char, more: usize) -> usize {
        // SAFETY: it is a string.
        unsafe { CStr::from_ptr(text) }.count_bytes() + more
    }
    let plan = recipe("size_t f(const char *, size_t)", "size_t f(void)")
        .bind(0, c"four")
        .bind(1, 10)
        .plan()
        .unwrap();
    let adapters =
        [plan.adapt(length as _), plan.adapt_with(length as _, &[c"eleven long".into(), 20.into()])]
            .map(Result::unwrap);
    let errors = [
        plan.adapt_with(length as _, &[]),
        plan.adapt_with(length as _, &[c"".into(), (-1).into()]),
        plan.adapt(ptr::null()),
    ];
    drop(plan);
    // SAFETY: that is their signature.
    assert_eq!(adapters.map(|it| unsafe { it.pointer::<unsafe extern "C" fn() -> usize>()() }), [14, 31]);
    let errors = errors.map(|it| it.unwrap_err().to_string());
    assert!(
        errors[0].contains("binds 2") && errors[1].starts_with("parameter 2") && errors[2].contains("null"),
        "{errors:?}"
    );
}

#[test]
fn a_pointer_to_a_pointer_is_the_reference_that_it_looks_like() {
    let strtol = crate::support::libc().symbol("strtol").unwrap();
    for (target, wanted) in [("[copy] char **", "char **"), ("char **", "[reference] char **")] {
        let [target, wanted] = [target, wanted]
            .map(|end| Signature::parse(&format!("long f(const char *, {end}, int)")).unwrap());
        let (adapter, text, mut end) =
            (Adapter::new(strtol, target, wanted).unwrap(), c"12x".as_ptr(), ptr::null::<c_char>());
        // SAFETY: that is its signature.
        assert_eq!(
            unsafe {
                adapter.pointer::<unsafe extern "C" fn(_, _, _) -> std::ffi::c_long>()(text, &raw mut end, 10)
            },
            12
        );
        assert_eq!(end, text.wrapping_add(2));
    }
}

#[test]
fn hooks_see_and_change_values_and_hear_of_a_panic() {
    extern "C-unwind" fn divide(a: i32, b: i32) -> i32 {
        a / b
    }
    let log = Arc::new(Mutex::new(Vec::new()));
    let [after, unwound] = [log.clone(), log.clone()];
    let recipe = recipe("int f(int a, int b)", "double f(short a, float b)")
        .before(|call| {
            assert!(
                call.set_argument(0, 1_i64 << 40).is_err()
                    && call.set_result(1).is_err()
                    && call.result() == Value::Void
            );
            call.set_argument(0, 100).unwrap();
        })
        .after(move |call| {
            after.lock().unwrap().extend([call.argument(0), call.result()].map(|it| format!("{it:?}")));
            call.set_result(-3).unwrap();
        })
        .on_unwind(move |call| unwound.lock().unwrap().push(format!("{:?}", call.argument(1))));
    let adapter = recipe.plan().unwrap().adapt(divide as _).unwrap();
    std::mem::drop(recipe);
    let function: unsafe extern "C-unwind" fn(i16, f32) -> f64 = adapter.pointer();
    // SAFETY: that is its signature.
    unsafe {
        assert_eq!(function(1, 4.9), -3.0);
        assert!(std::panic::catch_unwind(|| function(1, 0.0)).is_err());
    }
    assert_eq!(*log.lock().unwrap(), ["Int(100)", "Int(25)", "Int(0)"]);
    drop(adapter);
    assert_eq!(Arc::strong_count(&log), 1);
}

#[test]
fn it_is_pointed_elsewhere_while_threads_call_it() {
    extern "C" fn tagged<const TAG: usize>(pointer: usize) -> usize {
        pointer + TAG
    }
    // A ready-made slot, a jump and a frame.
    for (null, wanted) in [
        (Null::Moves, "size_t f(void *)"),
        (Null::Stays, "size_t f(void *)"),
        (Null::Stays, "size_t f(void *, int)"),
    ] {
        let recipe = recipe("size_t f(void *)", wanted).offset(0, 10, null);
        let recipe = if wanted.contains("int") { recipe.drop(1).after(|_| ()) } else { recipe };
        let (adapter, is_done, seen) = (
            recipe.plan().unwrap().adapt(tagged::<1> as _).unwrap(),
            AtomicBool::new(false),
            AtomicUsize::new(0),
        );
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    // SAFETY: the second argument, if there is one, is ignored.
                    seen.store(
                        unsafe { adapter.pointer::<unsafe extern "C" fn(usize, i32) -> usize>()(100, 0) },
                        Relaxed,
                    );
                    std::thread::yield_now();
                }
            });
            for (target, expected) in
                [(tagged::<2> as *const c_void, 112), (tagged::<1> as _, 111)].repeat(30)
            {
                adapter.retarget(target).unwrap();
                while seen.load(Relaxed) != expected {
                    assert!(matches!(seen.load(Relaxed), 0 | 111 | 112));
                    std::thread::yield_now();
                }
            }
            is_done.store(true, Relaxed);
        });
        assert!(adapter.retarget(ptr::null()).is_err() && !adapter.target().is_null());
    }
}

#[test]
fn impossible_requests_name_the_parameter() {
    let named = |text| Calling::parse(Target::X86_64Linux, text);
    let on_x86 = |text: &str| {
        thunkit::Declarations::new(Target::X86_64Linux).add(text).unwrap().only_signature().unwrap()
    };
    let x86 = |target, wanted| Recipe::new(on_x86(target), on_x86(wanted));
    let cases = [
        (recipe(THREE, "int f(int, int)"), "nothing left for the target's parameter 3 (`int c`)"),
        (recipe("int f(int)", THREE), "no place for the adapter's parameter 2 (`int b`)"),
        (recipe(THREE, THREE).pass(3, 0), "no parameter at index 3"),
        (recipe(THREE, THREE).drop(usize::MAX), "no parameter at index"),
        (
            recipe("int f(short n)", "int f(char *p)"),
            "parameter 1 (`char *p`) cannot become the target's parameter 1 (`short n`)",
        ),
        (
            recipe("struct a { int x; }; int f(struct a)", "struct a { float x; }; int f(struct a)"),
            "their fields differ",
        ),
        (recipe("int f(char c)", "int f(void)").bind(0, 300), "parameter 1 (`char c`): "),
        (
            recipe(THREE, THREE).offset(1, 8, Null::Moves),
            "(`int b`): an offset can only be added to a pointer",
        ),
        (
            recipe("void f(void)", "int f(void)"),
            "the target's result (`void`) cannot become the adapter's (`int`)",
        ),
        (
            recipe("int f(int, int, ...)", "int f(int, ...)").bind(0, 1),
            "the `...` of `int f(int, ...)` would have to move",
        ),
        (recipe("int f(int, ...)", "int f(int, ...)").after(|_| ()), "only a jump can pass on the `...`"),
        (
            recipe("int f([copy] long long x)", "int f([reference] int x)"),
            "could not reach the caller's `int`",
        ),
        (recipe("int f([copy] int x[])", "int f(int *x)"), "(`[copy] int *x`): a copy needs a length"),
        (recipe("int f([copy] int x[m])", "int f(int *x)"), "its length `m` is no integer parameter"),
        (recipe("int f([name] int x)", "int f([reference] int x[2])"), "an array has no meaning by name"),
        (recipe("int f([copy] struct unknown *x)", "int f(void *x)"), "has no size"),
        (
            x86("int f(long double x)", "int f(long double)")
                .target_convention(named("result: rax").unwrap()),
            "parameter 1 (`long double x`) is none of those",
        ),
        (
            x86("int f(void)", "int f(void)").target_convention(named("arguments: rax").unwrap()),
            "names no register for the result",
        ),
        (
            x86("int f(int, ...)", "int f(int, ...)").target_convention(named("win64").unwrap()),
            "cannot change convention",
        ),
    ];
    for (recipe, expected) in cases {
        let message = recipe.plan().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    for (text, expected) in [
        ("arguments: r11", "cannot use `r11`"),
        ("argument: rax rax", "twice"),
        ("saves: rbx", "no `saves`"),
        ("pascal", "unknown"),
    ] {
        assert!(named(text).unwrap_err().to_string().contains(expected), "{text}");
    }
    assert_eq!(
        named("\u{feff}Arguments = RAX, rbx;\r\n result:rax"),
        named("arguments: rax rbx; result: rax")
    );
}

#[test]
fn the_most_parameters_are_reversed_in_time_that_grows_with_them() {
    std::thread::Builder::new()
        .stack_size(32 << 20)
        .spawn(reverse_the_most_parameters)
        .unwrap()
        .join()
        .unwrap();
}

fn reverse_the_most_parameters() {
    const COUNT: usize = 65_535;
    let signature = Signature::new(
        Target::HOST,
        <usize as thunkit::ReprC>::c_type(),
        vec![<usize as thunkit::ReprC>::c_type(); COUNT],
    )
    .unwrap();
    let reversed = (0..COUNT).fold(Recipe::new(signature.clone(), signature.clone()), |recipe, index| {
        recipe.pass(index, COUNT - 1 - index)
    });
    let callback = thunkit::Callback::new(signature.clone(), |values| {
        assert!(values.iter().rev().zip(0..).all(|(value, index)| *value == Value::Int(index)));
        values[0].clone()
    });
    let (callback, plan) = (callback.unwrap(), reversed.plan().unwrap());
    let (adapter, values): (Adapter, Vec<_>) =
        (plan.adapt(callback.address()).unwrap(), (0..COUNT).map(Value::from).collect());
    // SAFETY: that is its signature.
    let result = unsafe { thunkit::Caller::new(signature).unwrap().call(adapter.address(), &values) };
    assert!(plan.is_jump() && result == Ok((COUNT - 1).into()));
}

#[test]
fn the_examples_print_what_they_promise() {
    assert_eq!(example("conventions"), "1 2 3 4 5\n");
    let table = "\
mode       swap(i, a[i])     aliased(n, n)   evaluations
(before)   i=0 a=[1, 5]      n=3             0
value      i=0 a=[1, 5]      n=3             2
reference  i=1 a=[0, 5]      n=8             2
copy       i=1 a=[0, 5]      n=6             2
name       i=1 a=[1, 0]      n=8             3
need       i=1 a=[0, 5]      n=8             1
";
    assert_eq!(example("passing_modes"), table);
}
