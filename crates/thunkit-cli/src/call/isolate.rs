//! `thunkit call --isolate`.
//!
//! The arguments are made in the helper's own layout, in memory that is shared with it, so nothing needs to
//! be converted, and every form of argument means what it does in this process.

use std::ffi::OsStr;
use std::io;

use anyhow::{Context, Result, ensure};
use thunkit::remote::{self, Library};
use thunkit::{Error, Mode, Target};

use super::Options;
use super::arguments::Arguments;
use super::initialise::Initialiser;
use super::memory::Buffer;
use super::output::Report;
use super::space::{self, Space, Symbols};

pub fn target_of(library: &OsStr) -> Result<Target> {
    Ok(remote::target_of(library)?.unwrap_or(Target::HOST))
}

pub fn call(options: &Options, target: Target) -> Result<()> {
    // The fault is then outside the command line, which decides the exit status.
    call_in_helper(options, target).map_err(|error| match error.downcast_ref() {
        Some(Error::Helper(_)) => io::Error::other(format!("{error:#}")).into(),
        _ => error,
    })
}

fn call_in_helper(options: &Options, target: Target) -> Result<()> {
    let declared = options.headers.read(target, &options.declaration)?;
    let signature = declared.signature()?;
    ensure!(
        !options.fortran,
        "`--fortran` cannot call into a helper; declare the routine as C sees it, such as `double ddot_(int *n, …)`"
    );
    for (index, parameter) in signature.parameters().iter().enumerate() {
        let can_cross =
            parameter.ty.va_list_convention().is_none() && !matches!(parameter.mode, Mode::Name | Mode::Need);
        ensure!(can_cross, "{} cannot cross to a helper", parameter.describe(index));
    }
    let chosen = remote::Options::new().target(target);
    let library =
        options.timeout.into_iter().fold(chosen, remote::Options::timeout).open(&options.library)?;
    space::SPACE.get_or_init(|| Box::new(library.clone()));
    let mut initialiser = Initialiser::new(declared.declarations, &library);
    let words: Vec<_> = options.arguments.iter().map(|word| word.as_encoded_bytes()).collect();
    let arguments = Arguments::new(&signature, &words, &mut initialiser)?;
    let function = library.function_verbatim(arguments.signature)?;
    let result = Buffer::new(signature.result(), 1)?;
    // SAFETY: each pointer leads to a value of its type, none of which is followed here. `errno` is ours.
    let errno = unsafe {
        *libc::__errno_location() = 0;
        function.call_raw(result.address(), &arguments.pointers)?.errno
    };
    let name = signature.name().unwrap_or_default();
    let report = Report::new(&result, &arguments.outputs, errno)
        .map_err(io::Error::other)
        .with_context(|| format!("`{name}` gave a pointer that does not lead to a string"))?;
    super::print(options, &report, errno)?;
    library.close();
    Ok(())
}

impl Space for Library {
    fn target(&self) -> Target {
        self.target()
    }

    fn map_before_guard(&self, len: usize) -> Result<(*mut u8, u64)> {
        let shared = Box::leak(Box::new(self.share(len.next_multiple_of(1 << 16))?));
        let end = shared.remote_address().wrapping_add(shared.size() as u64);
        Ok((shared.as_ptr().cast::<u8>().wrapping_add(shared.size()), end))
    }

    fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        Ok(self.read(self.handle_of(address)?, to)?)
    }

    fn text(&self, address: u64, unit: usize) -> Result<Vec<u8>> {
        if unit == 1 {
            Ok(self.read_text(self.handle_of(address)?)?.into())
        } else {
            space::text_by_reading(self, address, unit)
        }
    }
}

impl Symbols for Library {
    fn address(&self, name: &str) -> Result<u64> {
        Ok(self.address_of(self.symbol(name)?)?)
    }
}
