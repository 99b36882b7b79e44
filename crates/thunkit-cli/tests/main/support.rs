//! Installs the product, and builds and runs C programs against it. The benchmarks use this too.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

use thunkit::Target;

pub const TIERS: [&str; 3] = ["off", "auto", "always"];

/// The platform under test. `THUNKIT_TARGET` names another, for which `.ci/cross` has built the command.
pub static TARGET: LazyLock<Target> =
    LazyLock::new(|| env::var("THUNKIT_TARGET").map_or(Target::HOST, |triple| triple.parse().unwrap()));

pub fn is_emulated() -> bool {
    *TARGET != Target::HOST
}

/// What its programs need, if they cannot start by themselves.
fn emulator() -> Option<&'static str> {
    (is_emulated() && !TARGET.is_i386()).then(|| if TARGET.is_windows() { "wine" } else { "qemu-aarch64" })
}

/// What the programs that tests build run under. `.ci/deep` sets `THUNKIT_VALGRIND`.
fn runner() -> Option<&'static str> {
    emulator().or(env::var_os("THUNKIT_VALGRIND").map(|_| "valgrind"))
}

fn under(runner: Option<&str>, path: &Path) -> Command {
    let Some(runner) = runner else { return Command::new(path) };
    let mut command = Command::new(runner);
    if TARGET.is_windows() {
        command.arg(path.with_extension("exe")).env("WINEPATH", prefix().join("bin"));
    } else {
        command.arg(path);
    }
    command
}

/// A program for [`TARGET`], under qemu, Wine or valgrind if need be.
pub fn program(path: impl AsRef<Path>) -> Command {
    under(runner(), path.as_ref())
}

/// The command, with a cache folder of the tests' own.
pub fn thunkit() -> Command {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(TARGET.triple()).join("debug/thunkit");
    let path = if is_emulated() { &built } else { Path::new(env!("CARGO_BIN_EXE_thunkit")) };
    let mut command = under(emulator(), path);
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("THUNKIT_JIT");
    command
}

fn own_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{}", env!("CARGO_CRATE_NAME"), *TARGET))
}

fn prefix() -> PathBuf {
    own_folder().join("prefix")
}

/// An empty folder under `target`, which stays for inspection until the next run.
pub fn scratch(name: &str) -> PathBuf {
    let folder = own_folder().join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Where `thunkit install` has put everything.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    thunkit().args(["install", "--prefix"]).arg(prefix()).succeeds();
    prefix()
});

pub fn drop_in() -> PathBuf {
    PREFIX.join("lib/thunkit/libffi.so.8")
}

/// A file of this package.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A compiler for [`TARGET`] that finds the installed headers and libraries.
pub fn compiler(program: &str) -> Command {
    let mut command = match program {
        "cc" | "gcc" if is_emulated() => Command::new(format!("{}-gcc", TARGET.gcc_triple())),
        _ => Command::new(program),
    };
    if is_emulated() && program.starts_with("clang") {
        command.arg(format!("--target={}", *TARGET));
    }
    // Rust, and so thunkit, takes SSE2 for granted, and passes vectors as the ABI document does with it.
    command.args(TARGET.is_i386().then_some(["-msse2", "-mfpmath=sse"]).into_iter().flatten());
    for folder in ["", "thunkit"] {
        let libraries = PREFIX.join("lib").join(folder);
        command.arg("-I").arg(PREFIX.join("include").join(folder)).arg("-L").arg(&libraries);
        command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries);
    }
    command
}

/// A conda-forge environment under `target`, which `micromamba` makes on first use.
pub fn conda(name: &str, packages: &[&str]) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap();
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers").join(name);
    if !prefix.join("conda-meta").exists() {
        Command::new("micromamba")
            .args(["create", "-qy", "-c", "conda-forge", "-p"])
            .arg(&prefix)
            .args(packages)
            .succeeds();
    }
    prefix
}

/// The path of `gcc` or `gfortran` in version 15, which has `-ftrampoline-impl=heap`.
pub fn gcc15(program: &str) -> String {
    let prefix = conda(
        "gcc15",
        &["gcc_impl_linux-64=15.2.0", "gfortran_impl_linux-64=15.2.0", "sysroot_linux-64=2.34"],
    );
    format!("{}/bin/x86_64-conda-linux-gnu-{program}", prefix.display())
}

pub trait Run {
    fn finishes(&mut self) -> Output;
    /// Gives the standard output of a command that must succeed.
    fn succeeds(&mut self) -> String;
}

impl Run for Command {
    #[track_caller]
    fn finishes(&mut self) -> Output {
        self.output().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"))
    }

    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.finishes();
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(output.status.success(), "{self:?}: {}\n{out}\n{errors}", output.status);
        out
    }
}

/// For Linux and for Windows.
pub const EXPORT_ALL: [&str; 2] = ["-rdynamic", "-Wl,--export-all-symbols"];

/// Builds `c/check.c` and every source in `c/NAME` into one program.
pub fn c_test_program(name: &str, libraries: &[&str]) -> PathBuf {
    c_test_program_by(
        "cc",
        name,
        &[libraries, &[if TARGET.is_windows() { "-l:libstdc++.a" } else { "-lstdc++" }]].concat(),
    )
}

pub fn c_test_program_by(cc: &str, name: &str, flags: &[&str]) -> PathBuf {
    let folder =
        scratch(&format!("{name}-{}{}", Path::new(cc).file_name().unwrap().display(), flags.concat()));
    let sources = source("tests/main/c");
    let files = fs::read_dir(sources.join(name)).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension != "h"));
    let mut build = compiler(cc);
    build.args([
        "-O2",
        "-g",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-psabi",
        EXPORT_ALL[usize::from(TARGET.is_windows())],
        "-pthread",
    ]);
    build.arg(sources.join("check.c")).args(files).args(flags);
    build.args(if TARGET.is_windows() { ["-static-libgcc", "-lm", "-o"] } else { ["-ldl", "-lm", "-o"] });
    build.arg(folder.join(name)).succeeds();
    folder.join(name)
}

#[track_caller]
pub fn run_c_test(command: &mut Command, tier: &str) {
    let path = if runner().is_some() { command.get_args().next().unwrap() } else { command.get_program() };
    let folder = Path::new(path).parent().unwrap().to_owned();
    assert_eq!(command.current_dir(folder).env("THUNKIT_JIT", tier).succeeds().trim_end(), "passed");
}

/// The argument that makes a C test run where code is refused, which no runner can imitate.
pub fn hardened() -> Option<&'static str> {
    runner().is_none().then_some("hardened")
}

/// Makes a Rust test of each `TEST` in a C program. It runs on every tier, and again where code is refused.
#[macro_export]
macro_rules! c_tests {
    ($program:ident: $($name:ident,)*) => {$(
        #[test]
        fn $name() {
            let command = || $crate::support::program(&*$program);
            for tier in $crate::support::TIERS {
                $crate::support::run_c_test(command().arg(stringify!($name)), tier);
            }
            if let Some(hardened) = $crate::support::hardened() {
                $crate::support::run_c_test(command().args([stringify!($name), hardened]), "auto");
            }
        }
    )*};
}
