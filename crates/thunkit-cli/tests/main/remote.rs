//! Remote libraries in `thunkit.h` and `thunkit call`, and helpers of other architectures.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each call passes what its declaration says")]

use std::collections::HashMap;
use std::ffi::{c_long, c_ulong};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use thunkit::remote::{Library, Options};
use thunkit::{Error, Quad, Target, Value};

use crate::support::{self, PREFIX, Run, c_test_program, compiler, scratch, source, thunkit};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| c_test_program("remote", &["-lthunkit"]));

crate::c_tests! {
    PROGRAM:
    strings_handles_and_errno_cross,
    narrowed_functions_call_back_and_survive_a_crash,
    options_and_mistakes_are_checked,
    a_fork_and_closed_streams_leave_the_channel_alone,
    the_child_of_a_fork_leaves_its_parents_buffers_alone,
    the_helper_has_none_of_the_programs_files_on_an_old_kernel,
    the_helper_dies_with_its_parent,
}

#[test]
fn the_static_library_is_its_own_helper() {
    let program = c_test_program("remote", &["-l:libthunkit.a"]);
    support::run_c_test(support::program(program).arg("strings_handles_and_errno_cross"), "auto");
}

#[test]
#[ignore = "needs valgrind"]
fn a_program_under_valgrind_is_its_own_helper() {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=none", env!("CARGO_BIN_EXE_thunkit"), "call", "--isolate"]);
    assert_eq!(valgrind.args(["c", "int abs(int)", "-7"]).succeeds(), "7\n");
}

#[test]
#[ignore = "needs gcc's AddressSanitizer"]
fn a_sanitizer_has_nothing_to_say_about_the_helper() {
    let folder = scratch("remote-sanitized");
    let code = r#"
        #include <stdio.h>
        #include <thunkit.h>
        static int compare(const void *one, const void *other) { return one != other; }
        int main(void) {
          thunkit_remote *libc = thunkit_remote_open("c", 0);
          thunkit_remote_function *describe = thunkit_remote_function_parse(libc, "char *strerror(int)");
          thunkit_remote_function *sort = thunkit_remote_function_parse(
              libc, "void qsort(void *, size_t, size_t, int (*)(const void *, const void *))");
          void *handle = 0, *none = 0, *callback = compare;
          size_t zero = 0;
          /* The text for an unknown number is on the heap. */
          thunkit_remote_call(describe, &handle, (void *[]){&(int){9999}});
          thunkit_remote_call(sort, 0, (void *[]){&none, &zero, &zero, &callback});
          printf("%d", handle != 0);
          thunkit_remote_function_free(describe), thunkit_remote_function_free(sort), thunkit_remote_free(libc);
        }"#;
    fs::write(folder.join("code.c"), code).unwrap();
    let flags = ["code.c", "-fsanitize=address", "-l:libthunkit.a", "-ldl", "-lm"];
    compiler("gcc").args(flags).current_dir(&folder).succeeds();
    let output = Command::new(folder.join("a.out")).finishes();
    assert_eq!((&*output.stdout, &*String::from_utf8_lossy(&output.stderr)), (&b"1"[..], ""));
}

#[test]
fn a_plugin_that_needs_its_hosts_symbols_is_its_own_helper() {
    let folder = scratch("remote plugin");
    let plugin = "#include <thunkit.h>\nextern int wanted;\nint run(void) {\n\
        int got = 0;\nthunkit_remote *libc = thunkit_remote_open(\"c\", 0);\n\
        thunkit_remote_function *function = thunkit_remote_function_parse(libc, \"int abs(int)\");\n\
        thunkit_remote_call(function, &got, (void *[]){&wanted});\n\
        return thunkit_remote_function_free(function), thunkit_remote_free(libc), got;\n}";
    let host = "#include <dlfcn.h>\n#include <stdio.h>\nint wanted = -7;\nint main(void) {\n\
        printf(\"%d\", ((int (*)(void))dlsym(dlopen(\"./plugin.so\", RTLD_NOW), \"run\"))());\n}";
    build(&folder, plugin, "-shared -fPIC -l:libthunkit.a -o plugin.so");
    build(&folder, host, "-rdynamic -o host");
    let output = support::program(folder.join("host")).current_dir(&folder).finishes();
    assert_eq!((&*output.stdout, &*String::from_utf8_lossy(&output.stderr)), (&b"7"[..], ""));
}

fn data_home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("helper's home")
}

fn call(words: &[&str]) -> Command {
    let mut command = thunkit();
    command.arg("call").args(words).env("XDG_DATA_HOME", data_home()).env("XDG_DATA_DIRS", data_home());
    command
}

/// What a call that fails with this status says.
#[track_caller]
fn failure(command: &mut Command, status: i32) -> String {
    let output = command.finishes();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{message}");
    message
}

/// Calls whose output is the same on every target.
const CALLS: [(&[&str], &str); 11] = [
    (&["c", "int atoi([copy] char digit[2])", "7"], "7\n"),
    (&["c", "int strncmp([reference] char a, [reference] char b, size_t)", "'a'", "97", "1"], "0\n"),
    (&["c", "int strlen([reference] short letter)", "65"], "1\n"),
    (&["m", "double frexp(double x, [out] int *exponent)", "8"], "0.5\nexponent = 4\n"),
    (&["c", "int printf(const char *, ...)", "%s %ld %.1Lf|", "text", "-2L", "1.5L"], "text -2 1.5|12\n"),
    (&["c", "long strtol(const char *s, [out] char **end, int base)", "12ab", "10"], "12\nend = \"ab\"\n"),
    (&["c", "int fputc(int, FILE *)", "'a'", "stdout"], "a97\n"),
    (&["c", "wchar_t *wcschr(const wchar_t *, wchar_t)", "año", "0xf1"], "ño\n"),
    (&["--json", "c", "int close(int)", "-1"], "{\"result\":-1,\"out\":{},\"errno\":9}\n"),
    (&["--header", "stdlib.h", "c", "ldiv", "17", "5"], "{.quot = 3, .rem = 2}\n"),
    (
        &[
            "c",
            "void qsort([in, out] char words[3][2], size_t, size_t, int (*)())",
            "{\"c\", \"a\", \"b\"}",
            "3",
            "2",
            "strcmp",
        ],
        "words = {\"a\", \"b\", \"c\"}\n",
    ),
];

#[test]
fn an_isolated_call_prints_what_a_plain_one_does() {
    for (words, expected) in CALLS {
        assert_eq!(call(words).succeeds(), expected);
        assert_eq!(call(&[&["--isolate"], words].concat()).succeeds(), expected);
    }
}

/// Builds a library, or a program, in a folder.
fn build(folder: &Path, code: &str, flags: &str) {
    fs::write(folder.join("code.c"), code).unwrap();
    let mut cc = compiler("cc");
    cc.arg("code.c").args(flags.split(' ')).args(["-ldl", "-lm"]).current_dir(folder).succeeds();
}

#[test]
fn an_isolated_call_follows_fortrans_rules() {
    let folder = scratch("remote-fortran");
    let code = r#"#include <stdio.h>
        int show_(int *n, double x, int *flag, char *c, char *text, char *some, int *twice, size_t a, size_t b, size_t d) {
          printf("%d %.1f %d %.*s %.*s %.*s\n", *n, x, *flag, (int)a, c, (int)b, text, (int)d, some);
          return *twice = 2 * *n, 256 * *flag;
        }"#;
    build(&folder, code, "-shared -fPIC -o libshow.so");
    let declaration = "bool SHOW(int n, [value] double x, bool flag, char c, const char *text, const char some[n], \
        [out] int *twice)";
    for first in [&["--fortran"][..], &["--fortran", "--isolate"]] {
        let words =
            [first, &["./libshow.so", declaration, "3", "1.5", "true", "'c'", "text", "abcde"]].concat();
        assert_eq!(call(&words).current_dir(&folder).succeeds(), "3 1.5 1 c text abc\ntrue\ntwice = 6\n");
    }
}

#[test]
fn a_helper_runs_the_librarys_destructors_in_order_and_not_the_programs() {
    let folder = scratch("remote-destructors");
    let says = |name| {
        format!(
            "#include <stdio.h>\n__attribute__((destructor)) static void end(void) {{ puts(\"{name}\"); }}\n"
        )
    };
    // The loader finds them as top, low, middle. The last cannot be unloaded, and has a thunkit of its own.
    let linked = "-shared -fPIC -L. -Wl,--no-as-needed,-rpath,$ORIGIN";
    build(&folder, &says("low"), &format!("{linked} -o liblow.so"));
    build(&folder, &says("middle"), &format!("{linked},-z,nodelete -llow -lthunkit -o libmiddle.so"));
    build(&folder, &says("top"), &format!("{linked} -llow -lmiddle -o libtop.so"));
    let main = r#"#include <thunkit.h>
        int main(void) {
          thunkit_remote *top = thunkit_remote_open("./libtop.so", 0);
          thunkit_remote_function *leave = thunkit_remote_function_parse(top, "void exit(int)");
          int status = 3;
          thunkit_remote_call(leave, 0, (void *[]){&status});
          puts(thunkit_error_message()), fflush(stdout);
          thunkit_remote_restart(top);
          thunkit_remote_function_free(leave), thunkit_remote_free(top);
        }"#;
    for library in ["-lthunkit", "-l:libthunkit.a"] {
        build(&folder, &(says("program") + main), &format!("{library} -o main"));
        assert_eq!(
            support::program(folder.join("main")).current_dir(&folder).succeeds(),
            "top\nmiddle\nlow\n`exit` failed: the helper exited with status 3\ntop\nmiddle\nlow\nprogram\n"
        );
    }
}

#[test]
fn a_helper_that_loses_its_environment_does_not_run_the_program() {
    let mut command = call(&["--isolate", "c", "int getpid(void)"]);
    let message = failure(command.env("THUNKIT_RUNNER", "env -i"), 1);
    assert!(
        message.contains("a runner must pass on THUNKIT_HELPER_FILES") && message.contains("status 125"),
        "{message}"
    );
    assert_eq!(call(&["c", "int abs(int)", "-2"]).env("THUNKIT_HELPER_FILES", "1,2").succeeds(), "2\n");
}

#[test]
fn an_isolated_call_says_how_it_ended() {
    for (words, status, expected) in [
        (
            &["c", "size_t strlen(const char *)", "NULL"][..],
            1,
            "`strlen` failed: the helper was killed by SIGSEGV",
        ),
        (&["c", "void memset([out] char s[8], int, size_t)", "1", "9"], 1, "killed by SIGSEGV"),
        (&["c", "void exit(int)", "0"], 1, "`exit` failed: the helper exited with status 0"),
        (&["--timeout", "0.5", "c", "int pause(void)"], 1, "`pause` timed out after 500ms"),
        (&["--timeout", "0", "c", "int pause(void)"], 2, "positive number"),
        (&["c", "char *abs(int)", "5"], 1, "does not lead to a string"),
        (
            &["c", "int vprintf(const char *, va_list list)", ""],
            2,
            "parameter 2 (`va_list list`) cannot cross",
        ),
        (&["--fortran", "c", "int abs(int)", "1"], 1, "no symbol `abs_`"),
        (&["c", "int abs([name] int x)", "1"], 2, "parameter 1 (`[name] int x`) cannot cross"),
        (&["c", "int stlen(void)"], 1, "did you mean `strlen`"),
    ] {
        let message = failure(&mut call(&[&["--isolate"], words].concat()), status);
        assert!(message.contains(expected), "{words:?}: {message}");
    }
    let library = scratch("remote-machine").join("libother.so");
    let mut header = fs::read(PREFIX.join("lib/libthunkit.so")).unwrap()[..64].to_vec();
    header[18] = 243;
    fs::write(&library, header).unwrap();
    let message = failure(&mut call(&[library.to_str().unwrap(), "void f(void)"]), 1);
    assert!(message.contains("is for ELF machine 243"), "{message}");
}

pub fn target(architecture: &str) -> Target {
    format!("{architecture}-linux-gnu").parse().unwrap()
}

/// Installs a target's helper with the command that its absence prints, and gives the folder for that.
pub fn install_helper(target: Target) -> PathBuf {
    static INSTALLED: LazyLock<Mutex<HashMap<Target, PathBuf>>> = LazyLock::new(Mutex::default);
    let install = || {
        let _ = fs::remove_dir_all(data_home().join("thunkit").join(target.triple()));
        let message = failure(&mut call(&["--target", target.triple(), "c", "int getpid(void)"]), 1);
        assert!(message.contains(&format!("no helper for {target} is installed")), "{message}");
        let mut shell = Command::new("sh");
        shell.args(["-c", message.lines().last().unwrap()]).current_dir(env!("CARGO_TARGET_TMPDIR"));
        // These only make it quicker.
        shell.envs([("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"), ("CARGO_PROFILE_RELEASE_LTO", "off")]);
        shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("helpers")).succeeds();
        data_home()
    };
    INSTALLED.lock().unwrap().entry(target).or_insert_with(install).clone()
}

fn open(target: Target, name: impl AsRef<std::ffi::OsStr>) -> Library {
    let helper = install_helper(target).join("thunkit").join(target.triple()).join("bin/thunkit-helper");
    let options = Options::new().helper(helper);
    let is_path = Path::new(&name).is_absolute();
    let library = if is_path { options } else { options.target(target) }.open(name).unwrap();
    assert_eq!(library.target(), target);
    library
}

fn value(library: &Library, declaration: &str, arguments: &[Value]) -> Result<Value, Error> {
    unsafe { library.function(declaration)?.call(arguments).map(|reply| reply.value) }
}

const MIXED: &str = "struct mixed { char tag; long count; double weight; void *self; long double ratio; size_t sizes[2]; \
    unsigned bits : 3; };";

/// Gives the library of `layouts.c`.
fn layouts_are_converted(target: Target, size: i32) -> Library {
    let path = scratch(&format!("remote-{target}")).join("liblayouts.so");
    let mut build = Command::new(format!("{}-gcc", target.gcc_triple()));
    build.args(["-O1", "-shared", "-fPIC", "-o"]).arg(&path).arg(source("tests/main/c/layouts.c")).succeeds();
    let library = open(target, &path);
    assert_eq!(call(&[path.to_str().unwrap(), "int size_of_mixed(void)"]).succeeds(), format!("{size}\n"));
    for (words, expected) in CALLS {
        assert_eq!(call(&[&["--target", target.triple()], words].concat()).succeeds(), expected);
    }

    let mixed = |tag: i8, count: i32, real: f64, handle, last: i32, bits: u8| -> Value {
        [
            tag.into(),
            count.into(),
            real.into(),
            handle,
            Quad::from(real).into(),
            [1, last].into(),
            bits.into(),
        ]
        .into()
    };
    let change = format!("{MIXED} struct mixed changed(struct mixed value);");
    let Value::List(changed) = value(&library, &change, &[mixed(1, -5, 1.25, Value::NULL, 2, 3)]).unwrap()
    else {
        panic!()
    };
    let (Value::Pointer(handle), mut itself) = (changed[3].clone(), [0; 4]) else { panic!() };
    library.read(handle, &mut itself).unwrap();
    assert_eq!((changed.into(), itself), (mixed(2, -6, 2.5, handle.into(), 3, 4), [77, 0, 0, 0]));

    let each = library
        .function(&format!("{MIXED} void change_each([in, out] struct mixed values[n], int n);"))
        .unwrap();
    let ty = each.signature().parameters()[0].ty.pointee().unwrap().clone().array(2).unwrap();
    let mut bytes = vec![0; ty.size() as usize];
    Value::from([mixed(1, 0, 0.5, handle.into(), 9, 7), mixed(3, 9, 4.0, Value::NULL, 0, 0)])
        .write(&ty, &mut bytes)
        .unwrap();
    unsafe { each.call(&[bytes.as_mut_ptr().into(), 2.into()]) }.unwrap();
    let expected = [mixed(2, -1, 1.0, handle.into(), 10, 0), mixed(4, 8, 8.0, handle.into(), 1, 1)];
    assert_eq!(Value::read(&ty, &bytes).unwrap(), expected.into());

    let error =
        library.function_from(thunkit::Signature::parse("int size_of_mixed(void)").unwrap()).unwrap_err();
    assert!(error.to_string().contains("a signature for each"), "{error}");
    let message =
        failure(&mut call(&["--target", target.triple(), "c", "int puts(const char *)", "NULL"]), 1);
    assert!(message.contains("`puts` failed: the helper was killed by SIGSEGV"), "{message}");
    library
}

fn qsort_calls_our_comparator(target: Target) {
    extern "C" fn compare(a: &c_long, b: &c_long) -> i32 {
        a.cmp(b) as i32
    }
    let mut numbers: Vec<c_long> = (0..2000).map(|at| at * 7919 % 2000 - 1000).collect();
    let qsort = "void qsort([in, out] long base[n], size_t n, size_t size, int (*)(const long a[1], const long b[1]))";
    let arguments = [
        numbers.as_mut_ptr().into(),
        2000.into(),
        target.pointer_size().into(),
        (compare as *const ()).into(),
    ];
    value(&open(target, "c"), qsort, &arguments).unwrap();
    assert!(numbers.into_iter().eq(-1000..1000));
}

#[test]
#[ignore = "needs qemu-aarch64, and gcc and Rust for AArch64"]
fn aarch64_values_are_converted_and_callbacks_come_back() {
    layouts_are_converted(target("aarch64"), 80);
    qsort_calls_our_comparator(target("aarch64"));
    // The least of AArch64's long doubles is too small for the x87's.
    let (libm, scale) = (open(target("aarch64"), "libm.so.6"), "long double ldexpl(long double, int)");
    let error = value(&libm, scale, &[1.into(), (-16494).into()]).unwrap_err();
    assert!(matches!(&error, Error::Value(error) if error.is_out_of_range()), "{error}");
    assert_eq!(value(&libm, scale, &[3.into(), 2.into()]).unwrap(), Quad::from(12.0).into());
}

#[test]
#[ignore = "needs gcc and Rust for i686"]
fn i386_values_are_converted_and_never_truncated() {
    let library = layouts_are_converted(target("i686"), 44);
    extern "C" fn square(value: c_long) -> c_long {
        value * value
    }
    let through = |number: i64| {
        value(
            &library,
            "long through(long (*f)(long), long n)",
            &[(square as *const ()).into(), number.into()],
        )
    };
    assert_eq!(through(-3).unwrap(), 9.into());
    let message = through(1 << 31).unwrap_err().to_string();
    assert!(message.contains("parameter 2 (`long n`): in the helper: 2147483648 does not fit"), "{message}");
    let message = through(1 << 20).unwrap_err().to_string();
    assert!(message.contains("callback") && message.contains("1099511627776 does not fit"), "{message}");
}

#[test]
#[ignore = "needs gcc and Rust for i686"]
fn i386_qsort_calls_a_64_bit_comparator() {
    qsort_calls_our_comparator(target("i686"));
}

#[test]
#[ignore = "needs lib32z1, and gcc and Rust for i686"]
fn i386_zlib_round_trips_a_megabyte() {
    let (zlib, mut rng) = (open(target("i686"), "/usr/lib32/libz.so.1"), fastrand::Rng::with_seed(1));
    let run = |name: &str, from: &[u8]| {
        let declaration = format!(
            "int {name}([out] unsigned char dest[destLen], [in, out] unsigned long *destLen, \
             const unsigned char source[sourceLen], unsigned long sourceLen);"
        );
        let (mut to, mut len) = (vec![0; 2 << 20], (2 << 20) as c_ulong);
        let arguments =
            [to.as_mut_ptr().into(), (&raw mut len).into(), from.as_ptr().into(), from.len().into()];
        assert_eq!(value(&zlib, &declaration, &arguments).unwrap(), 0.into());
        to.truncate(len as usize);
        to
    };
    let original: Vec<_> = (0..1 << 20).map(|_| rng.u8(b'a'..b'e')).collect();
    let compressed = run("compress", &original);
    assert!(compressed.len() < 1 << 19 && run("uncompress", &compressed) == original);
    assert!(call(&["/usr/lib32/libz.so.1", "const char *zlibVersion(void)"]).succeeds().starts_with("1."));
}
