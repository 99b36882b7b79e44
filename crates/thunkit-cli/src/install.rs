//! `thunkit install`.

use std::io::{self, Write};
use std::path::{self, Path};

use anyhow::{Context, Result};

use crate::files;

#[cfg(windows)]
pub fn install(prefix: &Path) -> Result<()> {
    let imports = if cfg!(target_env = "gnu") { "lib/libthunkit.dll.a" } else { "lib/thunkit.lib" };
    let contents = [("bin/libthunkit.dll", files::LIBTHUNKIT, 0), (imports, files::IMPORT_LIBRARY, 0)];
    let prefix = path::absolute(prefix).context("the prefix is no path")?;
    write_all(&prefix, &with_headers(&contents))?;
    install_cmake_package(&prefix, &include_str!("cmake/windows.cmake").replace("@IMPORTS@", imports))?;
    eprintln!("thunkit: the drop-in libffi is for Linux only, so it was left out");
    Ok(())
}

fn with_headers<'a>(contents: &[(&'a str, &'a [u8], u32)]) -> Vec<(&'a str, &'a [u8], u32)> {
    files::HEADERS
        .iter()
        .map(|&(name, content)| (name, content, 0o644))
        .chain(contents.iter().copied())
        .collect()
}

/// No file names the prefix, so none needs escaping, and the prefix can be moved.
fn install_cmake_package(prefix: &Path, targets: &str) -> Result<()> {
    let config = include_str!("cmake/config.cmake").replace("@TARGETS@", targets);
    let version = include_str!("cmake/version.cmake")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@POINTER_SIZE@", &size_of::<usize>().to_string())
        .replace("@SYSTEM@", if cfg!(windows) { "Windows" } else { "Linux" });
    let contents = [
        ("lib/cmake/thunkit/thunkit-config.cmake", config.as_bytes(), 0o644),
        ("lib/cmake/thunkit/thunkit-config-version.cmake", version.as_bytes(), 0o644),
    ];
    write_all(prefix, &contents)
}

/// Writes each file's content, with its mode, and prints the paths.
fn write_all(prefix: &Path, contents: &[(&str, &[u8], u32)]) -> Result<()> {
    for &(name, content, mode) in contents {
        let path = name.split('/').fold(prefix.to_owned(), |path, part| path.join(part));
        files::write(&path, content, mode)?;
        writeln!(io::stdout(), "{}", path.display())?;
    }
    Ok(())
}

#[cfg(unix)]
pub fn install(prefix: &Path) -> Result<()> {
    let prefix = path::absolute(prefix).context("the prefix is no path")?;
    let shared_pc = SHARED.text(&prefix)?;
    let static_pc = STATIC.text(&prefix)?;
    let contents: [(&str, &[u8], u32); _] = [
        ("lib/libthunkit.so.0", files::LIBTHUNKIT, 0o755),
        ("lib/libthunkit.a", files::LIBTHUNKIT_A, 0o644),
        ("lib/pkgconfig/thunkit.pc", shared_pc.as_bytes(), 0o644),
        ("lib/pkgconfig/thunkit-static.pc", static_pc.as_bytes(), 0o644),
    ];
    write_all(&prefix, &with_headers(&contents))?;
    link_for_linker(&prefix.join("lib/libthunkit.so"), "libthunkit.so.0")?;
    install_cmake_package(&prefix, include_str!("cmake/linux.cmake"))?;
    #[cfg(has_drop_in)]
    install_drop_in(&prefix)?;
    for (name, page) in crate::manual::pages()? {
        write_all(&prefix, &[(&format!("share/man/man1/{name}"), &page, 0o644)])?;
    }
    Ok(())
}

/// Nothing searches the `thunkit` folders unless it is told to, so the system's libffi is not shadowed.
#[cfg(has_drop_in)]
fn install_drop_in(prefix: &Path) -> Result<()> {
    let libffi_pc = DROP_IN.text(prefix)?;
    let contents: [(&str, &[u8], u32); _] = [
        ("lib/thunkit/libffi.so.8", files::LIBFFI, 0o755),
        ("lib/thunkit/pkgconfig/libffi.pc", libffi_pc.as_bytes(), 0o644),
        ("include/thunkit/ffi.h", files::FFI_H, 0o644),
        ("include/thunkit/ffitarget.h", files::FFITARGET_H, 0o644),
    ];
    write_all(prefix, &contents)?;
    link_for_linker(&prefix.join("lib/thunkit/libffi.so"), "libffi.so.8")
}

/// Makes the name that `-l` looks for.
#[cfg(unix)]
fn link_for_linker(link: &Path, soname: &str) -> Result<()> {
    let folder = link.parent().context("the link has no folder")?;
    let made = tempfile::Builder::new().make_in(folder, |path| std::os::unix::fs::symlink(soname, path));
    made.and_then(|made| Ok(made.persist(link)?))
        .with_context(|| format!("cannot write {}", link.display()))?;
    Ok(writeln!(io::stdout(), "{}", link.display())?)
}

/// A `.pc` file.
#[cfg(unix)]
struct PkgConfig {
    name: &'static str,
    description: &'static str,
    version: &'static str,
    /// Of `lib` and of `include`.
    subfolder: &'static str,
    libs: &'static str,
}

#[cfg(unix)]
const SHARED: PkgConfig = PkgConfig {
    name: "thunkit",
    description: "Calls and callbacks from C signatures that are known only at run time",
    version: env!("CARGO_PKG_VERSION"),
    subfolder: "",
    libs: "-Wl,-rpath,${libdir} -lthunkit\nLibs.private: -pthread -ldl -lm",
};

/// `pkg-config --static` only adds libraries, and the linker would still prefer the shared one.
#[cfg(unix)]
const STATIC: PkgConfig =
    PkgConfig { name: "thunkit-static", libs: "-l:libthunkit.a -pthread -ldl -lm", ..SHARED };

#[cfg(has_drop_in)]
const DROP_IN: PkgConfig = PkgConfig {
    name: "libffi",
    description: "thunkit's drop-in for libffi",
    version: "3.8.0",
    subfolder: "/thunkit",
    libs: "-Wl,-rpath,${libdir} -lffi",
};

#[cfg(unix)]
impl PkgConfig {
    fn text(&self, prefix: &Path) -> Result<String> {
        let Self { name, description, version, subfolder, libs } = self;
        Ok(format!(
            "prefix={}\nlibdir=${{prefix}}/lib{subfolder}\nincludedir=${{prefix}}/include{subfolder}\n\n\
             Name: {name}\nDescription: {description}\nVersion: {version}\n\
             Libs: -L${{libdir}} {libs}\nCflags: -I${{includedir}}\n",
            escape(prefix)?
        ))
    }
}

/// The prefix as pkg-config reads it.
#[cfg(unix)]
fn escape(prefix: &Path) -> Result<String> {
    let mut escaped = String::new();
    for character in prefix.to_str().context("the prefix is not UTF-8, which pkg-config needs")?.chars() {
        match character {
            // pkg-config or the linker would split or expand the path here, and have no escape.
            '$' | ':' | ',' | '\0'..='\x1f' => {
                anyhow::bail!(
                    "the prefix contains {character:?}, which a library's search path cannot; choose another folder"
                )
            }
            ' ' | '\\' | '"' | '\'' | '#' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    Ok(escaped)
}
