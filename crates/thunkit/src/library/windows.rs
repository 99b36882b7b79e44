//! Finding libraries on Windows.

use std::error::Error;
use std::ffi::{OsStr, OsString, c_void};
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
use object::read::pe::PeFile64;
use thunkit_abi::types::nearest;

const ERROR_MOD_NOT_FOUND: i32 = 126;

fn is_path(name: &OsStr) -> bool {
    Path::new(name).components().count() > 1
}

/// A library that is given by its path finds those that it needs beside it. The error is empty if the file
/// itself does not exist.
///
/// # Safety
/// It runs the library's `DllMain`.
pub unsafe fn open(name: &OsStr) -> Result<libloading::Library, String> {
    let (path, flags) = match is_path(name) {
        true => (path::absolute(name).map_err(|error| error.to_string())?, LOAD_WITH_ALTERED_SEARCH_PATH),
        false => (name.into(), 0),
    };
    // SAFETY: as the caller promises.
    unsafe { Library::load_with_flags(path.as_os_str(), flags) }.map(Into::into).map_err(|error| {
        match io::Error::last_os_error().raw_os_error() {
            Some(ERROR_MOD_NOT_FOUND) if file_of(name).is_none() => String::new(),
            Some(ERROR_MOD_NOT_FOUND) => "a library that it needs is missing".into(),
            _ => error.source().map_or(error.to_string(), ToString::to_string),
        }
    })
}

pub fn if_loaded(name: &OsStr) -> Option<libloading::Library> {
    Library::open_already_loaded(name).ok().map(Into::into)
}

/// Symbols have no versions here.
pub fn versioned(_library: &OsStr, _symbol: &str) -> Option<*mut c_void> {
    None
}

/// The files that a name may mean, the likeliest first. MinGW's libraries start with `lib`.
pub fn file_names(name: &OsStr) -> impl Iterator<Item = OsString> {
    let short = name.to_str().filter(|name| !name.is_empty() && !name.contains(['.', '/', '\\']));
    let guesses = short.map(|name| name.strip_prefix("-l").unwrap_or(name));
    let guesses = guesses.into_iter().flat_map(|name| [format!("{name}.dll"), format!("lib{name}.dll")]);
    (short.is_none() && !name.is_empty()).then(|| name.into()).into_iter().chain(guesses.map(Into::into))
}

/// The usual places of libraries, which serve only to word errors.
fn folders() -> impl Iterator<Item = PathBuf> {
    let system = env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32"));
    let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    system.into_iter().chain([".".into()]).chain(path)
}

fn file_of(name: &OsStr) -> Option<PathBuf> {
    folders().map(|folder| folder.join(name)).find(|path| path.is_file())
}

pub fn suggestion(name: &OsStr) -> Option<String> {
    let name = name.to_str().filter(|_| !is_path(name))?.to_lowercase();
    let files = folders()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .flat_map(|entry| entry.file_name().into_string());
    let stems = files.filter_map(|file| Some(file.to_lowercase().strip_suffix(".dll")?.to_owned()));
    nearest(name.trim_end_matches(".dll"), stems).map(|stem| format!("; did you mean `{stem}.dll`?"))
}

/// The symbols that a loaded library defines, for suggestions.
pub fn exports(name: &OsStr) -> Vec<String> {
    let read = || {
        let bytes = fs::read(file_of(name)?).ok()?;
        let table = PeFile64::<&[u8]>::parse(&bytes).ok()?.export_table().ok()??;
        let names = table.name_iter().flat_map(|(pointer, _)| table.name_from_pointer(pointer));
        Some(names.map(|name| String::from_utf8_lossy(name).into()).collect())
    };
    read().unwrap_or_default()
}
