//! The members of a C++ class. Only fields, virtual methods and special members have a bearing on it.

use super::cpp::names::Within;
use super::declarator::Context;
use super::error::Fault;
use super::parser::{At, Parsed, Parser};
use super::token::{Keyword, Tok};
use crate::class::{ClassBuilder, Method, Special};
use crate::types::{Kind, Parameter, Signature, Type};

/// The tokens of a method's declaration.
struct Head {
    start: usize,
    name: usize,
    /// The `(` of the parameters.
    list: usize,
    /// After any body.
    end: usize,
}

/// What the constructors that a class declares say about copying it.
#[derive(Default)]
struct Copying {
    has_trivial_copy: bool,
    has_trivial_move: bool,
    declares_any: bool,
}

impl Parser<'_> {
    /// Reads up to and past the `}`.
    pub(super) fn class_body(
        &mut self,
        mut class: ClassBuilder,
        within: &Within,
        name: &str,
        mut is_public: bool,
    ) -> Parsed<ClassBuilder> {
        let mut copying = Copying::default();
        while !self.eat(b'}') {
            let word = self.word(self.at);
            if matches!(word, "public" | "protected" | "private") && self.is(self.at + 1, b':') {
                (is_public, self.at) = (word == "public", self.at + 2);
            } else if self.eat(b';') || self.type_declaration(within)? {
            } else if matches!(word, "friend" | "using" | "template" | "static_assert") {
                self.other_statement(within);
            } else if self.is_line_of_a_macro() {
                let message = format!("the macro `{word}` may declare fields or virtual methods");
                return Err(Fault::new(self.span(), message).help("write out what is meant"));
            } else if let Some(head) = self.method_head() {
                class = self.any_method(class, &head, name, &mut copying)?;
                self.at = head.end;
            } else if self.is_static() {
                self.other_statement(within);
            } else {
                class = self.fields(if is_public { class } else { class.beyond_c() })?;
            }
        }
        // Declaring a move takes the copy away.
        Ok(match copying {
            Copying { declares_any: true, has_trivial_copy: false, has_trivial_move: false } => {
                class.special(Special::Copy)
            }
            Copying { has_trivial_copy: false, has_trivial_move: true, .. } => class.moves_only(),
            _ => class,
        })
    }

    fn is_static(&self) -> bool {
        let words = (self.at..).take_while(|&at| matches!(self.kind(at), Tok::Identifier | Tok::Keyword(_)));
        words.map(|at| self.word(at)).any(|word| word == "static")
    }

    /// Whether a macro such as `Q_OBJECT` has a line to itself here, and is not named as a mere hint.
    fn is_line_of_a_macro(&self) -> bool {
        const HINTS: [&str; 8] =
            ["api", "export", "deprecated", "nodiscard", "warn", "inline", "result", "attr"];
        let next = self.after_call(self.at);
        let rest = self.text[self.token(next - 1).span.end as usize..].trim_start_matches([' ', '\t', '\r']);
        self.is_macro_like(self.at)
            && !self.is_typedef_name(self.at)
            && (rest.starts_with('\n') || rest.starts_with("//"))
            && (self.starts_type(next)
                || matches!(self.word(next), "virtual" | "public" | "protected" | "private"))
            && !HINTS.iter().any(|hint| self.word(self.at).to_ascii_lowercase().contains(hint))
    }

    fn fields(&mut self, mut class: ClassBuilder) -> Parsed<ClassBuilder> {
        if (self.at..self.after(self.at)).any(|at| self.word(at).contains("no_unique_address")) {
            return Err(Fault::new(self.span(), "thunkit cannot lay out a field with `no_unique_address`"));
        }
        let (start, specifiers) = (self.span(), self.declaration_specifiers()?);
        loop {
            let first = self.at;
            let declared = self.declarator(&specifiers, Context::Member)?;
            self.refuse_unknown_macro_on_data(&declared)?;
            self.scope.require_known(&declared.ty, self.target, start)?;
            if self.is(self.at, b':') || declared.attributes.is_packed || declared.attributes.align.is_some()
            {
                let message =
                    "thunkit cannot lay out a class with a bit-field, or a field that is packed or aligned";
                return Err(
                    Fault::new(start, message).help("put such fields in a C struct, and that in the class")
                );
            }
            let name = match declared.name {
                Some(name) => name.of(self.text).to_owned(),
                None if specifiers.defines_type => format!("(anonymous at {})", start.start),
                None => return Err(self.expected("a field's name")),
            };
            class = class.field(&name, declared.ty);
            if self.is(self.at, b'=') || self.is(self.at, b'{') || self.word(first).starts_with('&') {
                class = class.beyond_c();
                self.skip_to_comma();
            }
            if !self.eat(b',') {
                return self.expect(b';').map(|()| class);
            }
        }
    }

    fn skip_to_comma(&mut self) {
        while !matches!(self.peek(), Tok::Mark(b',' | b';' | b')' | b'}') | Tok::End) {
            self.at = self.after(self.at);
        }
    }

    /// Where the parts of the method here are, if it is one.
    fn method_head(&mut self) -> Option<Head> {
        let (start, mut at) = (self.at, self.at);
        let (name, list) = loop {
            match self.kind(at) {
                Tok::Mark(b';' | b'=' | b'{' | b'}' | b':') | Tok::End => return None,
                // `operator()` has two pairs of parentheses.
                _ if self.word(at) == "operator" => {
                    break (at, (at + 2..at + 8).find(|&it| self.is(it, b'('))?);
                }
                Tok::Identifier if self.is(at + 1, b'(') && !self.is(at + 2, b'*') => {
                    let next = self.after(at + 1);
                    let is_macro =
                        self.is_macro_like(at) && (self.starts_type(next) || self.word(next) == "virtual");
                    if !is_macro || self.word(next) == "const" {
                        break (at, at + 1);
                    }
                }
                _ => {}
            }
            at = self.after(at);
        };
        self.skip_statement();
        Some(Head { start, name, list, end: std::mem::replace(&mut self.at, start) })
    }

    /// Whether the word follows the parameters, before any body.
    fn has_suffix(&self, head: &Head, word: &str) -> bool {
        let after = std::iter::successors(Some(self.after(head.list)), |&at| Some(self.after(at)));
        after
            .take_while(|&at| at < head.end && !matches!(self.word(at), ":" | "-"))
            .any(|at| self.word(at) == word)
    }

    fn any_method(
        &mut self,
        class: ClassBuilder,
        head: &Head,
        own: &str,
        copying: &mut Copying,
    ) -> Parsed<ClassBuilder> {
        let span = self.token(head.name).span;
        let is_worded = matches!(self.kind(head.name + 1), Tok::Identifier | Tok::Keyword(_));
        let words: Vec<_> = (head.name..head.list).map(|at| self.word(at)).collect();
        let name = words.join(if is_worded { " " } else { "" });
        let is_virtual = (head.start..head.name).any(|at| self.word(at) == "virtual");
        let is_provided = !self.has_suffix(head, "default") && !self.has_suffix(head, "delete");
        if head.name > head.start && self.is(head.name - 1, b'~') {
            return Ok(match () {
                () if is_virtual || class.inherits("~") => class.virtual_destructor(),
                () if is_provided => class.special(Special::DestructorOrMove),
                () => class,
            });
        }
        if name.starts_with("STDMETHOD")
            || (head.name == head.start && name != own && !name.starts_with("operator"))
        {
            return Err(Fault::new(span, format!("`{name}` has no result type, or is a macro"))
                .help("write out what is meant"));
        }
        let ampersands = self.copied_by(head, own).filter(|_| name == own || name == "operator=");
        let mut class =
            if is_provided && (name == own || ampersands.is_some()) { class.beyond_c() } else { class };
        match (name == own, ampersands) {
            (true, Some(count)) => {
                let is_trivial = self.has_suffix(head, "default");
                copying.declares_any = true;
                *if count == 1 { &mut copying.has_trivial_copy } else { &mut copying.has_trivial_move } |=
                    is_trivial;
                let special = if count == 1 { Special::Copy } else { Special::DestructorOrMove };
                return Ok(if is_provided { class.special(special) } else { class });
            }
            (true, None) => return Ok(class),
            (false, Some(2)) => copying.declares_any = true,
            (false, _) => {}
        }
        let must_override = self.has_suffix(head, "override");
        class = class.other_method(&name);
        if !(is_virtual || must_override || class.inherits(&name)) {
            return Ok(class);
        }
        let mut method = self.method(head, &name)?;
        method = if must_override { method.overriding() } else { method };
        let overrides = class.inherited(method.name()).any(|inherited| inherited.matches(&method));
        Ok(if is_virtual || must_override || overrides { class.method(method) } else { class })
    }

    /// If the only parameter is a reference to the class itself, how many `&` it has.
    fn copied_by(&self, head: &Head, own: &str) -> Option<usize> {
        let words = (head.list + 1..self.after(head.list) - 1).map(|at| self.word(at));
        match words.filter(|word| !matches!(*word, "const" | "volatile")).collect::<Vec<_>>()[..] {
            [name, mark] | [name, mark, _] if name == own && mark.starts_with('&') => Some(mark.len()),
            _ => None,
        }
    }

    /// Reads a type, and names it as a reference if it was written as one.
    pub(super) fn referring(&mut self, read: impl FnOnce(&mut Self) -> Parsed<Type>) -> Parsed<Type> {
        let (start, ty) = (self.at, read(self)?);
        let outer =
            std::iter::successors(Some(start), |&at| Some(self.after(at))).take_while(|&at| at < self.at);
        Ok(match (outer.map(|at| self.word(at)).find(|word| word.starts_with('&')), ty.pointee()) {
            (Some(mark), Some(referred)) => ty.clone().named(referred.declare(mark)),
            _ => ty,
        })
    }

    fn method(&mut self, head: &Head, name: &str) -> Parsed<Method> {
        let span = self.token(head.name).span;
        let result = self.result_type(head)?;
        let (mut parameters, mut is_variadic) = (Vec::new(), false);
        self.at = head.list + 1;
        while !self.eat(b')') {
            if self.peek() == Tok::Ellipsis {
                (is_variadic, self.at) = (true, self.at + 1);
                continue;
            }
            let mut name = None;
            let ty = self.referring(|parser| {
                let specifiers = parser.declaration_specifiers()?;
                let declared = parser.declarator(&specifiers, Context::Parameter)?;
                name = declared.name.map(|name| name.of(parser.text).into());
                Ok(declared.ty)
            })?;
            if !matches!(ty.kind(), Kind::Void) {
                let mut parameter = Parameter::from(ty);
                parameter.name = name;
                parameters.push(parameter);
            }
            if self.is(self.at, b'=') {
                self.skip_to_comma();
            }
            if !self.is(self.at, b')') && self.peek() != Tok::Ellipsis {
                self.expect(b',')?;
            }
        }
        if self.has_suffix(head, "&") || self.has_suffix(head, "&&") {
            return Err(Fault::new(span, "thunkit cannot tell virtual methods apart by `&` and `&&`"));
        }
        let is_convention =
            |at| ["ms_abi", "sysv_abi", "vectorcall"].contains(&self.word(at).trim_matches('_'));
        if (head.start..head.end).any(is_convention) {
            return Err(Fault::new(span, "thunkit reads only methods of the usual calling convention"));
        }
        let returned = result.pointee().and_then(|ty| self.class_of(ty)).cloned();
        let signature = Signature::new(self.target, result, parameters).at(span)?.with_name(name, None);
        let mut method = Method::new(if is_variadic { signature.variadic() } else { signature });
        method = returned.iter().fold(method, Method::returning);
        method = if self.has_suffix(head, "const") { method.constant() } else { method };
        Ok(if self.has_suffix(head, "0") || self.has_suffix(head, "PURE") { method.pure() } else { method })
    }

    /// The type before the name, after `operator`, or after `->`. The token that follows it is hidden.
    fn result_type(&mut self, head: &Head) -> Parsed<Type> {
        for at in head.start..head.name {
            if matches!(self.word(at), "virtual" | "constexpr" | "STDMETHODCALLTYPE") {
                self.tokens[at].kind = Tok::Keyword(Keyword::Ignored);
            }
        }
        let arrow = (self.after(head.list)..head.end).find(|&at| self.is(at, b'-') && self.is(at + 1, b'>'));
        let is_conversion = (head.start..head.name).all(|at| self.kind(at) == Tok::Keyword(Keyword::Ignored));
        let (start, end) = match arrow.filter(|_| self.word(head.name.saturating_sub(1)) == "auto") {
            Some(arrow) => {
                let is_end = |&at: &usize| matches!(self.word(at), "override" | "final" | "=" | ";" | "{");
                (arrow + 2, (arrow..head.end).find(is_end).unwrap_or(head.end))
            }
            None if is_conversion => (head.name + 1, head.list),
            None => (head.start, head.name),
        };
        let end = end.min(self.tokens.len() - 1);
        let hidden = std::mem::replace(&mut self.tokens[end].kind, Tok::Mark(b';'));
        self.at = start;
        let ty = self.referring(|parser| {
            let specifiers = parser.declaration_specifiers()?;
            Ok(parser.declarator(&specifiers, Context::TypeName)?.ty)
        });
        self.tokens[end].kind = hidden;
        if ty.is_ok() && self.at != end { Err(self.expected("the method's name")) } else { ty }
    }
}
