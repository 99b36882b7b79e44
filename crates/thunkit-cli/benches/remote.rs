//! Times remote libraries: `cargo bench --bench remote`.

#[allow(dead_code, reason = "this one has no use for libffi")]
mod common;

fn main() {
    assert!(common::program("remote", &["-lthunkit"]).status().unwrap().success());
}
