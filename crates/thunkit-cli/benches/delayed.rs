//! Times delayed values in `thunkit.h`: `cargo bench --bench delayed`.

mod common;

fn main() {
    assert!(common::program("delayed", &["-lthunkit"]).status().unwrap().success());
}
