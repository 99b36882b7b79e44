//! An [`Explanation`] for people.

use super::model::{Explanation, Function, Layout, Passed};

pub fn render(explanation: &Explanation) -> String {
    let mut sections = vec![match &explanation.function {
        Some(function) => {
            format!("{}\n{}, on {}\n", function.declaration, function.convention_in_prose, explanation.target)
        }
        None => format!("On {}\n", explanation.target),
    }];
    sections.extend(explanation.types.iter().map(layout));
    if let Some(function) = &explanation.function {
        sections.extend([locations(function), stack(function)]);
        for (title, lines) in
            function.asm.iter().flat_map(|asm| asm.titled()).filter(|(_, lines)| !lines.is_empty())
        {
            sections.push(format!(
                "{title}\n{}",
                lines.iter().map(|line| format!("  {line}\n")).collect::<String>()
            ));
        }
    }
    sections.join("\n")
}

/// Lines up rows of cells. The first `right` columns are set to the right.
pub fn table<const N: usize>(rows: &[[String; N]], right: usize) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(48)
    });
    let line = |row: &[String; N]| {
        let cell = |(column, (text, width)): (usize, (&String, usize))| {
            if column < right { format!("  {text:>width$}") } else { format!("  {text:width$}") }
        };
        row.iter().zip(widths).enumerate().map(cell).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn counted(count: u64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

fn layout(layout: &Layout) -> String {
    let is = layout.is.as_ref().map(|is| format!("{is}, ")).unwrap_or_default();
    let heading =
        format!("{}: {is}{}, aligned to {}\n", layout.name, counted(layout.size, "byte"), layout.align);
    let mut rows = vec![["offset", "size", "field"].map(String::from)];
    rows.extend(layout.fields.iter().map(|part| match (part.bit_offset, part.bit_width) {
        (Some(start), Some(width)) => {
            [format!("{}.{}", start / 8, start % 8), counted(width, "bit"), part.declaration.clone()]
        }
        _ => [part.offset.to_string(), part.size.to_string(), part.declaration.clone()],
    }));
    if layout.fields.is_empty() { heading } else { heading + &table(&rows, 2) }
}

/// One row for each piece.
fn rows(label: String, passed: &Passed, is_result: bool) -> Vec<[String; 4]> {
    let mut places: Vec<_> = passed
        .pieces
        .iter()
        .map(|piece| {
            let bytes = format!("bytes {}-{}", piece.offset, piece.offset + piece.size.max(1) - 1);
            match (&passed.also_in, &piece.fields[..]) {
                (Some(other), _) if is_result => {
                    format!("its address in {}, back in {other}", piece.location)
                }
                _ if passed.by_address => format!("its address in {}", piece.location),
                (Some(other), _) => format!("{} and {other}", piece.location),
                _ if passed.pieces.len() == 1 => piece.location.clone(),
                (_, []) => format!("{}: {bytes}", piece.location),
                (_, fields) => format!("{}: {bytes} ({})", piece.location, fields.join(", ")),
            }
        })
        .collect();
    places.resize(places.len().max(1), "nowhere".into());
    let mut first = Some([label, passed.declaration.clone(), passed.rule.into()]);
    places
        .into_iter()
        .map(|place| {
            let [label, declaration, rule] = first.take().unwrap_or_default();
            [label, declaration, place, rule]
        })
        .collect()
}

fn locations(function: &Function) -> String {
    let mut all = vec![["", "", "where", "why"].map(String::from)];
    all.extend(
        function
            .arguments
            .iter()
            .zip(1..)
            .flat_map(|(passed, position)| rows(position.to_string(), passed, false)),
    );
    let constants = function.constants.iter();
    all.extend(constants.map(|it| {
        [String::new(), "...".into(), format!("{} = {}", it.register, it.value), it.meaning.into()]
    }));
    all.extend(rows("result".into(), &function.result, true));
    table(&all, 1)
}

fn stack(function: &Function) -> String {
    if function.stack_size == 0 {
        return "Nothing goes on the stack.\n".into();
    }
    let (mut boxes, mut next) = (Vec::new(), 0);
    for part in &function.stack {
        boxes.extend((next < part.offset).then(|| (next, "(padding)".to_owned(), part.offset - next)));
        boxes.push((part.offset, part.holds.clone(), part.size));
        next = part.offset + part.size;
    }
    boxes.extend(
        (next < function.stack_size).then(|| (next, "(padding)".to_owned(), function.stack_size - next)),
    );

    let address = |offset: u32| format!("{}+{offset}", function.stack_pointer);
    let margin = address(function.stack_size).len();
    let lines: Vec<_> = boxes
        .iter()
        .map(|(offset, holds, size)| (*offset, format!("{holds}: {}", counted((*size).into(), "byte"))))
        .collect();
    let width = lines.iter().map(|(_, line)| line.chars().count()).max().unwrap_or(0);
    let rule = |offset: u32, [left, right]: [char; 2]| {
        format!("  {:>margin$} {left}{}{right}\n", address(offset), "─".repeat(width + 2))
    };
    let mut picture = format!("The stack at the call instruction\n{}", rule(function.stack_size, ['┌', '┐']));
    for (offset, line) in lines.iter().rev() {
        picture += &format!("  {:margin$} │ {line:width$} │\n", "");
        picture += &rule(*offset, if *offset == 0 { ['└', '┘'] } else { ['├', '┤'] });
    }
    picture
        + &function
            .callee_frees
            .map(|bytes| format!("The callee frees {}.\n", counted(bytes.into(), "byte")))
            .unwrap_or_default()
}
