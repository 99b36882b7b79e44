//! As much of the preprocessor as pasted text can be given without guessing.
//!
//! Macros without parameters are expanded, and `#pragma pack` is obeyed. A conditional is accepted only
//! where its condition cannot matter: a guard that defines its own name, a test of `__cplusplus`, or one
//! with no `#else` that holds nothing but prototypes.

use std::collections::HashMap;

use super::error::{Fault, Span};
use super::lexer::Lexer;
use super::token::{Keyword, Tok};
use super::{MAX_NESTING, literal};

/// The most tokens that macros may be replaced by, in all.
const MAX_EXPANDED: u32 = 1 << 22;

type Line = Vec<(Tok, Span)>;

/// A macro's name, and its line from there on, or `None` where it is undefined.
pub(super) type Definition<'a> = (&'a str, Option<Span>);

#[derive(Default)]
pub(super) struct Preprocessor<'a> {
    pub is_cpp: bool,
    pub pack: u8,
    pub definitions: Vec<Definition<'a>>,
    saved_packs: Vec<(&'a str, u8)>,
    /// A macro with parameters has no replacement here, and so stays an unknown macro.
    macros: Option<HashMap<&'a str, Option<Line>>>,
    expanding: Vec<&'a str>,
    expanded: u32,
    conditionals: Vec<Conditional<'a>>,
    /// How many of those are known to be false.
    skipping: usize,
    /// How many directives have changed the meaning of what follows.
    changes: u32,
}

struct Conditional<'a> {
    span: Span,
    /// Whether the current branch is taken, if that is known.
    is_taken: Option<bool>,
    /// The name after `#ifndef`.
    guard: Option<&'a str>,
    first_token: usize,
    is_at_top_level: bool,
    changes_before: u32,
}

impl Preprocessor<'_> {
    /// Whether tokens go to the parser as they are.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.macros.is_none() && self.skipping == 0
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.macros.as_ref().is_some_and(|macros| macros.contains_key(name))
    }
}

fn unknowable(span: Span) -> Fault {
    Fault::new(span, "thunkit cannot tell whether this condition holds, and it may change the declarations")
        .needs_header()
}

impl<'a> Lexer<'a> {
    /// Hands a token on, or what it stands for.
    pub fn expand(&mut self, kind: Tok, span: Span) -> Result<(), Fault> {
        let (name, last) = (span.of(self.text), self.tokens.last().map(|token| token.span.of(self.text)));
        if self.preprocessor.skipping != 0 {
            return Ok(());
        }
        if kind == Tok::String && last == Some("extern") {
            self.tokens.pop();
            return self.eat(b'{').map(drop);
        }
        if kind == Tok::String
            && self.tokens.len() >= 2
            && self.tokens[self.tokens.len() - 2].span.of(self.text) == "_Pragma"
        {
            return self.pragma_operator(span);
        }
        let state = &mut self.preprocessor;
        let replacement = state.macros.as_ref().and_then(|macros| macros.get(name)?.clone());
        let Some(replacement) = replacement.filter(|_| !state.expanding.contains(&name)) else {
            return self.push(kind, span);
        };
        state.expanded += 1 + replacement.len() as u32;
        if state.expanded > MAX_EXPANDED || state.expanding.len() as u32 == MAX_NESTING {
            return Err(Fault::new(
                span,
                format!("macros expand to more than {MAX_EXPANDED} tokens, or more than {MAX_NESTING} deep"),
            ));
        }
        state.expanding.push(name);
        replacement.into_iter().try_for_each(|(kind, span)| self.expand(kind, span))?;
        self.preprocessor.expanding.pop();
        Ok(())
    }

    /// `_Pragma("…")`. It leaves `_Pragma()`, which the parser passes over.
    fn pragma_operator(&mut self, string: Span) -> Result<(), Fault> {
        let inside = string.of(self.text).trim_matches('"').trim();
        let Some(arguments) = inside.strip_prefix("pack") else { return Ok(()) };
        let words = arguments.split(|it: char| "(), \t".contains(it)).filter(|word| !word.is_empty());
        self.pragma_pack(&words.collect::<Vec<_>>(), string)
    }

    /// Reads the rest of a line that starts with `#`.
    pub fn directive(&mut self, hash: Span) -> Result<(), Fault> {
        let Some((_, word)) = self.next(true)? else { return Ok(()) };
        let (name, span) = (word.of(self.text), Span { start: hash.start, end: word.end });
        if !matches!(
            name,
            "if" | "ifdef"
                | "ifndef"
                | "elif"
                | "elifdef"
                | "elifndef"
                | "else"
                | "endif"
                | "define"
                | "undef"
                | "pragma"
                | "include"
        ) {
            self.skip_line();
            return Ok(());
        }
        // A preprocessor lists the macros that it has expanded already.
        if !self.is_pasted && matches!(name, "define" | "undef") {
            let defined = self.next(true)?;
            self.skip_line();
            self.note_definition(defined, name == "define");
            return Ok(());
        }
        let line = self.rest_of_line()?;
        if matches!(name, "define" | "undef") && self.preprocessor.skipping == 0 {
            self.note_definition(line.first().copied(), name == "define");
        }
        let words = line.iter().filter(|(kind, _)| !matches!(kind, Tok::Mark(b'(' | b')' | b',')));
        let words: Vec<_> = words.map(|(_, span)| span.of(self.text)).collect();
        match (name, &words[..]) {
            ("ifdef", &[name]) | ("if", &["defined", name] | &[name @ "__cplusplus"]) => {
                self.open_conditional(span, Some((name, true)))
            }
            ("ifndef", &[name]) | ("if", &["!", "defined", name]) => {
                self.open_conditional(span, Some((name, false)))
            }
            ("if", ["0"]) => return Err(unknowable(span)),
            ("if" | "ifdef" | "ifndef", _) => self.open_conditional(span, None),
            ("endif", _) => return self.close_conditional(),
            ("elif" | "elifdef" | "elifndef" | "else", _) => return self.other_branch(span, name == "else"),
            _ if self.preprocessor.skipping != 0 => {}
            ("define", _) => self.define(line),
            ("undef", [name]) => {
                let removed = self.preprocessor.macros.as_mut().and_then(|macros| macros.remove(name));
                self.preprocessor.changes += u32::from(removed.is_some());
            }
            ("pragma", ["pack", arguments @ ..]) => return self.pragma_pack(arguments, span),
            ("pragma", ["ms_struct" | "scalar_storage_order", ..]) => {
                return Err(Fault::new(
                    span,
                    format!("`#pragma {}` changes layout, and thunkit does not support it", words[0]),
                ));
            }
            // Windows spells `#pragma pack` as these headers.
            ("include", [_, "poppack", ..] | ["\"poppack.h\""]) => return self.pragma_pack(&["pop"], span),
            ("include", [_, header, ..] | [header]) => {
                if let Some(size) = header.trim_matches('"').trim_end_matches(".h").strip_prefix("pshpack") {
                    return self.pragma_pack(&["push", size], span);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The lexer is at the end of the line that has this name.
    fn note_definition(&mut self, name: Option<(Tok, Span)>, is_defined: bool) {
        if let Some((Tok::Identifier, name)) = name {
            let line = is_defined.then(|| Span::new(name.start as usize, self.at));
            self.preprocessor.definitions.push((name.of(self.text), line));
        }
    }

    pub fn define(&mut self, mut line: Line) {
        if line.is_empty() {
            return;
        }
        let (_, name) = line.remove(0);
        let has_parameters = matches!(line.first(), Some(&(Tok::Mark(b'('), span)) if span.start == name.end);
        self.preprocessor.changes += u32::from(!has_parameters);
        self.preprocessor
            .macros
            .get_or_insert_default()
            .insert(name.of(self.text), (!has_parameters).then_some(line));
    }

    fn pragma_pack(&mut self, arguments: &[&'a str], span: Span) -> Result<(), Fault> {
        let state = &mut self.preprocessor;
        state.changes += 1;
        let size_of = |word: &'a str| {
            let defined = state.macros.as_ref().and_then(|macros| macros.get(word)?.as_deref());
            let word = if let Some([(_, value)]) = defined { value.of(self.text) } else { word };
            literal::integer(word).map(|integer| integer.value)
        };
        let size = arguments.last().and_then(|word| size_of(word));
        let rest = &arguments[..arguments.len() - usize::from(size.is_some())];
        match *rest {
            [] => state.pack = 0,
            ["push"] => state.saved_packs.push(("", state.pack)),
            ["push", label] if size.is_some() || !self.is_pasted => {
                state.saved_packs.push((label, state.pack))
            }
            ["pop"] => state.pack = state.saved_packs.pop().map_or(0, |(_, pack)| pack),
            ["pop", label] => {
                if let Some(at) = state.saved_packs.iter().rposition(|&(saved, _)| saved == label) {
                    state.pack = state.saved_packs.split_off(at)[0].1;
                }
            }
            ["show"] => {}
            _ => {
                return Err(
                    Fault::new(span, "thunkit cannot tell what this `#pragma pack` means").needs_header()
                );
            }
        }
        match size {
            None => {}
            Some(size @ (0 | 1 | 2 | 4 | 8 | 16)) => state.pack = size as u8,
            Some(size) => {
                return Err(Fault::new(span, format!("`#pragma pack` takes 1, 2, 4, 8 or 16, not {size}")));
            }
        }
        Ok(())
    }

    /// `test` is a macro's name, and whether the condition is that it is defined.
    fn open_conditional(&mut self, span: Span, test: Option<(&'a str, bool)>) {
        let state = &mut self.preprocessor;
        let is_taken = match test {
            _ if state.skipping != 0 => Some(false),
            Some(("__cplusplus", wanted)) => Some(wanted == state.is_cpp),
            Some((name, wanted)) if state.is_defined(name) => Some(wanted),
            _ => None,
        };
        state.skipping += usize::from(is_taken == Some(false));
        let is_between_declarations =
            self.tokens.last().is_none_or(|last| matches!(last.kind, Tok::Mark(b';') | Tok::Identifier));
        state.conditionals.push(Conditional {
            span,
            is_taken,
            guard: test.filter(|&(_, wanted)| !wanted).map(|(name, _)| name),
            first_token: self.tokens.len(),
            is_at_top_level: self.open.is_empty() && is_between_declarations,
            changes_before: state.changes,
        });
    }

    fn other_branch(&mut self, span: Span, is_else: bool) -> Result<(), Fault> {
        let state = &mut self.preprocessor;
        match state.conditionals.last_mut() {
            // The whole conditional is in a branch that is skipped.
            Some(Conditional { is_taken: Some(false), .. }) if state.skipping > 1 => Ok(()),
            Some(Conditional { is_taken: Some(is_taken), .. }) if is_else => {
                *is_taken = !*is_taken;
                state.skipping = usize::from(!*is_taken);
                Ok(())
            }
            other => Err(unknowable(other.map_or(span, |conditional| conditional.span))),
        }
    }

    fn close_conditional(&mut self) -> Result<(), Fault> {
        let state = &mut self.preprocessor;
        // A stray `#endif` was pasted without its start.
        let Some(conditional) = state.conditionals.pop() else { return Ok(()) };
        state.skipping -= usize::from(conditional.is_taken == Some(false));
        let inside = self.tokens.get(conditional.first_token..).unwrap_or(&[]);
        let is_prototypes = || {
            let defines_type = |kind| matches!(kind, Tok::Keyword(Keyword::Typedef) | Tok::Mark(b'{'));
            conditional.is_at_top_level
                && inside.iter().any(|token| token.kind == Tok::Mark(b'('))
                && matches!(inside[inside.len() - 1].kind, Tok::Mark(b';'))
                && !inside.iter().any(|token| defines_type(token.kind))
        };
        let is_harmless = conditional.is_taken.is_some()
            || conditional.guard.is_some_and(|name| state.is_defined(name))
            || (state.changes == conditional.changes_before && (inside.is_empty() || is_prototypes()));
        if is_harmless { Ok(()) } else { Err(unknowable(conditional.span)) }
    }

    /// Closes the conditionals whose `#endif` was not pasted.
    pub fn end_conditionals(&mut self) -> Result<(), Fault> {
        let unfinished = self.tokens.last().filter(|last| last.kind != Tok::Mark(b';'));
        if let Some(last) = unfinished.filter(|_| {
            self.preprocessor.conditionals.last().is_some_and(|it| it.first_token < self.tokens.len())
        }) {
            self.push(Tok::Mark(b';'), last.span)?;
        }
        (0..self.preprocessor.conditionals.len()).try_for_each(|_| self.close_conditional())
    }
}
