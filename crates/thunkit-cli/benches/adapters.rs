//! Times adapters, Fortran calls and the engine's tail calls: `cargo bench --bench adapters`.

mod common;

fn main() {
    common::run(common::program("adapters", &["-lthunkit"]).arg(common::libffi()), 5);
}
