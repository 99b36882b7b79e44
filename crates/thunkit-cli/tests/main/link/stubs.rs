//! `thunkit stubs`. The command that runs is this machine's, whatever the libraries are for.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, elf};

use crate::support::{self, Run, compiler, run_c_test, scratch, source};

fn stubs(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_thunkit"));
    command.arg("stubs").args(arguments).current_dir(folder);
    command
}

fn cc(folder: &Path, files: &[&str], arguments: &[&str]) {
    let mut cc = compiler("cc");
    cc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-Wno-psabi", "-Wl,--fatal-warnings"]);
    cc.args(files.iter().map(|file| source("tests/main/c").join(file)))
        .args(arguments)
        .current_dir(folder)
        .succeeds();
}

fn run(folder: &Path, program: &str) -> Command {
    let mut command = support::program(folder.join(program));
    command.env("LD_LIBRARY_PATH", folder);
    command
}

fn build_sample(folder: &Path, flags: &[&str]) {
    fs::write(
        folder.join("versions"),
        "V1 { global: answer; recent; ready; chosen; sample_*; local: *; }; V2 {} V1;",
    )
    .unwrap();
    let usual =
        ["-shared", "-fPIC", "-Wl,-soname,libsample.so.1,--version-script=versions", "-o", "libsample.so.1"];
    cc(folder, &["stubs/sample.c"], &[flags, &usual].concat());
}

/// A folder with `libsample.so.1` and `lazy.a`.
fn sample(name: &str) -> PathBuf {
    let folder = scratch(&format!("stubs-{name}"));
    build_sample(&folder, &[]);
    let output = stubs(&folder, &["libsample.so.1", "-o", "lazy.a"]).finishes();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(errors, "thunkit: no stub can stand in for these data symbols: sample_own sample_variable\n");
    assert!(output.status.success() && output.stdout.is_empty());
    folder
}

fn check_linker(name: &str, linker: &[&str]) {
    let folder = sample(name);
    let kinds: [(_, &[_]); _] = [
        ("pie", &["-rdynamic", "-Wl,--gc-sections"]),
        ("fixed", &["-no-pie", "-fno-pie", "-Wl,--whole-archive", "lazy.a", "-Wl,--no-whole-archive"]),
        ("libclient.so", &["-shared", "-fPIC", "-Wl,-z,defs,-z,text"]),
    ];
    for (output, flags) in kinds {
        cc(&folder, &["stubs/client.c"], &[linker, flags, &["lazy.a", "-o", output]].concat());
        let bytes = fs::read(folder.join(output)).unwrap();
        let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
        let exported: Vec<_> =
            file.dynamic_symbols().flat_map(|it| object::ObjectSymbol::name(&it)).collect();
        assert!(
            !exported.iter().any(|name| ["answer", "thunkit_stubs_available"].contains(name)),
            "{exported:?}"
        );
        let stack =
            file.elf_program_headers().iter().find(|it| it.p_type(file.endian()) == elf::PT_GNU_STACK);
        assert!(!stack.unwrap().p_flags(file.endian()).contains(elf::PF_X));
    }
    cc(&folder, &[], &["-L.", "-lclient", "-o", "shared"]);
    for program in ["pie", "fixed", "shared"] {
        let outputs = ["answer", "recent", "chosen"].map(|name| run(&folder, program).arg(name).succeeds());
        assert_eq!(outputs, ["1 1\n", "5 5\n", "1 1\n"]);
    }
}

#[test]
fn gnu_ld_links_stubs_into_programs_and_libraries() {
    check_linker("bfd", &[]);
}

#[test]
#[ignore = "needs the lld of rustup's toolchain"]
fn lld_links_stubs_into_programs_and_libraries() {
    let libraries = Command::new("rustc").args(["--print", "target-libdir"]).succeeds();
    let folder = Path::new(libraries.trim()).with_file_name("bin").join("gcc-ld");
    check_linker("lld", &["-fuse-ld=lld", &format!("-B{}", folder.display())]);
}

#[test]
fn stubs_ask_for_their_versions_and_name_what_is_missing() {
    let folder = sample("versions");
    cc(&folder, &["stubs/client.c"], &["lazy.a", "-o", "old"]);
    build_sample(&folder, &["-DNEWER"]);
    stubs(&folder, &["libsample.so.1", "-o", "lazy.a"]).succeeds();
    cc(&folder, &["stubs/client.c"], &["lazy.a", "-o", "new"]);
    assert_eq!(["old", "new"].map(|name| run(&folder, name).arg("answer").succeeds()), ["1 1\n", "2 2\n"]);
    assert_eq!(run(&folder, "new").succeeds(), "1 1\n");

    let fails = |program, symbol: &str, reason: &str| {
        let output = run(&folder, program).arg(symbol).current_dir(&folder).finishes();
        let errors = String::from_utf8_lossy(&output.stderr);
        let start = format!("thunkit: cannot call `{symbol}` of `libsample.so.1`: ");
        assert!(
            !output.status.success() && errors.starts_with(&start) && errors.contains(reason),
            "{errors}"
        );
    };
    build_sample(&folder, &["-DOLDER"]);
    assert_eq!(["old", "new"].map(|name| run(&folder, name).succeeds()), ["1 0\n", "0 0\n"]);
    fails("old", "recent", "undefined symbol");
    fails("new", "answer", "version V2");
    fs::remove_file(folder.join("libsample.so.1")).unwrap();
    assert_eq!(run(&folder, "old").succeeds(), "0 0\n");
    fails("old", "answer", "No such file");
}

#[test]
fn a_first_call_keeps_its_arguments_and_waits_for_the_constructor() {
    let folder = sample("first-calls");
    let names = ["mixed", "variadic", "by_address", "chained", "counted", "wide", "widest"];
    fs::write(folder.join("absent.c"), names.map(|name| format!("void absent_{name}(void) {{}}\n")).concat())
        .unwrap();
    cc(&folder, &[], &["absent.c", "-shared", "-o", "absent.so"]);
    stubs(&folder, &["absent.so", "-o", "absent.a", "--load", "lib nowhere@%s.so"]).succeeds();
    // The second is as with a glibc that does not tell the processor's features.
    for flag in ["-pthread", "-Wl,--wrap=__x86_get_cpuid_feature_leaf"] {
        cc(
            &folder,
            &["check.c", "stubs/first_calls.c"],
            &["-rdynamic", flag, "lazy.a", "absent.a", "-o", "first"],
        );
        for test in ["arguments", "threads"] {
            run_c_test(run(&folder, "first").arg(test).args(support::hardened()), "auto");
        }
    }
}

#[test]
fn five_thousand_stubs_each_reach_their_own_function() {
    let folder = scratch("stubs-many");
    let each = |text: &dyn Fn(usize) -> String| (0..5000).map(text).collect::<String>();
    let library = each(&|index| format!("int f{index}(void) {{ return {index}; }}\n"));
    let (declared, listed) =
        (each(&|index| format!("int f{index}(void);")), each(&|index| format!("f{index},")));
    let main =
        "int main(void) { for (int i = 0; i < 10000; i++) if (all[i % 5000]() != i % 5000) return 1; }";
    fs::write(folder.join("many.c"), library).unwrap();
    fs::write(folder.join("main.c"), format!("{declared} int (*all[])(void) = {{{listed}}}; {main}"))
        .unwrap();
    cc(&folder, &[], &["many.c", "-O0", "-shared", "-o", "libmany.so"]);
    let archives = ["one.a", "two.a"].map(|name| {
        stubs(&folder, &["libmany.so", "-o", name]).succeeds();
        fs::read(folder.join(name)).unwrap()
    });
    assert!(archives[0] == archives[1]);
    cc(&folder, &[], &["main.c", "one.a", "-o", "main"]);
    run(&folder, "main").succeeds();
}

#[test]
#[ignore = "needs the headers of zlib, SQLite and OpenSSL"]
fn zlib_and_sqlite_and_openssl_run_through_stubs() {
    let folder = scratch("stubs-real");
    for name in ["z", "sqlite3", "crypto"] {
        let path = compiler("cc").arg(format!("-print-file-name=lib{name}.so")).succeeds();
        stubs(&folder, &[path.trim(), "-o", &format!("{name}.a")]).succeeds();
    }
    cc(&folder, &["check.c", "stubs/real.c"], &["-rdynamic", "z.a", "sqlite3.a", "crypto.a", "-o", "real"]);
    for test in ["zlib", "sqlite", "openssl"] {
        run_c_test(run(&folder, "real").arg(test), "auto");
    }
}

#[test]
fn a_wrong_or_damaged_file_is_a_clear_error() {
    let folder = sample("errors");
    cc(&folder, &["stubs/client.c"], &["-c", "-o", "object"]);
    cc(&folder, &["stubs/client.c"], &["lazy.a", "-o", "program"]);
    fs::write(folder.join("data.c"), "int only;").unwrap();
    cc(&folder, &[], &["data.c", "-shared", "-o", "data"]);
    let whole = fs::read(folder.join("libsample.so.1")).unwrap();
    let changed = |at: usize, byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    let files: [(_, &[u8]); _] = [
        ("empty", b""),
        ("text", b"hello"),
        ("script", b"/* GNU ld script */\nGROUP ( libm.so.6 )"),
        ("dll", b"MZ"),
        ("short", &whole[..whole.len() / 2]),
        ("small", &changed(4, 1)),
        ("risc-v", &changed(18, 243)),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(folder.join(name), bytes).unwrap());
    for (name, message) in [
        ("nothing", "cannot read nothing"),
        (".", "is not a file"),
        ("empty", "it is empty"),
        ("text", "not an ELF file"),
        ("script", "a linker script"),
        ("dll", "a Windows file"),
        ("short", "damaged or cut short"),
        ("small", "32-bit"),
        ("risc-v", "another processor"),
        ("lazy.a", "a static archive"),
        ("object", "an object file"),
        ("program", "it is a program"),
        ("data", "exports no function"),
    ] {
        let output = stubs(&folder, &[name, "-o", "out.a"]).finishes();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && errors.contains(message), "{name}: {errors}");
        assert!(!folder.join("out.a").exists());
    }
    assert!(!stubs(&folder, &["libsample.so.1", "-o", "./libsample.so.1"]).finishes().status.success());
    assert!(fs::read(folder.join("libsample.so.1")).unwrap() == whole);

    // The tables that are read lie at the two ends.
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        let mut bytes = whole.clone();
        for _ in 0..8 {
            bytes[(whole.len() + random.usize(..4000) - 2000) % whole.len()] = random.u8(..);
        }
        fs::write(folder.join("damaged"), bytes).unwrap();
        let output = stubs(&folder, &["damaged", "-o", "out.a"]).finishes();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    }
}

#[test]
#[ignore = "needs assemblers for x86-64 and AArch64"]
fn the_binders_are_what_their_sources_assemble_to() {
    let folder = scratch("stubs-binders");
    let content = |path: PathBuf| {
        let bytes = fs::read(path).unwrap();
        let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
        [".text", ".rodata", ".eh_frame", ".rela.text", ".strtab", ".note.gnu.property"]
            .map(|name| file.section_by_name(name).unwrap().data().unwrap().to_vec())
    };
    for machine in ["x86_64", "aarch64"] {
        let (stem, fresh) = (source("src/stubs").join(machine), folder.join(machine));
        Command::new(format!("{machine}-linux-gnu-as"))
            .arg(stem.with_extension("s"))
            .arg("-o")
            .arg(&fresh)
            .succeeds();
        assert!(content(fresh) == content(stem.with_extension("o")), "{machine}.o is stale");
    }
}
