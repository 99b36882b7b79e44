//! `thunkit call --isolate`.
//!
//! The arguments are made in the helper's own layout, in memory that is shared with it, so nothing needs to
//! be converted, and every form of argument means what it does in this process.

use std::ffi::{OsStr, c_void};
use std::{io, iter, slice};

use anyhow::{Context, Result, ensure};
use thunkit::remote::{self, Library};
use thunkit::{Error, Kind, Mode, Parameter, Signature, Target, Type, Value};
use thunkit_abi::adapt::{Feed, fortran};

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
    let arguments = Arguments::new(&signature.by_value(), &words, &mut initialiser)?;
    let (callee, values) = passed(&signature, &arguments, options.fortran)?;
    let pointers: Vec<_> = values.iter().map(|bytes| bytes.as_ptr().cast()).collect();
    let mut result = Buffer::new(callee.result(), 1)?;
    let function = library.function_verbatim(callee)?;
    // SAFETY: each pointer leads to a value of its type, none of which is followed here. `errno` is ours.
    let errno = unsafe {
        *libc::__errno_location() = 0;
        function.call_raw(result.address(), &pointers)?.errno
    };
    // Fortran's `LOGICAL` is wider.
    if let Kind::Bool = signature.result().kind() {
        result = Buffer::with(signature.result(), 1, &[(space::little_endian(result.bytes()) != 0).into()])?;
    }
    let name = signature.name().unwrap_or_default();
    let report = Report::new(&result, &arguments.outputs, errno)
        .map_err(io::Error::other)
        .with_context(|| format!("`{name}` gave a pointer that does not lead to a string"))?;
    super::print(options, &report, errno)?;
    library.close();
    Ok(())
}

/// The callee's own signature, and the bytes of its arguments. It does what an adapter does in this process:
/// it gives an address to each value that needs one, and adds the lengths of Fortran's text.
fn passed(
    declared: &Signature,
    arguments: &Arguments,
    is_fortran: bool,
) -> Result<(Signature, Vec<Vec<u8>>)> {
    let (given, word) = (arguments.signature.parameters(), declared.target().pointer_size() as usize);
    let copy = |(parameter, pointer): (&Parameter, &*const c_void)| {
        // SAFETY: each pointer leads to a value of its parameter's type.
        unsafe { slice::from_raw_parts(pointer.cast::<u8>(), parameter.ty.size() as usize) }.to_vec()
    };
    let mut values: Vec<_> = given.iter().zip(&arguments.pointers).map(copy).collect();
    let callee = if is_fortran {
        let (recipe, constants) = fortran::call(&arguments.signature)?;
        for (&index, &feed) in recipe.feeds.range(given.len()..) {
            let length = match feed {
                Feed::Parameter(at) => match Value::read(&given[at].ty, &values[at])? {
                    Value::Int(length) => length.max(0).into(),
                    length => length,
                },
                Feed::LengthOf(at) => match space::little_endian(&values[at]) {
                    0 => 0.into(),
                    address => space::get().text(address, 1)?.len().into(),
                },
                _ => constants.iter().find(|it| it.0 == index).map_or(0, |it| it.1).into(),
            };
            values.push(vec![0; word]);
            length.write(&recipe.target.parameters()[index].ty, &mut values[index])?;
        }
        recipe.target.with_name(declared.name().unwrap_or_default(), Some(routine(declared).into()))
    } else if declared.is_variadic() {
        declared
            .with_variadic_arguments(given[declared.parameters().len()..].iter().map(|it| it.ty.clone()))?
    } else {
        declared.clone()
    };
    let depth = |ty: &Type| iter::successors(ty.pointee(), |it| it.pointee()).count();
    for ((from, to), bytes) in given.iter().zip(callee.parameters()).zip(&mut values) {
        if let Kind::Bool = from.ty.kind() {
            bytes.resize(to.value_type().size() as usize, 0);
        }
        if depth(&to.ty) > depth(&from.ty) {
            let pointer = Buffer::with(to.value_type(), 1, bytes)?.pointer();
            bytes.resize(word, 0);
            pointer.write(&to.ty, bytes)?;
        }
    }
    Ok((callee, values))
}

/// The symbol that [`thunkit::fortran::routine`] looks up.
fn routine(declared: &Signature) -> String {
    match declared.symbol().unwrap_or_default() {
        name if Some(name) == declared.name() && !name.ends_with('_') => name.to_ascii_lowercase() + "_",
        symbol => symbol.into(),
    }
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
