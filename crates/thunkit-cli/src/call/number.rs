//! Numbers as text, in both directions and at every width.

use anyhow::{Result, bail};
use rustc_apfloat::ieee::{self, Double, Half, Single, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert, Round, Status};
use thunkit::{Basic, Float, Kind, Quad, Type, Value};
use thunkit_abi::parse::literal;

use super::space;

/// Runs a generic function for a format.
macro_rules! in_format {
    ($format:expr, $function:ident $arguments:tt) => {
        match $format {
            Float::Half => $function::<Half> $arguments,
            Float::Single => $function::<Single> $arguments,
            Float::Double => $function::<Double> $arguments,
            Float::X87 => $function::<X87DoubleExtended> $arguments,
            Float::Quad => $function::<ieee::Quad> $arguments,
        }
    };
}

/// Whether it is negative, and the rest.
fn split_sign(text: &str) -> (bool, &str) {
    let text = text.trim();
    match text.strip_prefix(['-', '−']) {
        Some(rest) => (true, rest.trim_start()),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// An integer or character literal with an optional sign, and the type that C gives it.
pub fn integer(text: &str) -> Option<(Value, Option<Type>)> {
    let (is_negative, text) = split_sign(text);
    if text.len() > 2 && text.starts_with('\'') && text.ends_with('\'') {
        let value = literal::character(text, space::get().target())?;
        return Some((
            Value::Int(if is_negative { -value } else { value }),
            Some(space::get().target().basic(Basic::Int)),
        ));
    }
    let literal = literal::integer(text)?;
    let value = if is_negative {
        Value::Int(0_i128.checked_sub_unsigned(literal.value)?)
    } else {
        literal.value.into()
    };
    Some((value, literal.ty(space::get().target())))
}

/// A float literal without its suffix, and the type that the suffix names.
fn float_literal(text: &str) -> Option<(&str, Option<Basic>)> {
    const SUFFIXES: [(&str, Basic); 7] = [
        ("f16", Basic::Float16),
        ("f32", Basic::Float),
        ("f64", Basic::Double),
        ("f128", Basic::Float128),
        ("f", Basic::Float),
        ("l", Basic::LongDouble),
        ("q", Basic::Float128),
    ];
    let lower = text.to_ascii_lowercase();
    if let "inf" | "infinity" | "nan" = &*lower {
        return Some((if lower == "nan" { "nan" } else { "inf" }, None));
    }
    let suffixed =
        SUFFIXES.iter().find_map(|&(suffix, basic)| Some((lower.strip_suffix(suffix)?, Some(basic))));
    let (body, basic) = suffixed.unwrap_or((&lower, None));
    let (radix, marker, rest) = body.strip_prefix("0x").map_or((10, 'e', body), |rest| (16, 'p', rest));
    let (digits, exponent) =
        rest.split_once(marker).map_or((rest, None), |(digits, exponent)| (digits, Some(exponent)));
    let is_number =
        |digits: &str, radix| !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    let is_valid = is_number(&digits.replacen('.', "", 1), radix)
        && exponent.map_or(radix == 10, |exponent| is_number(exponent.strip_prefix(['+', '-']).unwrap_or(exponent), 10))
        // `08` is a wrong octal number, and not eight.
        && (digits.contains('.') || exponent.is_some() || !digits.starts_with('0'));
    is_valid.then(|| (&text[..body.len()], basic))
}

/// The type that C gives a float literal with an optional sign, if the text is one.
pub fn float_type(text: &str) -> Option<Type> {
    let (body, basic) = float_literal(split_sign(text).1)?;
    // A word such as "nan" is text, when nothing says that a number is wanted.
    body.contains(|it: char| it.is_ascii_digit())
        .then(|| space::get().target().basic(basic.unwrap_or(Basic::Double)))
}

/// A real number for a float of type `ty`, rounded once. `None` if the text is no number.
pub fn real(text: &str, ty: &Type, format: Float) -> Result<Option<Value>> {
    fn parse<F: FloatConvert<ieee::Quad>>(text: &str) -> Option<ieee::Quad> {
        let parsed = F::from_str_r(text, Round::NearestTiesToEven).ok()?;
        let vanishes = parsed.status.contains(Status::UNDERFLOW) && parsed.value.is_zero();
        (!parsed.status.contains(Status::OVERFLOW) && !vanishes)
            .then(|| parsed.value.convert(&mut false).value)
    }
    let (is_negative, unsigned) = split_sign(text);
    match integer(text) {
        Some((Value::Int(0), _)) if is_negative => return Ok(Some(Value::Float(-0.0))),
        Some((value, _)) => return Ok(Some(value)),
        None => {}
    }
    let Some((body, suffix)) = float_literal(unsigned) else { return Ok(None) };
    let own = suffix.map(|basic| space::get().target().basic(basic));
    let format = if let Some(&Kind::Float(own)) = own.as_ref().map(Type::kind) { own } else { format };
    let Some(value) = in_format!(format, parse(body)) else {
        bail!("{text} does not fit in `{}`", own.as_ref().unwrap_or(ty))
    };
    Ok(Some(Quad::from_bits(if is_negative { -value } else { value }.to_bits()).into()))
}

/// The real and imaginary parts of `1+2i`, `-i` or `3 - 4*I`, or of a real number.
pub fn complex_parts(text: &str) -> [String; 2] {
    let text: String = text.split_whitespace().collect();
    let Some(body) = text.strip_suffix(['i', 'I', 'j']).map(|body| body.trim_end_matches('*')) else {
        return [text, "0".into()];
    };
    let is_split = |&(at, sign): &(usize, char)| {
        let is_exponent = body[..at].ends_with(['p', 'P'])
            || (body[..at].ends_with(['e', 'E']) && !body.contains(['x', 'X']));
        "+-".contains(sign) && !is_exponent
    };
    let (real, imaginary) = body.split_at(body.char_indices().rfind(is_split).map_or(0, |(at, _)| at));
    let imaginary =
        if matches!(imaginary, "" | "+" | "-") { format!("{imaginary}1") } else { imaginary.into() };
    [if real.is_empty() { "0" } else { real }.into(), imaginary]
}

/// The fewest digits that read back as the same float of this format. `None` unless it is finite.
pub fn shortest(value: Quad, format: Float) -> Option<String> {
    fn scientific<F: rustc_apfloat::Float>(wide: ieee::Quad) -> String
    where
        ieee::Quad: FloatConvert<F>,
    {
        let value: F = wide.convert(&mut false).value;
        let mut candidates = (1..=40).map(|digits| format!("{value:0$.digits$}", 0).to_lowercase());
        candidates.find(|text| text.parse::<F>().is_ok_and(|back| back == value)).unwrap_or_default()
    }
    let wide = ieee::Quad::from_bits(value.to_bits());
    if !wide.is_finite() {
        return None;
    }
    let text = match format {
        Float::Single => format!("{:e}", value.to_f64().abs() as f32),
        Float::Double => format!("{:e}", value.to_f64().abs()),
        _ => in_format!(format, scientific(wide.abs())),
    };
    let (mantissa, exponent) = text.split_once('e')?;
    let (digits, exponent) = (mantissa.replace('.', ""), exponent.parse::<i32>().ok()?);
    let (digits, whole) = (digits.trim_end_matches('0'), exponent.unsigned_abs() as usize + 1);
    let plain = match exponent {
        _ if digits.is_empty() => "0".into(),
        0..21 if digits.len() <= whole => format!("{digits:0<whole$}"),
        0..21 => format!("{}.{}", &digits[..whole], &digits[whole..]),
        -6..0 => format!("0.{}{digits}", "0".repeat(whole - 2)),
        _ => {
            format!("{}{}{}e{exponent}", &digits[..1], if digits.len() > 1 { "." } else { "" }, &digits[1..])
        }
    };
    Some(if wide.is_negative() { format!("-{plain}") } else { plain })
}
