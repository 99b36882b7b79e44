//! Makes the tokens of C++ look like C, so that the rest of the parser can read their types: `a::b<int>`
//! becomes one identifier, and `&` becomes `*`.

pub(super) mod names;

use super::parser::Parser;
use super::token::{Tok, Token};

impl Parser<'_> {
    pub fn make_tokens_c(&mut self) {
        let (mut tokens, mut open, mut at) = (Vec::<Token>::new(), Vec::new(), 0);
        while at < self.tokens.len() {
            let (mut token, end) = (self.tokens[at], self.name_end(at));
            (token.span.end, token.partner) = (self.token(end - 1).span.end, tokens.len() as u32);
            match token.kind {
                _ if end > at + 1 => {
                    // `std::size_t` is C's.
                    let is_cs = self.word(at) == "std" && end == at + 3 && self.word(at + 2).ends_with("_t");
                    (token.kind, token.span) =
                        (Tok::Identifier, if is_cs { self.token(at + 2).span } else { token.span });
                }
                Tok::Mark(b'&') | Tok::Pair(b'&', b'&') if !self.is_between_values(at) => {
                    token.kind = Tok::Mark(b'*')
                }
                Tok::Mark(b'(' | b'[' | b'{') => open.push(tokens.len()),
                Tok::Mark(b')' | b']' | b'}') => {
                    open.pop().into_iter().for_each(|opening| tokens[opening].partner = token.partner)
                }
                _ => {}
            }
            at = end;
            let is_noise = match token.span.of(self.text) {
                "mutable" | "typename" | "explicit" => true,
                "inline" => self.word(at) == "namespace",
                "class" | "struct" if at >= 2 && self.word(at - 2) == "enum" => true,
                "class" => matches!(self.word(self.name_end(at)), "*" | "&"),
                _ => false,
            };
            tokens.extend((!is_noise).then_some(token));
        }
        self.tokens = tokens;
    }

    /// Whether the `&` here is surely an operator.
    fn is_between_values(&self, at: usize) -> bool {
        let is_value = |at| self.kind(at) == Tok::Number || matches!(self.kind(at), Tok::Mark(b'~'));
        is_value(at + 1)
            || is_value(at.saturating_sub(1))
            || self.is(at.saturating_sub(1), b')') && !self.is(at + 1, b';')
            || self.follows_equals(at)
    }

    /// Whether this is in the value of a constant, an enumerator or a default argument.
    fn follows_equals(&self, at: usize) -> bool {
        let is_boundary = |at| matches!(self.kind(at), Tok::Mark(b';' | b',' | b'{' | b'}' | b')'));
        let mut before = (0..at).rev().take(64).take_while(|&at| !is_boundary(at));
        before.clone().any(|at| self.is(at, b'='))
            && !before.any(|at| matches!(self.word(at), "using" | "operator"))
    }

    /// The index after a name such as `::a::b<int>::c`, or after any other token.
    fn name_end(&self, start: usize) -> usize {
        const COLONS: Tok = Tok::Pair(b':', b':');
        let mut at = start + usize::from(self.kind(start) == COLONS);
        if matches!(self.word(at), "template" | "operator" | "public" | "protected" | "private" | "virtual") {
            return start + 1;
        }
        while self.kind(at) == Tok::Identifier {
            at = self.template_arguments_end(at + 1).unwrap_or(at + 1);
            if self.kind(at) != COLONS || self.kind(at + 1) != Tok::Identifier {
                return at;
            }
            at += 1;
        }
        start + 1
    }

    fn template_arguments_end(&self, mut at: usize) -> Option<usize> {
        let mut depth = 0_i32;
        self.is(at, b'<').then_some(())?;
        for _ in 0..256 {
            depth += match self.kind(at) {
                Tok::Mark(b'<') => 1,
                Tok::Mark(b'>') => -1,
                Tok::Pair(b'>', b'>') => -2,
                Tok::Mark(b';' | b'{' | b'}' | b')' | b']') | Tok::End => return None,
                _ => 0,
            };
            at = self.after(at);
            if depth <= 0 {
                return Some(at);
            }
        }
        None
    }
}
