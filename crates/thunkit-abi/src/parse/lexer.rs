//! Splits text into tokens, and pairs their brackets.
//!
//! Text from a web page or a PDF has odd spaces and look-alike punctuation, which count as what they
//! look like. Backticks are white space, so a Markdown fence does no harm.

use super::MAX_NESTING;
use super::directive::Preprocessor;
use super::error::{Fault, Span};
use super::token::{Keyword, Tok, Token};

pub(super) struct Lexer<'a> {
    pub text: &'a str,
    start: usize,
    pub at: usize,
    pub is_pasted: bool,
    /// Only white space has come since the last line ended.
    at_line_start: bool,
    pub tokens: Vec<Token>,
    /// The opening brackets that are not closed yet.
    pub open: Vec<u32>,
    pub preprocessor: Preprocessor<'a>,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, start: usize, is_pasted: bool) -> Self {
        let preprocessor = Preprocessor::default();
        Self {
            text,
            start,
            at: start,
            is_pasted,
            at_line_start: true,
            tokens: vec![],
            open: vec![],
            preprocessor,
        }
    }

    pub fn read_all(&mut self) -> Result<(), Fault> {
        self.tokens.reserve((self.text.len() - self.at) / 4 + 8);
        while let Some((kind, span)) = self.next(false)? {
            if std::mem::take(&mut self.at_line_start) && kind == Tok::Mark(b'#') {
                self.directive(span)?;
            } else if self.preprocessor.is_idle() && kind != Tok::String {
                self.push(kind, span)?;
            } else {
                self.expand(kind, span)?;
            }
        }
        self.end_conditionals()
    }

    /// The tokens, of which the last is `Tok::End`.
    pub fn finish(mut self) -> Result<Vec<Token>, Fault> {
        if let Some(&bracket) = self.open.last() {
            let span = self.tokens[bracket as usize].span;
            return Err(Fault::new(span, format!("this `{}` is never closed", span.of(self.text))));
        }
        let end = self.tokens.last().map_or(self.start, |token| token.span.end as usize);
        self.push(Tok::End, Span::new(end, end))?;
        Ok(self.tokens)
    }

    #[inline]
    pub fn push(&mut self, kind: Tok, span: Span) -> Result<(), Fault> {
        let index = self.tokens.len() as u32;
        match kind {
            Tok::Mark(b'(' | b'[' | b'{') if self.is_pasted && self.open.len() as u32 == MAX_NESTING => {
                return Err(Fault::new(span, format!("brackets are nested more than {MAX_NESTING} deep")));
            }
            Tok::Mark(b'(' | b'[' | b'{') => self.open.push(index),
            Tok::Mark(closing @ (b')' | b']' | b'}')) => {
                let expected = Tok::Mark(if closing == b')' { b'(' } else { closing - 2 });
                match self.open.pop().map(|opening| &mut self.tokens[opening as usize]) {
                    Some(opening) if opening.kind == expected => opening.partner = index,
                    // The end of an `extern "C" {`, whose start was dropped or not pasted.
                    None if closing == b'}' => return Ok(()),
                    _ => return Err(Fault::new(span, format!("this `{}` closes nothing", closing as char))),
                }
            }
            _ => {}
        }
        self.tokens.push(Token { kind, pack: self.preprocessor.pack, span, partner: index });
        Ok(())
    }

    /// Takes the next token if it is this mark.
    pub fn eat(&mut self, mark: u8) -> Result<bool, Fault> {
        let before = (self.at, self.at_line_start);
        let is_there = self.next(false)?.is_some_and(|(kind, _)| kind == Tok::Mark(mark));
        if !is_there {
            (self.at, self.at_line_start) = before;
        }
        Ok(is_there)
    }

    /// The rest of a directive's line.
    pub fn rest_of_line(&mut self) -> Result<Vec<(Tok, Span)>, Fault> {
        std::iter::from_fn(|| self.next(true).transpose()).collect()
    }

    /// Passes over the rest of a line that need not be made of tokens.
    pub fn skip_line(&mut self) {
        let rest = &self.text[self.at..];
        let mut ends = rest.match_indices(['\n', '\r']).map(|(at, _)| at);
        self.at += ends.find(|&at| !rest[..at].trim_end_matches('\r').ends_with('\\')).unwrap_or(rest.len());
    }

    /// The next token, or `None` at the end of the text or, if asked, of the line.
    #[inline]
    pub fn next(&mut self, stops_at_line_end: bool) -> Result<Option<(Tok, Span)>, Fault> {
        loop {
            let (start, rest) = (self.at, &self.text.as_bytes()[self.at..]);
            let (kind, len) = match *rest {
                [] => return Ok(None),
                [b' ' | b'\t' | 0x0b | 0x0c, ..] => (None, 1),
                [b'\n' | b'\r', ..] if stops_at_line_end => return Ok(None),
                [b'\n' | b'\r', ..] => {
                    self.at_line_start = true;
                    (None, 1)
                }
                [b'0'..=b'9', ..] => (Some(Tok::Number), number_len(rest)),
                [first, ..] if is_word(first) => {
                    let mut len = rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len());
                    if rest.get(len).is_some_and(|byte| !byte.is_ascii()) {
                        len = identifier_len(&self.text[start..]);
                    }
                    match (&rest[..len], rest.get(len)) {
                        (b"L" | b"u" | b"U" | b"u8", Some(b'\'' | b'"')) => (None, len),
                        (word, _) => (
                            Some(Keyword::of(word, self.is_pasted).map_or(Tok::Identifier, Tok::Keyword)),
                            len,
                        ),
                    }
                }
                [b'(' | b')' | b',' | b';' | b'*', ..] => (Some(Tok::Mark(rest[0])), 1),
                _ => self.rare(stops_at_line_end)?,
            };
            self.at += len;
            if let Some(kind) = kind {
                return Ok(Some((kind, Span::new(start, self.at))));
            }
        }
    }

    /// The kind and length of what comes next, for all but the commonest cases. No kind is white space.
    fn rare(&self, is_in_directive: bool) -> Result<(Option<Tok>, usize), Fault> {
        let text = &self.text[self.at..];
        let line_len = || text.find(['\n', '\r']).unwrap_or(text.len());
        let fault = |len, message: String| Fault::new(Span::new(self.at, self.at + len), message);
        Ok(match *text.as_bytes() {
            [b'/', b'/', ..] => (None, line_len()),
            [b'/', b'*', ..] => {
                (None, 4 + text[2..].find("*/").ok_or_else(|| fault(2, "this comment never ends".into()))?)
            }
            [b'\\', ..] if text[1..line_len()].trim().is_empty() => {
                (None, (line_len() + 1 + usize::from(text[line_len()..].starts_with("\r\n"))).min(text.len()))
            }
            // A fence may name its language.
            [b'`', b'`', b'`', ..]
                if text[..line_len()]
                    .trim_matches('`')
                    .trim()
                    .chars()
                    .all(|it| it.is_alphanumeric() || it == '+') =>
            {
                (None, line_len())
            }
            [b'`', ..] => (None, 1),
            [b'.', b'.', b'.', ..] => (Some(Tok::Ellipsis), 3),
            [quote @ (b'"' | b'\''), ..] => {
                let mut is_escaped = false;
                let mut inside = text.bytes().skip(1).take_while(|&byte| byte != b'\n');
                let end = inside.position(|byte| {
                    let is_end = byte == quote && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    is_end
                });
                match end {
                    Some(end) => (Some(if quote == b'"' { Tok::String } else { Tok::Character }), end + 2),
                    None if is_in_directive => (Some(Tok::Mark(quote)), 1),
                    None => return Err(fault(1, "this quotation never ends".into())),
                }
            }
            [first @ (b'<' | b'>' | b'&' | b'|' | b':'), second, ..] if first == second => {
                (Some(Tok::Pair(first, second)), 2)
            }
            [first @ (b'<' | b'>' | b'=' | b'!'), b'=', ..] => (Some(Tok::Pair(first, b'=')), 2),
            [mark, ..] if mark.is_ascii_punctuation() => (Some(Tok::Mark(mark)), 1),
            _ => {
                let character = text.chars().next().unwrap_or(' ');
                let kind = match character {
                    // A byte order mark, DOS's end of file, a soft hyphen, and marks of no width.
                    '\u{feff}' | '\x1a' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' => None,
                    _ if character.is_whitespace() => None,
                    _ if character.is_alphabetic() => {
                        return Ok((Some(Tok::Identifier), identifier_len(text)));
                    }
                    '…' => Some(Tok::Ellipsis),
                    '∗' => Some(Tok::Mark(b'*')),
                    '−' => Some(Tok::Mark(b'-')),
                    _ if is_in_directive || !self.is_pasted => Some(Tok::Mark(b'@')),
                    _ => {
                        return Err(fault(
                            character.len_utf8(),
                            format!("unexpected character {character:?}"),
                        ));
                    }
                };
                (kind, character.len_utf8())
            }
        })
    }
}

fn identifier_len(text: &str) -> usize {
    text.find(|it: char| !it.is_alphanumeric() && it != '_' && it != '$').unwrap_or(text.len())
}

/// The length of a preprocessing number, which takes in any suffix.
fn number_len(text: &[u8]) -> usize {
    let continues = |pair: &[u8]| {
        is_word(pair[1]) || matches!(pair, [_, b'.' | b'\''] | [b'e' | b'E' | b'p' | b'P', b'+' | b'-'])
    };
    1 + text.windows(2).take_while(|pair| continues(pair)).count()
}
