//! A module's file: looking it over before the loader does, and making a private copy.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;
use std::{env, fmt, io, process};

use object::ReadCache;

use super::loaded::{IMPORT_PREFIX, RESTORE, SAVE};
use super::system;
use super::table::Table;
use crate::Error;

pub fn refusal(path: &Path, reason: impl fmt::Display) -> Error {
    Error::Library(format!("cannot load `{}`: {reason}", path.display()))
}

/// The path from the root, so that a later change of folder does not matter.
pub fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(|error| refusal(path, error))
}

pub fn open(path: &Path) -> Result<File, Error> {
    // Opening a pipe would wait for a writer.
    let opened = fs::metadata(path).and_then(|found| match found.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a file")),
    });
    opened.map_err(|error| refusal(path, error))
}

/// What tells one build from another, without reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(u64, Option<SystemTime>, u64);

impl Stamp {
    pub fn of(found: io::Result<Metadata>) -> Option<Self> {
        found.ok().map(|found| Self(found.len(), found.modified().ok(), system::identity(&found)))
    }

    /// Whether one open file was not written between two stamps. Replacing it at its path does not count.
    pub fn has_content_of(self, earlier: Self) -> bool {
        (self.0, self.1) == (earlier.0, earlier.1)
    }
}

/// What a file has, besides each of the table's functions.
#[derive(Clone)]
pub struct Contents {
    /// The bytes that it maps.
    pub size: usize,
    pub has_hooks: bool,
    /// The entries that it wants pointers to.
    pub imports: Vec<String>,
}

impl Contents {
    /// The loader would crash on a file that is cut short, and would take a missing function from any library
    /// that the module needs.
    pub fn read(file: &File, path: &Path, table: &Table) -> Result<Self, Error> {
        let (mut found, mut hooks, mut imports) =
            (vec![false; table.symbols().len()], [false; 2], Vec::new());
        let size = system::inspect(&ReadCache::new(file), |name| {
            if let Some(entry) = table.position(name) {
                found[entry] = true;
            }
            hooks[0] |= name == SAVE.as_bytes();
            hooks[1] |= name == RESTORE.as_bytes();
            let imported = name.strip_prefix(IMPORT_PREFIX.as_bytes());
            imports.extend(imported.map(|name| String::from_utf8_lossy(name).into_owned()));
        });
        let size = size.ok_or_else(|| {
            refusal(path, "it is half-written, or is not a shared library of this platform")
        })?;
        let wanted = table
            .symbols()
            .zip(found)
            .chain([(SAVE, hooks[0] || !hooks[1]), (RESTORE, hooks[1] || !hooks[0])]);
        let missing: Vec<_> = wanted.filter(|it| !it.1).map(|it| it.0).collect();
        if !missing.is_empty() {
            return Err(lacks(path, &missing.join("`, `")));
        }
        Ok(Self { size, has_hooks: hooks[0], imports })
    }
}

pub fn lacks(path: &Path, symbol: &str) -> Error {
    Error::Symbol(format!("`{}` has no symbol `{symbol}`", path.display()))
}

/// A file that nothing else writes, under a name that the loader has not seen. Dropping it removes it.
pub struct Private(pub PathBuf);

/// How the names of a file's copies start.
pub fn copy_prefix(path: &Path) -> OsString {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    format!(".{}.thunkit-", &name.chars().take(40).collect::<String>()).into()
}

/// Where the kernel does the copying, `io::copy` gives up at a signal, with both files at the same offset.
fn copy_rest(from: &mut File, to: &mut File) -> io::Result<()> {
    loop {
        match io::copy(from, to) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome.map(drop),
        }
    }
}

impl Private {
    /// It lies beside the original, so as to find the same libraries, or else in the temporary folder.
    pub fn copy(original: &mut File, path: &Path) -> Result<(Self, File), Error> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let create = |folder: &Path| loop {
            let mut name = copy_prefix(path);
            // A process may have this library twice, each with its own count.
            name.push(format!("{}-{:p}-{}", process::id(), &MADE, MADE.fetch_add(1, Relaxed)));
            let copy = folder.join(name);
            match system::private_file().read(true).write(true).create_new(true).open(&copy) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                outcome => break outcome.map(|file| (Self(copy), file)),
            }
        };
        let made = create(path.parent().unwrap_or(path)).or_else(|_| create(&env::temp_dir()));
        made.and_then(|(copy, mut file)| copy_rest(original, &mut file).map(|()| (copy, file)))
            .map_err(|error| refusal(path, format_args!("it cannot be copied: {error}")))
    }

    /// Removes it now, or gives it back if it is in use.
    pub fn remove(mut self) -> Option<Self> {
        if fs::remove_file(&self.0).is_err() {
            return Some(self);
        }
        self.0.clear();
        None
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        // Windows refuses while it is loaded, and `system::sweep` tries again in a later run.
        if !self.0.as_os_str().is_empty() {
            let _ = fs::remove_file(&self.0);
        }
    }
}
