//! Times remote libraries: `cargo bench --bench remote`.

mod common;

fn main() {
    common::run(&mut common::program("remote", &["-lthunkit"]), 1);
}
