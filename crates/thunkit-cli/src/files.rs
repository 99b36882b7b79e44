//! The files that the command carries, and writing them out.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Declares the content of files, each in the folder that a variable of `build.rs` names. For clippy it
/// builds none.
macro_rules! carry {
    ($($(#[$condition:meta])? $name:ident = $folder:literal $path:literal;)*) => {
        $(
            $(#[$condition])?
            pub const $name: &[u8] = {
                #[cfg(clippy)]
                let content = &[];
                #[cfg(not(clippy))]
                let content = include_bytes!(concat!(env!($folder), $path));
                content
            };
        )*
    };
}

carry! {
    #[cfg(windows)] LIBTHUNKIT = "OUT_DIR" "/libthunkit.dll";
    #[cfg(windows)] IMPORT_LIBRARY = "OUT_DIR" "/imports";
    #[cfg(unix)] LIBTHUNKIT = "OUT_DIR" "/libthunkit.so.0";
    #[cfg(unix)] LIBTHUNKIT_A = "OUT_DIR" "/libthunkit.a";
    #[cfg(has_drop_in)] LIBFFI = "OUT_DIR" "/libffi.so.8";
    #[cfg(has_drop_in)] AUDIT = "OUT_DIR" "/audit.so";
    #[cfg(has_drop_in)] FFI_H = "THUNKIT_FFI_SOURCE" "/include/ffi.h";
    #[cfg(has_drop_in)] FFITARGET_H = "THUNKIT_FFI_SOURCE" "/include/ffitarget.h";
}

macro_rules! headers {
    ($($path:literal)*) => {
        /// `thunkit.h` and its parts, each with its path under a prefix.
        pub const HEADERS: &[(&str, &[u8])] = &[$(($path, include_bytes!(concat!(env!("THUNKIT_C_SOURCE"), "/", $path)))),*];
    };
}

headers!("include/thunkit.h" "include/thunkit_adapt.h" "include/thunkit_lazy.h" "include/thunkit_object.h" "include/thunkit_link.h" "include/thunkit_remote.h");

/// Gives a file this content, and makes its folder if need be.
///
/// The file is replaced whole, so a program that has the old one mapped is not disturbed, and one that
/// opens it meanwhile never sees half.
#[cfg_attr(windows, allow(unused_variables, reason = "files have no mode there"))]
pub fn write(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let replace = || -> Result<()> {
        let folder = path.parent().context("it has no folder")?;
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o755);
        folders.recursive(true).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
