//! The helper process for remote libraries of the architecture that this is built for.
//!
//! It is an example so that `cargo install` can build it from wherever this crate's source is, while the
//! `thunkit` command stays the workspace's only program.

fn main() {
    // This links the constructor in, which serves a caller before `main`.
    #[cfg(target_os = "linux")]
    thunkit::remote::constructor();
    eprintln!("thunkit-helper: this program is started by thunkit, on Linux, to open a remote library");
    std::process::exit(2);
}
