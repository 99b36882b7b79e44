//! Tells macros from types and names in pasted text, where most have no definition.
//!
//! ```text
//! ZEXTERN int ZEXPORT inflateEnd OF((z_streamp strm)) __THROW;
//! ~~~~~~~     ~~~~~~~            ~~~                ~ ~~~~~~~
//! ```
//!
//! On a function, a macro is taken to be an export or a hint, and is passed over. On data it could pack
//! or align, so there it is an error, unless it is known to be empty.

use super::attribute::Attributes;
use super::declarator::{Context, Declared};
use super::error::{Fault, Span};
use super::parser::{Parsed, Parser};
use super::token::{Keyword, TYPE_WORDS, Tok};
use crate::Convention;
use crate::types::{Kind, nearest};

/// What an unknown identifier is, where a type is due.
pub(super) enum Unknown {
    Type,
    Macro,
    /// A macro whose argument is the type, as in `PyAPI_FUNC(int) f(void)`.
    AroundType,
}

/// How much a word looks like a macro, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Look {
    /// It is known to be empty, or has a part such as `API`.
    Macro,
    /// It is in capitals, or starts with an underscore.
    Either,
    Word,
}

/// The most words in a row that are looked at.
const LOOKAHEAD: usize = 32;

/// Macros that say nothing about layout, wherever they stand.
fn is_empty_macro(word: &str) -> bool {
    const EMPTY: [&str; 18] = [
        "FAR",
        "NEAR",
        "_FAR",
        "__far",
        "__near",
        "CONST",
        "z_const",
        "VOLATILE",
        "RESTRICT",
        "UNALIGNED",
        "__user",
        "__restrict_arr",
        "WINAPI",
        "APIENTRY",
        "CALLBACK",
        "ZEXPORT",
        "ZEXTERN",
        "_Pragma",
    ];
    EMPTY.contains(&word)
        || is_annotation(word)
        || word.ends_with("BEGIN_DECLS")
        || word.ends_with("END_DECLS")
}

/// Microsoft's source annotations, such as `_In_opt_` and `_Field_size_(n)`.
fn is_annotation(word: &str) -> bool {
    matches!(word.as_bytes(), [b'_', b'A'..=b'Z', b'a'..=b'z', .., b'_'])
}

/// Keywords that would change a type or a call.
fn is_unsupported(word: &str) -> bool {
    matches!(word, "__regcall" | "__pragma" | "_BitInt" | "_ExtInt" | "_Imaginary" | "__vector")
}

fn mentions(word: &str, parts: &[&str]) -> bool {
    let word = word.to_ascii_lowercase();
    parts.iter().any(|part| word.contains(part))
}

fn hints_at_layout(word: &str) -> bool {
    mentions(word, &["pack", "align"])
}

fn look(word: &str) -> Look {
    const PARTS: [&str; 14] = [
        "API",
        "EXPORT",
        "EXTERN",
        "IMPORT",
        "PUBLIC",
        "Public",
        "CALL",
        "vectorcall",
        "DECL",
        "ATTR",
        "__attr",
        "DEPRECATED",
        "UNUSED",
        "INLINE",
    ];
    if is_empty_macro(word) || (!word.ends_with("_t") && PARTS.iter().any(|part| word.contains(part))) {
        Look::Macro
    } else if !word.ends_with("_t")
        && (word.starts_with('_') || !word.bytes().any(|byte| byte.is_ascii_lowercase()))
    {
        Look::Either
    } else {
        Look::Word
    }
}

impl Parser<'_> {
    pub fn is_macro_like(&self, index: usize) -> bool {
        self.kind(index) == Tok::Identifier && look(self.word(index)) != Look::Word
    }

    /// Whether the `(` at `index` starts what could be a parameter list, and not a macro's arguments.
    fn opens_parameters(&self, index: usize) -> bool {
        self.is(index, b'(')
            && match self.kind(index + 1) {
                Tok::Mark(b')' | b'[') | Tok::Ellipsis => true,
                Tok::Identifier if !self.is_typedef_name(index + 1) => {
                    matches!(self.kind(index + 2), Tok::Identifier | Tok::Keyword(_) | Tok::Mark(b'*'))
                }
                _ => self.starts_type(index + 1),
            }
    }

    /// Whether `index` starts `OF((parameters))`, from the days before prototypes.
    pub fn wraps_parameters(&self, index: usize) -> bool {
        let is_doubled = self.is(index + 1, b'(')
            && self.is(index + 2, b'(')
            && self.after(index + 2) + 1 == self.after(index + 1);
        let is_known =
            matches!(self.word(index), "OF" | "Z_ARG" | "__P" | "_P" | "PARAMS" | "PROTO" | "_ANSI_ARGS_");
        self.kind(index) == Tok::Identifier && is_doubled && (is_known || self.opens_parameters(index + 2))
    }

    /// Whether the identifier at `index` is the name of a function.
    fn names_function(&self, index: usize) -> bool {
        if !self.is(index + 1, b'(') {
            return self.wraps_parameters(index + 1);
        }
        self.opens_parameters(index + 1)
            || !self.is_macro_like(index)
            || self.is_redirect(index)
            || self.wraps_name(index)
    }

    /// glibc's `__REDIRECT (name, (parameters), symbol)`.
    fn is_redirect(&self, index: usize) -> bool {
        self.word(index).starts_with("__REDIRECT") && self.is(index + 3, b',') && self.is(index + 4, b'(')
    }

    /// `BZ_API(name)(parameters)`, or glibc's `__NTH (name (parameters))`.
    fn wraps_name(&self, index: usize) -> bool {
        self.is(index + 1, b'(')
            && self.kind(index + 2) == Tok::Identifier
            && ((self.is(index + 3, b')') && self.is(index + 4, b'('))
                || (self.word(index).starts_with("__NTH") && self.is(index + 3, b'(')))
    }

    /// The identifiers after the one here, up to and including a function's name; and what ends them.
    fn following_words(&self) -> (Vec<usize>, usize) {
        let (mut words, mut next) = (Vec::new(), self.after_call(self.at));
        for _ in 0..LOOKAHEAD {
            next = match self.kind(next) {
                _ if self.is_type_word(next) => break,
                Tok::Keyword(Keyword::Const | Keyword::Ignored | Keyword::Typedef) => next + 1,
                Tok::Mark(b'[') if self.is_attribute(next) => self.after(next),
                _ if self.is_attribute(next) => self.after_call(next),
                Tok::Identifier => {
                    words.push(next);
                    if self.is(next + 1, b'(') && self.is_declarator_group(next + 1) {
                        return (words, next + 1);
                    }
                    if self.names_function(next) && !self.is_type_word(self.after_call(next)) {
                        return (words, next);
                    }
                    self.after_call(next)
                }
                _ => break,
            };
        }
        (words, next)
    }

    /// `(*name)` or `(MACRO *name)`, with a suffix after it.
    fn is_declarator_group(&self, index: usize) -> bool {
        let has_star = self.is(index + 1, b'*') || (!self.starts_type(index + 1) && self.is(index + 2, b'*'));
        has_star && matches!(self.kind(self.after(index)), Tok::Mark(b'(' | b'['))
    }

    pub fn guess_before_type(&self) -> Parsed<Unknown> {
        let (word, has_arguments) = (self.word(self.at), self.is(self.at + 1, b'('));
        if is_empty_macro(word) {
            return Ok(Unknown::Macro);
        }
        if has_arguments && self.is_declarator_group(self.at + 1) {
            return Ok(Unknown::Type);
        }
        if self.precedes_macro_around_type() || is_unsupported(word) {
            return Ok(Unknown::Macro);
        }
        let (mut later, end) = self.following_words();
        if has_arguments && (self.at + 1..self.after(self.at + 1)).any(|index| self.is(index, b'{')) {
            return Err(unknown_macro_on_data(self.span(), self.text));
        }
        if self.is_type_word(end) {
            return self.refuse_slip().map(|()| Unknown::Macro);
        }
        // Unless a `*` follows, the last word is the name that is declared.
        let is_pointer = matches!(self.kind(end), Tok::Mark(b'*' | b'('));
        let is_result = later.last() == Some(&end) && !mentions(word, &["vec"]);
        let around_type = || match is_pointer || is_result || look(word) == Look::Macro {
            true => Ok(Unknown::AroundType),
            false => Err(unknown_macro_on_data(self.span(), self.text)),
        };
        let has_name_later = is_pointer || later.pop().is_some();
        let best_later = later
            .iter()
            .filter(|&&index| index + 1 == end || !self.is(index + 1, b'('))
            .map(|&index| look(self.word(index)))
            .max();
        match (has_arguments, best_later) {
            (true, _) if !has_name_later => {
                Err(Fault::new(self.span(), format!("`{word}` has no result type, or is a macro"))
                    .help("write the type before it, or read the header (`--header`)"))
            }
            (true, None | Some(Look::Macro)) => around_type(),
            (true, Some(Look::Either)) if self.starts_type(self.at + 2) => around_type(),
            (true, _) => Ok(Unknown::Macro),
            (false, best) if best > Some(look(word)) => Ok(Unknown::Macro),
            (false, Some(Look::Either))
                if word.starts_with('_')
                    && look(word) == Look::Either
                    && !self.word(later[0]).starts_with('_') =>
            {
                Ok(Unknown::Macro)
            }
            (false, _) => self.refuse_slip_before(later.first()).map(|()| Unknown::Type),
        }
    }

    /// `Py_DEPRECATED(3.3) PyAPI_FUNC(double) f(void)`.
    fn precedes_macro_around_type(&self) -> bool {
        let next = self.after_call(self.at);
        let after = self.after_call(next);
        self.is_macro_like(self.at)
            && !self.opens_parameters(self.at + 1)
            && self.is_macro_like(next)
            && self.opens_parameters(next + 1)
            && !self.is(next + 2, b')')
            && self.kind(after) == Tok::Identifier
            && !self.is_macro_like(after)
    }

    /// A macro after `unsigned` or `long` may be the rest of the type.
    pub fn refuse_macro_in_type(&self, has_length: bool, context: Context) -> Parsed<()> {
        let word = self.word(self.at);
        let is_unknown = self.is_pasted && self.peek() == Tok::Identifier && look(word) == Look::Either;
        let is_suspect = || !has_length || mentions(word, &["long", "double"]);
        if is_unknown && (word.ends_with("LONG") || (is_suspect() && self.is_macro_before_name(context)?)) {
            return Err(unknown_macro_on_data(self.span(), self.text));
        }
        Ok(())
    }

    /// `unsinged int` must not be read as a macro and `int`.
    fn refuse_slip(&self) -> Parsed<()> {
        let word = self.word(self.at);
        let meant = nearest(word, TYPE_WORDS)
            .filter(|_| word != "_Nullable" && !is_empty_macro(word) && word.len() > 2);
        match meant.filter(|&meant| look(word) == Look::Word || meant.eq_ignore_ascii_case(word)) {
            Some(meant) => Err(Fault::new(self.span(), format!("unknown word `{word}`"))
                .help(format!("did you mean `{meant}`?"))),
            None => Ok(()),
        }
    }

    /// Nor is `strcut point *p` a type and a macro.
    fn refuse_slip_before(&self, other_word: Option<&usize>) -> Parsed<()> {
        if other_word.is_some_and(|&index| !self.is_macro_like(index)) { self.refuse_slip() } else { Ok(()) }
    }

    /// Passes over the macro here, and its arguments.
    pub fn skip_macro(&mut self, attributes: &mut Attributes) -> Parsed<()> {
        match self.word(self.at) {
            // On other architectures it means the usual convention.
            "EFIAPI" => {
                attributes.convention =
                    self.target.conventions().contains(&Convention::Win64).then_some(Convention::Win64)
            }
            "__vectorcall" | "_vectorcall" | "XM_CALLCONV" => {
                attributes.convention = Some(Convention::Vectorcall)
            }
            word if self.convention_of_i386(word, attributes)? => {}
            word if is_unsupported(word) => {
                return Err(Fault::new(
                    self.span(),
                    format!("thunkit does not support `{}`", self.word(self.at)),
                ));
            }
            word if is_empty_macro(word) => {}
            word if hints_at_layout(word) => attributes.unknown_macro = Some(self.span()),
            _ => _ = attributes.unknown_macro.get_or_insert(self.span()),
        }
        let takes_group = !(self.is(self.at + 1, b'(') && self.is_declarator_group(self.at + 1));
        self.at = if takes_group { self.after_call(self.at) } else { self.at + 1 };
        Ok(())
    }

    /// A macro that is a whole line, such as `__BEGIN_DECLS`.
    pub fn is_lone_macro(&self) -> bool {
        self.peek() == Tok::Identifier
            && (self.word(self.at).ends_with("_DECLS") || self.word(self.at) == "_Pragma")
    }

    /// Passes over a macro between two keywords, as in `unsigned FAR char`.
    pub fn macro_among_specifiers(&mut self, attributes: &mut Attributes) -> Parsed<bool> {
        let continues_type =
            matches!(self.kind(self.at + 1), Tok::Keyword(Keyword::Base(_) | Keyword::Long | Keyword::Short));
        let is_macro = self.is_pasted && continues_type && is_empty_macro(self.word(self.at));
        if is_macro { self.skip_macro(attributes).map(|()| true) } else { Ok(false) }
    }

    /// Passes over the macros in `struct MACRO tag {`.
    pub fn macros_before_tag(&mut self, attributes: &mut Attributes) -> Parsed<()> {
        while self.is_pasted && self.peek() == Tok::Identifier {
            let mut next = self.after_call(self.at);
            let is_not_tag = next != self.at + 1 || self.kind(next) == Tok::Identifier;
            for _ in 0..LOOKAHEAD {
                next = if self.kind(next) == Tok::Identifier && !self.names_function(next) {
                    self.after_call(next)
                } else {
                    next
                };
            }
            let is_packing =
                ["PACKED", "__packed", "__PACKED"].iter().any(|word| self.word(self.at).ends_with(word));
            if !(self.is(next, b'{') && (is_not_tag || is_packing)) {
                break;
            }
            self.skip_macro(attributes)?;
            self.attributes(attributes)?;
        }
        Ok(())
    }

    /// Whether the identifier here, after the type, is a macro and not the name that is declared.
    pub fn is_macro_before_name(&self, context: Context) -> Parsed<bool> {
        let next = self.kind(self.at + 1);
        if context == Context::TypeName {
            return Ok(self.is_macro_like(self.at));
        }
        if matches!(next, Tok::Mark(b',' | b')' | b';' | b'[' | b':' | b'=' | b'}') | Tok::End)
            && !self.is_attribute(self.at + 1)
        {
            return Ok(false);
        }
        if next == Tok::Mark(b'(') && self.is_declarator_group(self.at + 1) {
            return Ok(self.is_macro_like(self.at));
        }
        if self.names_function(self.at) {
            return Ok(false);
        }
        let (later, end) = self.following_words();
        let own = look(self.word(self.at));
        // In `char *path sqlite3 **db` a comma is missing.
        if own == Look::Word && context != Context::TopLevel && !later.is_empty() && self.is(end, b'*') {
            return Ok(false);
        }
        let is_macro = matches!(self.kind(end), Tok::Mark(b'*' | b'('))
            || later.last() == Some(&end)
            || later.iter().any(|&index| !self.is(index + 1, b'(') && look(self.word(index)) > own);
        if is_macro || !later.is_empty() {
            self.refuse_slip().or_else(|slip| {
                if later.iter().all(|&it| self.is_macro_like(it)) && !is_macro { Ok(()) } else { Err(slip) }
            })?;
        }
        Ok(is_macro)
    }

    /// Reads the name that is declared. If a macro encloses its parameters, gives where that ends.
    pub fn declared_name(&mut self, declared: &mut Declared) -> Parsed<Option<usize>> {
        let (start, end) = (self.at, self.after_call(self.at));
        let (name, parameters, end) = match () {
            () if !self.is_pasted || !matches!(self.kind(start + 1), Tok::Mark(b'(') | Tok::Identifier) => {
                (start, start + 1, None)
            }
            () if self.is_redirect(start) => {
                declared.symbol = Some(self.word(end - 2).into());
                (start + 2, start + 4, Some(end))
            }
            () if self.wraps_name(start) && self.is(start + 3, b')') => (start + 2, start + 4, None),
            () if self.wraps_name(start) => (start + 2, start + 3, Some(end)),
            () => (start, start + 1, None),
        };
        (declared.name, self.at) = (Some(self.token(name).span), parameters);
        Ok(end)
    }

    /// Passes over a macro that follows a declarator, if there is one.
    pub fn macro_after_declarator(&mut self, declared: &mut Declared, context: Context) -> Parsed<bool> {
        let is_function = matches!(declared.ty.kind(), Kind::Function(_)) && context == Context::TopLevel;
        let is_macro = self.is_pasted
            && self.peek() == Tok::Identifier
            && (is_function || self.is_macro_like(self.at))
            && !self.is_typedef_name(self.at);
        if is_macro { self.skip_macro(&mut declared.attributes).map(|()| true) } else { Ok(false) }
    }

    pub fn refuse_unknown_macro(&self, attributes: &Attributes) -> Parsed<()> {
        attributes.unknown_macro.map_or(Ok(()), |span| Err(unknown_macro_on_data(span, self.text)))
    }

    /// A macro on a function, or on a pointer to one, is harmless even in a typedef or a struct, unless its
    /// name says otherwise.
    pub fn refuse_unknown_macro_on_data(&self, declared: &Declared) -> Parsed<()> {
        let is_function = matches!(declared.ty.pointee().unwrap_or(&declared.ty).kind(), Kind::Function(_));
        let is_layout =
            declared.attributes.unknown_macro.is_some_and(|span| hints_at_layout(span.of(self.text)));
        if is_function && !is_layout { Ok(()) } else { self.refuse_unknown_macro(&declared.attributes) }
    }

    /// `struct s {…} PACKED;` reads as a variable, which nobody pastes.
    pub fn refuse_macro_as_variable(&self, declared: &Declared, name: Span) -> Parsed<()> {
        let word = name.of(self.text);
        if self.is_pasted && !is_empty_macro(word) && (look(word) != Look::Word || hints_at_layout(word)) {
            return Err(unknown_macro_on_data(name, self.text));
        }
        self.refuse_unknown_macro(&declared.attributes)
    }
}

fn unknown_macro_on_data(span: Span, text: &str) -> Fault {
    Fault::new(span, format!("unknown macro `{}`, which may change this type's layout", span.of(text)))
        .needs_header()
}
