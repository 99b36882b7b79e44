//! `thunkit explain`. The snapshots also pin the plans and the generated code.

use insta::assert_snapshot;

use crate::support::{Run, thunkit};

fn explain(words: &[&str]) -> String {
    thunkit().args(["explain", "--target", "x86_64-linux-gnu"]).args(words).succeeds()
}

/// Figure 3.5 of the AMD64 psABI. Its figure 3.6 has the answer.
#[test]
fn the_abi_documents_own_example() {
    let text = "typedef struct { int a, b; double d; } structparm; void func(int e, int f, structparm s, int g, int h, \
        long double ld, double m, __m256 y, __m512 z, double n, int i, int j, int k);";
    let json: serde_json::Value = serde_json::from_str(&explain(&["--json", text])).unwrap();
    let pieces = json["arguments"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|argument| argument["pieces"].as_array().unwrap());
    let locations: Vec<_> = pieces.map(|piece| piece["location"].as_str().unwrap()).collect();
    assert_eq!(
        locations.join(" "),
        "rdi rsi rdx xmm0 rcx r8 stack+0 xmm1 ymm2 zmm3 xmm4 r9 stack+16 stack+24"
    );
}

#[test]
fn layouts_locations_and_the_stack() {
    let types = "struct item { char c; double d; unsigned a : 3, b : 7; }; typedef struct { float x, y; int n; } vec;";
    assert_snapshot!(explain(&[
        &format!("{types} struct item f(vec v, struct item i, long double x, const char *, ...)"),
        "char",
        "float"
    ]));
}

#[test]
fn another_convention() {
    assert_snapshot!(explain(&[
        "--convention",
        "win64",
        "struct s { char c[3]; }; struct s f(double b, struct s c, float d, int e, ...)"
    ]));
}

#[test]
fn generated_code() {
    assert_snapshot!(explain(&[
        "--asm",
        "struct s { char c[11]; }; struct s f(struct s, short, _Float16, __m256, __m512)"
    ]));
}

#[test]
fn json() {
    assert_snapshot!(explain(&["--json", "union u { double d; char c; }; int f(union u value)"]));
}

#[test]
fn types_alone() {
    assert_snapshot!(explain(&[
        "typedef long ticks; enum __attribute__((packed)) mode { OFF }; struct s { enum mode m; struct { short a; }; ticks t[]; };"
    ]));
    assert!(
        explain(&["--header", "time.h", "struct timespec"])
            .contains("struct timespec: 16 bytes, aligned to 8")
    );
}

#[test]
fn faults_are_named() {
    for (words, cause) in [
        (["--target", "vax", "int f()"], "x86_64-unknown-linux-gnu"),
        (["--convention", "pascal", "int f()"], "win64"),
        (["--asm", "--json", "thing f()"], "`thing`"),
    ] {
        let output = thunkit().arg("explain").args(words).finishes();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
    }
}

#[test]
fn other_targets() {
    let text =
        "struct v { float x, y, z; }; long double f(struct v, char, __int128, struct { long a[3]; }, ...)";
    let targets = ["aarch64-linux", "arm64-apple-darwin", "x86_64-pc-windows-msvc"];
    assert_snapshot!(
        targets
            .map(|target| thunkit().args(["explain", "--target", target, text, "double"]).succeeds())
            .join("\n")
    );
}

#[test]
fn adapters() {
    let prototype = "long f(int a, double b, struct { long x, y; } c, char d)";
    let explained = [
        explain(&["--to", "win64", prototype]),
        explain(&["--convention", "win64", "--to", "sysv64", "int f(void *a, void *b)"]),
        explain(&["--to", "arguments: rsi rdi; result: rax", "--asm", "int f(int a, int b)"]),
        explain(&["--calls", "float g([reference] double x)", "--json", "double f(int x)"]),
    ];
    assert_snapshot!(explained.join("\n"));
}

/// The answers are those of clang 19's code for `i686-pc-windows-msvc`.
#[test]
fn the_conventions_of_32_bit_microsoft() {
    let cases = [
        ("struct { int a, b; } f(int)", "f: stack+0 -> eax edx, frees 0"),
        ("struct { float x; } f(int)", "f: stack+0 -> eax, frees 0"),
        ("struct { char c[3], d; } f(int)", "f: stack+4 -> stack+0, frees 0"),
        ("RECT __fastcall f(int, int, int)", "@f@12: ecx edx stack+4 -> stack+0, frees 8"),
        (
            "void __fastcall f(COORD, long long, char, int, int)",
            "@f@24: stack+0 stack+4 ecx edx stack+12 -> , frees 16",
        ),
        ("RECT __thiscall f(void *, int)", "f: ecx stack+4 -> stack+0, frees 8"),
        (
            "struct s { char c; double d; }; RECT WINAPI f(struct s, short)",
            "_f@20: stack+4 stack+20 -> stack+0, frees 24",
        ),
    ];
    for (declaration, expected) in cases {
        let text =
            thunkit().args(["explain", "--json", "--target", "i686-windows-msvc", declaration]).succeeds();
        let json: serde_json::Value = serde_json::from_str(&text).unwrap();
        let places = |values: &[serde_json::Value]| {
            let pieces = values.iter().flat_map(|value| value["pieces"].as_array().unwrap());
            pieces.map(|piece| piece["location"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        let (arguments, result) =
            (places(json["arguments"].as_array().unwrap()), places(&[json["result"].clone()]));
        let (symbol, freed) = (json["symbol"].as_str().unwrap(), json["callee_frees"].as_u64().unwrap_or(0));
        assert_eq!(format!("{symbol}: {arguments} -> {result}, frees {freed}"), expected);
    }
}
