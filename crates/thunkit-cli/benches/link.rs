//! `cargo bench --bench link`.

fn main() {}
