//! Finding libraries on Linux.

use std::cmp::Reverse;
use std::error::Error;
use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs, iter, ptr};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::read::elf::NativeElfFile;
use object::{Object, ObjectSymbol};
use thunkit_abi::types::nearest;

/// Binds every symbol now: one that is found missing later ends the process. The error is empty if the file
/// itself does not exist.
///
/// # Safety
/// It runs the library's constructors.
pub unsafe fn open(name: &OsStr) -> Result<libloading::Library, String> {
    // SAFETY: as the caller promises.
    let opened = unsafe { Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) };
    opened.map(Into::into).map_err(|error| {
        let reason = error.source().map_or(error.to_string(), ToString::to_string);
        let own_prefix = format!("{}: cannot open shared object file: No such file", name.display());
        if reason.starts_with(&own_prefix) { String::new() } else { reason }
    })
}

pub fn if_loaded(name: &OsStr) -> Option<libloading::Library> {
    // SAFETY: nothing is loaded, so nothing runs.
    unsafe { Library::open(Some(name), RTLD_NOW | libc::RTLD_NOLOAD) }.ok().map(Into::into)
}

/// Lends the loader's handle of a library that is loaded.
fn with_handle<T>(name: &OsStr, work: impl FnOnce(*mut c_void) -> T) -> Option<T> {
    let handle = Library::from(if_loaded(name)?).into_raw();
    // SAFETY: it is the handle that was just given up.
    let _library = unsafe { Library::from_raw(handle) };
    Some(work(handle))
}

/// Looks up `name@VERSION` or `name@@VERSION` in a loaded library.
pub fn versioned(library: &OsStr, symbol: &str) -> Option<*mut c_void> {
    let (name, version) = symbol.split_once('@')?;
    let (name, version) = (CString::new(name).ok()?, CString::new(version.trim_start_matches('@')).ok()?);
    // SAFETY: the handle is open, and the others are strings.
    with_handle(library, |handle| unsafe { libc::dlvsym(handle, name.as_ptr(), version.as_ptr()) })
}

/// `m` of `libm.so.6`, `libm` or `-lm`.
fn short(name: &str) -> &str {
    let name = name.split(".so").next().unwrap_or(name);
    name.strip_prefix("lib").or(name.strip_prefix("-l")).unwrap_or(name)
}

/// The files that a name may mean, the likeliest first.
///
/// `libm.so` is often missing or a linker script, so the newest `libm.so.N` follows it.
pub fn file_names(name: &OsStr) -> impl Iterator<Item = OsString> {
    let is_guessed = |name: &&str| !name.is_empty() && !name.contains('/') && !name.contains(".so.");
    let guesses = name.to_str().filter(is_guessed).into_iter().flat_map(|name| {
        let linked = format!("lib{}.so", short(name));
        iter::once(linked.clone()).chain(iter::once(linked).flat_map(|linked| {
            let version = |file: &str| {
                file.strip_prefix(&linked)?.strip_prefix('.')?.split('.').next()?.parse::<u32>().ok()
            };
            let mut versions: Vec<_> =
                installed().into_iter().filter_map(|file| Some((Reverse(version(&file)?), file))).collect();
            versions.sort();
            versions.into_iter().map(|(_, file)| file)
        }))
    });
    let is_file_name = name.as_bytes().iter().any(|byte| b"./".contains(byte));
    is_file_name.then(|| name.into()).into_iter().chain(guesses.map(Into::into))
}

/// The file names of the libraries in `LD_LIBRARY_PATH` and in the loader's cache.
fn installed() -> Vec<String> {
    let path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listed = env::split_paths(&path)
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .flat_map(|entry| entry.file_name().into_string());
    // The cache ends with the libraries' paths, as C strings.
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let paths = cache.split(|&byte| byte == 0).filter(|text| text.starts_with(b"/")).flat_map(str::from_utf8);
    listed
        .chain(paths.filter_map(|path| Some(path.rsplit_once('/')?.1.to_owned())))
        .filter(|file| file.contains(".so"))
        .collect()
}

pub fn suggestion(name: &OsStr) -> Option<String> {
    let name = name.to_str().filter(|name| !name.contains('/'))?;
    if fs::metadata(name).is_ok_and(|found| found.is_file()) {
        return Some(format!(" on the search path; for the file here, write `./{name}`"));
    }
    let mut files = installed();
    files.sort_by_key(String::len);
    let by_file_name = nearest(name, &files).filter(|_| name.contains(".so"));
    let near = by_file_name.or_else(|| {
        let near = nearest(short(name), files.iter().map(|file| short(file)))?;
        files.iter().find(|file| short(file) == near)
    });
    near.map(|file| format!("; did you mean `{file}`?"))
}

/// The symbols that a loaded library defines, for suggestions.
pub fn exports(name: &OsStr) -> Vec<String> {
    let read = || {
        // SAFETY: the library is loaded already. The second word of its `link_map` is its path.
        let bytes = with_handle(name, |handle| unsafe {
            let mut map = ptr::null::<[*const c_char; 2]>();
            libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            fs::read(OsStr::from_bytes(CStr::from_ptr(map.as_ref()?[1]).to_bytes())).ok()
        })??;
        let file = NativeElfFile::<&[u8]>::parse(&bytes).ok()?;
        let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        Some(defined.flat_map(|symbol| symbol.name()).map(Into::into).collect())
    };
    read().unwrap_or_default()
}
