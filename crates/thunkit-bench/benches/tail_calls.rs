//! `cargo bench --features peers --bench tail_calls`.

fn main() {}
