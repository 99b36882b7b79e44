//! Random signatures, called into a helper and back. The cases are compiled once for each side, and each side
//! makes the same values in its own layout by assigning to fields, so no conversion of ours is the oracle.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use thunkit::Target;

use super::cases::Batch;
use super::types::{Kind, Pool, Type, VOID};
use super::{BATCH, setting};
use crate::remote::{install_helper, target};
use crate::support::{PREFIX, Run, TIERS, compiler, scratch, source};

#[test]
fn a_helper_agrees_with_the_compiler() {
    check(Target::HOST, "cc");
}

#[test]
#[ignore = "needs qemu-aarch64, and gcc and Rust for AArch64"]
fn aarch64_helper_agrees_with_the_compilers() {
    check(target("aarch64"), "aarch64-linux-gnu-gcc");
}

#[test]
#[ignore = "needs gcc and Rust for i686"]
fn i386_helper_agrees_with_the_compilers() {
    check(target("i686"), "i686-linux-gnu-gcc");
}

/// For each type a function that gives each of its fields a value. It has the form of the type's mask.
fn setters(types: &[Type]) -> String {
    let (mut out, mut table) = (String::new(), String::new());
    for (index, Type { name, kind, definition, mask, .. }) in types.iter().enumerate() {
        let is_number = *kind == Kind::Float
            || (definition.starts_with("typedef double") && !definition.contains("vector"));
        let body = match &**name {
            _ if index == VOID => String::new(),
            _ if is_number => "*v = (int)draw() % 4096 / 8.0;".into(),
            _ if name == "void *" || definition.contains("(*") => {
                "*v = (void *)(long)((int)draw() % 4096);".into()
            }
            "long" | "unsigned long" => {
                "*v = draw() >> 33, *v = *v % 2 || (__typeof__(*v))-1 > 0 ? *v : -*v;".into()
            }
            "_Bool" => "*v = draw() % 2;".into(),
            _ => mask
                .replace("mask", "set")
                .replace("fill(", "scramble(")
                .replace("= -1", "= (long long)draw()"),
        };
        writeln!(out, "static void set{index}(void *p) {{ typedef {name} loose __attribute__((aligned(1))); loose *v = p; {body} }}").unwrap();
        write!(table, "{{&type{index}, set{index}}}, ").unwrap();
    }
    format!("{out}static const struct setter setters[] = {{{table}}};\n")
}

fn check(target: Target, cross_compiler: &str) {
    let count: u64 = setting("THUNKIT_REMOTE_SIGNATURES", "300").parse().unwrap();
    let first: u64 = setting("THUNKIT_SEED", "1").parse().unwrap();
    let (folder, sources) =
        (scratch(&format!("conformance-remote-{target}")), source("tests/main/conformance"));
    let mut report = String::new();
    for seed in first..first + count.div_ceil(BATCH) {
        let pool = Pool::new(seed, target, Some(16), false);
        let setters = setters(&pool.types);
        let cases = Batch::new(pool, BATCH).to_c();
        let code = format!("{cases}#include \"remote.h\"\n{setters}#include \"remote_cases.c\"\n");
        fs::write(folder.join("cases.c"), code).unwrap();
        let flags = ["-O1", "-w", "-Wno-psabi", "-fno-strict-aliasing", "cases.c", "-I"];
        let mut theirs = Command::new(cross_compiler);
        theirs.args(flags).arg(&sources).arg("-I").arg(PREFIX.join("include/thunkit"));
        theirs.args(target.is_i386().then_some("-msse2"));
        theirs.args(["-shared", "-fPIC", "-o", "cases.so"]).current_dir(&folder).succeeds();
        let mut ours = compiler("cc");
        ours.args(flags)
            .arg(&sources)
            .args(["-DCALLER", "-lthunkit", "-o", "driver"])
            .current_dir(&folder)
            .succeeds();
        let mut run = Command::new(folder.join("driver"));
        run.envs((target != Target::HOST).then(|| ("XDG_DATA_HOME", install_helper(target))));
        run.env("THUNKIT_JIT", TIERS[seed as usize % 3]).env("THUNKIT_SEED", seed.to_string());
        report += &run.arg("./cases.so").current_dir(&folder).succeeds();
    }
    fs::write(folder.join("report.txt"), &report).unwrap();
    let (agreed, all) = (report.lines().filter(|&line| line == "agreed").count(), report.lines().count());
    println!("a helper for {target}: {agreed} of {all} signatures agree, and the rest cannot cross");
    assert!(all as u64 >= count && agreed * 2 > all, "too few are left to be an oracle");
}
