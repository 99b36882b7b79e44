//! Declarators, parameter lists and type names.
//!
//! A declarator reads inside out: in `int (*name)[3]`, the `[3]` applies to `int` before the `*` does. So
//! the parser steps over a parenthesised declarator, applies what follows it, and then goes back in.

use std::sync::Arc;

use super::attribute::Attributes;
use super::error::{Fault, Span};
use super::literal;
use super::parser::{At, Parsed, Parser};
use super::specifier::Specifiers;
use super::token::{Keyword, Tok};
use crate::types::{Flow, Kind, Length, Mode, Parameter, Signature, Type};

/// Where a declarator stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    TopLevel,
    Member,
    Parameter,
    TypeName,
}

pub(super) struct Declared {
    pub name: Option<Span>,
    pub ty: Type,
    pub attributes: Attributes,
    /// What `__asm__` renames it to.
    pub symbol: Option<Arc<str>>,
    /// The length of a parameter that was declared as an array, and is now a pointer.
    length: Option<Length>,
}

impl Parser<'_> {
    /// A declarator, and the attributes after it.
    pub fn declarator(&mut self, specifiers: &Specifiers, context: Context) -> Parsed<Declared> {
        specifiers.unfinished.map_or(Ok(()), |has_length| self.refuse_macro_in_type(has_length, context))?;
        let (ty, attributes) = (specifiers.ty.clone(), specifiers.attributes);
        let mut declared = self.direct_declarator(
            Declared { name: None, ty, attributes, symbol: None, length: None },
            context,
        )?;
        loop {
            self.attributes(&mut declared.attributes)?;
            if self.peek() == Tok::Keyword(Keyword::Asm) {
                declared.symbol = Some(self.asm_label()?);
            } else if !self.macro_after_declarator(&mut declared, context)? {
                break;
            }
        }
        declared.ty = self.change_scalar(declared.ty, &mut declared.attributes)?;
        declared.ty = self.change_convention(declared.ty, &mut declared.attributes)?;
        Ok(declared)
    }

    fn asm_label(&mut self) -> Parsed<Arc<str>> {
        self.at += 1;
        self.expect(b'(')?;
        let mut symbol = Vec::new();
        while self.peek() == Tok::String || symbol.is_empty() {
            let part = literal::unquote(self.word(self.at)).filter(|_| self.peek() == Tok::String);
            symbol.extend(part.ok_or_else(|| self.expected("the symbol's name as a string").needs_header())?);
            self.at += 1;
        }
        self.expect(b')')?;
        // gcc takes a leading `*` to mean "add no prefix".
        Ok(String::from_utf8_lossy(&symbol).trim_start_matches('*').into())
    }

    fn direct_declarator(&mut self, mut declared: Declared, context: Context) -> Parsed<Declared> {
        self.pointer(&mut declared, context)?;
        if self.is(self.at, b'(') && self.opens_declarator(context) {
            let inside = self.at + 1;
            self.at = self.after(self.at);
            declared.ty = self.suffixes(declared.ty, context)?;
            let end = std::mem::replace(&mut self.at, inside);
            declared = self.nested(|parser| parser.direct_declarator(declared, context))?;
            self.expect(b')')?;
            self.at = end;
            return Ok(declared);
        }
        let mut end = None;
        if self.peek() == Tok::Identifier && context != Context::TypeName {
            end = self.declared_name(&mut declared)?;
        }
        self.attributes_before_suffix(&mut declared.attributes)?;
        if context == Context::Parameter && self.is(self.at, b'[') {
            // This may be `void buf[.count]`, so no array type is made.
            declared.length = Some(self.parameter_length());
            let span = self.span();
            declared.ty = self.suffixes(declared.ty, context)?.pointer(self.target).at(span)?;
        } else {
            declared.ty = self.suffixes(declared.ty, context)?;
        }
        self.at = end.unwrap_or(self.at);
        Ok(declared)
    }

    /// C23 allows `name [[attribute]] (parameters)`. After a whole declarator, they are read just the same.
    fn attributes_before_suffix(&mut self, attributes: &mut Attributes) -> Parsed<()> {
        if self.is(self.at, b'[') { self.attributes(attributes) } else { Ok(()) }
    }

    /// Any number of `*`, with their qualifiers and whatever macros stand among them.
    fn pointer(&mut self, declared: &mut Declared, context: Context) -> Parsed<()> {
        let void = || self.target.basic(crate::types::Basic::Void);
        let mut ty = std::mem::replace(&mut declared.ty, void());
        loop {
            self.attributes(&mut declared.attributes)?;
            match self.peek() {
                Tok::Mark(b'*') => {
                    // In `int (CONVENTION *f(void))(int)` the convention is not `f`'s.
                    if matches!(ty.kind(), Kind::Function(_)) {
                        ty = self.change_convention(ty, &mut declared.attributes)?;
                    }
                    ty = ty.pointer(self.target).at(self.span())?;
                }
                Tok::Keyword(Keyword::Const) => ty = ty.constant(),
                Tok::Keyword(Keyword::Ignored | Keyword::Atomic) => {}
                Tok::Identifier if self.is_pasted && self.is_macro_before_name(context)? => {
                    self.skip_macro(&mut declared.attributes)?;
                    continue;
                }
                _ => break,
            }
            self.at += 1;
        }
        declared.ty = ty;
        Ok(())
    }

    /// Whether the `(` here encloses a declarator, and not the parameters of a function with no name.
    fn opens_declarator(&self, context: Context) -> bool {
        let mut next = self.at + 1;
        while matches!(self.kind(next), Tok::Keyword(Keyword::Attribute | Keyword::Ignored)) {
            next = if self.is_attribute(next) { self.after_call(next) } else { next + 1 };
        }
        match self.kind(next) {
            _ if matches!(context, Context::TopLevel | Context::Member) => true,
            Tok::Mark(b'*' | b'(') => true,
            // `(CALLBACK *f)(int)` has a suffix, and the parameters `(thing *t)` have none.
            Tok::Identifier => {
                let has_suffix = matches!(self.kind(self.after(self.at)), Tok::Mark(b'(' | b'['));
                !self.is_typedef_name(next) && (has_suffix || self.is(next + 1, b')'))
            }
            _ => false,
        }
    }

    /// Applies any number of `[…]` and `(…)`, the last first.
    fn suffixes(&mut self, base: Type, context: Context) -> Parsed<Type> {
        let span = self.span();
        match self.peek() {
            Tok::Mark(b'(') => self.nested(|parser| {
                let (parameters, is_variadic) = parser.parameter_list()?;
                let signature =
                    Signature::new(parser.target, parser.suffixes(base, context)?, parameters).at(span)?;
                Type::function(if is_variadic { signature.variadic() } else { signature }).at(span)
            }),
            Tok::Identifier if self.is_pasted && self.wraps_parameters(self.at) => {
                self.at += 2;
                let ty = self.suffixes(base, context)?;
                self.expect(b')').map(|()| ty)
            }
            Tok::Mark(b'[') if !self.is_attribute(self.at) => {
                self.nested(|parser| parser.array_suffix(base, context))
            }
            _ => Ok(base),
        }
    }

    fn array_suffix(&mut self, base: Type, context: Context) -> Parsed<Type> {
        let span = self.span();
        let len = if context == Context::Parameter {
            if let Length::Fixed(len) = self.parameter_length() { Some(len) } else { None }
        } else {
            self.at += 1;
            let len = if self.is(self.at, b']') { None } else { Some(self.count()?) };
            self.expect(b']').map(|()| len)?
        };
        let element = self.suffixes(base, context)?;
        if context == Context::Parameter && !element.is_complete() {
            // It is only pointed to.
            return Ok(Type::opaque(&element.declare("[]")));
        }
        self.scope.require_known(&element, self.target, span)?;
        element.array(len).at(span)
    }

    /// The brackets of an array parameter, as C or a manual page writes them.
    fn parameter_length(&mut self) -> Length {
        let (end, mut names) = (self.after(self.at), Vec::new());
        self.at += 1;
        while matches!(self.peek(), Tok::Keyword(Keyword::Ignored | Keyword::Const))
            || self.word(self.at) == "__restrict_arr"
        {
            self.at += 1;
        }
        let start = self.at;
        let fixed = (start + 1 != end).then(|| self.count().ok()).flatten().filter(|_| self.at + 1 == end);
        self.at = start;
        // `.size * .count`, where the dots are optional.
        while fixed.is_none() && (names.is_empty() || self.eat(b'*')) {
            self.eat(b'.');
            if self.peek() != Tok::Identifier {
                break;
            }
            names.push(self.word(self.at).into());
            self.at += 1;
        }
        let is_product = !names.is_empty() && self.at + 1 == end;
        self.at = end;
        fixed.map_or(if is_product { Length::Product(names) } else { Length::Unknown }, Length::Fixed)
    }

    /// Gives the parameters, and whether `...` follows them. `()` has none.
    fn parameter_list(&mut self) -> Parsed<(Vec<Parameter>, bool)> {
        let mut parameters = Vec::with_capacity((self.after(self.at) - self.at).min(64) / 3);
        self.at += 1;
        if self.eat(b')') {
            return Ok((parameters, false));
        }
        loop {
            if self.peek() == Tok::Ellipsis {
                self.at += 1;
                return self.expect(b')').map(|()| (parameters, true));
            }
            let span = self.span();
            let parameter = self.parameter_declaration()?;
            if let Kind::Void = parameter.ty.kind() {
                let is_alone = parameters.is_empty() && parameter.name.is_none() && self.eat(b')');
                return if is_alone {
                    Ok((parameters, false))
                } else {
                    Err(Fault::new(span, "a parameter cannot be `void`"))
                };
            }
            parameters.push(parameter);
            match self.peek() {
                Tok::Mark(b',') => self.at += 1,
                Tok::Ellipsis => {}
                // Manual pages declare a length ahead of its turn, and end that with `;`.
                Tok::Mark(b';') => (parameters, self.at) = (Vec::new(), self.at + 1),
                _ if self.eat(b')') => return Ok((parameters, false)),
                _ => return Err(self.expected("`,` or `)`")),
            }
        }
    }

    fn parameter_declaration(&mut self) -> Parsed<Parameter> {
        let first = self.at;
        let (span, (flow, mode)) = (self.span(), self.flow_and_mode()?);
        let says_in = (first..self.at).any(|at| self.word(at) == "in");
        let specifiers = self.declaration_specifiers()?;
        let declared = self.declarator(&specifiers, Context::Parameter)?;
        let is_address = matches!(declared.ty.kind(), Kind::Pointer(_) | Kind::Array(..))
            || matches!(mode, Some(Mode::Reference | Mode::Copy));
        if flow != Flow::In && !is_address {
            return Err(Fault::new(
                span,
                format!("only a pointer can be `[out]`, and this is `{}`", declared.ty),
            ));
        }
        let name = declared.name.map(|name| name.of(self.text).into());
        let mut parameter = Parameter::from(declared.ty);
        (parameter.name, parameter.flow, parameter.length) = (name, flow, declared.length);
        parameter.is_flow_declared = says_in || flow != Flow::In;
        match mode {
            Some(mode) => parameter.with_mode(mode, self.target).at(span),
            None => Ok(parameter),
        }
    }

    /// `[in]`, `[out]` or `[in, out]`, and a mode such as `[copy]`. Microsoft's pages add `optional`.
    fn flow_and_mode(&mut self) -> Parsed<(Flow, Option<Mode>)> {
        let (mut is_in, mut is_out, mut mode) = (false, false, None);
        while self.is(self.at, b'[') && !self.is_attribute(self.at) {
            self.at += 1;
            while !self.eat(b']') {
                match self.word(self.at) {
                    "in" => is_in = true,
                    "out" => is_out = true,
                    "inout" => (is_in, is_out) = (true, true),
                    "," | "optional" => {}
                    word => match (
                        Mode::ALL.iter().find(|it| it.1 == word || (it.0, word) == (Mode::Reference, "ref")),
                        mode,
                    ) {
                        (None, _) => {
                            return Err(
                                self.expected("`in`, `out`, `value`, `reference`, `copy`, `name` or `need`")
                            );
                        }
                        (Some((new, _)), Some(old)) => {
                            return Err(Fault::new(
                                self.span(),
                                format!("a parameter cannot be passed both by {old} and by {new}"),
                            ));
                        }
                        (Some(&(new, _)), None) => mode = Some(new),
                    },
                }
                self.at += 1;
            }
        }
        let flow = match (is_in, is_out) {
            (_, false) => Flow::In,
            (true, true) => Flow::InOut,
            (false, true) => Flow::Out,
        };
        Ok((flow, mode))
    }

    pub fn type_name(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let specifiers = parser.declaration_specifiers()?;
            let declared = parser.declarator(&specifiers, Context::TypeName)?;
            parser.refuse_unknown_macro_on_data(&declared)?;
            Ok(declared.ty)
        })
    }

    pub fn parenthesised_type(&mut self) -> Parsed<Type> {
        self.expect(b'(')?;
        let ty = self.type_name()?;
        self.expect(b')').map(|()| ty)
    }

    /// A type name that is the whole text.
    pub fn lone_type_name(&mut self) -> Parsed<Type> {
        let (span, ty) = (self.span(), self.type_name()?);
        self.scope.require_known(&ty, self.target, span)?;
        if self.peek() == Tok::End { Ok(ty) } else { Err(self.expected("the end of the type")) }
    }
}
