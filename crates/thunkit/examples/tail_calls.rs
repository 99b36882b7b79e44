//! Recurses a hundred million deep through function pointers, and with a large argument, on a small stack.

#![forbid(unsafe_code)]

use thunkit::tail::{self, tail_calls};

/// Each of the two functions is told what the other is only when the program runs.
struct Parity {
    even: tail::Pointer![fn(u64, &Parity) -> bool],
    odd: tail::Pointer![fn(u64, &Parity) -> bool],
}

#[tail_calls]
fn is_even(number: u64, parity: &Parity) -> bool {
    number == 0 || tail!((parity.odd)(number - 1, parity))
}

#[tail_calls]
fn is_odd(number: u64, parity: &Parity) -> bool {
    number != 0 && tail!((parity.even)(number - 1, parity))
}

/// Decimal digits, the lowest first.
struct Digits([u32; 64]);

#[tail_calls]
fn factorial(number: u32, product: Digits) -> Digits {
    if number == 0 { product } else { tail!(multiply(product, number)) }
}

#[tail_calls]
fn multiply(mut product: Digits, factor: u32) -> Digits {
    let mut carry = 0;
    for digit in &mut product.0 {
        carry += *digit * factor;
        (*digit, carry) = (carry % 10, carry / 10);
    }
    tail!(factorial(factor - 1, product))
}

fn main() -> std::io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(|| {
        let parity =
            std::hint::black_box(Parity { even: tail::pointer!(is_even), odd: tail::pointer!(is_odd) });
        let number = 100_000_000;
        println!("{number} is {}", if is_even(number, &parity) { "even" } else { "odd" });

        let product = factorial(25, Digits(std::array::from_fn(|place| u32::from(place == 0))));
        let digits = product.0.iter().rev().skip_while(|&&digit| digit == 0);
        println!("{}", digits.map(u32::to_string).collect::<String>());
    })?;
    thread.join().map_err(|_| std::io::Error::other("the thread panicked"))
}
