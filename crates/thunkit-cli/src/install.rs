//! `thunkit install`.

use std::io::{self, Write};
use std::path::{self, Path};

use anyhow::{Context, Result};

use crate::files;

#[cfg(windows)]
pub fn install(prefix: &Path) -> Result<()> {
    let imports = if cfg!(target_env = "gnu") { "lib/libthunkit.dll.a" } else { "lib/thunkit.lib" };
    let contents = [("bin/libthunkit.dll", files::LIBTHUNKIT, 0), (imports, files::IMPORT_LIBRARY, 0)];
    write_all(&path::absolute(prefix).context("the prefix is no path")?, &with_headers(&contents))?;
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
    let thunkit_pc = pkg_config(
        &prefix,
        "thunkit",
        env!("CARGO_PKG_VERSION"),
        "",
        "-lthunkit\nLibs.private: -pthread -ldl -lm",
    )?;
    let contents: [(&str, &[u8], u32); _] = [
        ("lib/libthunkit.so.0", files::LIBTHUNKIT, 0o755),
        ("lib/libthunkit.a", files::LIBTHUNKIT_A, 0o644),
        ("lib/pkgconfig/thunkit.pc", thunkit_pc.as_bytes(), 0o644),
    ];
    write_all(&prefix, &with_headers(&contents))?;
    #[cfg(has_drop_in)]
    install_drop_in(&prefix)?;
    link_for_linker(&prefix.join("lib/libthunkit.so"), "libthunkit.so.0")
}

/// Nothing searches the `thunkit` folders unless it is told to, so the system's libffi is not shadowed.
#[cfg(has_drop_in)]
fn install_drop_in(prefix: &Path) -> Result<()> {
    let libffi_pc = pkg_config(prefix, "libffi", "3.8.0", "/thunkit", "-lffi")?;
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

#[cfg(unix)]
fn pkg_config(prefix: &Path, name: &str, version: &str, subfolder: &str, libs: &str) -> Result<String> {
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
    Ok(format!(
        "prefix={escaped}\nlibdir=${{prefix}}/lib{subfolder}\nincludedir=${{prefix}}/include{subfolder}\n\n\
         Name: {name}\nDescription: {name}, from thunkit\nVersion: {version}\n\
         Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} {libs}\nCflags: -I${{includedir}}\n"
    ))
}
