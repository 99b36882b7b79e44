//! The method of every benchmark: contestants take turns in one process, and each keeps its best batch.

#![allow(dead_code, reason = "each benchmark uses a part")]

use std::io::Write;
use std::time::Instant;
use std::{env, fs};

/// Does its job so many times, and checks the result.
pub type Loop<'a> = &'a mut dyn FnMut(usize);

/// Nanoseconds for each.
pub fn race<const N: usize>(loops: [Loop<'_>; N]) -> [f64; N] {
    race_of(10_000, 200, loops)
}

/// The same, in so many rounds of batches of `count`.
pub fn race_of<const N: usize>(count: usize, rounds: usize, mut loops: [Loop<'_>; N]) -> [f64; N] {
    let mut best = [f64::MAX; N];
    for _ in 0..rounds {
        for (best, contestant) in best.iter_mut().zip(&mut loops) {
            let start = Instant::now();
            contestant(count);
            *best = best.min(start.elapsed().as_secs_f64() * 1e9 / count as f64);
        }
    }
    best
}

/// The time of a floor or a peer that there is none of.
pub const NONE: f64 = f64::NAN;

/// Adds a row to the table of the benchmark `all`, if that is running.
pub fn summary(kind: &str, work: &str, face: &str, [floor, ours, theirs]: [f64; 3], peer: &str) {
    let Some(path) = env::var_os("THUNKIT_BENCH_SUMMARY") else { return };
    let mut file = fs::File::options().append(true).open(path).unwrap();
    writeln!(file, "{kind}\t{work}\t{face}\t{floor}\t{ours}\t{theirs}\t{peer}").unwrap();
}

pub fn print_row(name: &str, times: &[f64]) {
    println!("| {name} |{}", times.iter().map(|time| format!(" {time:.1} |")).collect::<String>());
}

/// Prints a table, and gives its geometric means.
pub fn table<const N: usize>(title: &str, columns: [&str; N], rows: &[(&str, [f64; N])]) -> [f64; N] {
    println!("\n| {title} | {} |\n|---|{}", columns.join(" | "), "---|".repeat(N));
    rows.iter().for_each(|(name, times)| print_row(name, times));
    let means = std::array::from_fn(|column| {
        (rows.iter().map(|row| row.1[column].ln()).sum::<f64>() / rows.len() as f64).exp()
    });
    print_row("**geometric mean**", &means);
    means
}

pub fn print_targets_heading() {
    println!("\n| Work | Measured | Target | |\n|---|---|---|---|");
}

pub fn at_least(work: &str, measured: f64, target: f64) {
    println!(
        "| {work} | {measured:.2}× | at least {target}× | {} |",
        if measured >= target { "met" } else { "missed" }
    );
}

pub fn at_most(work: &str, measured: f64, target: f64) {
    println!(
        "| {work} | {measured:.2}× | at most {target}× | {} |",
        if measured <= target { "met" } else { "missed" }
    );
}
