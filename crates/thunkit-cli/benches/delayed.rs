//! Times delayed values in `thunkit.h`: `cargo bench --bench delayed`.

mod common;

fn main() {
    common::run(&mut common::program("delayed", &["-lthunkit"]), 3);
}
