//! `libthunkit` and `thunkit.h`. The tests are in `c/library`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use thunkit::{Header, Target};

use crate::support::{self, PREFIX, Run, c_test_program, compiler, scratch, source, thunkit};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| c_test_program("library", &["-lthunkit"]));

crate::c_tests! {
    PROGRAM:
    from_a_prototype_to_a_result,
    errors_are_readable_and_survive_a_chain,
    types_are_built_and_asked_about,
    signatures_come_from_headers,
    errno_is_captured_and_variadic_values_are_typed,
    a_variadic_handler_gets_a_real_va_list,
    callbacks_free_themselves_and_nothing_leaks,
    a_frozen_engine_makes_no_system_call,
    exceptions_pass_through_calls_and_callbacks,
}

#[test]
fn the_example_builds_as_strict_c_and_cpp_and_statically() {
    let program = scratch("library-example").join("hypot");
    for (language, standard, library) in
        [("c", "c99", "-lthunkit"), ("c++", "c++11", "-lthunkit"), ("c", "c11", "-l:libthunkit.a")]
    {
        let mut build = compiler("cc");
        build.args(["-x", language, &format!("-std={standard}"), "-Wall", "-Wextra", "-pedantic", "-Werror"]);
        build
            .arg(source("examples/hypot.c"))
            .args([library, "-pthread", "-ldl", "-lm", "-o"])
            .arg(&program)
            .succeeds();
        assert_eq!(support::program(&program).succeeds(), "5\n");
    }
}

#[test]
fn exceptions_pass_through_the_static_library_too() {
    let program = c_test_program("library", &["-l:libthunkit.a"]);
    crate::support::run_c_test(
        support::program(program).arg("exceptions_pass_through_calls_and_callbacks"),
        "auto",
    );
}

#[test]
#[ignore = "needs pkg-config"]
fn the_example_builds_through_pkg_config() {
    let folder = scratch("library-pkg-config");
    let prefix = folder.join("it's #1");
    thunkit().args(["install", "--prefix"]).arg(&prefix).succeeds();
    for package in ["thunkit", "thunkit-static"] {
        let mut build = Command::new("sh");
        build.args(["-c", "eval \"cc '$0' $(pkg-config --cflags --libs $1) -o $1\""]);
        build.arg(source("examples/hypot.c")).arg(package);
        build.env("PKG_CONFIG_LIBDIR", prefix.join("lib/pkgconfig")).current_dir(&folder).succeeds();
        assert_eq!(Command::new(folder.join(package)).succeeds(), "5\n");
    }
    fs::remove_dir_all(prefix).unwrap();
    assert_eq!(Command::new(folder.join("thunkit-static")).succeeds(), "5\n");
    assert_eq!(Command::new(folder.join("thunkit")).finishes().status.code(), Some(127));
}

#[test]
fn the_library_exports_exactly_what_the_header_declares() {
    let header = Header::new(PREFIX.join("include/thunkit.h")).read(Target::HOST).unwrap();
    let bytes = fs::read(PREFIX.join("lib/libthunkit.so")).unwrap();
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let exported = file
        .dynamic_symbols()
        .filter(|symbol| symbol.section_index().is_some() && symbol.is_global())
        .map(|symbol| symbol.name().unwrap());
    assert_eq!(
        exported.collect::<BTreeSet<_>>(),
        header
            .function_names()
            .chain(["__gcc_nested_func_ptr_created", "__gcc_nested_func_ptr_deleted"])
            .collect()
    );
}
