//! C++ objects in `thunkit.h` and in `thunkit explain`. The fixed tests are in `c/objects`.
//!
//! `THUNKIT_HIERARCHIES` is how many random hierarchies each compiler gets at each level of optimisation, and
//! `THUNKIT_SEED` is the first seed.

mod hierarchy;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use insta::assert_snapshot;
use thunkit::Target;

use crate::support::{
    EXPORT_ALL, Run, TARGET, TIERS, c_test_program, compiler, hardened, program, run_c_test, scratch, source,
    thunkit,
};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| c_test_program("objects", &["-lthunkit"]));

crate::c_tests! {
    PROGRAM:
    a_class_is_described_defined_and_called_from_c,
    com_interfaces_share_an_identity_and_a_count,
    exceptions_pass_through_every_kind_of_entry,
    a_base_keeps_its_own_function_and_objects_live_in_any_memory,
    member_pointers_to_plain_functions_carry_their_offset,
    objects_with_virtual_and_private_bases_are_cast_as_cpp_does,
    what_cannot_be_a_class_is_refused,
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn check_hierarchies(name: &str, is_microsoft: bool) {
    let (first_seed, count) = (setting("THUNKIT_SEED", 1), setting("THUNKIT_HIERARCHIES", 6) as usize);
    for (seed, level) in (first_seed..).zip(["-O0", "-O2"]) {
        let folder = scratch(&format!("hierarchies-{name}-{is_microsoft}{level}"));
        fs::write(folder.join("cases.cc"), hierarchy::source(seed, count, is_microsoft)).unwrap();
        let mut build = compiler(name);
        build.args(["-std=c++17", level, "-w", "-fno-access-control", "-fno-exceptions", "-c", "cases.cc"]);
        if is_microsoft {
            build.args(["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-mno-stack-arg-probe"]);
        }
        build.arg(source("tests/main/object/compare.cc")).arg("-I").arg(source("tests/main/object"));
        build.current_dir(&folder).succeeds();

        let mut link = compiler("cc");
        link.arg(source("tests/main/c/check.c")).args(["cases.o", "compare.o", "-lthunkit", "-o", "cases"]);
        link.arg(EXPORT_ALL[usize::from(TARGET.is_windows())]);
        link.args(if TARGET.is_windows() {
            ["-l:libstdc++.a", "-static-libgcc"]
        } else {
            ["-lstdc++", "-ldl"]
        });
        link.current_dir(&folder).succeeds();
        let command = || program(folder.join("cases"));
        TIERS.iter().for_each(|tier| run_c_test(command().arg("hierarchies"), tier));
        run_c_test(command().arg("hierarchies").args(hardened()), "auto");
    }
}

#[test]
fn hierarchies_agree_with_gcc() {
    check_hierarchies("gcc", false);
}

#[test]
#[ignore = "needs clang-19"]
fn hierarchies_agree_with_clang() {
    check_hierarchies("clang-19", false);
}

#[test]
#[ignore = "needs clang-19, and THUNKIT_TARGET set to Windows"]
fn windows_hierarchies_agree_with_clang_in_microsofts_abi() {
    assert_eq!(*TARGET, Target::X86_64WindowsGnu);
    check_hierarchies("clang-19", true);
}

/// The first block of a language in a page of the manual.
fn block_of(page: &str, language: &str) -> String {
    let text = fs::read_to_string(source("../../docs").join(page)).unwrap();
    text.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn the_manuals_examples_print_what_they_say() {
    let folder = scratch("manual-of-objects");
    for (page, printed) in [("objects.md", "42"), ("tail-calls.md", "500000500000")] {
        let code = block_of(page, "c");
        assert!(code.contains(&format!("/* {printed} */")));
        fs::write(folder.join("example.c"), code).unwrap();
        let mut build = compiler("cc");
        build
            .args(["-Wall", "-Werror", "example.c", "-lthunkit", "-o", "example"])
            .current_dir(&folder)
            .succeeds();
        assert_eq!(program(folder.join("example")).succeeds().trim_end(), printed);
    }

    let console = block_of("objects.md", "console");
    let (command, shown) = console.split_once("…\n").unwrap();
    let output = explain("x86_64-linux", &[command.split('\'').nth(1).unwrap()]);
    assert!(output.trim_end().ends_with(shown.trim_end()), "{output}");
}

const CLASSES: &str = "\u{feff}#include <string>\r
namespace ui {\r
struct Text { char *bytes; Text(const Text &); ~Text(); };\r
class API_EXPORT A { public: virtual ~A() = default; virtual int Access() const = 0; protected: int a = 1; };
class B {  // The second base.
 public:
  virtual int Access() const;
  virtual B *clone(const std::vector<std::string> &names, int depth = 2);
  virtual void set(int); virtual Text set(Text text);
  static int count;
 private:
  char b;
};
class C final : public A, public B { public: int Access() const override { return c; } auto clone(const std::vector<std::string> &, int) -> C *; short c; };
}";

fn explain(target: &str, words: &[&str]) -> String {
    thunkit().args(["explain", "--target", target]).args(words).succeeds()
}

#[test]
fn explain_draws_objects_tables_and_thunks() {
    assert_snapshot!("itanium", explain("x86_64-linux", &[CLASSES]));
    assert_snapshot!("microsoft", explain("x86_64-windows-msvc", &[CLASSES]));

    let json = explain("x86_64-windows-gnu", &["--abi", "microsoft", "--json", CLASSES]);
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let class = &json["classes"][3];
    assert_eq!(class["mangled_name"], ".?AVC@ui@@");
    assert_eq!(class["tables"][1]["entries"][0]["this_adjustment"], -16);
}

#[test]
fn explain_says_what_it_cannot_lay_out() {
    for (words, part) in [
        (&["struct A { int a; }; struct B : virtual public A {};"][..], "`A` is a virtual base of `B`"),
        (&["class B : public Shape { virtual void f(); };"], "the base `Shape` is not defined"),
        (&["class A { virtual void f() override; };"], "`A::f()` is marked `override`"),
        (&["class A { virtual void f(); int a : 3; };"], "bit-field"),
        (&["--abi", "microsoft", "class A { virtual void f(); };"], "is for Windows"),
        (&["--asm", "class A { virtual void f(); };"], "are for a function"),
    ] {
        let output = thunkit().args(["explain", "--target", "x86_64-linux"]).args(words).finishes();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(part), "{words:?}: {errors}");
    }
    // These are only words to C.
    assert!(explain("x86_64-linux", &["int f(void *virtual, int class, char *namespace)"]).contains("rdx"));
}
