//! The options that `call` and `explain` share: where a declaration comes from.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use thunkit::object::{Abi, Class};
use thunkit::{Declarations, Header, Signature, Target};

#[derive(Args)]
pub struct Headers {
    /// Take declarations from a header: a path, or a name on the include path. A function's name is then enough
    #[arg(long, value_hint = ValueHint::FilePath)]
    header: Vec<PathBuf>,
    /// Add a folder to the include path
    #[arg(short = 'I', value_name = "DIR", requires = "header", value_hint = ValueHint::DirPath)]
    include: Vec<PathBuf>,
    /// Define a macro for the header
    #[arg(short = 'D', value_name = "NAME[=VALUE]", requires = "header")]
    define: Vec<String>,
}

/// A DECLARATION, and all that it may refer to.
pub struct Declared {
    pub declarations: Declarations,
    /// The name of something in the header, if DECLARATION was only that.
    pub name: Option<String>,
    /// The C++ classes that it defines.
    pub classes: Vec<Class>,
}

impl Headers {
    pub fn read(&self, target: Target, declaration: &OsStr) -> Result<Declared> {
        self.read_as(target, declaration, |_| None)
    }

    /// The same, but text for which `cpp` gives some choice of ABI is read as C++.
    pub fn read_as(
        &self,
        target: Target,
        declaration: &OsStr,
        cpp: impl FnOnce(&str) -> Option<Option<Abi>>,
    ) -> Result<Declared> {
        let mut declarations = match self.header.split_first() {
            None => Declarations::new(target),
            Some((first, others)) => {
                let header = others.iter().fold(Header::new(first), Header::then);
                let header = self.include.iter().fold(header, Header::include);
                self.define.iter().fold(header, Header::define).read(target)?
            }
        };
        let mut bytes = declaration.as_encoded_bytes().to_vec();
        if bytes == b"-" {
            bytes.clear();
            io::stdin().read_to_end(&mut bytes).context("cannot read the declaration")?;
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "_$".contains(it))
        };
        let is_name = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [word] | ["struct" | "union" | "enum", word] => is_word(word),
            _ => false,
        };
        if is_name && !self.header.is_empty() {
            return Ok(Declared { declarations, name: Some(text.trim().into()), classes: vec![] });
        }
        let classes = match cpp(&text) {
            Some(abi) => declarations.add_classes(&text, abi)?,
            None => declarations.add(&text).map(|_| vec![])?,
        };
        Ok(Declared { declarations, name: None, classes })
    }
}

impl Declared {
    pub fn signature(&self) -> Result<Signature> {
        Ok(self
            .name
            .as_ref()
            .map_or_else(|| self.declarations.only_signature(), |name| self.declarations.signature(name))?)
    }
}
