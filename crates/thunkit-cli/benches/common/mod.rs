//! What the benchmarks share: their peers, and building a benchmark that is written in C++.

#![allow(dead_code, reason = "each benchmark uses a part")]

#[path = "../../tests/main/support.rs"]
pub mod support;
pub mod timing;

use std::path::PathBuf;
use std::process::Command;

use support::{Run, compiler, conda, scratch, source};

/// The libffi to compare with: `THUNKIT_BENCH_LIBFFI`, or else conda-forge's 3.7.
pub fn libffi() -> PathBuf {
    std::env::var_os("THUNKIT_BENCH_LIBFFI")
        .map_or_else(|| conda("libffi", &["libffi=3.7"]).join("lib/libffi.so.8"), PathBuf::from)
}

/// Builds `benches/c/NAME.cc`, and gives a command that runs it in a folder of its own.
///
/// Its `main` goes in a shared object like the libraries that it times, because a jump between an
/// executable and a library costs more on some processors than the differences that are measured.
pub fn program(name: &str, libraries: &[&str]) -> Command {
    let folder = scratch(name);
    let (shared, program) = (folder.join("libbench.so"), folder.join(name));
    let flags =
        ["-std=c++20", "-O2", "-Wall", "-Wextra", "-Werror", "-fPIC", "-fno-plt", "-shared", "-pthread"];
    let mut build = compiler("c++");
    build
        .args(flags)
        .args(["-falign-functions=64", "-falign-loops=64"])
        .arg(source(&format!("benches/c/{name}.cc")));
    build.args(libraries).arg("-ldl").arg("-o").arg(&shared).succeeds();
    compiler("c++").arg(&shared).arg("-o").arg(&program).succeeds();
    let mut command = Command::new(program);
    command.current_dir(folder);
    command
}

/// Runs a benchmark so many times. The last run reports the best of them all.
pub fn run(program: &mut Command, times: usize) {
    let summary = std::env::var_os("THUNKIT_BENCH_SUMMARY");
    (1..times).for_each(|_| _ = program.env_remove("THUNKIT_BENCH_SUMMARY").succeeds());
    assert!(program.envs(summary.map(|path| ("THUNKIT_BENCH_SUMMARY", path))).status().unwrap().success());
}
