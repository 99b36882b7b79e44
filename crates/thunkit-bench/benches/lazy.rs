//! `cargo bench --features peers --bench lazy`.

fn main() {}
