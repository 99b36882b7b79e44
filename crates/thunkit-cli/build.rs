//! Builds the C libraries that the command carries.
//!
//! Stable cargo cannot depend on another package's artifacts, so this runs a cargo of its own, on a
//! workspace of one-line wrapper crates in `OUT_DIR`. Each becomes a static library, which the C compiler
//! links: a `cdylib` cannot have symbol versions.

use std::collections::BTreeMap;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Library {
    package: &'static str,
    soname: &'static str,
    version_script: &'static str,
    link_flags: &'static [&'static str],
    /// It has `std`, unwinds, and is carried as a static library too.
    is_hosted: bool,
}

const LIBRARIES: [Library; 3] = [
    Library {
        package: "thunkit-ffi",
        soname: "libffi.so.8",
        version_script: "libffi.map",
        // Only code that is then dropped refers to the unwinder, but that would make `libgcc_s` needed.
        link_flags: &["-pthread", "-ldl", "-static-libgcc"],
        is_hosted: false,
    },
    Library {
        package: "thunkit-audit",
        soname: "audit.so",
        version_script: "audit.map",
        link_flags: &["-nostdlib"],
        is_hosted: false,
    },
    Library {
        package: "thunkit-c",
        soname: "libthunkit.so.0",
        version_script: "thunkit.map",
        link_flags: &["-pthread", "-ldl", "-lm"],
        is_hosted: true,
    },
];

/// A library with no `std` has no panic handler of its own.
const NO_STD: &str = r#"
#![no_std]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}
"#;

const PROFILE: &str = "[profile.release]\nlto = true\ncodegen-units = 1\n";

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let sources = sibling_sources();
    for (package, source) in &sources {
        println!("cargo::rerun-if-changed={}", source.display());
        println!("cargo::rustc-env={}_SOURCE={}", package.to_uppercase().replace('-', "_"), source.display());
    }
    println!("cargo::rustc-check-cfg=cfg(has_drop_in)");
    let is_windows = env::var_os("CARGO_CFG_WINDOWS").is_some();
    let has_drop_in = !is_windows && env::var("CARGO_CFG_TARGET_POINTER_WIDTH")? == "64";
    if has_drop_in {
        println!("cargo::rustc-cfg=has_drop_in");
    }
    // Clippy makes no program, and has an `OUT_DIR` of its own.
    if cfg!(clippy) {
        println!("cargo::rustc-env=THUNKIT_LIBRARIES_HASH=");
        return Ok(());
    }
    if is_windows {
        return dll(&sources, &out);
    }
    let mut hasher = DefaultHasher::new();
    for library in LIBRARIES.iter().filter(|library| has_drop_in || library.is_hosted) {
        let archive =
            build(library, "staticlib", &sources, &out)?.join(format!("lib{}.a", crate_name(library)));
        link(library, &sources[library.package].join(library.version_script), &archive, &out)?;
        if library.is_hosted {
            archive_for_users(
                library,
                &sources[library.package].join(library.version_script),
                &archive,
                &out,
            )?;
        }
        fs::read(out.join(library.soname))?.hash(&mut hasher);
    }
    println!("cargo::rustc-env=THUNKIT_LIBRARIES_HASH={:016x}", hasher.finish());
    Ok(())
}

/// Each sibling package's folder, from the `links` metadata that it publishes.
fn sibling_sources() -> BTreeMap<String, PathBuf> {
    let package = |key: &str| {
        Some(key.strip_prefix("DEP_")?.strip_suffix("_0_1_SOURCE")?.to_lowercase().replace('_', "-"))
    };
    env::vars_os().filter_map(|(key, source)| Some((package(key.to_str()?)?, source.into()))).collect()
}

/// Windows has no symbol versions, so rustc's own DLL will do. It has only `libthunkit`.
fn dll(sources: &BTreeMap<String, PathBuf>, out: &Path) -> Result<()> {
    let built = build(&LIBRARIES[2], "cdylib", sources, out)?;
    let is_gnu = env::var("CARGO_CFG_TARGET_ENV")? == "gnu";
    fs::copy(built.join("libthunkit.dll"), out.join("libthunkit.dll"))?;
    fs::copy(
        built.join(if is_gnu { "liblibthunkit.dll.a" } else { "libthunkit.dll.lib" }),
        out.join("imports"),
    )?;
    Ok(())
}

fn crate_name(library: &Library) -> &str {
    library.soname.split('.').next().unwrap_or_default()
}

/// Gives the folder of what was built.
fn build(library: &Library, kind: &str, sources: &BTreeMap<String, PathBuf>, out: &Path) -> Result<PathBuf> {
    let (package, name, target) = (library.package, crate_name(library), env::var("TARGET")?);
    let quoted = |path: &Path| {
        format!("\"{}\"", path.display().to_string().replace('\\', "\\\\").replace('"', "\\\""))
    };
    let by_path = |(name, source): (&String, &PathBuf)| format!("{name} = {{ path = {} }}\n", quoted(source));
    // A published package names its siblings by version, and they may be patched in from anywhere.
    let patches: String = sources.iter().map(by_path).collect();
    let (preamble, panic) = if library.is_hosted { ("", "unwind") } else { (NO_STD, "abort") };
    let manifest = format!(
        "[workspace]\n[package]\nname = '{package}-wrapper'\nedition = '2024'\n\
         [lib]\npath = 'lib.rs'\nname = '{name}'\ncrate-type = ['{kind}']\n\
         [dependencies]\n{package} = '*'\n[patch.crates-io]\n{patches}{PROFILE}panic = '{panic}'\n"
    );
    let wrapper = out.join(package);
    fs::create_dir_all(&wrapper)?;
    fs::write(wrapper.join("Cargo.toml"), manifest)?;
    fs::write(wrapper.join("lib.rs"), format!("{preamble}extern crate {};\n", package.replace('-', "_")))?;

    let mut cargo = Command::new(env::var("CARGO")?);
    // The outer build has fetched every dependency.
    cargo.args(["build", "--release", "--offline", "--quiet", "--target", &target]);
    cargo.arg("--manifest-path").arg(wrapper.join("Cargo.toml")).arg("--target-dir").arg(out.join("target"));
    // These belong to the outer build. Sharing its build folder would deadlock on that folder's lock.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", out.join("target"));
    run(&mut cargo)?;
    Ok(out.join("target").join(target).join("release"))
}

/// The names in a version script. A pattern stands for the functions of the headers beside it, each of which
/// is declared from the start of a line.
fn exports(version_script: &Path) -> Result<Vec<String>> {
    let script = fs::read_to_string(version_script)?;
    let words = script.split(';').filter_map(|statement| statement.split_whitespace().last());
    let mut names = Vec::new();
    for word in
        words.filter(|word| word.starts_with(|first: char| first.is_ascii_lowercase() || first == '_'))
    {
        let Some(prefix) = word.strip_suffix('*') else {
            names.push(word.to_owned());
            continue;
        };
        for header in fs::read_dir(version_script.with_file_name("include"))? {
            let text = fs::read_to_string(header?.path())?;
            let lines = text.lines().filter(|line| {
                line.starts_with(char::is_lowercase)
                    && !line.starts_with("typedef")
                    && !line.starts_with("static")
            });
            let declared = lines.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
            names.extend(declared.filter(|name| name.starts_with(prefix)).map(String::from));
        }
    }
    names.sort();
    Ok(names)
}

/// The C compiler, told to keep each export.
fn linker(version_script: &Path) -> Result<Command> {
    let mut cc = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    cc.args(exports(version_script)?.iter().map(|symbol| format!("-Wl,-u,{symbol}")));
    Ok(cc)
}

/// Makes an archive of one object that has only the exports as global symbols. Rust's own archive is
/// megabytes of runtime, whose symbols would clash with those of any other Rust library in the program.
fn archive_for_users(library: &Library, version_script: &Path, archive: &Path, out: &Path) -> Result<()> {
    let (object, archive_name) = (out.join("thunkit.o"), out.join(library.soname.replace(".so.0", ".a")));
    run(linker(version_script)?
        .args(["-r", "-nostdlib", "-Wl,--gc-sections", "-o"])
        .arg(&object)
        .arg(archive))?;
    let tool = |name: &str| -> Result<Command> {
        let found = linker(version_script)?.arg(format!("-print-prog-name={name}")).output()?.stdout;
        Ok(Command::new(String::from_utf8(found)?.trim()))
    };
    let kept = exports(version_script)?.into_iter().map(|symbol| format!("--keep-global-symbol={symbol}"));
    // The personality routine's pointer is in a group that the linker would merge with another library's.
    let sections = ["--remove-section=.llvmbc", "--remove-section=.llvmcmd", "--remove-section=.group"];
    run(tool("objcopy")?.arg("--strip-unneeded").args(sections).args(kept).arg(&object))?;
    run(tool("ar")?.arg("rcsD").arg(archive_name).arg(object))
}

fn link(library: &Library, version_script: &Path, archive: &Path, out: &Path) -> Result<()> {
    let mut cc = linker(version_script)?;
    cc.args(["-shared", "-s", "-o"]).arg(out.join(library.soname));
    cc.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(version_script);
    // `nodelete`: cifs and closures refer to the library after a `dlclose`. `now`: lazy binding would run
    // the loader inside a call. `-Bsymbolic-functions`: our own calls must not reach another libffi.
    cc.arg(format!("-Wl,-soname,{},--gc-sections,--as-needed,-Bsymbolic-functions", library.soname));
    cc.arg("-Wl,-z,nodelete,-z,now,-z,relro,-z,defs,-z,noexecstack");
    run(cc.arg(archive).args(library.link_flags))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
