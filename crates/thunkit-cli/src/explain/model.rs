//! What `thunkit explain` finds out. `--json` prints exactly this.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;
use thunkit::{Kind, Record, Signature, Target, Type};
use thunkit_abi::{Direction, Location, Move, Op, Place, Placement};

use super::disassemble::{self, Leaves};

#[derive(Serialize)]
pub struct Explanation {
    pub target: &'static str,
    pub types: Vec<Layout>,
    #[serde(flatten)]
    pub function: Option<Function>,
}

#[derive(Serialize)]
pub struct Function {
    pub declaration: String,
    pub symbol: Option<String>,
    pub convention: &'static str,
    #[serde(skip)]
    pub convention_in_prose: &'static str,
    pub arguments: Vec<Passed>,
    pub is_variadic: bool,
    pub result: Passed,
    /// Registers that a caller sets besides the arguments.
    pub constants: Vec<Constant>,
    pub stack_size: u32,
    /// The bytes of those that the callee takes off the stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callee_frees: Option<u32>,
    /// The stack arguments, from the stack pointer at the call instruction up.
    pub stack: Vec<StackPart>,
    #[serde(skip)]
    pub stack_pointer: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asm: Option<Leaves>,
}

#[derive(Serialize)]
pub struct Layout {
    pub name: String,
    pub size: u64,
    pub align: u64,
    /// What a typedef or an enum is made of, if it has no fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is: Option<String>,
    pub fields: Vec<Part>,
}

/// A field, or padding.
#[derive(Serialize)]
pub struct Part {
    pub name: Option<String>,
    /// `None` for padding.
    #[serde(rename = "type")]
    pub ty: Option<String>,
    pub offset: u64,
    pub size: u64,
    /// For a bit-field, or padding that is not whole bytes: from the start of the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bit_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bit_width: Option<u64>,
    #[serde(skip)]
    pub declaration: String,
}

#[derive(Serialize)]
pub struct Passed {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub ty: String,
    pub size: u64,
    pub align: u64,
    /// The one piece is the value's address.
    pub by_address: bool,
    pub pieces: Vec<Piece>,
    /// A register with a second copy of a float, or with a result's address on return.
    pub also_in: Option<String>,
    pub rule: &'static str,
    #[serde(skip)]
    pub declaration: String,
}

#[derive(Serialize)]
pub struct Piece {
    pub offset: u32,
    pub size: u32,
    /// A register's name, or `stack+N`.
    pub location: String,
    /// The fields that it has bytes of.
    pub fields: Vec<String>,
}

#[derive(Serialize)]
pub struct Constant {
    pub register: &'static str,
    pub value: u32,
    pub meaning: &'static str,
}

#[derive(Serialize)]
pub struct StackPart {
    pub offset: u32,
    pub size: u32,
    pub holds: String,
}

impl Explanation {
    pub fn of_types(target: Target, types: &[Type]) -> Self {
        let mut layouts = Layouts::default();
        types.iter().for_each(|ty| layouts.add(ty, "", true));
        Self { target: target.triple(), types: layouts.found, function: None }
    }

    pub fn of_function(signature: &Signature, wants_asm: bool) -> Result<Self> {
        let (plan, target, convention) =
            (signature.plan(Direction::Call)?, signature.target(), signature.convention());
        let (placement, mut cursor) = plan.borrowed().place_result();
        let result = Passed::new(target, None, signature.result(), &placement);
        let (mut layouts, mut stack, mut arguments) = (Layouts::default(), Vec::new(), Vec::new());
        if cursor.stack != 0 {
            let holds = if target.is_i386() {
                "the address of the result"
            } else {
                "shadow space, which the callee may use"
            };
            stack.push(StackPart { offset: 0, size: cursor.stack, holds: holds.into() });
        }
        for (index, (parameter, &shape)) in signature.parameters().iter().zip(&plan.arguments).enumerate() {
            let label = parameter.name.as_deref().map_or(format!("argument {}", index + 1), Into::into);
            layouts.add(
                parameter.ty.pointee().filter(|it| it.record().is_some()).unwrap_or(&parameter.ty),
                &label,
                false,
            );
            let placement = convention.place_argument(shape, &mut cursor);
            for piece in placement.pieces() {
                if let Location::Stack(offset) = piece.location {
                    let holds = if placement.by_address {
                        format!("the address of a copy of {label}")
                    } else {
                        label.clone()
                    };
                    stack.push(StackPart { offset, size: piece.size, holds });
                }
            }
            arguments.push(Passed::new(target, parameter.name.as_deref(), &parameter.ty, &placement));
        }
        layouts.add(
            signature.result().pointee().filter(|it| it.record().is_some()).unwrap_or(signature.result()),
            "the result",
            false,
        );

        let mut constants = Vec::new();
        plan.borrowed().moves(Direction::Call, |_, step| {
            if let (Move { op: Op::Constant(value), to: Place::Register(_) }, true) =
                (step, signature.is_variadic())
            {
                constants.push(Constant {
                    register: "al",
                    value,
                    meaning: "how many vector registers the arguments use",
                });
            }
        });
        let function = Function {
            declaration: signature.to_string(),
            symbol: signature.symbol().map(Into::into),
            convention: convention.names()[0],
            convention_in_prose: convention.names()[1],
            arguments,
            is_variadic: signature.is_variadic(),
            result,
            constants,
            stack_size: cursor.stack,
            callee_frees: Some(convention.pops(&placement, cursor)).filter(|&bytes| bytes != 0),
            stack,
            stack_pointer: target.stack_pointer(),
            asm: wants_asm.then(|| disassemble::leaves(signature)).transpose()?,
        };
        Ok(Self { target: target.triple(), types: layouts.found, function: Some(function) })
    }
}

impl Passed {
    fn new(target: Target, name: Option<&str>, ty: &Type, placement: &Placement) -> Self {
        let piece = |piece: &thunkit_abi::Piece| {
            let (start, end) = (u64::from(piece.offset), u64::from(piece.offset + piece.size));
            let fields = ty
                .record()
                .filter(|_| placement.pieces().len() > 1)
                .map(Record::named_fields)
                .unwrap_or_default();
            let fields =
                fields.into_iter().filter(|field| field.offset < end && start < field.offset + field.size());
            let location = match piece.location {
                Location::Register(register) => target.register_name(register, piece.size),
                Location::Stack(offset) => format!("stack+{offset}"),
            };
            Piece {
                offset: piece.offset,
                size: piece.size,
                location,
                fields: fields.filter_map(|it| Some(it.name?.to_string())).collect(),
            }
        };
        Self {
            name: name.map(Into::into),
            ty: ty.to_string(),
            size: ty.size(),
            align: ty.align(),
            by_address: placement.by_address,
            pieces: placement.pieces().iter().map(piece).collect(),
            also_in: placement.also_in.map(|register| target.register_name(register, 8)),
            rule: placement.rule,
            declaration: ty.declare(name.unwrap_or("")),
        }
    }
}

/// The layouts of the types that are worth showing, each after those that it is made of.
#[derive(Default)]
struct Layouts {
    found: Vec<Layout>,
    seen: HashSet<*const Record>,
    names: HashSet<String>,
}

impl Layouts {
    /// `user` names what has the type, for one that has no name. A scalar is shown only if asked for.
    fn add(&mut self, ty: &Type, user: &str, is_asked_for: bool) {
        let name = ty.name().map_or_else(|| format!("{ty} of {user}"), Into::into);
        let (is, fields) = match ty.kind() {
            Kind::Array(element, _) if !is_asked_for => return self.add(element, user, false),
            Kind::Record(record) if self.seen.insert(&raw const **record) => {
                record
                    .fields()
                    .iter()
                    .for_each(|field| self.add(&field.ty, field.name.as_deref().unwrap_or(&name), false));
                (None, parts(record, ty.size()))
            }
            Kind::Record(_) => return,
            Kind::Enum { .. } | Kind::Vector(..) | Kind::Complex(_) if ty.name().is_some() => {
                (Some(ty.underlying()), vec![])
            }
            _ if is_asked_for && ty.is_complete() => (Some(ty.underlying()), vec![]),
            _ => return,
        };
        if is.is_none() || self.names.insert(name.clone()) {
            self.found.push(Layout { name, size: ty.size(), align: ty.align(), is, fields });
        }
    }
}

fn parts(record: &Record, size: u64) -> Vec<Part> {
    let part = |start: u64, end: u64, is_bits: bool| Part {
        name: None,
        ty: None,
        offset: start / 8,
        size: end.div_ceil(8) - start / 8,
        bit_offset: is_bits.then_some(start),
        bit_width: is_bits.then_some(end - start),
        declaration: "(padding)".into(),
    };
    // Odd bits up to a byte's end, whole bytes, and odd bits again.
    let padding = |start: u64, end: u64| {
        let (head, tail) = (start.next_multiple_of(8).min(end), end / 8 * 8);
        let spans = [(start, head, true), (head, tail, false), (tail.max(head), end, true)];
        spans
            .into_iter()
            .filter(|(start, end, _)| start < end)
            .map(|(start, end, is_bits)| part(start, end, is_bits))
    };
    let (mut parts, mut next) = (Vec::new(), 0);
    for field in record.fields().iter().filter(|field| !field.is_padding()) {
        let start = 8 * field.offset + field.bits.map_or(0, |bits| bits.shift.into());
        let end = start + field.bits.map_or(8 * field.size(), |bits| bits.width.into());
        let declaration = field.ty.declare(field.name.as_deref().unwrap_or(""));
        parts.extend(padding(next, start));
        parts.push(Part {
            name: field.name.as_deref().map(Into::into),
            ty: Some(field.ty.to_string()),
            declaration: field
                .bits
                .map_or(declaration.clone(), |bits| format!("{declaration} : {}", bits.width)),
            ..part(start, end, field.bits.is_some())
        });
        next = next.max(end);
    }
    parts.extend(padding(next, 8 * size));
    parts
}
