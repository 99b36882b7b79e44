//! Declarations from a real header, through a C preprocessor.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Declarations, Error, Target};

/// A header, with the `-I` and `-D` options that it needs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Header {
    headers: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    definitions: Vec<String>,
}

/// What the preprocessor says if it is for another target.
const WRONG_TARGET: &str = "thunkit_wrong_target";

impl Header {
    /// A path, or a name on the include path such as `sys/stat.h`.
    pub fn new(header: impl AsRef<Path>) -> Self {
        Self { headers: vec![], folders: vec![], definitions: vec![] }.then(header)
    }

    /// Reads another header after those so far.
    pub fn then(mut self, header: impl AsRef<Path>) -> Self {
        let header = header.as_ref();
        let bracketed = header.to_str().and_then(|name| name.strip_prefix('<')?.strip_suffix('>'));
        self.headers.push(bracketed.map_or(header, Path::new).into());
        self
    }

    /// Adds a folder to the include path, as `-I` does.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Defines `NAME` or `NAME=VALUE`, as `-D` does.
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.definitions.push(definition.into());
        self
    }

    /// Preprocesses the header for a target, and reads its declarations.
    ///
    /// The preprocessor is the first of `$CC`, `cc`, `gcc`, the target's `gcc` and `clang` that is for that target.
    pub fn read(&self, target: Target) -> Result<Declarations, Error> {
        let mut declarations = Declarations::new(target);
        declarations.add_preprocessed(&self.preprocess(target)?)?;
        Ok(declarations)
    }

    /// The text that [`Self::read`] reads.
    pub fn preprocess(&self, target: Target) -> Result<String, Error> {
        let options = self.options()?;
        let (own, clang_target) = (env::var("CC").unwrap_or_default(), format!("--target={target}"));
        let gcc = format!("{}-gcc", target.gcc_triple());
        let candidates = [
            own.split_whitespace().collect(),
            vec!["cc"],
            vec!["gcc"],
            vec![&*gcc],
            vec!["clang", &clang_target],
        ];
        for (program, arguments) in candidates.iter().filter_map(|words| words.split_first()) {
            let run = |options: &[OsString]| {
                let mut command = Command::new(program);
                command.args(arguments).args(["-E", "-dD", "-x", "c"]).args(options).arg("-");
                let mut child =
                    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
                let test = format!("#if !({})\n#error {WRONG_TARGET}\n#endif\n", target.preprocessor_test());
                // If it has ended already, its status says why.
                let _ = child.stdin.take().map(|mut input| input.write_all(test.as_bytes()));
                child.wait_with_output()
            };
            let Ok(output) = run(&options) else { continue };
            if output.status.success() {
                return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
            }
            // Another target's may have failed on the header, before it came to the test.
            if !run(&[]).is_ok_and(|bare| String::from_utf8_lossy(&bare.stderr).contains(WRONG_TARGET)) {
                let complaints = String::from_utf8_lossy(&output.stderr);
                return Err(Error::Header(format!(
                    "the preprocessor `{program}` failed:\n{}",
                    complaints.trim_end()
                )));
            }
        }
        Err(Error::Header(format!(
            "there is no C preprocessor for {target}, and another target's would get types wrong; install `{gcc}` or `clang`, or set CC"
        )))
    }

    fn options(&self) -> Result<Vec<OsString>, Error> {
        // gcc reads further options from a file if a word starts with `@`.
        let as_path = |path: &PathBuf| {
            let is_ambiguous =
                matches!(path.as_os_str().as_encoded_bytes().first(), None | Some(b'@' | b'-' | b'='));
            if is_ambiguous { Path::new(".").join(path) } else { path.clone() }.into_os_string()
        };
        let mut options = Vec::new();
        for definition in &self.definitions {
            if !definition.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                || definition.contains('\n')
            {
                return Err(Error::Header(format!(
                    "{definition:?} is not a definition; write NAME or NAME=VALUE"
                )));
            }
            options.push(format!("-D{definition}").into());
        }
        for (flag, paths) in [("-I", &self.folders), ("-include", &self.headers)] {
            options.extend(paths.iter().flat_map(|path| [OsStr::new(flag).into(), as_path(path)]));
        }
        Ok(options)
    }
}
