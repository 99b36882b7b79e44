//! Times what runs a Rust handler, and remote calls: `cargo bench --features peers --bench handlers`.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each pointer is to a live thunk of that type")]

#[path = "../../thunkit-cli/benches/common/timing.rs"]
mod timing;

use std::ffi::c_void;
use std::hint::black_box;

use libffi::high::Closure2;
use thunkit::adapt::Recipe;
use thunkit::{Callback, Value, remote, signature_of};
use timing::{NONE, race, race_of, summary, table};

type Add = unsafe extern "C" fn(i64, i64) -> i64;

extern "C" fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// A loop of its own that calls a pointer.
macro_rules! calls {
    ($address:expr) => {
        &mut |count| {
            let add = black_box(unsafe { std::mem::transmute::<*const c_void, Add>($address) });
            assert_eq!((0..count).map(|_| unsafe { add(1, 2) }).sum::<i64>(), 3 * count as i64);
        }
    };
}

fn main() -> Result<(), thunkit::Error> {
    let signature = signature_of::<Add>;
    let raw = Callback::raw(signature(), |result, arguments| unsafe {
        *result.cast() = *arguments[0].cast::<i64>() + *arguments[1].cast::<i64>();
    })?;
    let checked = Callback::new(signature(), |arguments| match arguments {
        [Value::Int(a), Value::Int(b)] => Value::Int(a + b),
        _ => unreachable!(),
    })?;
    let swapping = Recipe::new(signature(), signature()).pass(0, 1);
    let swapped = swapping.plan()?.adapt(add as _)?;
    let hooked = swapping.before(|call| _ = black_box(call)).plan()?.adapt(add as _)?;
    let closure = |a: i64, b: i64| a + b;
    let peer = Closure2::new(&closure);
    let times = race([
        calls!(add as _),
        calls!(raw.address()),
        calls!(checked.address()),
        calls!(swapped.address()),
        calls!(hooked.address()),
        calls!(*std::ptr::from_ref(peer.code_ptr()).cast()),
    ]);
    let columns = ["direct", "`Callback::raw`", "`Callback::new`", "a jump", "a hook", "a libffi closure"];
    let [direct, raw, checked, swapped, hooked, theirs] = table("ns", columns, &[("two integers", times)]);
    summary("Callback", "two arguments", "Rust", [NONE, raw, theirs], "the `libffi` crate");
    summary("Callback", "two arguments, checked", "Rust", [NONE, checked, theirs], "the `libffi` crate");
    summary("Adapter", "a jump", "Rust", [direct, swapped, NONE], "");
    summary("Adapter", "a hook", "Rust", [NONE, hooked, NONE], "");

    let abs = remote::Library::open("c")?.function("int abs(int)")?;
    let call = || unsafe { abs.call(&[(-1).into()]) }.unwrap().value;
    let [time] = race_of(5000, 50, [&mut |count| (0..count).for_each(|_| assert_eq!(call(), Value::Int(1)))]);
    println!("\nA remote call takes {time:.0} ns.");
    summary("Remote", "a call, on two cores", "Rust", [NONE, time, NONE], "");
    Ok(())
}
