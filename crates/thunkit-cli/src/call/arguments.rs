//! Matches the command line's words with a signature's parameters.

use std::ffi::c_void;

use anyhow::{Context, Result, bail, ensure};
use thunkit::{Basic, Character, Flow, Kind, Length, Parameter, Signature, Type, VaListBuffer, Value};

use super::initialise::Initialiser;
use super::literal::{self, Literal};
use super::memory::{Buffer, element_of};
use super::number;

/// Everything for one call. The memory lasts until the process ends.
pub struct Arguments {
    /// With the types of any variadic arguments.
    pub signature: Signature,
    pub pointers: Vec<*const c_void>,
    pub outputs: Vec<Output>,
}

/// A parameter that is printed afterwards.
pub struct Output {
    pub name: String,
    /// `None` if it was given NULL.
    pub buffer: Option<Buffer>,
    pub is_array: bool,
}

impl Arguments {
    pub fn new(signature: &Signature, words: &[&[u8]], initialiser: &mut Initialiser<'_>) -> Result<Self> {
        let parameters = signature.parameters();
        // A final `va_list` takes the remaining words, as `...` would.
        let list = parameters
            .last()
            .filter(|_| !signature.is_variadic())
            .and_then(|last| last.ty.va_list_convention());
        let fixed = &parameters[..parameters.len() - usize::from(list.is_some())];
        let (wanted, takes_more) = (
            fixed.iter().filter(|it| it.flow != Flow::Out).count(),
            list.is_some() || signature.is_variadic(),
        );
        if words.len() < wanted || (words.len() > wanted && !takes_more) {
            let (least, plural) =
                (if takes_more { "at least " } else { "" }, if wanted == 1 { "" } else { "s" });
            bail!("`{signature}` takes {least}{wanted} argument{plural}, but got {}", words.len());
        }
        let mut given = words.iter().copied();
        let words_for: Vec<_> = fixed
            .iter()
            .map(|parameter| if parameter.flow == Flow::Out { None } else { given.next() })
            .collect();

        let (mut values, mut outputs) = (Vec::new(), Vec::new());
        for (index, (parameter, &word)) in fixed.iter().zip(&words_for).enumerate() {
            let length = || length(parameter, fixed, &words_for, initialiser);
            let made = length().and_then(|length| named_argument(parameter, word, length, initialiser));
            let (bytes, buffer) = made.with_context(|| parameter.describe(index))?;
            values.push(bytes);
            if parameter.flow != Flow::In {
                let name = parameter.name.as_deref().map_or(format!("arg{}", index + 1), Into::into);
                let is_text = parameter.ty.pointee().is_some_and(is_text_or_bytes);
                let was_list = word.is_some_and(literal::is_list)
                    && parameter.ty.pointee().is_some_and(|it| it.record().is_none());
                let is_array = parameter.length.is_some()
                    || is_text
                    || was_list
                    || buffer.as_ref().is_some_and(|it| it.len != 1);
                outputs.push(Output { name, buffer, is_array });
            }
        }
        let typed = given.zip(wanted + 1..).map(|(word, position)| {
            variadic_argument(signature, word, initialiser).with_context(|| format!("argument {position}"))
        });
        let tail = typed.collect::<Result<Vec<_>>>()?;

        let mut signature = signature.clone();
        if let (Some(convention), Some(last)) = (list, parameters.last()) {
            let tail: Vec<_> = tail.into_iter().map(|(ty, bytes)| (ty, Value::Bytes(bytes))).collect();
            let buffer = Box::leak(Box::new(VaListBuffer::new(convention, tail.leak())?));
            values.push(bytes_of(&last.ty, &buffer.list().into())?);
        } else if signature.is_variadic() {
            signature = signature.with_variadic_arguments(tail.iter().map(|(ty, _)| ty.clone()))?;
            values.extend(tail.into_iter().map(|(_, bytes)| bytes));
        }
        // The engine does not mind how a value is aligned.
        Ok(Self {
            signature,
            pointers: values.into_iter().map(|bytes| bytes.leak().as_ptr().cast()).collect(),
            outputs,
        })
    }
}

fn is_text_or_bytes(pointee: &Type) -> bool {
    pointee.character() != Character::No || matches!(pointee.kind(), Kind::Void)
}

fn zeros(ty: &Type) -> Result<Vec<u8>> {
    ensure!(ty.size() <= thunkit_abi::MAX_VALUE_BYTES, "`{ty}` is too large to pass by value");
    Ok(vec![0; ty.size() as usize])
}

fn bytes_of(ty: &Type, value: &Value) -> Result<Vec<u8>> {
    let mut bytes = zeros(ty)?;
    Ok(value.write(ty, &mut bytes).map(|()| bytes)?)
}

/// How many elements an array parameter has, by its declaration and the other arguments.
fn length(
    parameter: &Parameter,
    all: &[Parameter],
    words: &[Option<&[u8]>],
    initialiser: &Initialiser<'_>,
) -> Result<Option<u64>> {
    let factor = |name: &str| {
        let index =
            all.iter().position(|other| other.name.as_deref() == Some(name) && other.ty.is_integer())?;
        // A wrong word is reported when its own turn comes.
        let bytes = plain_argument(&all[index].ty, words[index]?, initialiser).ok()?;
        if let Value::Int(value) = Value::read(&all[index].ty, &bytes).ok()? { Some(value) } else { None }
    };
    match &parameter.length {
        Some(Length::Fixed(len)) => Ok(Some(*len)),
        Some(Length::Product(names)) => {
            let product =
                names.iter().try_fold(1_i128, |product, name| Some(product.saturating_mul(factor(name)?)));
            product
                .map(|product| {
                    u64::try_from(product).with_context(|| format!("its length cannot be {product}"))
                })
                .transpose()
        }
        _ => Ok(None),
    }
}

/// What a word means, which for a pointer to characters is mostly itself.
fn literal_for(ty: &Type, word: &[u8]) -> Result<Literal> {
    let Some(pointee) = ty.pointee() else { return literal::parse(word) };
    let is_address = matches!(pointee.kind(), Kind::Void)
        && str::from_utf8(word).is_ok_and(|it| number::integer(it).is_some());
    let is_list =
        literal::is_list(word) && !matches!(pointee.character(), Character::Plain | Character::Wide);
    if word == b"NULL" || is_address {
        literal::parse(word)
    } else if is_list && is_text_or_bytes(pointee) {
        literal::parse(word).context("it starts as a list does; for text, write {\"text\"}")
    } else if !is_list
        && (is_text_or_bytes(pointee) || pointee.pointee().is_some_and(|it| it.character() != Character::No))
    {
        let is_escaped_null =
            word.strip_suffix(b"NULL").is_some_and(|before| before.iter().all(|&byte| byte == b'\\'));
        Ok(Literal::Text(word[usize::from(is_escaped_null)..].into()))
    } else {
        literal::parse(word)
    }
}

fn plain_argument(ty: &Type, word: &[u8], initialiser: &Initialiser<'_>) -> Result<Vec<u8>> {
    let mut bytes = zeros(ty)?;
    initialiser.fill(ty, &literal_for(ty, word)?, &mut bytes).map(|()| bytes)
}

/// An argument's bytes, and the buffer that it points to if that matters.
fn named_argument(
    parameter: &Parameter,
    word: Option<&[u8]>,
    length: Option<u64>,
    initialiser: &Initialiser<'_>,
) -> Result<(Vec<u8>, Option<Buffer>)> {
    let ty = &parameter.ty;
    let buffer = match (ty.pointee(), word) {
        (Some(pointee), None) => {
            let needs_length = is_text_or_bytes(pointee) || parameter.length.is_some();
            ensure!(
                length.is_some() || !needs_length,
                "an [out] buffer needs a size, as in `{}`",
                pointee.declare(&format!("{}[64]", parameter.name.as_deref().unwrap_or("")))
            );
            ensure!(
                element_of(pointee).is_complete(),
                "`{pointee}` has no definition, so its size is unknown; define it first, or use `--header`"
            );
            Buffer::new(&element_of(pointee), length.unwrap_or(1))?
        }
        (Some(pointee), Some(word))
            if word != b"NULL" && (parameter.flow == Flow::InOut || parameter.length.is_some()) =>
        {
            let literal = literal_for(ty, word)?;
            if let (Literal::Word(_), Kind::Void) = (&literal, pointee.kind()) {
                ensure!(
                    parameter.flow == Flow::In,
                    "an address cannot be printed; give text or a list of bytes"
                );
                return Ok((plain_argument(ty, word, initialiser)?, None));
            }
            // An input may be longer than it needs to be, and its text always ends.
            let is_input_text = parameter.flow == Flow::In && matches!(literal, Literal::Text(_));
            let least = if is_input_text {
                length.map(|length| length.max(word.len() as u64).saturating_add(1))
            } else {
                length
            };
            let buffer = initialiser.buffer(pointee, &literal, least, parameter.length.is_some())?;
            if let Some(Length::Fixed(most)) = parameter.length.clone().filter(|_| !is_input_text) {
                ensure!(buffer.len <= most, "it has room for {most} elements, which is too few");
            }
            buffer
        }
        (_, word) => return Ok((plain_argument(ty, word.unwrap_or_default(), initialiser)?, None)),
    };
    Ok((bytes_of(ty, &buffer.pointer())?, Some(buffer)))
}

/// A word that matches `...`: its type after promotion, and its bytes.
fn variadic_argument(
    signature: &Signature,
    word: &[u8],
    initialiser: &mut Initialiser<'_>,
) -> Result<(Type, Vec<u8>)> {
    let (text, target) = (str::from_utf8(word).unwrap_or(""), signature.target());
    let (ty, word) = match cast(text, initialiser) {
        Some((ty, rest)) => (ty, rest.as_bytes()),
        None => {
            let own =
                match number::integer(text).filter(|_| text.trim() == text) {
                    Some((_, ty)) => Some(ty.with_context(|| {
                        format!("{text} does not fit in any integer; cast it to `__int128`")
                    })?),
                    None => number::float_type(text).filter(|_| text.trim() == text),
                };
            (own.map_or_else(|| target.basic(Basic::Char).pointer(target), Ok)?, word)
        }
    };
    if let Kind::Array(element, _) = ty.kind() {
        let (mut bytes, pointer) = (zeros(&ty)?, Type::clone(element).pointer(target)?);
        initialiser.fill(&ty, &literal_for(&pointer, word)?, &mut bytes)?;
        let buffer = Buffer::with(&ty, 1, &bytes)?;
        return Ok((pointer.clone(), bytes_of(&pointer, &buffer.pointer())?));
    }
    let bytes = plain_argument(&ty, word, initialiser)?;
    match signature.promoted(&ty) {
        Some(promoted) => Ok((promoted.clone(), bytes_of(&promoted, &Value::read(&ty, &bytes)?)?)),
        None => Ok((ty, bytes)),
    }
}

/// The type and the rest of `(type)rest`, if the parentheses hold a type.
fn cast<'a>(text: &'a str, initialiser: &mut Initialiser<'_>) -> Option<(Type, &'a str)> {
    let mut depth = 0;
    let closes = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    };
    let end = text.starts_with('(').then(|| text.find(closes))??;
    let ty = initialiser.declarations.ty(&text[1..end]).ok().filter(Type::is_complete)?;
    let is_text = ty.pointee().is_some_and(is_text_or_bytes) && text[end + 1..].trim() != "NULL";
    Some((ty, if is_text { &text[end + 1..] } else { text[end + 1..].trim_start() }))
}
