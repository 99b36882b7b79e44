//! `cargo bench --bench objects`.

fn main() {}
