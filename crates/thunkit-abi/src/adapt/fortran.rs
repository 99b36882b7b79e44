//! Recipes between a C signature and gfortran's form of it, after "Argument passing conventions" in its manual.

use super::{Feed, Recipe};
use crate::types::{
    Basic, Character, Flow, Kind, Length, Mode, Parameter, Signature, Type, TypeError, ensure,
};

/// Where the hidden length of a `CHARACTER` parameter comes from.
enum Hidden {
    Fixed(u64),
    Parameter(usize),
    OfText,
}

/// Fortran's signature, and the index and the length of each `CHARACTER` parameter.
fn form(signature: &Signature) -> Result<(Signature, Vec<(usize, Hidden)>), TypeError> {
    ensure!(!signature.is_variadic(), "`{signature}` is variadic, which no Fortran routine is");
    ensure!(
        signature.result().character() != Character::Plain,
        "a `CHARACTER` function gets its result's address and length first; declare it as `void f([value] void *result, [value] size_t length, …)`"
    );
    let (target, all) = (signature.target(), signature.parameters());
    let logical = |ty: &Type| if let Kind::Bool = ty.kind() { target.basic(Basic::Int) } else { ty.clone() };
    let (mut parameters, mut hidden) = (Vec::new(), Vec::new());
    for (index, parameter) in all.iter().enumerate() {
        let described = parameter.describe(index);
        ensure!(
            !matches!(parameter.mode, Mode::Name | Mode::Need),
            "Fortran cannot take {described} by {}",
            parameter.mode
        );
        let is_bool = |ty: &Type| matches!(ty.kind(), Kind::Bool);
        ensure!(
            !parameter.ty.pointee().is_some_and(is_bool),
            "{described} points to one byte, and a `LOGICAL` has four; use `int *`, or `int8_t *` for `LOGICAL(1)`"
        );
        let mut own = parameter.clone();
        own.ty = logical(&own.ty);
        let is_scalar = own.ty.pointee().is_none();
        parameters.push(if is_scalar && !own.is_mode_declared {
            own.with_mode(Mode::Reference, target)?
        } else {
            own
        });
        if parameter.ty.pointee().unwrap_or(&parameter.ty).character() != Character::Plain {
            continue;
        }
        let named =
            |name: &str| all.iter().position(|it| it.name.as_deref() == Some(name) && it.ty.is_integer());
        let length = match &parameter.length {
            _ if is_scalar => Some(Hidden::Fixed(1)),
            Some(Length::Fixed(len)) => Some(Hidden::Fixed(*len)),
            Some(Length::Product(names)) => {
                named(&names[0]).filter(|_| names.len() == 1).map(Hidden::Parameter)
            }
            _ => (parameter.flow == Flow::In).then_some(Hidden::OfText),
        };
        let unknown =
            || TypeError(format!("{described} needs a length, as in `char text[80]` or `char text[n]`"));
        hidden.push((index, length.ok_or_else(unknown)?));
    }
    let size = target.integer(target.pointer_size(), false).map(|ty| ty.named("size_t"));
    parameters
        .extend(hidden.iter().flat_map(|_| size.clone().map(|ty| Parameter::from(("hidden_length", ty)))));
    let fortran = Signature::new(target, logical(signature.result()), parameters)?
        .with_convention(signature.convention())?;
    Ok((fortran.with_name(signature.name().unwrap_or_default(), None), hidden))
}

fn in_order(target: Signature, wanted: Signature, count: usize) -> Recipe {
    Recipe {
        feeds: (0..count).map(|index| (index, Feed::Parameter(index))).collect(),
        ..Recipe::new(target, wanted)
    }
}

/// For an adapter of this signature whose target is Fortran's. It also gives each constant, with its parameter.
pub fn call(signature: &Signature) -> Result<(Recipe, Vec<(usize, u64)>), TypeError> {
    let ((fortran, hidden), count) = (form(signature)?, signature.parameters().len());
    let (mut recipe, mut constants) = (in_order(fortran, signature.clone(), count), Vec::new());
    for (to, (text, length)) in (count..).zip(hidden) {
        let feed = match length {
            Hidden::Fixed(len) => {
                constants.push((to, len));
                Feed::Constant
            }
            Hidden::Parameter(index) => Feed::Parameter(index),
            Hidden::OfText => Feed::LengthOf(text),
        };
        recipe.feeds.insert(to, feed);
    }
    Ok((recipe, constants))
}

/// For an adapter that Fortran calls, whose target has this signature.
pub fn callback(signature: &Signature) -> Result<Recipe, TypeError> {
    let ((fortran, hidden), count) = (form(signature)?, signature.parameters().len());
    let mut recipe = in_order(signature.clone(), fortran, count);
    for (length, (text, kind)) in (count..).zip(hidden) {
        recipe.dropped.insert(length);
        if let Hidden::OfText = kind {
            let parameter = &signature.parameters()[text];
            ensure!(
                parameter.ty.pointee().is_some_and(Type::is_const),
                "Fortran's text has no NUL, so {} must be `const`, and get a copy, or have a length, as in `char text[n]`",
                parameter.describe(text)
            );
            recipe.feeds.insert(text, Feed::Text { start: text, length });
        }
    }
    Ok(recipe)
}

/// The symbol of the routine that a signature names.
pub fn symbol(declared: &Signature) -> String {
    match declared.symbol().unwrap_or_default() {
        name if Some(name) == declared.name() && !name.ends_with('_') => name.to_ascii_lowercase() + "_",
        symbol => symbol.into(),
    }
}
