//! Times `thunkit.h`, `thunkit call` and reading headers: `cargo bench --bench declarations`.

mod common;

use std::fs;
use std::process::Command;

use common::support::{Run, scratch, thunkit};
use common::timing::{NONE, at_least, race_of, summary};
use thunkit::{Declarations, Header, Target};

fn main() {
    common::run(common::program("declarations", &["-lthunkit"]).arg(common::libffi()), 2);
    whole_processes();
    headers();
}

fn whole_processes() {
    let python = |script: &str| Command::new("/usr/bin/python3").args(["-c", script]).succeeds();
    let cosine = |option: Option<&str>| {
        thunkit().arg("call").args(option).args(["libm.so.6", "double cos(double)", "0"]).succeeds()
    };
    let script =
        "import ctypes as c; f = c.CDLL('libm.so.6').cos; f.restype = c.c_double; print(f(c.c_double(0)))";
    let [floor, local, isolated, explained, theirs, under_run] = race_of(
        1,
        100,
        [
            &mut |_| assert_eq!(Command::new("/bin/echo").arg("1").succeeds(), "1\n"),
            &mut |_| assert_eq!(cosine(None), "1\n"),
            &mut |_| assert_eq!(cosine(Some("--isolate")), "1\n"),
            &mut |_| assert!(thunkit().args(["explain", "double cos(double)"]).succeeds().contains("xmm0")),
            &mut |_| assert_eq!(python(script), "1.0\n"),
            &mut |_| {
                assert_eq!(
                    thunkit().args(["run", "--", "/usr/bin/python3", "-c", script]).succeeds(),
                    "1.0\n"
                )
            },
        ],
    );
    summary("Call", "a whole process", "command", [floor, local, theirs], "Python with ctypes");
    summary("Call", "starting Python under `run`", "command", [theirs, under_run, NONE], "");
    summary("Remote", "a whole process", "command", [floor, isolated, NONE], "");
    summary("Declaration", "`explain`, a whole process", "command", [floor, explained, NONE], "");
    at_least("`thunkit call`, beside Python with ctypes", theirs / local, 5.0);
}

fn headers() {
    let names = [
        "stdlib.h",
        "string.h",
        "math.h",
        "unistd.h",
        "pthread.h",
        "signal.h",
        "sys/socket.h",
        "netdb.h",
        "wchar.h",
    ];
    let text = names
        .into_iter()
        .fold(Header::new("stdio.h"), Header::then)
        .define("_GNU_SOURCE")
        .preprocess(Target::HOST)
        .unwrap();
    let [once, tenfold] = [1, 10].map(|copies| {
        let text: String = (0..copies).map(|copy| renamed(&text, copy)).collect();
        let file = scratch("headers").join("header.i");
        fs::write(&file, &text).unwrap();
        let functions =
            || Declarations::new(Target::HOST).add_preprocessed(&text).unwrap().function_names().count();
        let [ours, gcc] = race_of(
            1,
            20,
            [&mut |_| assert!(functions() > 2000 * copies), &mut |_| {
                Command::new("gcc").args(["-fsyntax-only", "-w"]).arg(&file).succeeds();
            }],
        );
        let work = format!("{} KB of headers", text.len() / 1000);
        summary("Declaration", &work, "Rust", [NONE, ours, gcc], "`gcc -fsyntax-only`");
        at_least(&format!("reading {work}, beside gcc"), gcc / ours, 2.0);
        ours
    });
    println!("| ten times the headers, over the time for one | {:.1}× | linear | |", tenfold / once);
}

/// A copy of a header in which every name that it declares is new.
fn renamed(text: &str, copy: usize) -> String {
    const KEYWORDS: &str = "auto char const double enum extern float inline int long register return short signed sizeof static \
        struct typedef union unsigned void volatile __restrict __inline _Complex";
    let is_kept = |word: &str| {
        let is_attribute = word.starts_with("__") && word.ends_with("__");
        let is_name = word.starts_with(|first: char| first == '_' || first.is_ascii_alphabetic());
        !is_name
            || is_attribute
            || word.starts_with("_Float")
            || word.starts_with("__builtin")
            || KEYWORDS.split_whitespace().any(|keyword| keyword == word)
    };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let parts = lines
        .flat_map(|line| line.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_').chain(["\n"]));
    let rename = |part: &str| {
        let word = part.trim_end_matches(|it: char| !it.is_alphanumeric() && it != '_');
        if copy == 0 || is_kept(word) {
            part.to_owned()
        } else {
            format!("{word}_{copy}{}", &part[word.len()..])
        }
    };
    parts.map(rename).collect()
}
