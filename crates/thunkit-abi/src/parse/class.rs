//! C++ text: namespaces and the heads of classes. [`super::member`] reads their bodies.

use std::sync::Arc;

use super::cpp::names::{Afterwards, Within};
use super::error::{Fault, Span};
use super::lexer::Lexer;
use super::parser::{At, Parsed, Parser};
use super::token::{Keyword, Tok, Token};
use super::{Declarations, Meaning, ParseError, Scope};
use crate::class::{Abi, Class, ClassBuilder, Guid, Special};
use crate::types::{Target, Type, nearest};

/// The most classes that one [`Declarations`] holds.
const MAX_CLASSES: usize = 4096;

impl Declarations {
    /// Reads C++ class declarations, with any C types that they need. `abi` overrides the target's.
    ///
    /// After an error, those that precede it are kept.
    pub fn add_classes(&mut self, text: &str, abi: Option<Abi>) -> Result<Vec<Class>, ParseError> {
        let (start, earlier) = (self.source.append(text)?, self.scope.classes.len());
        let read = |mut parser: Parser<'_>| {
            parser.make_tokens_c();
            parser.namespace_body(&Within { prefix: String::new(), abi })
        };
        let mut lexer = Lexer::new(self.source.text(), start, true);
        lexer.preprocessor.is_cpp = true;
        let parser = Parser::reading(self.target, lexer, &mut self.scope);
        parser.and_then(read).map_err(|fault| self.source.explain(&fault))?;
        Ok(self.scope.classes[earlier..].to_vec())
    }

    /// The class with this name, of which outer namespaces may be left out.
    pub fn class(&self, name: &str) -> Result<Class, ParseError> {
        let (classes, name) = (&self.scope.classes, name.trim().trim_start_matches("::"));
        let mut found = classes.iter().filter(|class| class.is_named(name));
        let (message, help) = match (self.scope.class(name), found.next(), found.next()) {
            (Some(class), ..) | (_, Some(class), None) => return Ok(class.clone()),
            (_, Some(one), Some(other)) => {
                (format!("`{name}` could be `{}` or `{}`", one.name(), other.name()), None)
            }
            _ => (format!("no class `{name}` is declared"), nearest(name, classes.iter().map(Class::name))),
        };
        Err(ParseError::new(message, help.map(|near| format!("did you mean `{near}`?"))))
    }

    /// Whether some text has a class in it that C could not read.
    pub fn is_cpp(text: &str) -> bool {
        let mut scope = Scope::default();
        let Ok(parser) = Parser::new(Target::HOST, text, 0, true, &mut scope) else { return false };
        (0..parser.tokens.len()).any(|at| match (parser.word(at), parser.kind(at + 1)) {
            ("virtual", Tok::Identifier | Tok::Keyword(_) | Tok::Mark(b'~')) => !parser.is(at + 2, b';'),
            ("namespace", Tok::Identifier) | ("MIDL_INTERFACE", Tok::Mark(b'(')) => !parser.is(at + 2, b';'),
            ("class" | "struct", _) => parser.class_head(at).is_some_and(|(name, body)| {
                parser.word(at) == "class" || parser.is(name + 1, b':') || parser.has_methods(body)
            }),
            _ => false,
        })
    }
}

impl Scope {
    fn class(&self, name: &str) -> Option<&Class> {
        self.classes.iter().find(|class| class.name() == name)
    }
}

impl Parser<'_> {
    fn namespace_body(&mut self, within: &Within) -> Parsed<()> {
        while !matches!(self.peek(), Tok::End | Tok::Mark(b'}')) {
            let (at, is_namespace) = (self.at, self.word(self.at) == "namespace");
            if is_namespace && self.is(at + 1, b'{') {
                self.at += 2;
                self.nested(|parser| parser.namespace_body(within))?;
                self.expect(b'}')?;
            } else if is_namespace && self.is(at + 2, b'{') {
                let name = self.word(at + 1);
                self.at += 3;
                let read = |parser: &mut Self| parser.namespace_body(&within.inner(name));
                self.scoped(at + 2, &within.opened_by(name), Afterwards::Kept, read)?;
                self.expect(b'}')?;
            } else if !self.type_declaration(within)? {
                self.other_statement(within);
            }
        }
        Ok(())
    }

    /// Goes past what declares no type, field or method, and takes any names or integer constant from it.
    pub(super) fn other_statement(&mut self, within: &Within) {
        self.heed_using(within);
        let (start, is_word) = (self.at, |at| matches!(self.kind(at), Tok::Identifier | Tok::Keyword(_)));
        let equals = (start..).find(|&at| !is_word(at)).filter(|&at| self.is(at, b'='));
        let is_constant =
            |&equals: &usize| (start..equals).any(|at| matches!(self.word(at), "const" | "constexpr"));
        if let Some(equals) = equals.filter(is_constant) {
            let name = self.word(equals - 1);
            self.at = equals + 1;
            match self.constant_expression().ok().filter(|_| self.is(self.at, b';')) {
                Some(value) => self.show(within, name, Meaning::Constant(value)),
                None => self.make_room(within, name),
            }
            self.at = start;
        }
        self.skip_statement();
    }

    /// Goes past the next `;` or function body.
    pub(super) fn skip_statement(&mut self) {
        while !matches!(self.peek(), Tok::End | Tok::Mark(b'}')) {
            let (kind, next) = (self.peek(), self.after(self.at));
            self.at = next;
            // A constructor's initialisers may have braces too.
            if kind == Tok::Mark(b';')
                || (kind == Tok::Mark(b'{') && !self.is(next, b',') && !self.is(next, b'{'))
            {
                return;
            }
        }
    }

    /// If a class is defined at this index, the indexes of its name and of its `{`.
    fn class_head(&self, start: usize) -> Option<(usize, usize)> {
        let (mut at, mut name, mut has_bases) = (self.after_call(start), None, false);
        for _ in 0..2048 {
            match self.kind(at) {
                Tok::Mark(b'{') => return Some((name?, at)),
                Tok::Mark(b':') if name.is_some() => has_bases = true,
                Tok::Mark(b',' | b'<' | b'>') | Tok::Pair(..) | Tok::Keyword(_) | Tok::Number
                    if has_bases => {}
                Tok::Identifier if self.is(at + 1, b'(') => at += 1,
                Tok::Identifier if !has_bases && self.word(at) != "final" => name = Some(at),
                Tok::Keyword(Keyword::Attribute | Keyword::Declspec | Keyword::Alignas) => at += 1,
                Tok::Identifier | Tok::Mark(b'[') => {}
                _ => return None,
            }
            // `struct point origin(void) {` defines a function.
            if self.is(at, b'(') && self.is(self.after(at), b'{') {
                return None;
            }
            at = self.after(at);
        }
        None
    }

    /// Whether the body at this index has something that C lacks.
    fn has_methods(&self, body: usize) -> bool {
        let inside = std::iter::successors(Some(body + 1), |&at| Some(self.after(at)));
        inside.take_while(|&at| at + 1 < self.after(body)).any(|at| {
            matches!(self.word(at), "public" | "private" | "protected") && self.is(at + 1, b':')
                || self.word(at) == "~" && self.is(at + 2, b'(')
                || self.word(at) == "virtual" && self.starts_type(at + 1)
        })
    }

    /// Reads the declaration of a class or another type, if one is here.
    pub(super) fn type_declaration(&mut self, within: &Within) -> Parsed<bool> {
        let (at, word) = (self.at, self.word(self.at));
        let is_class = matches!(word, "class" | "struct" | "interface" | "MIDL_INTERFACE");
        match self.class_head(at).filter(|_| is_class) {
            Some((name, body)) => {
                self.class_definition(within, name, body)?;
                if self.is(self.at, b'*') || (self.peek() == Tok::Identifier && !self.is_macro_like(self.at))
                {
                    // Fields or variables of the class follow, so its name takes the place of its `}`.
                    self.at -= 1;
                    self.tokens[self.at] = Token { partner: self.at as u32, ..self.token(name) };
                    return Ok(false);
                }
                if self.peek() != Tok::End {
                    self.expect(b';')?;
                }
            }
            None if is_class && self.is(at + 2, b';') => {
                let (name, whole) = (self.word(at + 1), format!("{}{}", within.prefix, self.word(at + 1)));
                if self.scope.class(&whole).is_none() {
                    self.show_type(within, name, &Type::opaque(&whole));
                }
                self.at += 3;
            }
            None if word == "using" && self.is(at + 2, b'=') => {
                self.at += 3;
                let ty = self.referring(Self::type_name)?;
                self.show_type(within, self.word(at + 1), &ty);
            }
            None if word == "typedef" || (matches!(word, "enum" | "union") && self.defines_only_a_tag()) => {
                self.c_type_declaration(within)?
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Has C's parser read a typedef, an enum or a union, and puts its names in the scope.
    fn c_type_declaration(&mut self, within: &Within) -> Parsed<()> {
        let statement = std::iter::successors(Some(self.at), |&at| Some(self.after(at)));
        let statement =
            statement.take_while(|&at| !matches!(self.kind(at), Tok::Mark(b';' | b'}') | Tok::End));
        let statement: Vec<_> = statement.collect();
        let is_typedef = self.word(self.at) == "typedef";
        let name_at = if is_typedef { statement[statement.len() - 1] } else { self.at + 1 };
        let (name, open) = (self.word(name_at), statement.iter().copied().find(|&at| self.is(at, b'{')));
        // `typedef struct point point` uses its own name.
        if statement.iter().filter(|&&at| self.word(at) == name).count() == 1 {
            self.make_room(within, name);
        }
        // The `class` of `enum class` is no longer a token.
        let rest = self.text[self.span().end as usize..].trim_start();
        let is_scoped = !is_typedef
            && ["class", "struct"].iter().any(|it| rest.starts_with(it) && !rest.starts_with(name));
        let owner = if is_scoped { within.inner(name) } else { within.clone() };
        let read = |parser: &mut Self| {
            parser.scope.defined.clear();
            parser.external_declaration()?;
            let inside = open.map_or(0..0, |open| open + 1..parser.after(open));
            for at in inside {
                let (word, is_first) = (parser.word(at), parser.is(at - 1, b'{') || parser.is(at - 1, b','));
                if let Some(value @ Meaning::Constant(_)) =
                    parser.scope.meanings.get(word).filter(|_| is_first)
                {
                    parser.show(&owner, word, value.clone());
                }
            }
            Ok(())
        };
        match open.filter(|_| is_scoped) {
            Some(open) => self.scoped(open, &[], Afterwards::Forgotten, read)?,
            None => read(self)?,
        }
        let reference = statement.iter().map(|&at| self.word(at)).find(|word| word.starts_with('&'));
        for ty in std::mem::take(&mut self.scope.defined) {
            if let Some(name) = ty.name().and_then(|name| name.rsplit(' ').next()) {
                // Overriding goes by the names of types, so each type gets the one that C++ knows it by.
                let own = match (self.class_of(&ty), reference.zip(ty.pointee())) {
                    (Some(class), _) => Some(class.name().to_owned()),
                    (_, Some((mark, referred))) => Some(referred.declare(mark)),
                    _ => (!is_typedef).then(|| format!("{}{name}", within.prefix)),
                };
                self.show_type(within, name, &own.into_iter().fold(ty.clone(), Type::named));
            }
        }
        Ok(())
    }

    /// Whether the `enum` or `union` here is not the type of a field.
    fn defines_only_a_tag(&self) -> bool {
        let end =
            (self.at..).find(|&at| matches!(self.kind(at), Tok::Mark(b'{' | b';') | Tok::End)).unwrap_or(0);
        let is_anonymous_union = self.word(self.at) == "union" && end == self.at + 1;
        let is_opaque_enum =
            self.is(end, b';') && self.is(self.at + 2, b':') && self.starts_type(self.at + 3);
        is_opaque_enum || (self.is(end, b'{') && self.is(self.after(end), b';') && !is_anonymous_union)
    }

    fn class_definition(&mut self, within: &Within, name_at: usize, body: usize) -> Parsed<()> {
        let (start, span, name) = (self.at, self.token(name_at).span, self.word(name_at));
        let whole: Arc<str> = format!("{}{name}", within.prefix).into();
        if self.scope.class(&whole).is_some() {
            return Err(Fault::new(span, format!("`{whole}` is already defined")));
        }
        if self.scope.classes.len() == MAX_CLASSES {
            return Err(Fault::new(span, format!("there are more than {MAX_CLASSES} classes")));
        }
        let is_struct = self.word(start) != "class";
        self.show_type(within, name, &Type::opaque(&whole));
        let class = if self.word(start) == "struct" && body == name_at + 1 && self.is_c_body(body) {
            let ty = self.declaration_specifiers()?.ty;
            let abi = within.abi.unwrap_or(Abi::of(self.target));
            Class::of_struct(self.target, abi, &whole, &ty).at(span)?
        } else {
            let new = if is_struct { ClassBuilder::structure } else { ClassBuilder::class };
            let mut builder = within.abi.into_iter().fold(new(self.target, &whole), ClassBuilder::abi);
            builder = self.guid_before(name_at)?.into_iter().fold(builder, ClassBuilder::guid);
            let bases = self.base_clause(within, &whole, name_at + 1, body)?;
            builder = bases.iter().fold(builder, ClassBuilder::base);
            let inherited =
                bases.iter().flat_map(Class::parts).rev().map(|part| format!("{}::", part.class.name()));
            let prefixes: Vec<_> = within.opened_by(name).into_iter().chain(inherited).collect();
            self.at = body + 1;
            let read = |parser: &mut Self| parser.class_body(builder, &within.inner(name), name, is_struct);
            let class = self.scoped(body, &prefixes, Afterwards::Forgotten, read)?.build().at(span)?;
            self.refuse_packing(&class, start, body)?;
            class
        };
        self.show_type(within, name, class.ty());
        self.scope.classes.push(class);
        Ok(())
    }

    /// Whether a struct's body is surely C, which may have bit-fields and be packed.
    fn is_c_body(&self, body: usize) -> bool {
        let inside = body + 1..self.after(body) - 1;
        !inside.is_empty()
            && inside.into_iter().all(|at| {
                let is_call =
                    self.kind(at) == Tok::Identifier && self.is(at + 1, b'(') && !self.is(at + 2, b'*');
                let is_class = || {
                    self.scope
                        .typedef(self.word(at))
                        .is_some_and(|ty| ty.is_beyond_c() || ty.special() != Special::None)
                };
                let words = [
                    "&",
                    "&&",
                    "=",
                    "{",
                    "~",
                    "public",
                    "private",
                    "protected",
                    "operator",
                    "static",
                    "using",
                    "typedef",
                    "friend",
                ];
                !(is_call || words.contains(&self.word(at)) || (is_class() && !self.is(at + 1, b'*')))
            })
    }

    fn guid_before(&self, name_at: usize) -> Parsed<Option<Guid>> {
        let is_guid = |&at: &usize| {
            let word = self.word(at).to_ascii_lowercase();
            (word.ends_with("uuid") || word == "midl_interface") && self.kind(at + 2) == Tok::String
        };
        let token = (self.at..name_at).find(is_guid).map(|at| self.token(at + 2));
        token.map(|token| token.span.of(self.text).trim_matches('"').parse().at(token.span)).transpose()
    }

    fn base_clause(&self, within: &Within, class: &str, start: usize, body: usize) -> Parsed<Vec<Class>> {
        let mut bases = Vec::new();
        let (mut is_virtual, colon) = (false, (start..body).find(|&at| self.is(at, b':')).unwrap_or(body));
        for at in colon + 1..body {
            let (word, span) = (self.word(at), self.token(at).span);
            match word {
                "public" | "protected" | "private" | "," => {}
                "virtual" => is_virtual = true,
                _ if is_virtual => {
                    let message = format!(
                        "`{word}` is a virtual base of `{class}`, and thunkit does not support virtual bases"
                    );
                    return Err(Fault::new(span, message));
                }
                _ => bases.push(self.base_class(within, word, span)?),
            }
        }
        Ok(bases)
    }

    pub(super) fn class_of(&self, ty: &Type) -> Option<&Class> {
        let record = ty.record()?;
        self.scope.classes.iter().find(|class| class.ty().record().is_some_and(|it| std::ptr::eq(it, record)))
    }

    fn base_class(&self, within: &Within, name: &str, span: Span) -> Parsed<Class> {
        if let Some(ty) = self.named_type(name).filter(|ty| ty.record().is_some()) {
            let of_struct = || {
                Class::of_struct(
                    self.target,
                    within.abi.unwrap_or(Abi::of(self.target)),
                    name.trim_start_matches("::"),
                    &ty,
                )
                .at(span)
            };
            return self.class_of(&ty).cloned().map_or_else(of_struct, Ok);
        }
        if name == "IUnknown" {
            return Ok(Class::unknown(self.target));
        }
        let help = match nearest(name, self.scope.classes.iter().map(Class::name)) {
            _ if name.ends_with('>') => "templates are passed over; write it out as a class".into(),
            Some(near) => format!("did you mean `{near}`?"),
            None => "put its definition first".into(),
        };
        Err(Fault::new(span, format!("the base `{name}` is not defined")).help(help))
    }

    /// The parser is just past the class's body.
    fn refuse_packing(&self, class: &Class, start: usize, body: usize) -> Parsed<()> {
        let changes_layout = |&at: &usize| {
            let word = self.word(at).trim_matches('_').to_ascii_lowercase();
            ["packed", "align", "aligned", "alignas", "empty_bases", "trivial_abi"].contains(&&*word)
        };
        let is_packed = (1..class.ty().align()).contains(&self.token(self.at - 1).pack.into());
        match (start..body).find(changes_layout).or(is_packed.then_some(start)) {
            Some(at) => Err(Fault::new(
                self.token(at).span,
                "thunkit cannot lay out a class that is packed or aligned",
            )),
            None => Ok(()),
        }
    }
}
