//! Times the smallest and the largest cases, through `thunkit.h` and the drop-in: `cargo bench --bench sizes`.

mod common;

fn main() {
    let mut program = common::program("sizes", &["-lthunkit"]);
    common::run(program.arg(common::support::drop_in()).arg(common::libffi()), 3);
}
