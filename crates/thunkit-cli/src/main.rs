//! The `thunkit` command.

// Rust's own `main` ignores SIGPIPE and reopens closed streams, and `thunkit run` would pass that on.
#![no_main]

mod call;
mod declaration;
mod explain;
mod files;
mod install;
#[cfg(unix)]
mod manual;
#[cfg(has_drop_in)]
mod run;
mod stubs;

use std::ffi::{OsString, c_int};
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, ValueHint};
use thunkit::Error::{Header, Library, Symbol, Unsupported};

/// A thunk compiler, and a faster, safer libffi.
#[derive(Parser)]
#[command(name = "thunkit", version)]
enum Command {
    /// Call a function of a library, given its C declaration
    #[command(after_help = call::HELP)]
    Call(call::Options),
    /// Show a declaration's layouts, and where each argument goes and why
    Explain(explain::Options),
    /// Run an unmodified program on thunkit's libffi.so.8 (64-bit Linux only)
    #[command(
        after_help = "THUNKIT_JIT=off|auto|always says when signatures are compiled (default: auto).\n\
        The exit status is the program's; 125 if thunkit fails, 126 if it cannot be run, 127 if it is not found."
    )]
    Run {
        /// At exit, say whether the drop-in was used, and what it compiled
        #[arg(long)]
        stats: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
        command: Vec<OsString>,
    },
    /// Write a static archive that loads a shared library at its first call
    #[command(after_help = stubs::HELP)]
    Stubs(stubs::Options),
    /// Write the libraries, headers, pkg-config and CMake files and manual pages under a prefix
    Install {
        /// Where to install, such as /usr/local or ~/.local
        #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        prefix: PathBuf,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let (outcome, failure) = match Command::parse() {
        Command::Call(options) => (call::call(&options).map(|()| 0), 2),
        Command::Explain(options) => (explain::explain(&options).map(|()| 0), 2),
        #[cfg(not(has_drop_in))]
        Command::Run { .. } => {
            (Err(anyhow::anyhow!("`thunkit run` and the drop-in libffi are for 64-bit Linux only")), 125)
        }
        #[cfg(has_drop_in)]
        Command::Run { stats, command } => (run::run(&command, stats), 125),
        Command::Stubs(options) => (stubs::stubs(&options).map(|()| 0), 1),
        Command::Install { prefix } => (install::install(&prefix).map(|()| 0), 1),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "thunkit", &mut script);
            (io::stdout().write_all(&script).map(|()| 0).map_err(Into::into), 1)
        }
    };
    outcome.and_then(|status| Ok(io::stdout().flush().map(|()| status)?)).unwrap_or_else(|error| {
        eprintln!("thunkit: {error:#}");
        // For `call` and `explain`, 2 is a fault in the command line, and 1 is one outside it.
        let is_outside = error.is::<io::Error>()
            || matches!(error.downcast_ref(), Some(Library(_) | Symbol(_) | Header(_) | Unsupported(_)));
        if failure == 2 && is_outside { 1 } else { failure }
    })
}
