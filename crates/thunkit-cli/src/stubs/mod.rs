//! `thunkit stubs`: a static archive that stands in for a shared library.
//!
//! Each function is a member of its own, so a program gets only the stubs that it calls. A stub jumps through a
//! word that starts as zero, and all its other addresses are relative, so the loader has nothing to relocate.
//!
//! ```text
//! a function's member:   the stub | the distance to its word | to its library | to its version | name | version
//! the library's member:  its handle | how many calls are opening it | its name
//! the binder's member:   x86_64.s or aarch64.s, assembled
//! ```

mod archive;
mod exports;
mod members;
mod relocatable;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};

use crate::files;

pub const HELP: &str = "Example:
  thunkit stubs /usr/lib/x86_64-linux-gnu/libz.so.1 -o libz-lazy.a
  cc main.c libz-lazy.a";

#[derive(Args)]
pub struct Options {
    /// The path of an ELF shared library for x86-64 or AArch64
    #[arg(value_hint = ValueHint::FilePath)]
    library: PathBuf,
    /// The archive to write
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// The name or path that the program is to load [default: the library's soname, or else its file name]
    #[arg(long, value_name = "NAME")]
    load: Option<OsString>,
}

pub fn stubs(options: &Options) -> Result<()> {
    let Options { library: path, output, load } = options;
    let unreadable = || format!("cannot read {}", path.display());
    ensure!(fs::metadata(path).with_context(unreadable)?.is_file(), "{} is not a file", path.display());
    ensure!(fs::canonicalize(output).ok() != fs::canonicalize(path).ok(), "the output is the library itself");
    let bytes = fs::read(path).with_context(unreadable)?;
    let library =
        exports::read(&bytes).with_context(|| format!("cannot make stubs for {}", path.display()))?;
    let file_name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let name = load.as_ref().map(|name| name.as_encoded_bytes()).or(library.soname).unwrap_or(file_name);
    ensure!(!name.is_empty(), "the name to load is empty");
    files::write(output, &members::archive(&library, name)?, 0o644)?;

    for (why, symbols) in
        [("these data symbols", library.data), ("these, which the stubs need", library.needed)]
    {
        let mut names: Vec<_> = symbols.iter().map(|name| name.escape_ascii().to_string()).collect();
        names.sort();
        if !names.is_empty() {
            eprintln!("thunkit: no stub can stand in for {why}: {}", names.join(" "));
        }
    }
    Ok(())
}
