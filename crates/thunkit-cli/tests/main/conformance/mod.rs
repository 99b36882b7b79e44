//! The C compiler is the oracle: random signatures, called both ways on every tier, byte for byte.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `THUNKIT_SIGNATURES` | how many for each compiler | 400 |
//! | `THUNKIT_SEED` | the first batch's seed | 1 |
//! | `THUNKIT_COMPILERS` | the compilers, separated by spaces | `gcc` |
//!
//! Where two compilers cannot call each other, the first is the oracle, and `disputed.txt` in the test's
//! folder lists the signature.

mod adapters;
mod apple;
mod cases;
mod remote;
mod types;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use thunkit::Target;

use crate::support::{EXPORT_ALL, Run, TARGET, compiler, program, scratch, source};
use cases::Batch;
use types::Pool;

/// Signatures in one C file. They share a pool of types.
const BATCH: u64 = 100;

fn setting(name: &str, default: &str) -> String {
    env::var(name).unwrap_or(default.into())
}

#[test]
fn drop_in_agrees_with_the_compilers() {
    check("drop_in", "-lffi", None, &setting("THUNKIT_COMPILERS", "gcc"));
}

#[test]
fn declarations_agree_with_the_compilers() {
    check("declared", "-lthunkit", Some(widest_vector()), &setting("THUNKIT_COMPILERS", "gcc"));
}

#[test]
#[ignore = "needs clang-19, and THUNKIT_TARGET set to Windows"]
fn windows_vectorcall_agrees_with_clang() {
    assert!(TARGET.is_windows());
    check("vectorcall", "-lthunkit", Some(widest_of_processor()), "clang-19");
}

fn widest_vector() -> usize {
    // MinGW's gcc cannot align the stack for wider vectors.
    match *TARGET {
        Target::X86_64Linux | Target::I686Linux => widest_of_processor(),
        Target::X86_64WindowsGnu => 16,
        _ => 32,
    }
}

fn vector_flag(widest: usize) -> Option<&'static str> {
    let flag = [(32, "-mavx"), (64, "-mavx512f")].into_iter().find(|it| it.0 == widest);
    flag.filter(|_| *TARGET != Target::Aarch64Linux).map(|it| it.1)
}

fn widest_of_processor() -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        return if is_x86_feature_detected!("avx512f") { 64 } else { 32 };
    }
    16
}

/// Builds the driver with a face, and gives its path.
fn driver(folder: &Path, face: &str, link: &str) -> PathBuf {
    let mut build = compiler("cc");
    build.args(["-O1", "-g", EXPORT_ALL[usize::from(TARGET.is_windows())]]);
    build.args(["driver", face].map(|name| source(&format!("tests/main/conformance/{name}.c")))).arg(link);
    build.arg(if TARGET.is_windows() { "-Wl,--out-implib=driver.a" } else { "-ldl" });
    build.args(["-o", "driver"]).current_dir(folder).succeeds();
    folder.join("driver")
}

/// Builds `cases.c` as a library.
fn build_cases(mut build: Command, library: &Path) {
    let folder = library.parent().unwrap();
    build.args(["-O1", "-w", "-Wno-psabi", "-c", "cases.c", "-I"]).arg(source("tests/main/conformance"));
    build.args((!TARGET.is_windows()).then_some("-fPIC")).current_dir(folder).succeeds();
    let mut link = compiler("cc");
    link.args(["-shared", "cases.o"])
        .args(TARGET.is_windows().then_some(["driver.a", "-static-libgcc"]).into_iter().flatten());
    link.arg("-o").arg(library).current_dir(folder).succeeds();
}

/// `widest_vector` is `None` for only the types that libffi can describe.
fn check(face: &str, link: &str, widest_vector: Option<usize>, compilers: &str) {
    let count: u64 = setting("THUNKIT_SIGNATURES", "400").parse().unwrap();
    let first: u64 = setting("THUNKIT_SEED", "1").parse().unwrap();
    let compilers: Vec<_> = compilers.split_whitespace().collect();
    let (folder, has_vectorcall) = (scratch(&format!("conformance-{face}")), face == "vectorcall");
    let driver = driver(&folder, if has_vectorcall { "declared" } else { face }, link);
    let library = |compiler: usize| folder.join(format!("cases-{compiler}.so"));
    let extension = widest_vector.and_then(vector_flag);

    let (mut agreed, mut disputed) = (vec![0; compilers.len()], String::new());
    for seed in first..first + count.div_ceil(BATCH) {
        let batch = Batch::new(Pool::new(seed, *TARGET, widest_vector, has_vectorcall), BATCH);
        fs::write(folder.join("cases.c"), batch.to_c()).unwrap();
        for (index, name) in compilers.iter().enumerate() {
            let mut build = compiler(name);
            build.args(extension);
            build_cases(build, &library(index));
            // A full plan table is a tier of its own, and slow to reach.
            let full = (seed == first || seed % 16 == 0).then_some(("auto", "full"));
            let mut report = String::new();
            for (tier, mode) in [("off", "once"), ("auto", "hot"), ("always", "once")].into_iter().chain(full)
            {
                let mut run = program(&driver);
                let verdicts: String = report.lines().map(|line| &line[..1]).collect();
                run.envs((!verdicts.is_empty()).then_some(("VERDICTS", verdicts)));
                run.arg(library(index)).arg(mode).args((index != 0).then(|| library(0)));
                report = run.env("THUNKIT_JIT", tier).env("THUNKIT_SEED", seed.to_string()).succeeds();
                assert_eq!(report.lines().count() as u64, BATCH);
            }
            for line in report.lines() {
                match line {
                    "agreed" => agreed[index] += 1,
                    _ => disputed += &format!("{name}, seed {seed}, {line}\n"),
                }
            }
        }
    }
    fs::write(folder.join("disputed.txt"), disputed).unwrap();
    for (name, agreed) in compilers.iter().zip(agreed) {
        println!("{face}, {name}: {agreed} of {count} signatures agree, and the rest are disputed");
        assert!(agreed * 2 > count, "too few are left to be an oracle");
    }
}
