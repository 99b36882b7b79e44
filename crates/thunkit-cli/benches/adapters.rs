//! Times adapters, Fortran calls and the engine's tail calls: `cargo bench --bench adapters`.

mod common;

fn main() {
    assert!(common::program("adapters", &["-lthunkit"]).arg(common::libffi()).status().unwrap().success());
}
