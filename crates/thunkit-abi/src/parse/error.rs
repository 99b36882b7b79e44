//! Errors, and the text that they point into.

use std::fmt;

use super::MAX_TEXT;

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Its text, or none if that was taken back.
    pub fn of(self, text: &str) -> &str {
        text.get(self.start as usize..self.end as usize).unwrap_or("")
    }

    /// Whether both could be in one declaration.
    pub fn is_near(self, other: Span) -> bool {
        self.start.abs_diff(other.start) < 1000
    }
}

/// An error whose place has not been worked out yet.
#[derive(Clone, Debug)]
pub(super) struct Fault(Box<(Span, String, Option<String>)>);

impl Fault {
    #[cold]
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self(Box::new((span, message.into(), None)))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.2 = Some(help.into());
        self
    }

    /// For what only a real preprocessor could make sense of.
    pub fn needs_header(self) -> Self {
        self.help(
            "read the real header (`--header`), which runs the C preprocessor, or write out what is meant",
        )
    }
}

/// Every text that has been read, end to end.
#[derive(Clone, Debug, Default)]
pub(super) struct Source {
    text: String,
    /// Where each but the first starts.
    starts: Vec<usize>,
}

impl Source {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Gives the offset that the text starts at.
    pub fn append(&mut self, text: &str) -> Result<usize, ParseError> {
        let start = self.text.len();
        if start + text.len() > MAX_TEXT {
            return Err(ParseError::new(format!("the declarations are longer than {MAX_TEXT} bytes"), None));
        }
        self.starts.extend((start != 0).then_some(start));
        self.text.push_str(text);
        Ok(start)
    }

    /// Takes back the last text.
    pub fn truncate(&mut self, start: usize) {
        self.starts.pop_if(|last| *last == start);
        self.text.truncate(start);
    }

    pub fn explain(&self, fault: &Fault) -> ParseError {
        /// Characters of a long line to show on each side.
        const CONTEXT: usize = 60;
        let (span, message, help) = &*fault.0;
        let at =
            Some(span.start as usize).filter(|&at| self.text.is_char_boundary(at)).unwrap_or(self.text.len());
        let next = self.starts.partition_point(|&start| start <= at);
        let start = next.checked_sub(1).map_or(0, |own| self.starts[own]);
        let (before, after) =
            (&self.text[start..at], &self.text[at..*self.starts.get(next).unwrap_or(&self.text.len())]);

        // A preprocessor's line marker is `# 12 "file"`.
        let marker = |line: &str| {
            let (number, file) = line.strip_prefix("# ")?.split_once(" \"")?;
            Some((number.parse::<usize>().ok()?, file.rsplit_once('"')?.0.to_owned()))
        };
        let mut earlier = before.rsplit('\n');
        let head = earlier.next().unwrap_or("").trim_start_matches('\u{feff}');
        let marked = earlier
            .clone()
            .enumerate()
            .find_map(|(back, line)| marker(line).map(|(first, file)| (first.saturating_add(back), file)));
        let (line, file) = marked.map_or((earlier.count() + 1, None), |(line, file)| (line, Some(file)));

        let shown = |character: char| if character.is_control() { ' ' } else { character };
        let column = head.chars().count() + 1;
        let head: String = head.chars().skip(column.saturating_sub(CONTEXT + 1)).map(shown).collect();
        let tail: String = after.lines().next().unwrap_or("").chars().take(CONTEXT).map(shown).collect();
        let width = span.of(&self.text).chars().count().min(tail.chars().count()).max(1);
        let picture = format!(
            "  {head}{}\n  {}{}",
            tail.trim_end(),
            " ".repeat(head.chars().count()),
            "^".repeat(width)
        );
        let mut error = ParseError::new(message.clone(), help.clone());
        error.0.place = Some(Place { file, line, column, picture });
        error
    }
}

/// Text that is not a C declaration, or that does not declare what was asked for.
///
/// It displays the line, with a mark under the place.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError(Box<Report>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Report {
    message: String,
    help: Option<String>,
    place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    file: Option<String>,
    line: usize,
    column: usize,
    picture: String,
}

impl ParseError {
    pub(super) fn new(message: String, help: Option<String>) -> Self {
        Self(Box::new(Report { message, help, place: None }))
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and the column, both counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.0.place.as_ref().map(|place| (place.line, place.column))
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)?;
        match &self.0.place {
            Some(Place { file: Some(file), line, picture, .. }) => {
                write!(out, ", at {file}:{line}\n{picture}")?
            }
            Some(Place { line, column, picture, .. }) => {
                write!(out, ", at line {line}, column {column}\n{picture}")?
            }
            None => {}
        }
        self.0.help.iter().try_for_each(|help| write!(out, "\nhelp: {help}"))
    }
}

/// The same as it displays, since this is what `unwrap` and `main` print.
impl fmt::Debug for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for ParseError {}
