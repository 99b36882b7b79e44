//! `thunkit explain`.

mod adapter;
mod class;
mod disassemble;
mod model;
mod text;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use thunkit::adapt::Calling;
use thunkit::object::Abi;
use thunkit::{Convention, Declarations, Signature, Target};

use crate::declaration::Headers;
use adapter::Adapter;
use class::Classes;
use model::Explanation;

#[derive(Args)]
pub struct Options {
    /// The platform: x86_64-linux, i686-linux, aarch64-linux, x86_64-windows-gnu, x86_64-windows-msvc, i686-windows-msvc or arm64-apple-darwin
    #[arg(long, value_name = "TRIPLE", default_value_t = Target::HOST)]
    target: Target,
    /// Use this calling convention, and not the declaration's own: sysv64 or win64 on x86-64 Linux, win64 or vectorcall on Windows x64; cdecl, stdcall, fastcall, thiscall or regparm1 to 3 on i686
    #[arg(long, value_name = "NAME")]
    convention: Option<Convention>,
    /// Show an adapter that is called as declared, and calls by this convention: a name, or registers as in 'arguments: rax rbx; result: rax'
    #[arg(long, value_name = "CONVENTION")]
    to: Option<String>,
    /// Show an adapter that is called as declared, and calls a function of this prototype
    #[arg(long, value_name = "DECLARATION")]
    calls: Option<String>,
    /// Read C++, and lay its classes out by this ABI and not the target's: itanium or microsoft
    #[arg(long, value_name = "NAME")]
    abi: Option<Abi>,
    /// Show the code that is generated
    #[arg(long)]
    asm: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    headers: Headers,
    /// A prototype after any types that it needs, only types, or C++ classes; `-` reads standard input
    declaration: OsString,
    /// The types of the arguments that match a `...`
    #[arg(value_name = "TYPE")]
    variadic: Vec<String>,
}

pub fn explain(options: &Options) -> Result<()> {
    let cpp = |text: &str| (options.abi.is_some() || Declarations::is_cpp(text)).then_some(options.abi);
    let mut declared = options.headers.read_as(options.target, &options.declaration, cpp)?;
    if !declared.classes.is_empty() {
        let Options { convention, to, calls, asm, variadic, .. } = options;
        ensure!(
            convention.is_none() && to.is_none() && calls.is_none() && !asm && variadic.is_empty(),
            "--convention, --to, --calls, --asm and further types are for a function, and this text has C++ classes"
        );
        return print(options, &Classes::new(options.target, &declared.classes)?, Classes::render);
    }
    let explanation = match declared.signature() {
        Ok(mut signature) => {
            if let Some(convention) = options.convention {
                signature = signature.with_convention(convention)?;
            }
            if !options.variadic.is_empty() {
                let types = options
                    .variadic
                    .iter()
                    .map(|name| declared.declarations.ty(name))
                    .collect::<Result<Vec<_>, _>>()?;
                signature = signature.with_variadic_arguments(
                    types.into_iter().map(|ty| signature.promoted(&ty).unwrap_or(ty)),
                )?;
            }
            if options.to.is_some() || options.calls.is_some() {
                let adapter = adapter(options, signature, &mut declared.declarations)?;
                return print(options, &adapter, Adapter::render);
            }
            Explanation::of_function(&signature, options.asm)?
        }
        Err(error) => {
            let types = match &declared.name {
                Some(name) => declared.declarations.ty(name).into_iter().collect(),
                None if declared.declarations.last_text_has_functions() => vec![],
                None => declared.declarations.last_types().to_vec(),
            };
            if types.is_empty() || options.to.is_some() || options.calls.is_some() {
                return Err(error);
            }
            Explanation::of_types(options.target, &types)
        }
    };
    print(options, &explanation, text::render)
}

fn adapter(options: &Options, wanted: Signature, declarations: &mut Declarations) -> Result<Adapter> {
    let target = match &options.calls {
        Some(text) => declarations.add(text).and_then(|all| all.only_signature())?,
        None => wanted.clone(),
    };
    let calling =
        options.to.as_ref().map_or(Ok(Calling::of(&target)), |text| Calling::parse(options.target, text))?;
    Adapter::new(wanted, target, calling, options.asm)
}

fn print<T: serde::Serialize>(options: &Options, found: &T, render: impl FnOnce(&T) -> String) -> Result<()> {
    let printed = if options.json { serde_json::to_string_pretty(found)? + "\n" } else { render(found) };
    io::stdout().write_all(printed.as_bytes()).context("cannot write the explanation")
}
