//! Builds the examples' libraries with the C compiler.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

pub fn compile(code: &str, library: &Path) -> Result<(), Box<dyn Error>> {
    let source = library.with_extension("c");
    fs::write(&source, code)?;
    let mut cc = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    let status = cc.args(["-shared", "-fPIC", "-o"]).arg(library).arg(source).status()?;
    if status.success() { Ok(()) } else { Err(format!("{cc:?} failed").into()) }
}
