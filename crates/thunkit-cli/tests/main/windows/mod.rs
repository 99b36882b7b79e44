//! Windows: the DLL and the command. The C tests are in `c/windows`. `.ci/cross` runs these.

mod unwinding;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use thunkit::Target;

use crate::support::{PREFIX, Run, TARGET, TIERS, c_test_program, program, run_c_test, thunkit};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    assert_eq!(*TARGET, Target::X86_64WindowsGnu);
    c_test_program("windows", &["-lthunkit"])
});

#[test]
#[ignore = "needs THUNKIT_TARGET set to Windows"]
fn windows_unwinds_through_thunks_and_keeps_registers_and_the_last_error() {
    for test in [
        "exceptions_pass_through",
        "longjmp_passes_through",
        "the_last_error_passes_both_ways",
        "saved_registers_survive",
    ] {
        TIERS.iter().for_each(|tier| run_c_test(program(&*PROGRAM).arg(test), tier));
    }
}

#[test]
#[ignore = "needs THUNKIT_TARGET set to Windows"]
fn windows_frames_leaves_and_slots_keep_the_rules_of_unwinding() {
    run_c_test(program(&*PROGRAM).arg("no_page_is_writable_code"), "always");
    let dll = fs::read(PREFIX.join("bin/libthunkit.dll")).unwrap();
    let library = unwinding::Code::of_dll(&dll);
    let (instructions, functions) = library.check().unwrap();
    let generated = fs::read(PROGRAM.with_file_name("generated")).unwrap();
    let (generated, _) = unwinding::Code::of_leaves(&generated).check().unwrap();
    println!(
        "checked {instructions} instructions in the DLL, with {functions} unwind entries, and {generated} generated"
    );
    assert!(instructions > 10_000 && functions >= 12 && generated > 3200);
}

#[test]
#[ignore = "needs THUNKIT_TARGET set to Windows"]
fn windows_command_calls_and_says_what_is_missing() {
    let outcome = |words: &[&str]| {
        let output = thunkit().args(words).finishes();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    for (words, status, part) in [
        (&["call", "msvcrt", "double _hypot(double, double)", "3", "4"][..], 0, "5\n"),
        (&["call", "kernel32", "WINBASEAPI int WINAPI lstrlenW(_In_ LPCWSTR lpString);", "größe"], 0, "5\n"),
        (
            &[
                "call",
                "msvcrt.dll",
                "int sprintf([out] char to[20], const char *, ...)",
                "%.1f %d",
                "2.5",
                "7",
            ],
            0,
            "2.5 7",
        ),
        (
            &["call", "kernel32", "BOOL DeleteFileW(\n  [in] LPCWSTR lpFileName\n);", "no such"],
            0,
            "last error: ",
        ),
        (
            &["call", "msvcrt", "size_t strlen(size_t)", "8"],
            1,
            "crashed with an invalid memory access at 0x8",
        ),
        (&["call", "kernel23", "int f(void)"], 1, "did you mean `kernel32.dll`?"),
        (&["call", "kernel32", "int GetTickCuont(void)"], 1, "did you mean `GetTickCount`?"),
        (&["explain", "--asm", "DWORD f(LPCWSTR name)"], 0, "Microsoft x64"),
        (&["run", "cmd"], 125, "Linux only"),
    ] {
        let (code, printed) = outcome(words);
        assert!(code == status && printed.contains(part), "{words:?}: {code}: {printed}");
    }
}
