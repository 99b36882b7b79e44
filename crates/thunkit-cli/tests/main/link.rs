//! Lazy imports, hot reload and overlays in `thunkit.h`. The tests are in `c/link`.

mod stubs;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{self, Run, TARGET, c_test_program, compiler, source};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let threads = if TARGET.is_windows() { "-l:libwinpthread.a" } else { "-lpthread" };
    let program = c_test_program("link", &["-lthunkit", threads]);
    let (folder, libraries) = (program.parent().unwrap(), source("tests/main/c/link/libraries"));
    let build = |file: &str, library: &str, flags: &[&str]| {
        let mut cc = compiler("cc");
        cc.args(["-shared", "-fPIC", "-fexceptions", "-Wno-psabi"]).args(flags).arg(libraries.join(file));
        cc.args(TARGET.is_windows().then_some("-static-libgcc"))
            .arg("-o")
            .arg(folder.join(library))
            .succeeds();
    };
    for (header, prefix) in [("plain", ""), ("a", "a_ ##"), ("b", "b_ ##")] {
        let name = format!("-DNAME(name)={prefix}name");
        let text = compiler("cc").args(["-E", "-P", &name]).arg(libraries.join("module.h")).succeeds();
        fs::write(folder.join(header).with_extension("h"), text).unwrap();
        let builds: &[(_, &[_])] = match header {
            "a" => &[("a.so", &["-DVERSION=1", "-DHOOKS"])],
            "b" => &[("b.so", &["-DVERSION=1"])],
            _ => &[
                ("plain1.so", &["-DVERSION=1"]),
                ("plain2.so", &["-DVERSION=2"]),
                ("hooked1.so", &["-DVERSION=1", "-DHOOKS"]),
                ("hooked2.so", &["-DVERSION=2", "-DHOOKS"]),
            ],
        };
        builds
            .iter()
            .for_each(|(library, flags)| build("module.c", library, &[flags, &[&*name][..]].concat()));
    }
    build("unique.cc", "u.so", &[]);
    program
});

crate::c_tests! {
    PROGRAM:
    binding_keeps_every_argument_and_errno,
    an_import_loads_its_library_at_the_first_call,
    a_module_is_reloaded_by_hand_and_by_a_watcher,
    state_is_handed_over_under_calling_threads,
    an_overlay_gets_arguments_of_any_size_and_alignment,
    an_exception_leaves_overlays_and_a_missing_import,
}

mod linux {
    use super::{PROGRAM, support};

    crate::c_tests! {
        PROGRAM:
        longjmp_pins_an_overlay_and_ending_a_thread_does_not,
        an_inline_static_makes_an_overlay_stuck,
    }

    #[test]
    fn counted_calls_work_where_membarrier_is_refused() {
        support::run_c_test(
            support::program(&*PROGRAM).arg("counted_calls_work_where_membarrier_is_refused"),
            "auto",
        );
    }
}
