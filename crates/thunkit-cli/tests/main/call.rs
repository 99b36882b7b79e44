//! `thunkit call`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Run, compiler, scratch, source, thunkit};

static CALLEES: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = scratch("call").join("libcallees.so.3");
    compiler("cc")
        .args(["-shared", "-fPIC", "-w", "-o"])
        .arg(&library)
        .arg(source("tests/main/c/callees.c"))
        .succeeds();
    library
});

const TYPES: &str = "struct point { int x, y; }; enum colour { RED = 1, GREEN = 2, BLUE = 4 }; struct shape { char name[4]; \
    struct point corners[2]; union { float weight; int tag; }; unsigned open : 1; const char *note; };";

fn call(words: &[&str]) -> Command {
    let mut command = thunkit();
    command.arg("call").args(words).env("LD_LIBRARY_PATH", CALLEES.parent().unwrap());
    command
}

#[track_caller]
fn prints(words: &[&str], expected: &str) {
    assert_eq!(call(words).succeeds().trim_end(), expected, "{words:?}");
}

#[track_caller]
fn fails(words: &[&str], status: i32, parts: &[&str]) {
    let output = call(words).finishes();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(status), &b""[..]), "{words:?}: {message}");
    assert!(parts.iter().all(|part| message.contains(part)), "{words:?}: {message}");
}

fn echo(name: &str, ty: &str) -> String {
    format!("{TYPES} {ty} echo_{name}({ty} value)")
}

#[test]
fn the_readmes_first_command() {
    for library in ["libm.so.6", "m"] {
        prints(&[library, "double hypot(double x, double y);", "3", "4"], "5");
    }
    prints(&[CALLEES.to_str().unwrap(), "void nothing(void)"], "");
}

#[test]
fn numbers_are_written_as_in_c_and_printed_exactly() {
    for (name, ty, pairs) in [
        (
            "int",
            "int",
            &[
                ("-42", "-42"),
                ("0x7fffffff", "2147483647"),
                ("-0x10", "-16"),
                ("010", "8"),
                ("0b11", "3"),
                ("'a'", "97"),
                ("'\\n'", "10"),
                ("1'000L", "1000"),
            ][..],
        ),
        ("i8", "int8_t", &[("-128", "-128")]),
        ("u64", "uint64_t", &[("18446744073709551615", "18446744073709551615")]),
        (
            "i128",
            "__int128",
            &[("-170141183460469231731687303715884105728", "-170141183460469231731687303715884105728")],
        ),
        ("bool", "bool", &[("true", "true"), ("0", "false")]),
        ("colour", "enum colour", &[("RED | BLUE", "5"), ("2", "2")]),
        ("half", "_Float16", &[("0.1", "0.1"), ("65504", "65500")]),
        ("float", "float", &[("0.1", "0.1"), ("16777217", "16777216"), ("1e-45", "1e-45")]),
        (
            "double",
            "double",
            &[
                ("-1.5e3", "-1500"),
                ("0x1.8p1", "3"),
                (".5", "0.5"),
                ("0.1f", "0.10000000149011612"),
                ("1e300", "1e300"),
                ("-0.0", "-0"),
                ("-inf", "-inf"),
                ("NAN", "nan"),
                ("0.00001", "0.00001"),
            ],
        ),
        ("long", "long double", &[("1.0000000000000000001", "1.0000000000000000001"), ("1e4000", "1e4000")]),
        (
            "quad",
            "_Float128",
            &[("3.141592653589793238462643383279503", "3.141592653589793238462643383279503")],
        ),
        (
            "complex",
            "double complex",
            &[
                ("-2", "-2+0i"),
                ("1e-3-2.5i", "0.001-2.5i"),
                ("3 + 4*I", "3+4i"),
                ("-i", "0-1i"),
                ("{1, 2}", "1+2i"),
                ("{\"im\": 2}", "0+2i"),
                ("inf", "inf+0i"),
            ],
        ),
        (
            "four",
            if *crate::support::TARGET == thunkit::Target::Aarch64Linux { "float32x4_t" } else { "__m128" },
            &[("{1, 2.5}", "{1, 2.5, 0, 0}")],
        ),
    ] {
        pairs.iter().for_each(|(given, printed)| prints(&["callees", &echo(name, ty), given], printed));
    }
}

#[test]
fn a_number_that_does_not_fit_is_an_error() {
    for (ty, given, words) in [
        ("int8_t", "128", "128 does not fit in `int8_t`, which holds -128 to 127"),
        ("unsigned", "-1", "-1 does not fit"),
        ("int", "0xffffffff", "does not fit"),
        ("long", &"9".repeat(60), "does not fit"),
        ("bool", "2", "does not fit"),
        ("int", "1.5", "`1.5` is not an integer"),
        ("int", "08", "not an integer"),
        ("int", "", "expected a value"),
        ("enum colour", "GREN", "did you mean `GREEN`?"),
        ("float", "1e39", "1e39 does not fit in `float`"),
        ("double", "1e-999", "does not fit"),
        ("double", "1,5", "unexpected `,5`"),
        ("double", "1.5.2", "not a number"),
    ] {
        fails(&["callees", &echo("int", ty), given], 2, &["parameter 1 (`", words]);
    }
}

#[test]
fn text_goes_to_any_char_pointer() {
    for (ty, given, length) in [
        ("char", "{1, 2}", "6"),
        ("char", "-5", "2"),
        ("char", "\"é\"", "4"),
        ("char", "", "0"),
        ("char", "\\NULL", "4"),
        ("char", "\\\\NULL", "5"),
        ("unsigned char", "65", "2"),
        ("uint8_t", "{65, 66, 0}", "2"),
        ("signed char", "{\"{a}\"}", "3"),
        ("void", "text", "4"),
    ] {
        prints(&["c", &format!("size_t strlen(const {ty} *)"), given], length);
    }
    prints(&["c", "size_t strlen(const char *)", "--", "--json"], "6");
    prints(&["c", "wchar_t *wcschr(const wchar_t *, wchar_t)", "año", "'ñ'"], "ño");
    prints(&["c", "char *strchr(const char *, int)", "abc", "'z'"], "NULL");
    assert_eq!(
        call(&["--json", "c", "char *strdup(const char *)"]).arg(OsStr::from_bytes(b"a\xff")).succeeds(),
        "{\"result\":[97,255],\"out\":{},\"errno\":0}\n"
    );
    for (ty, given, printed) in [
        ("void *", "NULL", "NULL"),
        ("void *", "0x10", "0x10"),
        ("struct unknown *", "16", "0x10"),
        ("int *", "NULL", "NULL"),
    ] {
        prints(&["callees", &echo("pointer", ty), given], printed);
    }
    fails(&["c", "int fclose(FILE *)", "file.txt"], 2, &["not NULL or an address"]);
}

#[test]
fn structs_take_initialisers_or_json() {
    let shape = echo("shape", "struct shape");
    let printed = r#"{.name = "box", .corners = {{.x = 1, .y = 2}, {.x = 0, .y = 4}}, .weight = 0, .tag = 0, .open = 1, .note = "a\n\"b\""}"#;
    for given in [
        r#"{"box", {{1, 2}, {0, 4}}, {0}, 1, "a\n\"b\""}"#,
        r#"{"box", 1, 2, 0, 4, 0, true, "a\12" "\"b\"", /* done */ }"#,
        r#"{.corners[1].y = 4, .tag = 0, 1, "a\n\"b\"", .corners[0] = {1, 2}, .name = {'b', 'o', 'x'}}"#,
        r#"{"note": "a\u000a\"b\"", "name": "box", "corners": [[1, 2], {"y": 4}], "open": true}"#,
        printed,
    ] {
        prints(&["callees", &shape, given], printed);
    }
    let json = r#"{"result":{"name":"full","corners":[{"x":0,"y":0},{"x":0,"y":0}],"weight":1.0,"tag":1065353216,"open":0,"note":null},"out":{},"errno":0}"#;
    prints(&["--json", "callees", &shape, "{\"full\", .weight = 1}"], json);
    for (given, words) in [
        ("{.nmae = \"\"}", "did you mean `name`?"),
        ("{\"too long\"}", "too long for `char [4]`"),
        ("{.open = 2}", "field `open`: 2 does not fit in 1 bits"),
        ("{.corners[2] = {}}", "no element 2"),
        ("{.corners = {1, 2, 3, 4, 5}}", "too many values"),
        ("{1, 2", "`}` is missing"),
        ("5", "takes a list"),
        (&"[".repeat(100_000), "nested more than 100"),
    ] {
        fails(&["callees", &shape, given], 2, &[words]);
    }
}

#[test]
fn pointers_take_a_value_or_a_list() {
    let second = "struct node { int value; struct node *next; }; int second(struct node *list)";
    prints(&["callees", second, "{1, {2, NULL}}"], "2");
    let sum = format!("{TYPES} int sum_points(const struct point *, int)");
    for (given, count, total) in
        [("{1, 2}", "1", "3"), ("{{1, 2}, {3, 4}}", "2", "10"), ("[{\"x\": 1}, {\"y\": 5}]", "2", "6")]
    {
        prints(&["callees", &sum, given, count], total);
    }
    prints(&["callees", "int sum_points(const int *, int)", "[1, 2, 3, 4]", "2"], "10");
    prints(&["callees", "int total_length(char **)", "{\"ab\", \"cde\", NULL}"], "5");
    prints(
        &["c", "char *asctime(const struct tm *)", "{.tm_year = 100, .tm_mday = 2}"],
        "Sun Jan  2 00:00:00 2000",
    );
    let sort = "void qsort([in, out] char names[.count][2], size_t count, size_t size, int (*)(const void *, const void *))";
    prints(&["c", sort, "{\"c\", \"a\", \"b\"}", "3", "2", "strcmp"], "names = {\"a\", \"b\", \"c\"}");
}

#[test]
fn out_parameters_are_printed() {
    prints(&["m", "double frexp(double x, [out] int *exponent)", "8"], "0.5\nexponent = 4");
    for (declaration, words, out) in [
        ("long strtol(const char *, [out] char **end, int)", &["12ab", "10"][..], r#"12,"out":{"end":"ab"}"#),
        ("void strcpy([out] char buf[64], const char *)", &["hi"], r#"null,"out":{"buf":"hi"}"#),
        ("void strcat([in, out] char buf[8], const char *)", &["ab", "cd"], r#"null,"out":{"buf":"abcd"}"#),
        ("void memset([out] void s[.n], int, size_t n)", &["7", "3"], r#"null,"out":{"s":[7,7,7]}"#),
        (
            "void memset([in, out] short *, int, size_t)",
            &["{-1, -1}", "0", "2"],
            r#"null,"out":{"arg1":[0,-1]}"#,
        ),
        ("void memset([in, out] int *n, int, size_t)", &["-1", "0", "1"], r#"null,"out":{"n":-256}"#),
        ("void memset([out] div_t *d, int, size_t)", &["1", "1"], r#"null,"out":{"d":{"quot":1,"rem":0}}"#),
    ] {
        prints(
            &[&["--json", "c", declaration], words].concat(),
            &format!("{{\"result\":{out},\"errno\":0}}"),
        );
    }
    for buffer in ["char *buf", "void *buf", "unsigned char buf[]", "char buf[.unknown]"] {
        fails(
            &["c", &format!("void strcpy([out] {buffer}, const char *)"), "hi"],
            2,
            &["needs a size", "buf[64]"],
        );
    }
    fails(&["c", "int stat(const char *, [out] struct stat *)", "/"], 2, &["--header"]);
    fails(&["c", "void strcat([in, out] char buf[2], const char *)", "abc", ""], 2, &["room for 2"]);
}

#[test]
fn variadic_arguments_are_typed_as_in_c() {
    let words = [
        "%d %ld %u %c %.1f %.1Lf %s %s %s %s %p %hhd|",
        "-1",
        "4294967296",
        "3u",
        "'x'",
        "1.5f",
        "2.5L",
        "nan",
        "(char *)12",
        "(word)",
        "1 ",
        "NULL",
        "(char)65",
    ];
    let printed = "-1 4294967296 3 x 1.5 2.5 nan 12 (word) 1  (nil) 65|52";
    prints(&[&["c", "int printf(const char *, ...)"], &words[..]].concat(), printed);
    prints(&[&["c", "int vfprintf(FILE *, const char *, va_list)", "stdout"], &words[..]].concat(), printed);
    prints(&["callees", &format!("{TYPES} int from_struct(int, ...)"), "0", "(struct point){1, 9}"], "9");
    fails(&["c", "int printf(const char *, ...)", "%d", "(char)300"], 2, &["argument 2", "does not fit"]);
    fails(&["c", "int printf(const char *, ...)"], 2, &["at least 1 argument, but got 0"]);
}

#[test]
fn json_has_every_kind_of_value_and_errno() {
    for (name, ty, given, printed) in [
        ("double", "double", "-0.0", "-0.0"),
        ("double", "double", "nan", "\"nan\""),
        ("long", "long double", "1e4000", "1e+4000"),
        ("i128", "__int128", "0x7fffffffffffffffffffffffffffffff", "170141183460469231731687303715884105727"),
        ("complex", "double complex", "1+2i", r#"{"re":1.0,"im":2.0}"#),
        ("pointer", "void *", "255", "\"0xff\""),
    ] {
        prints(
            &["--json", "callees", &echo(name, ty), given],
            &format!("{{\"result\":{printed},\"out\":{{}},\"errno\":0}}"),
        );
    }
    prints(&["--json", "c", "int close(int)", "-1"], r#"{"result":-1,"out":{},"errno":9}"#);
    assert!(
        call(&["c", "int close(int)", "-1"]).finishes().stderr.starts_with(b"errno: Bad file descriptor")
    );
}

#[test]
fn a_header_makes_a_name_enough() {
    prints(&["--header", "fcntl.h", "c", "int abs(int)", "S_IRUSR | S_IWUSR"], "384");
    prints(&["--header", "stdlib.h", "c", "div", "17", "5"], "{.quot = 3, .rem = 2}");
    prints(&["--header", "string.h", "-D_GNU_SOURCE", "c", "strchrnul", "abc", "'b'"], "bc");
    let stat = call(&[
        "--json",
        "--header",
        "sys/stat.h",
        "c",
        "int stat(const char *, [out] struct stat *s)",
        "/dev/null",
    ])
    .succeeds();
    assert!(stat.contains("\"st_mode\":8630"), "{stat}");
    let folder = scratch("call-header");
    fs::write(folder.join("own.h"), "TYPE twice(TYPE) __asm__(\"echo_int\");").unwrap();
    prints(
        &["--header", "own.h", "-I", folder.to_str().unwrap(), "-D", "TYPE=int", "callees", "twice", "-3"],
        "-3",
    );
    fails(&["--header", "string.h", "c", "strlne", ""], 2, &["did you mean `strlen`?"]);
    fails(&["--header", "no_such.h", "c", "f"], 1, &["no_such.h"]);
}

#[test]
fn faults_go_to_standard_error() {
    fails(&["calees", "void nothing(void)"], 1, &["did you mean `libcallees.so.3`?"]);
    fails(&["m", "double hypto(double, double)", "3", "4"], 1, &["did you mean `hypot`?"]);
    fails(&["m", "dobule cos(double)", "0"], 2, &["^^^^^^", "did you mean `double`?"]);
    fails(&["m", "double cos(double)", "0", "1"], 2, &["takes 1 argument, but got 2"]);
    fails(&["c", "size_t strlen(const char *)", "NULL"], 1, &["`strlen` crashed with SIGSEGV", "at 0x0"]);
    fails(&["--json", "c", "void abort(void)"], 1, &["SIGABRT"]);
    fails(&["callees", "int recurse(int)", "0"], 1, &["SIGSEGV"]);
    fails(&["c", "void strcpy([out] char buf[4], const char *)", "too long"], 1, &["SIGSEGV"]);
    fails(&["c", "char *abs(int)", "5"], 1, &["does not lead to a string", "SIGSEGV"]);
}
