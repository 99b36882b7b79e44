//! Runs each feature under a filter that allows only the system calls that `docs/hardened.md` lists for it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use super::c_test;
use crate::support::{Run, compiler, scratch, source};

const SIGABRT: i32 = 6;
const SIGSYS: i32 = 31;

const DROP_IN: &str = "drop_in_call drop_in_closure";
const THUNKS: &str = "call callback numbered_signature bound_closure wide_pointer tail_call plain_adapter \
                      hooked_adapter passing_modes object";

/// The first and the last cell of each row of the page's table that has this header.
fn table(header: &str) -> BTreeMap<String, String> {
    let page = fs::read_to_string(source("../../docs/hardened.md")).unwrap();
    let rows = page.lines().skip_while(|&line| line != header).skip(2).take_while(|line| !line.is_empty());
    rows.map(|row| row.trim_matches('|').split('|').map(str::trim).collect::<Vec<_>>())
        .map(|cells| (cells[0].into(), cells[cells.len() - 1].into()))
        .collect()
}

static FEATURES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| table("| Feature | Rows |"));
static ROWS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| table("| Row | When | Calls |"));

/// Each system call's number, by the C compiler's headers.
static NUMBERS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let file = scratch("system-calls").join("numbers.c");
    fs::write(&file, "#include <sys/syscall.h>\n").unwrap();
    let macros = compiler("cc").args(["-E", "-dM"]).arg(file).succeeds();
    let numbers = macros.lines().filter_map(|line| line.strip_prefix("#define __NR_")?.split_once(' '));
    numbers.map(|(name, number)| (name.into(), number.into())).collect()
});

fn calls_of(feature: &str) -> BTreeSet<&'static str> {
    let calls = FEATURES[feature].split(", ").flat_map(|row| ROWS[row].split(' '));
    calls.map(|call| call.trim_matches('`')).collect()
}

fn sandboxed(work: &str, calls: &BTreeSet<&str>) -> Command {
    let numbers: Vec<_> = calls.iter().map(|&call| &*NUMBERS[call]).collect();
    let mut command = c_test("sandboxed");
    command.env("WORK", work).env("ALLOWED", numbers.join(" ")).env("CC", "./preprocessor");
    command.env("THUNKIT_JIT", "auto");
    command
}

fn status(command: &mut Command) -> ExitStatus {
    command.finishes().status
}

#[test]
fn each_feature_makes_only_the_system_calls_that_the_manual_lists() {
    let mut untried: BTreeSet<_> = FEATURES.keys().map(String::as_str).collect();
    let mut under = |feature, work| {
        untried.remove(feature);
        let mut calls = calls_of(feature);
        // The test has the helper's library call this.
        calls.extend((work == "failing_helper").then_some("pause"));
        sandboxed(work, &calls)
    };
    for (feature, work) in [
        ("the drop-in", DROP_IN),
        ("calls, callbacks, closures, adapters, tail calls, C++ objects", THUNKS),
        ("delayed values", "delayed_value deep_delayed_value"),
        ("libraries, lazy imports", "library import missing_names"),
        ("overlays", "overlays"),
        ("reloadable modules", "module"),
        ("a module's watcher", "watcher"),
        ("reading a header", "header"),
        ("remote libraries", "remote"),
        ("remote libraries", "failing_helper"),
    ] {
        under(feature, work).succeeds();
        under(feature, work).arg("hardened").succeeds();
    }
    for (feature, work) in [("the drop-in, with `off`", DROP_IN), ("the same, with `off`", THUNKS)] {
        under(feature, work).env("THUNKIT_JIT", "off").succeeds();
        under(feature, work).env("THUNKIT_JIT", "off").env("WITHOUT_FILE", "1").succeeds();
    }
    under("the same, frozen", THUNKS).env("FROZEN", "1").succeeds();
    assert_eq!(status(under("ending with a message", "freed").env("FROZEN", "1")).signal(), Some(SIGABRT));
    assert_eq!(untried, BTreeSet::new());
}

#[test]
fn the_filter_kills_for_a_call_that_is_not_listed() {
    let calls = calls_of("the drop-in, with `off`");
    assert_eq!(status(&mut sandboxed(DROP_IN, &calls)).signal(), Some(SIGSYS));
}
