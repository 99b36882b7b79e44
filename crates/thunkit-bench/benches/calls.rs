//! Times calls from Rust beside the `libffi` crate: `cargo bench --features peers --bench calls`.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each call is of the callee that is declared beside it"
)]

#[path = "../../thunkit-cli/benches/common/timing.rs"]
mod timing;

use std::ffi::c_void;
use std::hint::black_box;
use std::mem::transmute;

use libffi::middle::{self, Cif, CodePtr};
use thunkit::{Function, ReprC, Value, signature_of};
use timing::{at_least, at_most, print_targets_heading, race, summary, table};

#[derive(Clone, Copy, Debug, PartialEq, ReprC)]
#[repr(C)]
struct Pair(f64, f64);

#[derive(Clone, Copy, Debug, PartialEq, ReprC)]
#[repr(C)]
struct Mixed(i32, f32, f64);

#[derive(Clone, Copy, Debug, PartialEq, ReprC)]
#[repr(C)]
struct Big(i64, i64, i64, i64, i64);

#[derive(Clone, Copy, Debug, PartialEq, ReprC)]
#[repr(C)]
struct Page([i64; 512]);

type Pointer = *mut c_void;

/// One value of a type, in each contestant's terms.
trait Sample: Copy + PartialEq + std::fmt::Debug {
    const SAMPLE: Self;
    fn value() -> Value;
    fn peer_type() -> middle::Type;
}

macro_rules! samples {
    ($($ty:ty = $sample:expr, $value:expr, $peer:expr;)*) => {$(
        impl Sample for $ty {
            const SAMPLE: Self = $sample;
            fn value() -> Value {
                $value.into()
            }
            fn peer_type() -> middle::Type {
                $peer
            }
        }
    )*};
}

samples! {
    () = (), (), middle::Type::void();
    i8 = 7, 7, middle::Type::i8();
    i16 = 7, 7, middle::Type::i16();
    u16 = 7, 7, middle::Type::u16();
    i32 = 7, 7, middle::Type::i32();
    i64 = 7, 7, middle::Type::i64();
    u64 = 7, 7, middle::Type::u64();
    f32 = 7.0, 7.0, middle::Type::f32();
    f64 = 7.0, 7.0, middle::Type::f64();
    Pointer = std::ptr::null_mut(), Value::NULL, middle::Type::pointer();
    Pair = Pair(7.0, 7.0), [7.0; 2], middle::Type::structure([f64::peer_type(), f64::peer_type()]);
    Mixed = Mixed(7, 7.0, 7.0), vec![i32::value(), f32::value(), f64::value()], middle::Type::structure([i32::peer_type(), f32::peer_type(), f64::peer_type()]);
    Page = Page([7; 512]), vec![Value::from([7; 512])], middle::Type::structure(vec![i64::peer_type(); 512]);
    Big = Big(7, 7, 7, 7, 7), [7; 5], middle::Type::structure(vec![i64::peer_type(); 5]);
}

/// Times the floor, a raw call, a checked call and the `libffi` crate.
macro_rules! row {
    (fn($($name:ident: $ty:ty),* $(,)?) -> $result:ty) => {{
        type Callee = extern "C" fn($($ty),*) -> $result;
        extern "C" fn callee($(_: $ty),*) -> $result {
            <$result>::SAMPLE
        }
        /// The floor: what a call would be if the compiler had written it for this signature.
        unsafe extern "C" fn stub(target: *const c_void, result: *mut c_void, arguments: *const *const c_void) {
            #[allow(unused, reason = "there may be none")]
            let mut arguments = (0..).map(|index| unsafe { *arguments.add(index) });
            unsafe { result.cast::<$result>().write(transmute::<*const c_void, Callee>(target)($(*arguments.next().unwrap().cast::<$ty>()),*)) }
        }
        $(let $name = <$ty>::SAMPLE;)*
        let target = callee as *const c_void;
        let function = Function::new(signature_of::<Callee>(), target).unwrap();
        let cif = Cif::new([$(<$ty>::peer_type()),*], <$result>::peer_type());
        let (pointers, values, peer_arguments) = ([$((&raw const $name).cast()),*], [$(<$ty>::value()),*], [$(middle::arg(&$name)),*]);
        let raw = |call: &dyn Fn(usize, *mut c_void), count| {
            let mut result = std::mem::MaybeUninit::<$result>::uninit();
            call(count, result.as_mut_ptr().cast());
            assert_eq!(unsafe { result.assume_init() }, <$result>::SAMPLE);
        };
        let stub = black_box(stub as unsafe extern "C" fn(_, _, _));
        let times = race([
            &mut |count| raw(&|count, result| (0..count).for_each(|_| unsafe { stub(target, result, pointers.as_ptr()) }), count),
            &mut |count| raw(&|count, result| (0..count).for_each(|_| unsafe { function.call_raw(result, &pointers) }), count),
            &mut |count| {
                (1..count).for_each(|_| _ = black_box(&unsafe { function.call(black_box(&values)) }));
                assert_eq!(unsafe { function.call(&values) }, Ok(<$result>::value()));
            },
            &mut |count| {
                let call = || unsafe { cif.call::<$result>(CodePtr(target.cast_mut()), &peer_arguments) };
                (1..count).for_each(|_| _ = black_box(&call()));
                assert_eq!(call(), <$result>::SAMPLE);
            },
        ]);
        (stringify!($result($($ty),*)), times)
    }};
}

fn main() {
    let rows = [
        row!(fn(a: i32, b: i32) -> i32),
        row!(fn(a: Pointer) -> ()),
        row!(fn(a: f64, b: f64) -> f64),
        row!(fn(a: i32, b: Pointer, c: u64) -> i64),
        row!(fn(a: f32, b: i16, c: f32) -> f32),
        row!(fn(a: Pointer, b: Pointer, c: Pointer, d: Pointer, e: Pointer, f: Pointer) -> Pointer),
        row!(
            fn(
                a: i32,
                b: f64,
                c: Pointer,
                d: f32,
                e: i8,
                f: i64,
                g: f64,
                h: u16,
                i: i32,
                j: Pointer,
                k: f32,
                l: i64,
            ) -> i64
        ),
        row!(fn(a: Pair) -> Pair),
        row!(fn(a: Pointer, b: Mixed, c: i32) -> i32),
        row!(fn(a: i32, b: Big) -> Big),
    ];
    let [floor, raw, checked, peer] =
        table("From Rust, ns", ["floor", "`call_raw`", "checked `call`", "the `libffi` crate"], &rows);
    let extremes = [("no argument", row!(fn() -> i64).1), ("a 4 KB struct", row!(fn(a: Page) -> i64).1)];
    for (work, [floor, raw, checked, peer]) in
        [("ten signatures", [floor, raw, checked, peer])].into_iter().chain(extremes)
    {
        summary("Call", work, "Rust", [floor, raw, peer], "the `libffi` crate");
        summary("Call", &format!("{work}, checked"), "Rust", [floor, checked, peer], "the `libffi` crate");
    }

    print_targets_heading();
    at_most("raw call from Rust, over the floor", raw / floor, 1.3);
    at_least("raw call from Rust, beside the `libffi` crate", peer / raw, 10.0);
    at_least("checked call, beside the `libffi` crate's unchecked one", peer / checked, 3.0);
}
