//! `thunkit install`, and the rest of the command line.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{PREFIX, Run, TARGET, program, scratch, source, thunkit};

#[test]
fn the_drop_in_shadows_nothing() {
    let prefix = scratch("install-layout");
    let listing = thunkit().args(["install", "--prefix"]).arg(&prefix).succeeds();
    assert_eq!(listing, thunkit().args(["install", "--prefix"]).arg(&prefix).succeeds());
    assert!(listing.lines().all(|path| fs::metadata(path).unwrap().len() > 0));
    assert!(prefix.join("lib/thunkit/libffi.so.8").is_file());
    for searched in ["lib/libffi.so.8", "lib/libffi.so", "lib/pkgconfig/libffi.pc", "include/ffi.h"] {
        assert!(!prefix.join(searched).exists());
    }
}

#[test]
#[ignore = "needs pkg-config"]
fn a_program_builds_through_pkg_config_under_an_odd_prefix() {
    let folder = scratch("install-pkg-config");
    let prefix = "it's #1 \"here\"";
    thunkit().args(["install", "--prefix", prefix]).current_dir(&folder).succeeds();
    let mut build = Command::new("sh");
    build.args(["-c", "eval \"cc '$0' $(pkg-config --cflags --libs libffi) -ldl -o client\""]);
    build.arg(source("tests/main/c/run/client.c")).current_dir(&folder);
    build.env("PKG_CONFIG_LIBDIR", folder.join(prefix).join("lib/thunkit/pkgconfig")).succeeds();
    let expected = format!("5 {}/{prefix}/lib/thunkit/libffi.so.8\n", folder.display());
    assert_eq!(Command::new(folder.join("client")).succeeds(), expected);
}

/// Configures the project `c/cmake` in `folder`, for the libraries of these kinds.
fn configure(folder: &Path, prefix: &Path, kinds: &str) -> Command {
    let mut cmake = Command::new("cmake");
    cmake
        .args(["-Werror=dev", &format!("-DKINDS={kinds}"), "-S"])
        .arg(source("tests/main/c/cmake"))
        .arg("-B")
        .arg(folder);
    cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", prefix.display()));
    if TARGET.is_windows() {
        cmake.args([
            "-DCMAKE_SYSTEM_NAME=Windows",
            &format!("-DCMAKE_C_COMPILER={}-gcc", TARGET.gcc_triple()),
        ]);
    }
    cmake
}

#[track_caller]
fn assert_has_no_component(folder: &Path, component: &str) {
    let output = configure(folder, &PREFIX, component).finishes();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && errors.contains(&format!("no component `{component}`")), "{errors}");
}

#[test]
#[ignore = "needs cmake"]
fn a_program_builds_through_cmake_from_a_moved_and_odd_prefix() {
    let folder = scratch("install-cmake");
    let (prefix, build) = (folder.join("it's #1 \"é\" @VERSION@ [(&"), folder.join("build"));
    thunkit().args(["install", "--prefix", "first"]).current_dir(&folder).succeeds();
    fs::rename(folder.join("first"), &prefix).unwrap();
    configure(&build, &prefix, "shared;static").succeeds();
    Command::new("cmake").arg("--build").arg(&build).succeeds();
    assert_eq!(Command::new(build.join("shared")).succeeds(), "5\n");

    fs::remove_dir_all(prefix).unwrap();
    assert_eq!(Command::new(build.join("static")).succeeds(), "5\n");
    assert_eq!(Command::new(build.join("shared")).finishes().status.code(), Some(127));
    assert_has_no_component(&scratch("install-cmake-component"), "statik");
}

#[test]
#[ignore = "needs cmake"]
fn cmake_finds_the_headers_when_only_lib_is_a_link() {
    let folder = scratch("install-cmake-link");
    std::os::unix::fs::symlink(PREFIX.join("lib"), folder.join("lib")).unwrap();
    configure(&folder.join("build"), &folder, "shared").succeeds();
    Command::new("cmake").arg("--build").arg(folder.join("build")).succeeds();
    assert_eq!(Command::new(folder.join("build/shared")).succeeds(), "5\n");
}

#[test]
#[ignore = "needs cmake, and THUNKIT_TARGET set to Windows"]
fn windows_programs_build_through_cmake() {
    assert!(TARGET.is_windows());
    let build = scratch("install-cmake");
    configure(&build, &PREFIX, "shared").succeeds();
    Command::new("cmake").arg("--build").arg(&build).succeeds();
    assert_eq!(program(build.join("shared")).succeeds().trim_end(), "5");
    assert_has_no_component(&build, "static");
}

#[test]
#[ignore = "needs cmake"]
fn cmake_takes_only_a_version_that_will_do() {
    let folder = scratch("install-cmake-versions");
    let installed =
        fs::read_to_string(PREFIX.join("lib/cmake/thunkit/thunkit-config-version.cmake")).unwrap();
    fs::write(folder.join("thunkit-config.cmake"), "").unwrap();
    let is_found = |version: &str, request: &str, setting: &str| {
        let file = installed.replace(concat!('"', env!("CARGO_PKG_VERSION"), '"'), version);
        fs::write(folder.join("thunkit-config-version.cmake"), file).unwrap();
        let script = format!(
            "{setting}\nfind_package(thunkit {request} QUIET PATHS . NO_DEFAULT_PATH)\nmessage(STATUS ${{thunkit_FOUND}})"
        );
        fs::write(folder.join("find.cmake"), script).unwrap();
        Command::new("cmake").args(["-P", "find.cmake"]).current_dir(&folder).succeeds() == "-- 1\n"
    };
    for (version, taken, refused) in [
        ("0.3.2", &["", "0.3", "0.3.1", "0.3.2 EXACT"][..], &["0.2", "0.3.3", "0.4", "1", "0.3.1 EXACT"][..]),
        ("0.3.2", &["0.1...0.3.2", "0.3.2...<1"], &["0.1...<0.3.2", "0.4...1"]),
        ("2.3.0", &["", "2", "2.1", "2.3"], &["1.9", "2.4", "3"]),
    ] {
        taken.iter().for_each(|request| assert!(is_found(version, request, ""), "{version} for {request}"));
        refused
            .iter()
            .for_each(|request| assert!(!is_found(version, request, ""), "{version} for {request}"));
    }
    assert!(is_found("1.0.0", "", "set(CMAKE_SIZEOF_VOID_P 8)\nset(CMAKE_SYSTEM_NAME Linux)"));
    assert!(!is_found("1.0.0", "", "set(CMAKE_SIZEOF_VOID_P 4)"));
    assert!(!is_found("1.0.0", "", "set(CMAKE_SYSTEM_NAME Windows)"));
}

/// The lines of a section of some help.
fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    help.lines().skip_while(move |line| *line != heading).skip(1).take_while(|line| !line.is_empty())
}

#[test]
fn the_manual_has_each_subcommand_option_and_example() {
    let page = |name: &str| {
        let roff = fs::read_to_string(PREFIX.join(format!("share/man/man1/{name}.1"))).unwrap();
        roff.replace(r"\-", "-").replace(r"\*(Aq", "'")
    };
    let overview = thunkit().arg("-h").succeeds();
    let names = section(&overview, "Commands:").flat_map(|line| line.split_whitespace().next());
    let (mut options, mut examples) = (0, 0);
    for name in names.filter(|&name| name != "help") {
        assert!(page("thunkit").contains(&format!("thunkit-{name}(1)")), "{name}");
        let (help, page) = (thunkit().args([name, "-h"]).succeeds(), page(&format!("thunkit-{name}")));
        for line in section(&help, "Options:") {
            for option in line
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .take_while(|word| word.starts_with('-'))
            {
                assert!(page.contains(&format!(r"\fB{option}\fR")), "{name} {option}");
                options += 1;
            }
        }
        for example in section(&help, "Examples:").chain(section(&help, "Example:")) {
            assert!(page.lines().any(|line| line == example.trim()), "{example}");
            examples += 1;
        }
    }
    assert!(options >= 30 && examples >= 6, "{options} options, {examples} examples");
}

#[test]
#[ignore = "needs groff"]
fn the_manual_renders_without_warnings() {
    let pages: Vec<_> =
        fs::read_dir(PREFIX.join("share/man/man1")).unwrap().map(|page| page.unwrap().path()).collect();
    assert!(pages.len() >= 7);
    for page in pages {
        let output = Command::new("groff").args(["-man", "-ww", "-Tascii", "-P-cbou"]).arg(&page).finishes();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(text.trim().lines().next().unwrap().contains("User Commands"), "{text}");
        assert!(text.trim().lines().last().unwrap().starts_with("thunkit "), "{text}");
    }
}

#[test]
fn a_prefix_that_cannot_work_is_named() {
    let folder = scratch("install-errors");
    fs::write(folder.join("file"), "").unwrap();
    for (prefix, cause) in [("a$b", "contains '$'"), ("a\nb", "contains '\\n'"), ("file", "cannot write")] {
        let output = thunkit().args(["install", "--prefix", prefix]).current_dir(&folder).finishes();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn help_version_and_completions() {
    assert_eq!(thunkit().arg("--version").succeeds(), concat!("thunkit ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(thunkit().args(["run", "--help"]).succeeds().contains("THUNKIT_JIT"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(thunkit().args(["completions", shell]).succeeds().contains("prefix"));
    }
    assert_eq!(thunkit().arg("rnu").finishes().status.code(), Some(2));
}
