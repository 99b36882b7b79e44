//! Wide pointers between Rust and C, which uses the static chain.

use std::ffi::{c_int, c_void};

use thunkit::closure::{Environment, Wide};

use crate::support::{function_of, library_of};

type Short = unsafe extern "C" fn(isize, f64) -> isize;
type Long = unsafe extern "C" fn(isize, isize, isize, isize, isize, isize, isize, isize) -> isize;

const C: &str = r#"
    typedef struct { long (*code)(); void *environment; } wide;
    long call_short(wide w) { return __builtin_call_with_static_chain(w.code(1L, 2.0), w.environment); }
    long call_long(wide w) {
        return __builtin_call_with_static_chain(w.code(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L), w.environment);
    }
    /* They add the chain to their first argument and their last. */
#ifdef __aarch64__
    __asm__(".text; .p2align 2; .globl chained_short, chained_long\n"
            "chained_short: fcvtzs x1, d0; add x0, x0, x1; add x0, x0, x18; ret\n"
            "chained_long: add x0, x0, x7; add x0, x0, x18; ret");
#elif defined __i386__
    __asm__(".text; .globl chained_short, chained_long\n"
            "chained_short: cvttsd2si 8(%esp), %eax; add 4(%esp), %eax; add %ecx, %eax; ret\n"
            "chained_long: mov 32(%esp), %eax; add 4(%esp), %eax; add %ecx, %eax; ret");
#else
    __asm__(".text; .globl chained_short, chained_long\n"
            "chained_short: cvttsd2si %xmm0, %rax; add %rdi, %rax; add %r10, %rax; ret\n"
            "chained_long: mov 16(%rsp), %rax; add %rdi, %rax; add %r10, %rax; ret");
#endif
"#;

/// Checks that a wide pointer gives `expected`, however it is called.
macro_rules! check_every_way {
    ($wide:expr, $from_c:expr, ($($argument:expr),*), $expected:expr) => {{
        let wide = $wide;
        let ((first, before), (last, after), narrow) = (wide.split_first(), wide.split_last(), wide.narrow().unwrap());
        // SAFETY: the wide pointer is there, on this thread.
        let results = unsafe {
            [$from_c(wide), first(before, $($argument),*), last($($argument,)* after), narrow.pointer()($($argument),*)]
        };
        assert_eq!((wide.call(($($argument,)*)), results), ($expected, [$expected; 4]));
    }};
}

#[test]
fn wide_pointers_of_either_language_are_called_split_and_narrowed() {
    let library = library_of(C);
    let call_short: unsafe extern "C" fn(Wide<Short>) -> isize = function_of(&library, "call_short");
    let call_long: unsafe extern "C" fn(Wide<Long>) -> isize = function_of(&library, "call_long");
    let (base, mut calls) = (std::hint::black_box(100), 0);

    let short = Environment::new(|a: isize, b: f64| base + a + b as isize);
    check_every_way!(short.wide(), call_short, (1, 2.0), 103);
    let long = Environment::new_mut(|a: isize, _, _, _, _, _, g: isize, h: isize| {
        calls += 1;
        base + a + g * h
    });
    check_every_way!(long.wide(), call_long, (1, 2, 3, 4, 5, 6, 7, 8), 157);
    assert_eq!(calls, 5);

    let chain = std::ptr::without_provenance_mut(100);
    // SAFETY: those functions only add.
    let (short, long) = unsafe {
        let code = |name| function_of(&library, name);
        (
            Wide::<Short>::from_raw(code("chained_short"), chain),
            Wide::<Long>::from_raw(code("chained_long"), chain),
        )
    };
    check_every_way!(short, call_short, (1, 2.0), 103);
    check_every_way!(long, call_long, (1, 2, 3, 4, 5, 6, 7, 8), 109);
    assert_eq!((size_of_val(&short), short.to_raw().1), (2 * size_of::<usize>(), chain));
}

#[test]
fn a_split_pointer_suits_qsort_r() {
    type Compare = unsafe extern "C" fn(*const c_void, *const c_void) -> c_int;
    let (mut numbers, centre): ([c_int; _], c_int) = ([1, 9, 4, 7], 6);
    // SAFETY: `qsort_r` passes pointers to the elements.
    let distance = |number: *const c_void| unsafe { *number.cast::<c_int>() - centre }.abs();
    let environment = Environment::<Compare, _>::new(|a, b| distance(a) - distance(b));
    let wide = environment.wide();
    let (function, context) = wide.split_last();
    // SAFETY: it forgets the function when it returns.
    unsafe { libc::qsort_r(numbers.as_mut_ptr().cast(), 4, size_of::<c_int>(), Some(function), context) };
    assert_eq!(numbers, [7, 4, 9, 1]);
}
