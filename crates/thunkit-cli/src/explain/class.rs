//! `thunkit explain` on C++ classes: each object, its tables, and the thunks in them.

use anyhow::Result;
use serde::Serialize;
use thunkit::Target;
use thunkit::object::{Class, Entry, Lowered, Purpose};

use super::text::{counted, table};

#[derive(Serialize)]
pub struct Classes {
    target: &'static str,
    classes: Vec<Drawn>,
}

#[derive(Serialize)]
struct Drawn {
    name: String,
    mangled_name: String,
    abi: String,
    size: u64,
    align: u64,
    bases: Vec<Base>,
    contents: Vec<Content>,
    tables: Vec<Table>,
}

#[derive(Serialize)]
struct Base {
    name: String,
    offset: u64,
}

#[derive(Serialize)]
struct Content {
    offset: u64,
    size: u64,
    holds: String,
}

#[derive(Serialize)]
struct Table {
    offset: u64,
    /// The classes whose table pointer it is.
    serves: Vec<String>,
    entries: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    function: String,
    purpose: &'static str,
    is_pure: bool,
    this_adjustment: i64,
    result_adjustment: i64,
    /// What C++ passes otherwise than C would.
    passing: Vec<String>,
}

impl Classes {
    pub fn new(target: Target, classes: &[Class]) -> Result<Self> {
        Ok(Self { target: target.triple(), classes: classes.iter().map(Drawn::new).collect::<Result<_>>()? })
    }

    pub fn render(&self) -> String {
        let sections =
            self.classes.iter().flat_map(|class| [class.object()].into_iter().chain(class.tables()));
        [format!("On {}\n", self.target)].into_iter().chain(sections).collect::<Vec<_>>().join("\n")
    }
}

impl Drawn {
    fn new(class: &Class) -> Result<Self> {
        let (parts, mut contents, mut tables) = (class.parts(), Vec::new(), Vec::new());
        for (index, table) in class.tables().iter().enumerate() {
            let size = class.target().pointer_size();
            contents
                .push(Content { offset: table.offset, size, holds: format!("──> table {}", index + 1) });
            let served =
                parts.iter().filter(|part| part.offset == table.offset && !part.class.tables().is_empty());
            tables.push(Table {
                offset: table.offset,
                serves: served.map(|part| part.class.name().into()).collect(),
                entries: table
                    .entries
                    .iter()
                    .map(|entry| Row::new(class, table.offset, entry))
                    .collect::<Result<_>>()?,
            });
        }
        for part in &parts {
            contents.extend(part.class.fields().iter().map(|field| Content {
                offset: part.offset + field.offset,
                size: field.size(),
                holds: field.ty.declare(&format!(
                    "{}::{}",
                    part.class.name(),
                    field.name.as_deref().unwrap_or("")
                )),
            }));
        }
        contents.sort_by_key(|content| content.offset);
        let mut end = 0;
        let mut padded = Vec::new();
        for content in contents.into_iter().map(Some).chain([None]) {
            let next = content.as_ref().map_or(class.ty().size(), |content| content.offset);
            padded.extend((next > end).then(|| Content {
                offset: end,
                size: next - end,
                holds: "padding".into(),
            }));
            end = end.max(next + content.as_ref().map_or(0, |content| content.size));
            padded.extend(content);
        }
        Ok(Self {
            name: class.name().into(),
            mangled_name: class.mangled_name().into(),
            abi: class.abi().to_string(),
            size: class.ty().size(),
            align: class.ty().align(),
            bases: parts[1..]
                .iter()
                .map(|part| Base { name: part.class.name().into(), offset: part.offset })
                .collect(),
            contents: padded,
            tables,
        })
    }

    fn object(&self) -> String {
        let mut rows = vec![["offset", "size", "holds", "pointed to by"].map(String::from)];
        let pointers = self.bases.iter().map(|base| (&base.name, base.offset));
        let mut pointers: Vec<_> = [(&self.name, 0)].into_iter().chain(pointers).collect();
        for content in &self.contents {
            let here = pointers.extract_if(.., |&mut (_, offset)| offset == content.offset);
            let here = here.map(|(name, _)| format!("{name} *")).collect::<Vec<_>>().join(", ");
            rows.push([content.offset.to_string(), content.size.to_string(), content.holds.clone(), here]);
        }
        let Self { name, size, align, abi, .. } = self;
        format!(
            "{name}: {}, aligned to {align}, in the {abi} ABI\n{}",
            counted(*size, "byte"),
            table(&rows, 2)
        )
    }

    fn tables(&self) -> impl Iterator<Item = String> {
        self.tables.iter().zip(1..).map(|(drawn, number)| {
            let mut rows = vec![["entry", "thunk", "function"].map(String::from)];
            rows.extend(
                drawn
                    .entries
                    .iter()
                    .enumerate()
                    .map(|(index, row)| [index.to_string(), row.thunk(), row.function()]),
            );
            format!(
                "Table {number} of {}, for calls through {}\n{}",
                self.name,
                drawn.serves.join(", "),
                table(&rows, 1)
            )
        })
    }
}

impl Row {
    fn new(class: &Class, offset: u64, entry: &Entry) -> Result<Self> {
        let member = &entry.overriders[0];
        let signature = member.method.signature();
        let lowered = Lowered::native(class.abi(), signature)?;
        let by_address = lowered.by_address.iter().zip(1..).filter(|(by_address, _)| **by_address);
        let mut passing: Vec<_> =
            by_address.map(|(_, number)| format!("parameter {number} by address")).collect();
        if lowered.result_follows_this {
            passing.push("the result's address follows `this`".into());
        } else if Lowered::portable(signature)?.result_follows_this {
            passing.push("the result through the hidden pointer".into());
        }
        // A pure method has no function for a thunk to lead to.
        let has_thunk = i64::from(!member.method.is_pure());
        Ok(Self {
            function: member.to_string(),
            purpose: match entry.purpose {
                Purpose::Method => "method",
                Purpose::Destroy => "destroys",
                Purpose::Delete => "destroys and frees",
                Purpose::DestroyOrDelete => "destroys, and frees if asked",
            },
            is_pure: member.method.is_pure(),
            this_adjustment: has_thunk * (class.expected_this(member) as i64 - offset as i64),
            result_adjustment: has_thunk * member.method.result_adjustment(&entry.declared)?,
            passing,
        })
    }

    fn thunk(&self) -> String {
        let steps = [("this", self.this_adjustment), ("result", self.result_adjustment)];
        let step = |(what, bytes): (&str, i64)| {
            format!("{what} {}= {}", if bytes < 0 { '-' } else { '+' }, bytes.abs())
        };
        let steps: Vec<_> = steps.into_iter().filter(|step| step.1 != 0).map(step).collect();
        if steps.is_empty() { "none".into() } else { steps.join(", ") }
    }

    fn function(&self) -> String {
        let purpose = Some(self.purpose).filter(|&purpose| purpose != "method");
        let notes: Vec<_> = purpose.into_iter().chain(self.passing.iter().map(String::as_str)).collect();
        let notes = if notes.is_empty() { String::new() } else { format!(": {}", notes.join("; ")) };
        format!("{}{}{notes}", self.function, if self.is_pure { " = 0" } else { "" })
    }
}
