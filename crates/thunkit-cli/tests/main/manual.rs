//! The manual's programs in C. Those in Rust are doctests of the crate `thunkit`.

use std::fs;

use crate::support::{Run, compiler, program, scratch, source};

/// The first block of a language in a page.
pub fn first_block(page: &str, language: &str) -> String {
    let text = fs::read_to_string(source("../../docs").join(page)).unwrap();
    text.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn each_program_prints_what_its_comment_says() {
    let folder = scratch("manual-programs");
    for page in ["calls", "closures", "adapters", "tail-calls", "lazy", "objects", "remote"] {
        let code = first_block(&format!("{page}.md"), "c");
        fs::write(folder.join("example.c"), &code).unwrap();
        let flags = ["-Wall", "-Werror", "example.c", "-lthunkit", "-o", "example"];
        compiler("cc").args(flags).current_dir(&folder).succeeds();
        let printed = program(folder.join("example")).succeeds();
        assert!(code.contains(&format!("/* {} */", printed.trim_end())), "{page}: {printed}");
    }
}
