//! Times imports, stubs, reloads and overlays: `cargo bench --bench link`.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::support::{Run, compiler, scratch, thunkit};
use common::timing::{NONE, race_of, summary};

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

fn five_thousand_exports(folder: &Path) {
    let code: String = (0..5000).map(|index| format!("int f{index}(void) {{ return {index}; }}\n")).collect();
    let many = library(folder, "many", &code);
    let (mut command, archive) = stubs(&many);
    let [making] = race_of(
        1,
        20,
        [&mut |_| {
            let _ = fs::remove_file(&archive);
            command.succeeds();
        }],
    );
    summary("Link", "stubs for 5,000 exports", "command", [NONE, making, NONE], "");
    println!("\nStubs for 5,000 exports take {:.1} ms.\n", making / 1e6);
    println!("| A program that calls one | Bytes | Run, ms |\n|---|---|---|");
    fs::write(folder.join("main.c"), "int f0(void); int main(void) { return f0(); }").unwrap();
    for (name, input) in [("linked normally", &many), ("through stubs", &archive)] {
        compiler("cc").args(["-O2", "-s", "main.c", input, "-o", "main"]).current_dir(folder).succeeds();
        let [run] = race_of(
            1,
            200,
            [&mut |_| assert!(Command::new(folder.join("main")).status().unwrap().success())],
        );
        println!("| {name} | {} | {:.2} |", fs::metadata(folder.join("main")).unwrap().len(), run / 1e6);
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
    common::run(&mut program, 10);
    five_thousand_exports(&folder);
}
