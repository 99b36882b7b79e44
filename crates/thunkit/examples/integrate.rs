//! The integral of xy over the unit square, by nested calls of an integrator that takes no context.
//!
//! The inner integrand needs the x of the outer one, so each x gets a function pointer of its own.

use thunkit::closure::{Scoped, bare};

type Integrand = unsafe extern "C" fn(f64) -> f64;

/// Simpson's rule, as a C library would offer it.
///
/// # Safety
/// `function` may be called on this thread until this returns.
unsafe extern "C" fn integrate(function: Integrand, from: f64, to: f64) -> f64 {
    const PANELS: u32 = 16;
    let width = (to - from) / f64::from(PANELS);
    // SAFETY: as the caller promises.
    let at = |position: f64| unsafe { function(from + position * width) };
    let panel = |start: f64| (at(start) + 4.0 * at(start + 0.5) + at(start + 1.0)) * width / 6.0;
    (0..PANELS).map(f64::from).map(panel).sum()
}

fn main() {
    let over_y: extern "C" fn(f64) -> f64 = bare(|x: f64| {
        let product = Scoped::new(|y: f64| x * y).expect("there is a slot");
        // SAFETY: the closure outlives the call.
        unsafe { integrate(product.pointer(), 0.0, 1.0) }
    });
    // SAFETY: that pointer is always safe to call.
    let volume = unsafe { integrate(over_y, 0.0, 1.0) };
    println!("{}", (volume * 1e12).round() / 1e12);
}
