//! Two endless streams, each defined by its own earlier items.

use thunkit::lazy::Stream;

fn main() {
    let fibonacci = Stream::<u64>::recursive(|numbers| {
        Stream::cons(0, Stream::cons(1, numbers.zip_with(&numbers.skip(1), |a, b| a + b)))
    });
    // The first is number 0.
    println!("{}", fibonacci.iter().nth(90).unwrap());

    // The numbers with no prime factor but 2, 3 and 5, in order.
    let hamming = Stream::<u64>::recursive(|numbers| {
        let times = |factor| numbers.map(move |number| number * factor);
        Stream::cons(1, times(2).union(&times(3)).union(&times(5)))
    });
    // The first is number 1.
    println!("{}", hamming.iter().nth(1499).unwrap());
}
