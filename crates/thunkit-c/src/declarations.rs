//! `thunkit_declarations` and `thunkit_library`: where signatures and functions come from.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use thunkit::{Declarations, Header, Library, Signature, Target, Type};

use crate::error::{Failure, Outcome, attempt, checked, given, made};
use crate::text::{Name, Text, path, text};

fn target(triple: Option<Text<'_>>) -> Outcome<Target> {
    Ok(triple.map_or(Ok(Target::HOST), |triple| triple.text().parse())?)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_new(triple: Option<Text<'_>>) -> Option<Box<Declarations>> {
    made(|| target(triple).map(Declarations::new))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_declarations_add_header(
    declarations: Option<&mut Declarations>,
    header: Option<Text<'_>>,
    mut options: *const Option<Text<'_>>,
) -> bool {
    checked(|| {
        let declarations = given(declarations, "declarations")?;
        let mut header = Header::new(path(given(header, "header")?.bytes()));
        // SAFETY: the list is null, or ends with a null.
        while let Some(&Some(option)) = unsafe { options.as_ref() } {
            header = match option.bytes() {
                [b'-', b'I', folder @ ..] => header.include(path(folder)),
                [b'-', b'D', ..] => header.define(&option.text()[2..]),
                _ => {
                    return Err(Failure::Argument(format!(
                        "the option `{}` is neither -I nor -D",
                        option.text()
                    )));
                }
            };
            options = options.wrapping_add(1);
        }
        Ok(declarations.add_preprocessed(&header.preprocess(declarations.target())?).map(drop)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_add(
    declarations: Option<&mut Declarations>,
    source: Option<Text<'_>>,
) -> bool {
    checked(|| Ok(given(declarations, "declarations")?.add(&text(source, "text")?).map(drop)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_type(
    declarations: Option<&mut Declarations>,
    name: Option<Text<'_>>,
) -> Option<Box<Type>> {
    made(|| Ok(given(declarations, "declarations")?.ty(&text(name, "name")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_signature(
    declarations: Option<&Declarations>,
    name: Option<Text<'_>>,
) -> Option<Box<Signature>> {
    made(|| {
        let declarations = given(declarations, "declarations")?;
        Ok(name.map_or_else(|| declarations.only_signature(), |name| declarations.signature(&name.text()))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_constant(
    declarations: Option<&Declarations>,
    name: Option<Text<'_>>,
    value: Option<&mut MaybeUninit<i64>>,
) -> bool {
    checked(|| {
        let name = text(name, "name")?;
        let found = given(declarations, "declarations")?.constant(&name);
        given(value, "value")?.write(found.ok_or_else(|| {
            Failure::Argument(format!("`{name}` is no enumerator, and no macro for an integer"))
        })? as i64);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_variable(
    declarations: Option<&Declarations>,
    name: Option<Text<'_>>,
) -> Option<Box<Type>> {
    made(|| {
        let name = text(name, "name")?;
        let found = given(declarations, "declarations")?.variable(&name);
        found.ok_or_else(|| Failure::Argument(format!("no variable `{name}` is declared")))
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_complete(
    declarations: Option<&Declarations>,
    ty: Option<&Type>,
) -> Option<Box<Type>> {
    made(|| Ok(given(declarations, "declarations")?.complete(given(ty, "type")?)))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_function_name(declarations: Option<&Declarations>, index: usize) -> Name {
    declarations.and_then(|declarations| declarations.function_names().nth(index)).into()
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_free(_: Option<Box<Declarations>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_library_open(name: Option<Text<'_>>) -> Option<Box<Library>> {
    // SAFETY: the caller answers for the library's constructors, as with `dlopen`.
    made(|| Ok(unsafe { Library::open(path(given(name, "name")?.bytes())) }?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_library_symbol(library: Option<&Library>, name: Option<Text<'_>>) -> *mut c_void {
    attempt(|| Ok(given(library, "library")?.symbol(&text(name, "name")?)?)).unwrap_or(ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_library_function(
    library: Option<&Library>,
    signature: Option<&Signature>,
) -> *mut c_void {
    let find = || {
        let symbol = thunkit::private::symbol_of(given(signature, "signature")?)?;
        Ok(given(library, "library")?.symbol(symbol)?)
    };
    attempt(find).unwrap_or(ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_library_close(_: Option<Box<Library>>) {}
