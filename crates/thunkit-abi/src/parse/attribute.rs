//! Attributes, in gcc's spelling, C23's and Microsoft's. Those that change layout or passing are kept.

use super::error::{Fault, Span};
use super::parser::{At, Parsed, Parser};
use super::token::{Keyword, Tok};
use crate::Convention;
use crate::types::{Basic, Kind, Type};

/// What has been said about one declaration, besides its type.
#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub align: Option<u64>,
    pub is_packed: bool,
    pub is_transparent: bool,
    pub is_microsoft: Option<bool>,
    pub convention: Option<Convention>,
    /// A change to a scalar type that is yet to be made.
    change: Option<(Change, Span)>,
    /// The first macro that was passed over without knowing what it does.
    pub unknown_macro: Option<Span>,
}

#[derive(Clone, Copy)]
enum Change {
    VectorBytes(u64),
    VectorLanes(u64),
    /// The index of the mode's name.
    Mode(usize),
}

/// What a bare `aligned` means.
const BIGGEST_ALIGNMENT: u64 = 16;

/// These change how a function is called or how a value is stored.
const UNSUPPORTED: [&str; 15] = [
    "scalar_storage_order",
    "aarch64_sve_pcs",
    "aarch64_vector_pcs",
    "regcall",
    "swiftcall",
    "swiftasynccall",
    "preserve_most",
    "preserve_all",
    "preserve_none",
    "no_callee_saved_registers",
    "intel_ocl_bicc",
    "interrupt",
    "matrix_type",
    "pass_object_size",
    "copy",
];

impl Parser<'_> {
    /// Whether an attribute starts here.
    #[inline]
    pub fn is_attribute(&self, index: usize) -> bool {
        match self.kind(index) {
            Tok::Keyword(keyword) => {
                matches!(keyword, Keyword::Attribute | Keyword::Declspec | Keyword::Alignas)
            }
            kind => kind == Tok::Mark(b'[') && self.is(index + 1, b'['),
        }
    }

    /// Reads any number of attributes.
    #[inline]
    pub fn attributes(&mut self, found: &mut Attributes) -> Parsed<()> {
        loop {
            if self.is_attribute(self.at) {
                self.nested(|parser| parser.attribute_specifier(found))?;
            } else if self.peek() == Tok::Keyword(Keyword::Ignored)
                && self.convention_of_i386(self.word(self.at), found)?
            {
                self.at += 1;
            } else {
                return Ok(());
            }
        }
    }

    /// Notes a word that names a convention of 32-bit x86, which means nothing elsewhere. Says whether it did.
    pub fn convention_of_i386(&self, word: &str, found: &mut Attributes) -> Parsed<bool> {
        let name = match word.trim_matches('_') {
            _ if !self.target.is_i386() => return Ok(false),
            "WINAPI" | "CALLBACK" | "APIENTRY" | "NTAPI" | "PASCAL" | "STDMETHODCALLTYPE"
            | "STDAPICALLTYPE" | "WSAAPI" => "stdcall",
            name @ ("stdcall" | "fastcall" | "thiscall" | "regparm1" | "regparm2" | "regparm3") => name,
            _ => return Ok(false),
        };
        let convention = name.parse().at(self.span())?;
        match found.convention.replace(convention).filter(|&old| old != convention) {
            Some(old) => Err(Fault::new(
                self.span(),
                format!("thunkit does not support `{name}` together with `{}`", old.names()[0]),
            )),
            None => Ok(true),
        }
    }

    fn attribute_specifier(&mut self, found: &mut Attributes) -> Parsed<()> {
        let introducer = self.peek();
        if introducer != Tok::Mark(b'[') {
            self.at += 1;
            if !self.is(self.at, b'(') {
                return Err(self.expected("`(`"));
            }
        }
        let end = self.after(self.at);
        if introducer == Tok::Keyword(Keyword::Alignas) {
            let align = if self.starts_type(self.at + 1) {
                self.parenthesised_type()?.align()
            } else {
                self.count_argument()?
            };
            found.align = found.align.max((align != 0).then_some(align));
        }
        while self.at < end {
            if matches!(self.peek(), Tok::Identifier | Tok::Keyword(_)) {
                let next = self.after_call(self.at);
                self.attribute(found)?;
                self.at = next;
            } else {
                self.at += 1;
            }
        }
        Ok(())
    }

    fn attribute(&mut self, found: &mut Attributes) -> Parsed<()> {
        let (name, span) = (self.word(self.at).trim_matches('_'), self.span());
        self.at += 1;
        match name {
            "packed" => found.is_packed = true,
            "aligned" | "align" if self.is(self.at, b'(') && !self.is(self.at + 1, b')') => {
                found.align = found.align.max(Some(self.count_argument()?));
            }
            "aligned" => found.align = found.align.max(Some(BIGGEST_ALIGNMENT)),
            "vector_size" => found.change = Some((Change::VectorBytes(self.count_argument()?), span)),
            "ext_vector_type" | "neon_vector_type" => {
                found.change = Some((Change::VectorLanes(self.count_argument()?), span))
            }
            "mode" => found.change = Some((Change::Mode(self.at + 1), span)),
            "transparent_union" => found.is_transparent = true,
            "ms_struct" | "gcc_struct" => found.is_microsoft = Some(name == "ms_struct"),
            "ms_abi" | "sysv_abi" | "vectorcall" => found.convention = Some(name.parse().at(span)?),
            "regparm" => {
                _ = self
                    .count_argument()
                    .and_then(|count| self.convention_of_i386(&format!("regparm{count}"), found))?
            }
            "stdcall" | "fastcall" | "thiscall" => _ = self.convention_of_i386(name, found)?,
            _ if UNSUPPORTED.contains(&name)
                || (self.target.is_i386()
                    && ["sseregparm", "callee_pop_aggregate_return"].contains(&name)) =>
            {
                return Err(Fault::new(
                    span,
                    format!(
                        "the attribute `{name}` changes how values are passed or stored, and thunkit does not support it"
                    ),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn count_argument(&mut self) -> Parsed<u64> {
        self.expect(b'(')?;
        let count = self.count()?;
        self.expect(b')').map(|()| count)
    }

    /// Applies `vector_size` or `mode`, if one was found.
    #[inline]
    pub fn change_scalar(&self, ty: Type, found: &mut Attributes) -> Parsed<Type> {
        match found.change.take() {
            None => Ok(ty),
            Some((Change::VectorLanes(lanes), span)) => ty.vector(lanes, self.target).at(span),
            Some((Change::VectorBytes(bytes), span)) => match bytes.checked_div(ty.size()) {
                Some(lanes) if bytes.is_power_of_two() && lanes != 0 => {
                    ty.vector(lanes, self.target).at(span)
                }
                _ => Err(Fault::new(span, format!("a vector of `{ty}` cannot have {bytes} bytes"))),
            },
            Some((Change::Mode(name), span)) => {
                let mode = self.word(name).trim_matches('_');
                self.in_mode(&ty, mode).ok_or_else(|| {
                    Fault::new(span, format!("thunkit does not know mode `{mode}` for `{ty}`"))
                })
            }
        }
    }

    /// gcc's machine modes.
    fn in_mode(&self, ty: &Type, mode: &str) -> Option<Type> {
        let integer = |size| self.target.integer(size, ty.is_signed()).filter(|_| ty.is_integer());
        let basic = match mode.as_bytes() {
            b"QI" | b"byte" => return integer(1),
            b"HI" => return integer(2),
            b"SI" => return integer(4),
            b"DI" => return integer(8),
            b"TI" => return integer(16),
            b"word" | b"pointer" | b"unwind_word" => return integer(self.target.pointer_size()),
            [b'H', b'F' | b'C'] => Basic::Float16,
            [b'S', b'F' | b'C'] => Basic::Float,
            [b'D', b'F' | b'C'] => Basic::Double,
            [b'X', b'F' | b'C'] => Basic::LongDouble,
            [b'T', b'F' | b'C'] => Basic::Float128,
            _ => return None,
        };
        if mode.ends_with('C') {
            self.target.basic(basic).complex().ok()
        } else {
            Some(self.target.basic(basic))
        }
    }

    /// Gives a function, or the one that a pointer leads to, the convention that was found.
    #[inline]
    pub fn change_convention(&self, ty: Type, found: &mut Attributes) -> Parsed<Type> {
        let Some(convention) = found.convention else { return Ok(ty) };
        let Kind::Function(signature) = ty.pointee().unwrap_or(&ty).kind() else { return Ok(ty) };
        found.convention = None;
        let function = signature.clone().with_convention(convention).and_then(Type::function);
        if ty.pointee().is_some() { function.and_then(|it| it.pointer(self.target)) } else { function }
            .at(self.span())
    }
}
