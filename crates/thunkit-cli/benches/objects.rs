//! Times virtual calls into g++ classes, Rust types and classes made at run time: `cargo bench --bench objects`.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::support::{Run, compiler, scratch, source};

/// Builds `rust/objects.rs` as a shared library, so that it lies beside the others.
fn rust_library() -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-objects");
    let (library, thunkit) = (source("benches/rust/objects.rs"), env!("THUNKIT_SOURCE"));
    let manifest = format!(
        "[workspace]\n[package]\nname = 'rust_objects'\nedition = '2024'\n\
         [lib]\npath = {library:?}\ncrate-type = ['cdylib']\n[dependencies]\nthunkit.path = {thunkit:?}\n"
    );
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["rustc", "--release", "--offline", "--target-dir", "target"]);
    // As `-falign-functions=64` does for the others.
    cargo.args(["--", "-Cllvm-args=-align-all-functions=6"]).current_dir(&folder).succeeds();
    folder.join("target/release/librust_objects.so").display().to_string()
}

fn main() {
    let peers = scratch("objects-peers").join("libpeers.so");
    let mut build = compiler("c++");
    build.args(["-O2", "-fPIC", "-shared", "-falign-functions=64", "-fno-semantic-interposition", "-DPEERS"]);
    build.arg(source("benches/c/objects.cc")).arg("-o").arg(&peers).succeeds();
    let mut program = common::program("objects", &[peers.to_str().unwrap(), &rust_library(), "-lthunkit"]);
    common::run(&mut program, 30);
}
