//! Declarations at the top level of a text.

use std::sync::Arc;

use super::declarator::{Context, Declared};
use super::error::{Fault, Span};
use super::parser::{At, Parsed, Parser};
use super::specifier::Specifiers;
use super::token::{Keyword, Tok};
use super::{Function, Meaning};
use crate::CType;
use crate::types::{Kind, Type};

impl Parser<'_> {
    pub fn translation_unit(&mut self) -> Parsed<()> {
        for (name, line) in std::mem::take(&mut self.definitions) {
            match line {
                Some(line) => self.scope.macros.insert(name.into(), line),
                None => self.scope.macros.remove(name),
            };
        }
        while self.peek() != Tok::End {
            let start = self.at;
            match self.external_declaration() {
                Err(fault) if !self.is_pasted => {
                    self.skip_declaration(start);
                    let whole =
                        Span { start: self.token(start).span.start, end: self.token(self.at - 1).span.end };
                    self.scope.skipped.push((whole, fault));
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Goes past the next `;` or function body.
    fn skip_declaration(&mut self, start: usize) {
        self.at = start;
        loop {
            let is_body = self.is(self.at, b'{')
                && self.at > start
                && self.is(self.at - 1, b')')
                && !self.is(self.after(self.at), b';');
            let is_last = self.is(self.at, b';') || (is_body && self.word(start) != "typedef");
            self.at = self.after(self.at);
            if is_last || self.peek() == Tok::End {
                return;
            }
        }
    }

    pub fn external_declaration(&mut self) -> Parsed<()> {
        if matches!(self.peek(), Tok::Keyword(Keyword::StaticAssert | Keyword::Asm)) || self.is_lone_macro() {
            self.at = self.after_call(self.at);
            return Ok(());
        }
        if self.eat(b';') {
            return Ok(());
        }
        let specifiers = self.declaration_specifiers()?;
        if specifiers.defines_type {
            self.refuse_unknown_macro(&specifiers.attributes)?;
        }
        let is_tag = specifiers.defines_type || specifiers.ty.name().is_some_and(|name| name.contains(' '));
        if is_tag && (self.eat(b';') || self.peek() == Tok::End) {
            return Ok(());
        }
        loop {
            let declared = self.declarator(&specifiers, Context::TopLevel)?;
            let is_function = matches!(declared.ty.kind(), Kind::Function(_)) && !specifiers.is_typedef;
            self.declare(&specifiers, declared)?;
            if self.eat(b'=') {
                while !matches!(self.peek(), Tok::Mark(b',' | b';') | Tok::End) {
                    self.at = self.after(self.at);
                }
            }
            match self.peek() {
                Tok::Mark(b',') => self.at += 1,
                Tok::Mark(b'{') if is_function => {
                    self.at = self.after(self.at);
                    return Ok(());
                }
                Tok::End => return Ok(()),
                // The `;` was not pasted.
                _ if is_function
                    && self.is_pasted
                    && (self.starts_type(self.at) || self.peek() == Tok::Keyword(Keyword::Typedef)) =>
                {
                    return Ok(());
                }
                _ => return self.expect(b';'),
            }
        }
    }

    fn declare(&mut self, specifiers: &Specifiers, declared: Declared) -> Parsed<()> {
        let Some(span) = declared.name else { return Err(self.no_name(specifiers)) };
        let name = span.of(self.text);
        if specifiers.is_typedef {
            self.refuse_unknown_macro_on_data(&declared)?;
            let (ty, attributes) = (declared.ty, declared.attributes);
            // gcc lets this one attribute of a union stand after the typedef's name.
            let ty = match ty.record().and_then(|record| record.fields().first()) {
                Some(first) if attributes.is_transparent && first.ty.size() == ty.size() => first.ty.clone(),
                _ => ty,
            };
            let name = Arc::<str>::from(name);
            let ty = attributes.align.into_iter().try_fold(ty, Type::aligned).at(span)?.named(name.clone());
            self.scope.last_declared = self.is_pasted.then(|| ty.clone());
            return self.define_type(name, ty, span);
        }
        match declared.ty.kind() {
            Kind::Function(signature) => {
                let function = Function {
                    name: name.into(),
                    symbol: declared.symbol,
                    signature: signature.clone(),
                    span,
                };
                self.scope.functions.push(function);
                Ok(())
            }
            _ => {
                if specifiers.defines_type {
                    self.refuse_macro_as_variable(&declared, span)?;
                }
                self.scope.last_declared = self.is_pasted.then(|| declared.ty.clone());
                self.scope.variables.push((span, declared.ty));
                Ok(())
            }
        }
    }

    #[cold]
    fn no_name(&self, specifiers: &Specifiers) -> Fault {
        match specifiers.ty.kind() {
            Kind::Opaque(name) if self.tokens.len() == 2 => {
                Fault::new(self.token(0).span, format!("`{name}` is only a name"))
                    .help("write the function's whole prototype, or read its header (`--header`)")
            }
            _ => self.expected("a name"),
        }
    }

    /// Defines a typedef or a tag. Pasted text may repeat a definition, but not change it.
    pub fn define_type(&mut self, name: Arc<str>, ty: Type, span: Span) -> Parsed<()> {
        let summary = |ty: &Type| (ty.size(), ty.align(), ty.form());
        match self.scope.typedef(&name) {
            Some(old) if self.is_pasted && old.is_complete() && summary(old) != summary(&ty) => {
                Err(Fault::new(span, format!("`{name}` is already defined as something else")))
            }
            _ => {
                self.scope.defined.extend(self.is_pasted.then(|| ty.clone()));
                self.scope.meanings.insert(name, Meaning::Typedef(ty));
                Ok(())
            }
        }
    }
}
