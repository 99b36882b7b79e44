//! Knuth's test of recursion and arguments by name: `man_or_boy 10` prints -67.

use std::cell::Cell;
use std::process::ExitCode;
use std::{env, thread};

use thunkit::lazy::{Name, name};

/// Each step of K doubles the stack, which at this one is some gigabytes.
const MOST: u32 = 25;

/// The calls of `a` nest 2^(K-1) deep. This is room for one, with the call of `b` that leads to the next.
const BYTES_A_LEVEL: usize = if cfg!(debug_assertions) { 768 } else { 384 };

fn a(k: i32, x: [Name<i64>; 5]) -> i64 {
    if k <= 0 { x[3].get() + x[4].get() } else { b(&Cell::new(k), &x) }
}

/// In Algol this is nested in `a`, and shares the `k` and the `x` of one call of that.
fn b(k: &Cell<i32>, x: &[Name<i64>; 5]) -> i64 {
    k.set(k.get() - 1);
    a(k.get(), [name!(b(k, x)), x[0], x[1], x[2], x[3]])
}

fn run(argument: &str) -> Result<i64, String> {
    let k = argument.trim().parse::<u32>().ok().filter(|&k| k <= MOST);
    let k = k.ok_or(format!("K is `{argument}`, and must be a whole number from 0 to {MOST}"))?;
    let bytes = (BYTES_A_LEVEL / 2).saturating_mul(1 << k).saturating_add(1 << 20);
    let thread = thread::Builder::new()
        .stack_size(bytes.min(isize::MAX as usize))
        .spawn(move || a(k as i32, [name!(1), name!(-1), name!(-1), name!(1), name!(0)]))
        .map_err(|error| format!("cannot get {} MiB of stack: {error}", bytes >> 20))?;
    thread.join().map_err(|_| "the test panicked".into())
}

fn main() -> ExitCode {
    let outcome = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [k] => run(&k.to_string_lossy()),
        _ => Err("usage: man_or_boy K".into()),
    };
    match outcome {
        Ok(result) => {
            println!("{result}");
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
