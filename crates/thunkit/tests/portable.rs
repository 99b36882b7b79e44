//! Tests that need no C compiler, so that they run under Wine too. Rust's own functions are the other side.

use std::ffi::c_void;

use thunkit::closure::{Closure, Environment, Scoped, Wide, leak};
use thunkit::{Callback, Function, ReprC, Value, signature_of};

#[derive(Clone, Copy, Debug, PartialEq, ReprC)]
#[repr(C)]
struct Triple(f32, f32, f32);

type Many = unsafe extern "C" fn(i8, f64, Triple, u64, i32, f32, i64, i64, i64, i64, i64) -> Triple;

extern "C" fn many(
    a: i8,
    b: f64,
    c: Triple,
    d: u64,
    e: i32,
    f: f32,
    g: i64,
    h: i64,
    i: i64,
    j: i64,
    k: i64,
) -> Triple {
    Triple(f32::from(a) + b as f32, c.2 * f, (d as i64 + i64::from(e) + g + h + i + j * k) as f32)
}

#[test]
fn a_call_reaches_a_callback_a_closure_and_a_function() {
    let (signature, scale) = (signature_of::<Many>(), std::hint::black_box(1));
    let closure = Closure::<Many>::new(move |a, b, c, d, e, f, g, h, i, j, k: i64| {
        many(a, b, c, d, e, f, g, h, i, j, k * scale)
    })
    .unwrap();
    let inner = Function::new(signature.clone(), closure.pointer() as *const c_void).unwrap();
    // SAFETY: the closure has that signature, and is alive.
    let callback =
        Callback::new(signature.clone(), move |values| unsafe { inner.call(values) }.unwrap()).unwrap();
    let outer = Function::new(signature, callback.address()).unwrap();
    let mut values = vec![(-1).into(), 2.5.into(), [1.0, 2.0, 3.0].into(), 4.into(), 5.into(), 6.0.into()];
    values.extend((7..12).map(Value::from));
    for _ in 0..600 {
        // SAFETY: so has the callback.
        assert_eq!(unsafe { outer.call(&values) }.unwrap(), [1.5, 18.0, 143.0].into());
    }
}

#[test]
fn threads_give_their_slots_back_even_from_a_destructor() {
    type Get = unsafe extern "C" fn(u8, u8, u8) -> usize;
    thread_local!(static KEPT: std::cell::OnceCell<Closure<Get>> = const { std::cell::OnceCell::new() });
    let make = |number: usize| {
        KEPT.with(|kept| kept.get_or_init(|| Closure::new(move |_, _, _| number).unwrap()).pointer() as usize)
    };
    let slots = (0..300).map(|number| std::thread::spawn(move || make(number)).join().unwrap());
    assert!(slots.collect::<std::collections::BTreeSet<_>>().len() <= 128);
}

#[test]
fn a_closure_takes_pages_of_stack_arguments() {
    #[repr(C)]
    struct Pages([u64; 3000]);
    type Sum = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, Pages) -> u64;
    let step = std::hint::black_box(1);
    let sum = Closure::<Sum>::new(move |_, _, _, _, _, _, _, h: u64, pages: Pages| {
        step + h + pages.0.iter().sum::<u64>()
    })
    .unwrap();
    // SAFETY: it is alive.
    assert_eq!(unsafe { sum.pointer()(0, 0, 0, 0, 0, 0, 0, 2, Pages([3; _])) }, 9003);
}

#[test]
fn wide_pointers_and_panics_cross_slots_and_frames() {
    type Few = unsafe extern "C-unwind" fn(i64) -> i64;
    type Nine = unsafe extern "C-unwind" fn(i64, i64, i64, i64, i64, i64, i64, i64, i64) -> i64;
    let step = std::hint::black_box(42);
    let environment = Environment::<Few, _>::new(|number: i64| number + step);
    let narrow = environment.wide().narrow().unwrap();
    let failing = Scoped::<Nine>::new(|_, _, _, _, _, _, _, _, last: i64| panic!("{}", last + step)).unwrap();
    let failing = failing.pointer();
    // SAFETY: each closure is alive, and a plain function is a wide one with no environment.
    unsafe {
        assert_eq!(Wide::<Few>::from_raw(narrow.pointer() as _, std::ptr::null_mut()).call((5,)), 47);
        let panic = std::panic::catch_unwind(|| failing(1, 2, 3, 4, 5, 6, 7, 8, 9)).unwrap_err();
        assert_eq!(panic.downcast_ref::<String>().unwrap(), "51");
    }
}

#[test]
fn a_closure_finds_its_captures_after_any_parameters() {
    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    struct Aligned(u64, u64);
    let step = std::hint::black_box(1000);
    let aligned: extern "C" fn(u64, Aligned) -> u64 =
        leak(move |a: u64, b: Aligned| a + b.0 + b.1 + step).unwrap();
    assert_eq!(aligned(1, Aligned(2, 3)), 1006);
    let with_niches: extern "C" fn(bool, &'static u64, Box<u64>) -> u64 =
        leak(move |a: bool, b: &'static u64, c: Box<u64>| u64::from(a) + b + *c + step).unwrap();
    assert_eq!(with_niches(true, &2, Box::new(3)), 1006);
}

#[test]
fn more_kinds_of_closure_return_floats_than_the_x87_has_registers() {
    #[repr(C)]
    struct Words<const N: usize>([u32; N]);
    fn answer<const N: usize>() -> f64 {
        let half = std::hint::black_box(0.5);
        leak::<extern "C" fn(Words<N>) -> f64, _>(move |_: Words<N>| half).unwrap()(Words([0; N]))
    }
    let first = [answer::<1>, answer::<2>, answer::<3>, answer::<4>, answer::<5>];
    let second = [answer::<6>, answer::<7>, answer::<8>, answer::<9>, answer::<10>];
    assert!(first.iter().chain(&second).all(|answer| answer() == 0.5));
}
