//! Named integers: enumerators, and macros, which are worked out only when they are asked for.

use super::expression::Constant;
use super::lexer::Lexer;
use super::parser::Parser;
use super::token::Tok;
use super::{Declarations, Meaning, Scope};

impl Declarations {
    /// The value of an enumerator, or of a macro that is an integer constant expression.
    ///
    /// One that uses a macro with parameters has none.
    pub fn constant(&self, name: &str) -> Option<i128> {
        let constant = match self.scope.meanings.get(name) {
            _ if self.scope.macros.contains_key(name) => self.macro_value(name)?,
            Some(&Meaning::Constant(constant)) => constant,
            _ => return None,
        };
        Some(constant.value)
    }

    fn macro_value(&self, name: &str) -> Option<Constant> {
        let text = self.source.text();
        let mut lexer = Lexer::new(text, 0, true);
        let (mut wanted, mut own_name) = (vec![name], None);
        while let Some(name) = wanted.pop() {
            if let Some(line) = self.scope.macros.get(name).filter(|_| !lexer.preprocessor.is_defined(name)) {
                let line =
                    Lexer::new(&text[..line.end as usize], line.start as usize, true).rest_of_line().ok()?;
                own_name = own_name.or(line.first().copied());
                wanted.extend(line.iter().skip(1).map(|(_, span)| span.of(text)));
                lexer.define(line);
            }
        }
        let (kind, span) = own_name?;
        lexer.expand(kind, span).ok()?;
        let tokens = lexer.finish().ok()?;

        // A parser may add to its scope, so it gets one with just what the tokens name.
        let mut scope = Scope::default();
        for word in tokens.iter().map(|token| token.span.of(text)) {
            let names = ["", "struct ", "union ", "enum "].map(|introducer| format!("{introducer}{word}"));
            let known = names.iter().filter_map(|name| self.scope.meanings.get_key_value(&**name));
            scope.meanings.extend(known.map(|(name, meaning)| (name.clone(), meaning.clone())));
        }
        let mut parser = Parser::of_tokens(self.target, text, tokens, true, &mut scope);
        parser.constant_expression().ok().filter(|_| parser.peek() == Tok::End)
    }
}
