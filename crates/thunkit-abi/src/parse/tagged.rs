//! The specifiers of structs, unions and enums.

use std::collections::HashSet;
use std::sync::Arc;

use super::Meaning;
use super::attribute::Attributes;
use super::declarator::Context;
use super::error::{Fault, Span};
use super::expression::Constant;
use super::parser::{At, Parsed, Parser};
use super::token::{Keyword, Tok};
use crate::types::{Basic, Enumerator, RecordBuilder, Type};

impl Parser<'_> {
    /// Gives the type, and whether this was its definition.
    pub fn tagged_specifier(&mut self, keyword: Keyword) -> Parsed<(Type, bool)> {
        let (introducer, mut span) = (self.word(self.at), self.span());
        let mut attributes = Attributes::default();
        self.at += 1;
        self.attributes(&mut attributes)?;
        self.macros_before_tag(&mut attributes)?;
        let mut name = None::<Arc<str>>;
        if self.peek() == Tok::Identifier {
            (name, span) = (Some(format!("{introducer} {}", self.word(self.at)).into()), self.span());
            self.at += 1;
        }
        // `enum e : short`, which is not the bit-field `enum e : 3`.
        let has_base = keyword == Keyword::Enum && self.is(self.at, b':') && self.starts_type(self.at + 1);
        let base = if has_base && self.eat(b':') { Some(self.declaration_specifiers()?.ty) } else { None };

        let is_definition = self.is(self.at, b'{');
        let ty = match (&name, base) {
            (_, base) if is_definition && keyword == Keyword::Enum => {
                self.enum_body(base, attributes, span)?
            }
            _ if is_definition => self.record_body(keyword == Keyword::Union, attributes, span)?,
            (None, _) => return Err(self.expected("a tag or `{`")),
            (Some(_), Some(base)) => base.enumeration(vec![]).at(span)?,
            (Some(name), None) => {
                let ty = self.named_type(name).unwrap_or_else(|| {
                    self.scope.unknown.insert(name.clone(), span);
                    Type::opaque(name)
                });
                return Ok((ty, false));
            }
        };
        let Some(name) = name else { return Ok((ty, true)) };
        let ty = ty.named(name.clone());
        self.define_type(name, ty.clone(), span)?;
        Ok((ty, is_definition))
    }

    fn record_body(&mut self, is_union: bool, mut attributes: Attributes, span: Span) -> Parsed<Type> {
        let mut record =
            if is_union { RecordBuilder::union(self.target) } else { RecordBuilder::structure(self.target) };
        self.expect(b'{')?;
        while !self.is(self.at, b'}') {
            if self.peek() == Tok::Keyword(Keyword::StaticAssert) {
                self.at = self.after_call(self.at);
            } else if !self.eat(b';') {
                record = self.member_declaration(record)?;
            }
        }
        let pack = self.token(self.at).pack;
        self.at += 1;
        self.attributes(&mut attributes)?;
        self.refuse_unknown_macro(&attributes)?;

        record = if attributes.is_packed { record.packed() } else { record };
        record = if attributes.is_transparent { record.transparent() } else { record };
        record = if pack != 0 { record.pack(pack.into()) } else { record };
        record = attributes.align.into_iter().fold(record, RecordBuilder::aligned);
        record = attributes.is_microsoft.into_iter().fold(record, RecordBuilder::microsoft_bit_fields);
        let ty = record.build().at(span)?;

        let mut seen = HashSet::new();
        let names = ty
            .record()
            .into_iter()
            .flat_map(|record| record.fields())
            .filter_map(|field| field.name.as_deref());
        match names.filter(|_| self.is_pasted).find(|&name| !seen.insert(name)) {
            Some(name) => Err(Fault::new(span, format!("there are two fields named `{name}`"))),
            None => Ok(ty.clone()),
        }
    }

    fn member_declaration(&mut self, mut record: RecordBuilder) -> Parsed<RecordBuilder> {
        let start = self.span();
        let specifiers = self.declaration_specifiers()?;
        if self.is(self.at, b';') || self.is(self.at, b'}') {
            self.refuse_unknown_macro(&specifiers.attributes)?;
            return match (specifiers.defines_type, specifiers.ty.name()) {
                (true, None) if specifiers.ty.record().is_some() => {
                    Ok(with_attributes(record.field("", specifiers.ty), specifiers.attributes))
                }
                // Compilers for Windows take a named struct for an anonymous member too.
                _ if specifiers.ty.record().is_some() && self.target.is_windows() => {
                    Ok(with_attributes(record.field("", specifiers.ty), specifiers.attributes))
                }
                // It defines a tag or some enumerators, and adds no field.
                (true, _) => Ok(record),
                (false, _) => Err(Fault::new(start, "this field has no name, or is a macro").needs_header()),
            };
        }
        loop {
            let mut declared = self.declarator(&specifiers, Context::Member)?;
            self.scope.require_known(&declared.ty, self.target, start)?;
            let name = declared.name.map_or("", |name| name.of(self.text));
            record = if self.eat(b':') {
                let width = self.count()?.try_into().unwrap_or(u32::MAX);
                self.attributes(&mut declared.attributes)?;
                record.bit_field(name, declared.ty.clone(), width)
            } else if name.is_empty() {
                return Err(self.expected("a field's name"));
            } else {
                record.field(name, declared.ty.clone())
            };
            self.refuse_unknown_macro_on_data(&declared)?;
            record = with_attributes(record, declared.attributes);
            if !self.eat(b',') {
                return if self.is(self.at, b'}') { Ok(record) } else { self.expect(b';').map(|()| record) };
            }
        }
    }

    fn enum_body(&mut self, base: Option<Type>, mut attributes: Attributes, span: Span) -> Parsed<Type> {
        let (mut enumerators, mut value) = (Vec::new(), 0);
        self.expect(b'{')?;
        while !self.eat(b'}') {
            if self.peek() != Tok::Identifier {
                return Err(self.expected("an enumerator"));
            }
            let name: Arc<str> = self.word(self.at).into();
            self.at += 1;
            self.attributes(&mut Attributes::default())?;
            while self.is_pasted
                && self.is_macro_like(self.at)
                && !self.is(self.at + 1, b'=')
                && self.word(self.at).contains("DEPRECATED")
            {
                self.at = self.after_call(self.at);
            }
            if self.eat(b'=') {
                value = self.constant_expression()?.value;
            }
            self.scope.meanings.insert(name.clone(), Meaning::Constant(Constant::enumerator(value)));
            enumerators.push(Enumerator { name, value });
            value += 1;
            if !self.is(self.at, b'}') {
                self.expect(b',')?;
            }
        }
        self.attributes(&mut attributes)?;
        self.refuse_unknown_macro(&attributes)?;

        // gcc and clang take the first of these sizes that holds every value, unsigned if they can.
        let is_signed = enumerators.iter().any(|it| it.value < 0);
        let holds_all = |size: &u64| {
            enumerators.iter().all(|it| matches!(it.value >> (8 * size - u64::from(is_signed)), 0 | -1))
        };
        let size = [1, 2, 4, 8].into_iter().skip(if attributes.is_packed { 0 } else { 2 }).find(holds_all);
        let microsofts = self.target.is_msvc().then(|| self.target.basic(Basic::Int));
        let base = base.or(microsofts).or_else(|| self.target.integer(size?, is_signed));
        let base = base.ok_or_else(|| Fault::new(span, "no integer type holds all of this enum's values"))?;
        self.scope.require_known(&base, self.target, span)?;
        self.change_scalar(base, &mut attributes)?.enumeration(enumerators).at(span)
    }
}

fn with_attributes(record: RecordBuilder, attributes: Attributes) -> RecordBuilder {
    let record = if attributes.is_packed { record.field_packed() } else { record };
    attributes.align.into_iter().fold(record, RecordBuilder::field_aligned)
}
