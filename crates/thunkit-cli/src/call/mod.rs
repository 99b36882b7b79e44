//! `thunkit call`.

mod arguments;
mod crash;
mod initialise;
mod literal;
mod memory;
mod modes;
mod number;
mod output;
mod space;

#[cfg_attr(not(target_os = "linux"), path = "isolate_never.rs")]
mod isolate;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::OsString;
use std::io::{self, Write};
use std::ptr;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use thunkit::{Function, Library, Target};

use crate::declaration::Headers;
use arguments::Arguments;
use initialise::Initialiser;
use output::Report;

pub const HELP: &str = "\
Arguments:
  a number              as in C: 42, -0x2a, 'a', 1e-3, inf, 1+2i
  text                  for any char * or void *; NULL is the null pointer, and \\NULL is that text
  {1, .y = 2}, or JSON  for a struct, an array, or what a pointer points to
  (long)1, 1L, 1.5      a variadic argument is typed as in C, and is otherwise text

[out] before a parameter means that it takes no ARG and is printed afterwards, and [in, out] that it
takes one and is printed.

Examples:
  thunkit call m 'double hypot(double x, double y);' 3 4
  thunkit call c 'int gethostname([out] char name[64], size_t size)' 64
  thunkit call --isolate --timeout 5 c 'unsigned sleep(unsigned seconds)' 1
  thunkit call --json --header stdlib.h c div 17 5";

#[derive(Args)]
pub struct Options {
    /// Print one JSON object with `result`, `out` and `errno`
    #[arg(long)]
    json: bool,
    /// Call a Fortran routine: add the underscore, pass scalars by address, and add the lengths of text
    #[arg(long)]
    fortran: bool,
    #[command(flatten)]
    headers: Headers,
    /// Call in a helper process, as is always done for a library of another architecture (Linux only)
    #[arg(long)]
    isolate: bool,
    /// Isolate the call, and kill it after so long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The architecture of a library that is not given by its path, such as i686-linux-gnu
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
    /// A path, a file name (libm.so.6) or a short name (m)
    #[arg(value_hint = ValueHint::FilePath)]
    library: OsString,
    /// The function's prototype, after any types that it needs; `-` reads standard input
    declaration: OsString,
    /// One for each parameter that is not [out]
    #[arg(value_name = "ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.trim().parse()?).ok().filter(|time| !time.is_zero());
    time.context("it must be a positive number of seconds")
}

pub fn call(options: &Options) -> Result<()> {
    let target = options.target.map_or_else(|| isolate::target_of(&options.library), Ok)?;
    if options.isolate || options.timeout.is_some() || target != Target::HOST {
        return isolate::call(options, target);
    }
    let declared = options.headers.read(Target::HOST, &options.declaration)?;
    let own = declared.signature()?;
    let signature = own.by_value();
    let name = signature.name().unwrap_or_default();

    crash::blame(format!("`{}` crashed while it was loaded", options.library.display()));
    // SAFETY: running this library's code is what the user asked for.
    let library = unsafe { Library::open(&options.library) }?;
    let address = modes::find(&library, &own, options.fortran)?;
    let mut initialiser = Initialiser::new(declared.declarations, &library);
    let words: Vec<_> = options.arguments.iter().map(|word| word.as_encoded_bytes()).collect();
    let arguments = Arguments::new(&signature, &words, &mut initialiser)?;
    let address = modes::adapt(address, &own, &arguments.signature, options.fortran)?;
    let function = Function::new(arguments.signature, address)?;
    let result = memory::Buffer::new(signature.result(), 1)?;

    crash::blame(format!("`{name}` crashed"));
    // SAFETY: the user vouches for the declaration, and each pointer leads to a value of its type.
    let errno = unsafe { function.call_raw_with_errno(result.address(), &arguments.pointers) };
    // What the callee printed comes first.
    // SAFETY: null means every stream.
    unsafe { libc::fflush(ptr::null_mut()) };

    crash::blame(format!("`{name}` gave a pointer that does not lead to a string: reading it crashed"));
    print(options, &Report::new(&result, &arguments.outputs, errno)?, errno)?;
    // A thread that the callee started may still be running its code.
    std::mem::forget(library);
    Ok(())
}

fn print(options: &Options, report: &Report, errno: i32) -> Result<()> {
    let printed = if options.json { report.json() } else { report.text() };
    io::stdout().write_all(&printed).context("cannot write the result")?;
    if errno != 0 && !options.json {
        eprintln!(
            "{}: {}",
            if cfg!(windows) { "last error" } else { "errno" },
            io::Error::from_raw_os_error(errno)
        );
    }
    Ok(())
}
