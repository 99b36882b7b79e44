//! `cargo bench --bench remote`.

fn main() {}
