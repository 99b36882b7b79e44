//! Times remote libraries: `cargo bench --bench remote`.

mod common;

fn main() {
    assert!(common::program("remote", &["-lthunkit"]).status().unwrap().success());
}
