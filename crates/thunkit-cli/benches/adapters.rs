//! `cargo bench --bench adapters`.

fn main() {}
