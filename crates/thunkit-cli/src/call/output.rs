//! Prints what a call gave back.

use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value as Json, json};
use thunkit::{Character, Kind, Quad, Type, Value};

use super::arguments::Output;
use super::memory::Buffer;
use super::{number, space};

/// A value, with its strings read and its floats spelt.
enum Shown {
    Void,
    Null,
    Bool(bool),
    Integer(String),
    Float(String),
    /// `nan`, `inf`, `-inf` or an address, which JSON has only as strings.
    Word(String),
    Text(Vec<u8>),
    Complex(Box<[Shown; 2]>),
    List(Vec<Shown>),
    Fields(Vec<(String, Shown)>),
}

pub struct Report {
    result: Shown,
    outputs: Vec<(String, Shown)>,
    errno: i32,
}

impl Report {
    /// This follows the pointers to characters, which the declaration promises are strings.
    pub fn new(result: &Buffer, outputs: &[Output], errno: i32) -> Result<Self> {
        let output = |Output { name, buffer, is_array }: &Output| {
            let shown = buffer.as_ref().map_or(Ok(Shown::Null), |it| match is_array {
                true => Shown::elements(&it.element, it.bytes(), true),
                false => Shown::new(&it.element, it.bytes(), true),
            });
            Ok((name.clone(), shown?))
        };
        Ok(Self {
            result: Shown::new(&result.element, result.bytes(), true)?,
            outputs: outputs.iter().map(output).collect::<Result<_>>()?,
            errno,
        })
    }

    pub fn json(&self) -> Vec<u8> {
        let out: Map<_, _> = self.outputs.iter().map(|(name, shown)| (name.clone(), shown.json())).collect();
        format!("{}\n", json!({ "result": self.result.json(), "out": out, "errno": self.errno })).into()
    }

    pub fn text(&self) -> Vec<u8> {
        let mut text = match &self.result {
            Shown::Void => vec![],
            // For `$(…)`.
            Shown::Text(text) => [text, &b"\n"[..]].concat(),
            other => (other.text() + "\n").into(),
        };
        for (name, shown) in &self.outputs {
            let _ = writeln!(text, "{name} = {}", shown.text());
        }
        text
    }
}

/// The UTF-8 of characters up to the first zero.
fn string(bytes: &[u8], size: u64) -> Vec<u8> {
    let units = bytes
        .chunks(size as usize)
        .map(|unit| space::little_endian(unit) as u32)
        .take_while(|&unit| unit != 0);
    match size {
        1 => units.map(|unit| unit as u8).collect(),
        2 => String::from_utf16_lossy(&units.map(|unit| unit as u16).collect::<Vec<_>>()).into(),
        _ => units
            .map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect::<String>()
            .into(),
    }
}

fn is_text(element: &Type) -> bool {
    matches!(element.character(), Character::Plain | Character::Wide)
}

impl Shown {
    /// Only one field of a union is real, so no pointer in one is followed.
    fn new(ty: &Type, bytes: &[u8], follows_pointers: bool) -> Result<Self> {
        Ok(match (ty.kind(), ty.elements()) {
            (Kind::Complex(part), _) => {
                let (real, imaginary) = bytes.split_at(bytes.len() / 2);
                Self::Complex([Self::new(part, real, false)?, Self::new(part, imaginary, false)?].into())
            }
            (Kind::Vector(lane, lanes), _) => Self::List(
                bytes
                    .chunks(lane.size() as usize)
                    .take(*lanes as usize)
                    .map(|it| Self::new(lane, it, false))
                    .collect::<Result<_>>()?,
            ),
            (_, Some((element, _))) => Self::elements(element, bytes, follows_pointers)?,
            (Kind::Record(record), _) => Self::Fields(Self::fields(record, bytes, follows_pointers)?),
            (Kind::Pointer(to), _) if ty.va_list_convention().is_none() => {
                match space::little_endian(bytes) {
                    0 => Self::Null,
                    address if follows_pointers && is_text(to) => {
                        Self::Text(string(&space::get().text(address, to.size() as usize)?, to.size()))
                    }
                    address => Self::Word(format!("{address:#x}")),
                }
            }
            _ => Self::scalar(ty, Value::read(ty, bytes).unwrap_or(Value::Void)),
        })
    }

    fn fields(record: &thunkit::Record, bytes: &[u8], follows_pointers: bool) -> Result<Vec<(String, Self)>> {
        let (mut shown, follows_pointers) = (Vec::new(), follows_pointers && !record.is_union());
        for field in record.fields() {
            let own = &bytes[field.offset as usize..][..field.size() as usize];
            match (field.name.as_deref(), field.ty.record()) {
                (Some(name), _) if field.bits.is_some() => {
                    let value = Value::read_field(field, bytes).unwrap_or(Value::Void);
                    shown.push((name.into(), Self::scalar(&field.ty, value)));
                }
                (Some(name), _) => shown.push((name.into(), Self::new(&field.ty, own, follows_pointers)?)),
                (None, Some(inner)) => shown.extend(Self::fields(inner, own, follows_pointers)?),
                (None, None) => {}
            }
        }
        Ok(shown)
    }

    fn elements(element: &Type, bytes: &[u8], follows_pointers: bool) -> Result<Self> {
        if is_text(element) {
            return Ok(Self::Text(string(bytes, element.size())));
        }
        let each = bytes.chunks(element.size().max(1) as usize);
        each.map(|bytes| Self::new(element, bytes, follows_pointers)).collect::<Result<_>>().map(Self::List)
    }

    fn scalar(ty: &Type, value: Value) -> Self {
        let float = |value: Quad| match ty.kind() {
            Kind::Float(format) => number::shortest(value, *format)
                .map_or_else(|| Self::Word(value.to_f64().to_string().to_lowercase()), Self::Float),
            _ => Self::Void,
        };
        match value {
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value) => Self::Integer(value.to_string()),
            Value::UInt(value) => Self::Integer(value.to_string()),
            Value::Float(value) => float(value.into()),
            Value::Quad(value) => float(value),
            Value::Bytes(bytes) => {
                Self::List(bytes.iter().map(|byte| Self::Integer(byte.to_string())).collect())
            }
            _ => Self::Void,
        }
    }

    fn json(&self) -> Json {
        let number = |text: &str| text.parse().map_or(Json::Null, Json::Number);
        match self {
            Self::Void | Self::Null => Json::Null,
            Self::Bool(value) => json!(value),
            // Readers that tell integers from floats would lose the sign of -0.
            Self::Float(text) if !text.contains(['.', 'e']) => number(&format!("{text}.0")),
            Self::Integer(text) | Self::Float(text) => number(text),
            Self::Word(text) => json!(text),
            Self::Text(bytes) => str::from_utf8(bytes).map_or_else(|_| json!(bytes), |text| json!(text)),
            Self::Complex(parts) => json!({ "re": parts[0].json(), "im": parts[1].json() }),
            Self::List(items) => items.iter().map(Self::json).collect(),
            Self::Fields(fields) => {
                Json::Object(fields.iter().map(|(name, shown)| (name.clone(), shown.json())).collect())
            }
        }
    }

    /// As C writes it, so that it can be an argument in turn.
    fn text(&self) -> String {
        match self {
            Self::Void | Self::Null => "NULL".into(),
            Self::Bool(value) => value.to_string(),
            Self::Integer(text) | Self::Float(text) | Self::Word(text) => text.clone(),
            Self::Text(bytes) => quoted(bytes),
            Self::Complex(parts) => {
                let imaginary = parts[1].text();
                format!(
                    "{}{}{imaginary}i",
                    parts[0].text(),
                    if imaginary.starts_with('-') { "" } else { "+" }
                )
            }
            Self::List(items) => {
                format!("{{{}}}", items.iter().map(Self::text).collect::<Vec<_>>().join(", "))
            }
            Self::Fields(fields) => {
                format!(
                    "{{{}}}",
                    fields
                        .iter()
                        .map(|(name, shown)| format!(".{name} = {}", shown.text()))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
        }
    }
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => text.extend(character.escape_default()),
                '\0'..='\x1f' | '\x7f' => text += &format!("\\{:03o}", u32::from(character)),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    text + "\""
}
