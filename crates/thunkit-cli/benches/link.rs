//! Times imports, stubs, reloads and overlays: `cargo bench --bench link`.

#[allow(dead_code, reason = "it has no libffi to compare with")]
mod common;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use common::support::{Run, compiler, scratch, thunkit};

const HOOKS: &str = "void thunkit_module_save(void *write, void *sink) {}
    _Bool thunkit_module_restore(void *state, unsigned long size) { return 1; }";

fn library(folder: &Path, name: &str, code: &str) -> String {
    let (source, library) = (folder.join(format!("{name}.c")), folder.join(format!("lib{name}.so")));
    fs::write(&source, code).unwrap();
    compiler("cc")
        .args(["-O2", "-falign-functions=64", "-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(source)
        .succeeds();
    library.into_os_string().into_string().unwrap()
}

fn stubs(library: &str) -> (Command, String) {
    let (mut command, archive) = (thunkit(), format!("{library}.a"));
    command.args(["stubs", library, "--load", library, "-o", &archive]);
    (command, archive)
}

fn best_milliseconds(rounds: usize, mut work: impl FnMut()) -> f64 {
    let time = |_| (Instant::now(), work()).0.elapsed().as_secs_f64() * 1e3;
    (0..rounds).map(time).fold(f64::MAX, f64::min)
}

fn five_thousand_exports(folder: &Path) {
    let code: String = (0..5000).map(|index| format!("int f{index}(void) {{ return {index}; }}\n")).collect();
    let many = library(folder, "many", &code);
    let (mut command, archive) = stubs(&many);
    let making = best_milliseconds(20, || {
        let _ = fs::remove_file(&archive);
        command.succeeds();
    });
    println!("\nStubs for 5,000 exports take {making:.1} ms.\n");
    println!("| A program that calls one | Bytes | Run, ms |\n|---|---|---|");
    fs::write(folder.join("main.c"), "int f0(void); int main(void) { return f0(); }").unwrap();
    for (name, input) in [("linked normally", &many), ("through stubs", &archive)] {
        compiler("cc").args(["-O2", "-s", "main.c", input, "-o", "main"]).current_dir(folder).succeeds();
        let run =
            best_milliseconds(200, || assert!(Command::new(folder.join("main")).status().unwrap().success()));
        println!("| {name} | {} | {run:.2} |", fs::metadata(folder.join("main")).unwrap().len());
    }
}

fn main() {
    let folder = scratch("link-libraries");
    let adder = |name: &str, more: &str| {
        library(&folder, name, &format!("int {name}(int a, int b) {{ return a + b; }} {more}"))
    };
    let (mut command, archive) = stubs(&adder("stubbed", ""));
    command.succeeds();
    let mut program = common::program("link", &["-fplt", &adder("linked", ""), &archive, "-lthunkit"]);
    program.args([adder("plain", ""), adder("hooked", HOOKS), adder("overlaid", "")]);
    assert!(program.status().unwrap().success());
    five_thousand_exports(&folder);
}
