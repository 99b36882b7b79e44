//! Jensen's device: one procedure sums any series, because its index and its term are passed by name.

use std::cell::Cell;

use thunkit::lazy::{Name, NameMut, name};

fn sum(index: NameMut<i32>, from: i32, to: i32, term: Name<f64>) -> f64 {
    let mut total = 0.0;
    index.set(from);
    while index.get() <= to {
        total += term.get();
        index.set(index.get() + 1);
    }
    total
}

fn main() {
    let i = Cell::new(0);
    println!("{:.9}", sum(name!(mut i), 1, 100, name!(1.0 / f64::from(i.get()))));
}
