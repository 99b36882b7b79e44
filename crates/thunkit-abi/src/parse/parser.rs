//! The parser's state, and its ways of looking at tokens.

use super::directive::Definition;
use super::error::{Fault, Span};
use super::lexer::Lexer;
use super::token::{Keyword, Tok, Token};
use super::{MAX_NESTING, Scope, builtin};
use crate::types::{Target, Type, TypeError};

pub(super) type Parsed<T> = Result<T, Fault>;

pub(super) struct Parser<'a> {
    pub target: Target,
    pub text: &'a str,
    pub tokens: Vec<Token>,
    pub definitions: Vec<Definition<'a>>,
    /// The index of the next token.
    pub at: usize,
    /// The text has not been through a preprocessor.
    pub is_pasted: bool,
    pub scope: &'a mut Scope,
    depth: u32,
}

/// Places a type's error in the text.
pub(super) trait At<T> {
    fn at(self, span: Span) -> Parsed<T>;
}

impl<T> At<T> for Result<T, TypeError> {
    fn at(self, span: Span) -> Parsed<T> {
        self.map_err(|error| Fault::new(span, error.0))
    }
}

impl<'a> Parser<'a> {
    pub fn new(
        target: Target,
        text: &'a str,
        start: usize,
        is_pasted: bool,
        scope: &'a mut Scope,
    ) -> Parsed<Self> {
        Self::reading(target, Lexer::new(text, start, is_pasted), scope)
    }

    pub fn reading(target: Target, mut lexer: Lexer<'a>, scope: &'a mut Scope) -> Parsed<Self> {
        let (text, is_pasted) = (lexer.text, lexer.is_pasted);
        lexer.read_all()?;
        let definitions = std::mem::take(&mut lexer.preprocessor.definitions);
        Ok(Self { definitions, ..Self::of_tokens(target, text, lexer.finish()?, is_pasted, scope) })
    }

    pub fn of_tokens(
        target: Target,
        text: &'a str,
        tokens: Vec<Token>,
        is_pasted: bool,
        scope: &'a mut Scope,
    ) -> Self {
        Self { target, text, tokens, definitions: Vec::new(), at: 0, is_pasted, scope, depth: 0 }
    }

    #[inline]
    pub fn token(&self, index: usize) -> Token {
        self.tokens[index.min(self.tokens.len() - 1)]
    }

    #[inline]
    pub fn kind(&self, index: usize) -> Tok {
        self.tokens.get(index).map_or(Tok::End, |token| token.kind)
    }

    #[inline]
    pub fn word(&self, index: usize) -> &'a str {
        self.token(index).span.of(self.text)
    }

    #[inline]
    pub fn is(&self, index: usize, mark: u8) -> bool {
        self.kind(index) == Tok::Mark(mark)
    }

    #[inline]
    pub fn peek(&self) -> Tok {
        self.kind(self.at)
    }

    #[inline]
    pub fn span(&self) -> Span {
        self.token(self.at).span
    }

    /// The index after a token and, if it opens a bracket, after all that it encloses.
    #[inline]
    pub fn after(&self, index: usize) -> usize {
        self.token(index).partner as usize + 1
    }

    /// The index after a word and any parenthesised arguments of it.
    pub fn after_call(&self, index: usize) -> usize {
        if self.is(index + 1, b'(') { self.after(index + 1) } else { index + 1 }
    }

    #[inline]
    pub fn eat(&mut self, mark: u8) -> bool {
        let is_there = self.is(self.at, mark);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{}`", mark as char))) }
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Fault {
        let found = match self.peek() {
            Tok::End => "the text ends".into(),
            _ => format!("found `{}`", self.word(self.at).chars().take(40).collect::<String>()),
        };
        Fault::new(self.span(), format!("expected {what}, but {found}"))
    }

    /// Runs a rule that may lead back to itself.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth > MAX_NESTING {
            return Err(Fault::new(
                self.span(),
                format!("the declaration is nested more than {MAX_NESTING} deep"),
            ));
        }
        self.depth += 1;
        let outcome = rule(self);
        self.depth -= 1;
        outcome
    }

    /// The type that a typedef name or a tag such as `struct tm` stands for.
    pub fn named_type(&self, name: &str) -> Option<Type> {
        match self.scope.typedef(name) {
            Some(ty) => Some(self.scope.resolve(ty).unwrap_or_else(|| ty.clone())),
            None => builtin::look_up(name, self.target, self.is_pasted),
        }
    }

    pub fn is_typedef_name(&self, index: usize) -> bool {
        let name = self.word(index);
        self.kind(index) == Tok::Identifier
            && (self.scope.typedef(name).is_some() || builtin::is_known(name, self.target, self.is_pasted))
    }

    /// Whether the token names a type or part of one.
    pub fn is_type_word(&self, index: usize) -> bool {
        matches!(self.kind(index), Tok::Keyword(keyword) if keyword.is_type()) || self.is_typedef_name(index)
    }

    /// Whether a type name can start with the token.
    pub fn starts_type(&self, index: usize) -> bool {
        use Keyword::*;
        matches!(self.kind(index), Tok::Keyword(Const | Atomic | Ignored | Attribute | Alignas))
            || self.is_type_word(index)
    }
}
