//! Every kind of thunk at once, failures of the system, and limits. The tests are in `c/stress`.

mod sandbox;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, thread};

use crate::support::{Run, TIERS, c_test_program, compiler, run_c_test, source};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = c_test_program("stress", &["-O0", "-lthunkit", "-lffi"]);
    let build = |file: &str, output: &str, flags: &[&str]| {
        let mut cc = compiler("cc");
        cc.args(flags).arg(source("tests/main/c/stress/libraries").join(file));
        cc.arg("-o").arg(program.with_file_name(output)).succeeds();
    };
    let module = |name: &str, prefix: &str, flags: &[&str]| {
        let naming = format!("-DNAME(name)={prefix}name");
        build("module.c", &format!("{name}.so"), &[&["-shared", "-fPIC", &naming], flags].concat());
    };
    module("plain", "", &["-DVERSION=1"]);
    module("hooked1", "", &["-DVERSION=1", "-DHOOKS"]);
    module("hooked2", "", &["-DVERSION=2", "-DHOOKS"]);
    for name in ["a", "b", "c", "shared_a", "shared_b", "shared_c"] {
        let hooks = if name.ends_with('a') { "-DHOOKS" } else { "-UHOOKS" };
        module(name, &format!("{name}_ ## "), &["-DVERSION=1", hooks]);
    }
    build("preprocessor.c", "preprocessor", &[]);
    program
});

fn setting(variable: &str, default: u64) -> String {
    env::var(variable).map_or(default, |number| number.parse().expect(variable)).to_string()
}

/// Of hundreds of system calls or allocations, one in `THUNKIT_FAULT_STRIDE` is made to fail.
fn c_test(name: &str) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.arg(name).current_dir(PROGRAM.parent().unwrap()).env_remove("RUST_BACKTRACE");
    command.env("SEED", setting("THUNKIT_SEED", 1)).env("STRIDE", setting("THUNKIT_FAULT_STRIDE", 17));
    command
}

/// The time is for two processes side by side: one that compiles, and one where code is refused.
#[test]
fn every_kind_of_thunk_soaks_among_threads_forks_and_signals() {
    let (seed, seconds) = (setting("THUNKIT_SEED", 1), setting("THUNKIT_SOAK_SECONDS", 3));
    let soak = |policy: Option<&str>| {
        let mut command = c_test("soak");
        command.args(policy).env("SECONDS", &seconds).env("THUNKIT_JIT", "auto");
        // glibc counts what is in a thread's cache as in use, and the first thread's takes minutes to fill.
        let output = command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0").finishes();
        let report = String::from_utf8_lossy(&output.stderr);
        println!("seed {seed}, {}:\n{report}", policy.unwrap_or("compiled"));
        assert_eq!(output.stdout, b"passed\n", "{}", output.status);
    };
    thread::scope(|scope| {
        scope.spawn(|| soak(Some("hardened")));
        soak(None);
    });
}

#[test]
fn each_system_call_of_the_engine_fails() {
    for tier in TIERS {
        run_c_test(&mut c_test("each_system_call_of_the_engine_fails"), tier);
    }
    run_c_test(c_test("each_system_call_of_the_engine_fails").arg("hardened"), "auto");
    run_c_test(&mut c_test("each_system_call_fails_once_the_librarys_file_is_gone"), "off");
}

/// Where code is refused, a remote library claims its pages with `fallocate`.
#[test]
fn an_interrupted_system_call_is_made_again() {
    run_c_test(c_test("an_interrupted_system_call_is_made_again").arg("hardened"), "auto");
}

/// Makes a Rust test of each `TEST` that one tier is enough for.
macro_rules! on_one_tier {
    ($($(#[$attribute:meta])* $name:ident,)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            run_c_test(&mut c_test(stringify!($name)), "auto");
        }
    )*};
}

on_one_tier! {
    // faults.cc
    each_system_call_of_a_link_fails,
    each_system_call_of_a_remote_library_fails,
    each_allocation_of_the_drop_in_fails,
    each_allocation_above_the_engine_fails,
    // large.cc
    each_large_allocation_fails,
    // limits.cc
    declarations_have_their_limits,
    classes_have_their_limits,
    the_drop_in_has_its_limit_on_bytes,
    the_engine_works_on_past_its_caps,
    adapters_work_on_past_the_cap_on_fused_slots,
    a_frozen_engine_has_its_reserve_and_no_more,
    a_reserve_that_memory_cannot_hold_is_an_error,
    a_remote_call_has_its_limit_on_values,
    #[ignore = "needs a gigabyte of memory"]
    a_helper_has_its_limits_on_strings_and_buffers,
    #[ignore = "needs a gigabyte of memory"]
    a_remote_library_has_its_limit_on_spare_memory,
    a_remote_library_has_its_limit_on_threads,
    work_grows_in_step_with_its_size,
}
