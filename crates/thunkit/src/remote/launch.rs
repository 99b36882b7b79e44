//! Which helper a library needs, and the command that starts it.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, mem};

use super::Options;
use super::process::{is_privileged, not_started};
use crate::{Error, Target};

const OWN_PROGRAM: &str = "/proc/self/exe";

/// The target that a library's ELF header names. It is `None` for a name that is no path, and for a file that
/// cannot be read or is not ELF, which the loader has more to say about.
pub fn target_of(library: impl AsRef<OsStr>) -> Result<Option<Target>, Error> {
    let (path, mut header) = (library.as_ref(), [0; 20]);
    let is_file = path.as_bytes().contains(&b'/') && Path::new(path).is_file();
    if !is_file
        || File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_err()
        || !header.starts_with(b"\x7fELF")
    {
        return Ok(None);
    }
    // The class, the byte order and the machine.
    let architecture = match (header[4], header[5], u16::from_le_bytes([header[18], header[19]])) {
        (1, 1, 3) => "i686".into(),
        (2, 1, 62) => "x86_64".into(),
        (2, 1, 183) => "aarch64".into(),
        (class, 1, machine) => format!("ELF machine {machine} with {} bits", 32 * u32::from(class)),
        _ => "a big-endian machine".into(),
    };
    format!("{architecture}-unknown-linux-gnu").parse().map(Some).map_err(|_| {
        Error::Library(format!("`{}` is for {architecture}, for which thunkit has no helper", path.display()))
    })
}

/// A way to start a helper.
pub struct Launch {
    pub words: Vec<OsString>,
    /// A file that the words name by its descriptor.
    pub file: Option<File>,
}

pub fn launch(options: &Options, target: Target) -> Result<Launch, Error> {
    if is_privileged() {
        let who = "a program that is set-user-ID, or whose effective user or group is not its real one,";
        return Err(not_started(format!("{who} cannot open a remote library")));
    }
    if !target.triple().contains("linux") {
        return Err(not_started(format!("remote libraries are for Linux only, and {target} is not")));
    }
    let runner = runner(options, target);
    let alone = |program: PathBuf| Launch { words: vec![program.into()], file: None };
    let mut launch = match &options.helper {
        Some(program) => alone(Path::new(".").join(program)),
        None if target != Target::HOST => alone(installed(target)?),
        None => {
            let (own, program) = (own_file()?, env::current_exe().unwrap_or_default());
            match () {
                () if own != program => preloading(&own, &program)?,
                // This one works even after the file is replaced, but would be the runner to a runner.
                () if runner.is_empty() && !is_inside_runner() => alone(OWN_PROGRAM.into()),
                () => alone(program),
            }
        }
    };
    launch.words.splice(..0, runner);
    Ok(launch)
}

/// valgrind gives the program to whoever opens [`OWN_PROGRAM`], but itself to whoever starts it.
fn is_inside_runner() -> bool {
    let (opened, named) = (File::open(OWN_PROGRAM).and_then(|it| it.metadata()), fs::metadata(OWN_PROGRAM));
    matches!((opened, named), (Ok(one), Ok(other)) if (one.dev(), one.ino()) != (other.dev(), other.ino()))
}

fn architecture(target: Target) -> &'static str {
    target.triple().split('-').next().unwrap_or_default()
}

fn runner(options: &Options, target: Target) -> Vec<OsString> {
    let is_x86 = |target| ["x86_64", "i686"].contains(&architecture(target));
    match (&options.runner, env::var("THUNKIT_RUNNER")) {
        (Some(words), _) => words.clone(),
        (None, Ok(words)) => words.split_whitespace().map(Into::into).collect(),
        _ if target == Target::HOST || (is_x86(target) && is_x86(Target::HOST)) => vec![],
        _ => {
            let mut words = vec![format!("qemu-{}", architecture(target).replace("i686", "i386")).into()];
            // Where Debian keeps a cross compiler's C library.
            let root = Path::new("/usr").join(target.gcc_triple());
            if root.join("lib").is_dir() && env::var_os("QEMU_LD_PREFIX").is_none() {
                words.extend(["-L".into(), root.into()]);
            }
            words
        }
    }
}

/// The file that this code was loaded from.
fn own_file() -> Result<PathBuf, Error> {
    let find = || {
        let (address, maps) = (super::helper::constructor()?, fs::read("/proc/self/maps").ok()?);
        maps.split(|&byte| byte == b'\n').find_map(|line| {
            let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.split_once('-')?;
            let [start, end] = [range.0, range.1].map(|bound| usize::from_str_radix(bound, 16).ok());
            let path = &line[line.iter().position(|&byte| byte == b'/')?..];
            (start?..end?).contains(&address).then(|| OsStr::from_bytes(path).into())
        })
    };
    find().ok_or_else(|| {
        not_started(
            "this program cannot be its own helper without glibc and /proc, or before its constructors have run".into(),
        )
    })
}

/// This code is in a shared library, which the loader preloads into a program that never gets to start.
fn preloading(own: &Path, program: &Path) -> Result<Launch, Error> {
    // SAFETY: any address may be asked about, and a name that comes back is a string.
    let loader = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        (libc::dladdr(libc::getauxval(libc::AT_BASE) as _, &mut found) != 0)
            .then(|| CStr::from_ptr(found.dli_fname))
    };
    let loader = loader
        .ok_or_else(|| not_started("cannot find the dynamic loader, which starts the helper".into()))?;
    // The loader would pass over a file that is missing, and start the program.
    let file = File::open(own).and_then(|file| super::process::above_streams(&file)).map_err(|error| {
        not_started(format!("cannot open `{}`, which is the helper: {error}", own.display()))
    })?;
    // It would also split a path at these.
    let file = own.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)).then_some(file);
    let path = file.as_ref().map_or(own.into(), |file| format!("/proc/self/fd/{}", file.as_raw_fd()).into());
    // A plug-in may need its program's symbols. `libthunkit` needs none, so an empty library of glibc's will do.
    let is_alone = own.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libthunkit.so"));
    let carrier = if is_alone { Path::new("libdl.so.2") } else { program };
    Ok(Launch {
        words: vec![OsStr::from_bytes(loader.to_bytes()).into(), "--preload".into(), path, carrier.into()],
        file,
    })
}

/// The folders that hold a folder for each target's helper. The user's own is first.
fn roots() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let own =
        variable("XDG_DATA_HOME").map(PathBuf::from).or(env::home_dir().map(|it| it.join(".local/share")));
    let shared = variable("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".into());
    let all = own.into_iter().chain(env::split_paths(&shared));
    all.filter(|folder| folder.is_absolute()).map(|folder| folder.join("thunkit")).collect()
}

fn installed(target: Target) -> Result<PathBuf, Error> {
    let mut programs = roots().into_iter().map(|root| root.join(target.triple()).join("bin/thunkit-helper"));
    programs.find(|program| program.is_file()).ok_or_else(|| {
        not_started(format!("no helper for {target} is installed. {}", how_to_install(target)))
    })
}

/// Two sentences, of which the last line is a command for a shell.
pub fn how_to_install(target: Target) -> String {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let (source, place) = match Path::new(env!("CARGO_MANIFEST_DIR")) {
        source if source.join("examples/thunkit-helper.rs").is_file() => (source, ""),
        _ => (Path::new("crates/thunkit"), ", when it is run in thunkit's source"),
    };
    let root =
        roots().first().map_or("/usr/local/share/thunkit".into(), PathBuf::clone).join(target.triple());
    let gcc = format!("{}-gcc", target.gcc_triple());
    format!(
        "With `{gcc}` and Rust's library for that target, this command installs one{place}:\n\
         cargo install --force --path {} --example thunkit-helper --no-default-features \
         --features compile,remote --target {target} --config 'target.{target}.linker=\"{gcc}\"' --root {}",
        quoted(source),
        quoted(&root)
    )
}
