//! `cargo bench --features peers --bench reload`.

fn main() {}
