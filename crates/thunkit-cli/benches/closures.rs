//! Times bound C functions and nested functions: `cargo bench --bench closures`.

mod common;

use common::support::{Run, compiler, gcc15, scratch, source};

fn main() {
    let folder = scratch("nested");
    let kinds: [(_, &[_]); _] = [
        ("stack", &["-Wl,-z,execstack"]),
        ("libgcc", &["-ftrampoline-impl=heap", "-static-libgcc", "-Wl,--exclude-libs,ALL"]),
        ("ours", &["-ftrampoline-impl=heap", "-lthunkit"]),
    ];
    let libraries = kinds.map(|(kind, flags)| {
        let (library, mut build) = (folder.join(format!("lib{kind}.so")), compiler(&gcc15("gcc")));
        build.args(["-O2", "-fPIC", "-shared", &format!("-DNAME(name)={kind}_##name")]);
        build.arg(source("benches/c/nested.c")).args(flags).arg("-o").arg(&library).succeeds();
        library.into_os_string().into_string().unwrap()
    });
    let libraries: Vec<_> = libraries.iter().map(String::as_str).chain(["-lthunkit"]).collect();
    common::run(common::program("closures", &libraries).arg(common::libffi()), 5);
}
