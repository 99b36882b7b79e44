//! Integer constant expressions, with C's types and conversions.

use super::error::Fault;
use super::parser::{Parsed, Parser};
use super::token::{Keyword, Tok};
use super::{Meaning, literal};
use crate::types::{Kind, Type};

/// An integer of at most 64 bits, after promotion.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constant {
    pub value: i128,
    bits: u32,
    is_signed: bool,
}

impl Constant {
    /// Wraps the value into the type.
    fn new(value: i128, bits: u32, is_signed: bool) -> Self {
        let shifted = value << (128 - bits);
        let value =
            if is_signed { shifted >> (128 - bits) } else { (shifted as u128 >> (128 - bits)) as i128 };
        Self { value, bits: bits.max(32), is_signed: is_signed || bits < 32 }
    }

    fn int(value: impl Into<i128>) -> Self {
        Self::new(value.into(), 32, true)
    }

    /// An enumerator is an `int` if it fits one.
    pub fn enumerator(value: i128) -> Self {
        let bits = if i32::try_from(value).is_ok() || u32::try_from(value).is_ok() { 32 } else { 64 };
        Self::new(value, bits, value < 1 << (bits - 1))
    }

    fn cast(value: i128, ty: &Type) -> Self {
        let value = if let Kind::Bool = ty.kind() { (value != 0).into() } else { value };
        Self::new(value, 8 * ty.size().min(8) as u32, ty.is_signed())
    }

    fn with(self, value: i128) -> Self {
        Self::new(value, self.bits, self.is_signed)
    }

    /// Both in the type of the usual arithmetic conversions.
    fn balance(self, other: Self) -> (Self, Self) {
        let wider = std::cmp::max_by_key(self, other, |it| (it.bits, !it.is_signed));
        (wider.with(self.value), wider.with(other.value))
    }

    /// `None` for a division by zero or a shift out of range.
    fn apply(self, operator: &str, other: Self) -> Option<Self> {
        let (left, right) = self.balance(other);
        let (a, b) = (left.value, right.value);
        let shift = u32::try_from(other.value).ok().filter(|&count| count < self.bits);
        Some(match operator {
            "*" => left.with(a.wrapping_mul(b)),
            "/" => left.with(a.checked_div(b)?),
            "%" => left.with(a.checked_rem(b)?),
            "+" => left.with(a + b),
            "-" => left.with(a - b),
            "<<" => self.with(self.value << shift?),
            ">>" => self.with(self.value >> shift?),
            "<" => Self::int(a < b),
            ">" => Self::int(a > b),
            "<=" => Self::int(a <= b),
            ">=" => Self::int(a >= b),
            "==" => Self::int(a == b),
            "!=" => Self::int(a != b),
            "&" => left.with(a & b),
            "^" => left.with(a ^ b),
            "|" => left.with(a | b),
            "&&" => Self::int(a != 0 && b != 0),
            _ => Self::int(a != 0 || b != 0),
        })
    }
}

/// Binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl<'a> Parser<'a> {
    pub fn constant_expression(&mut self) -> Parsed<Constant> {
        self.conditional(true)
    }

    /// A constant expression that is a length, a width or an alignment.
    pub fn count(&mut self) -> Parsed<u64> {
        let (span, value) = (self.span(), self.constant_expression()?.value);
        value.try_into().map_err(|_| Fault::new(span, format!("this is {value}, but cannot be negative")))
    }

    /// An operand that is not evaluated may divide by zero.
    fn conditional(&mut self, is_evaluated: bool) -> Parsed<Constant> {
        let condition = self.binary(0, is_evaluated)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        self.nested(|parser| {
            let then = parser.conditional(is_evaluated && condition.value != 0)?;
            parser.expect(b':')?;
            let (then, otherwise) = then.balance(parser.conditional(is_evaluated && condition.value == 0)?);
            Ok(if condition.value != 0 { then } else { otherwise })
        })
    }

    /// The next token as a binary operator, with its level.
    fn operator(&self) -> Option<(&'a str, usize)> {
        let operator = match self.peek() {
            // These may have been written as look-alikes.
            Tok::Mark(b'-') => "-",
            Tok::Mark(b'*') => "*",
            _ => self.word(self.at),
        };
        LEVELS.iter().position(|level| level.contains(&operator)).map(|level| (operator, level))
    }

    fn binary(&mut self, loosest: usize, is_evaluated: bool) -> Parsed<Constant> {
        let mut left = self.nested(|parser| parser.unary(is_evaluated))?;
        while let Some((operator, level)) = self.operator().filter(|&(_, level)| level >= loosest) {
            let span = self.span();
            self.at += 1;
            let is_decided = (operator == "&&" && left.value == 0) || (operator == "||" && left.value != 0);
            let right = self.nested(|parser| parser.binary(level + 1, is_evaluated && !is_decided))?;
            let outcome = left.apply(operator, right).or((!is_evaluated).then_some(left));
            left = outcome.ok_or_else(|| {
                Fault::new(span, format!("`{} {operator} {}` has no value", left.value, right.value))
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self, is_evaluated: bool) -> Parsed<Constant> {
        let (kind, span) = (self.peek(), self.span());
        let operand = |parser: &mut Self| parser.nested(|parser| parser.unary(is_evaluated));
        if kind == Tok::Mark(b'(')
            && self.starts_type(self.at + 1)
            && self.word(self.at + 1) != "__extension__"
        {
            let ty = self.parenthesised_type()?;
            if !ty.is_integer() {
                return Err(Fault::new(span, format!("a constant cannot be cast to `{ty}`")));
            }
            return Ok(Constant::cast(operand(self)?.value, &ty));
        }
        self.at += 1;
        match kind {
            Tok::Mark(b'+') | Tok::Keyword(Keyword::Ignored) => operand(self),
            Tok::Mark(b'-') => operand(self).map(|it| it.with(-it.value)),
            Tok::Mark(b'~') => operand(self).map(|it| it.with(!it.value)),
            Tok::Mark(b'!') => operand(self).map(|it| Constant::int(it.value == 0)),
            Tok::Mark(b'(') => {
                self.conditional(is_evaluated).and_then(|inner| self.expect(b')').map(|()| inner))
            }
            Tok::Keyword(keyword @ (Keyword::Sizeof | Keyword::Alignof)) => self.size_or_alignment(keyword),
            _ => {
                self.at -= 1;
                self.primary()
            }
        }
    }

    fn size(&self, bytes: u64) -> Constant {
        Constant::new(bytes.into(), 8 * self.target.pointer_size() as u32, false)
    }

    fn size_or_alignment(&mut self, keyword: Keyword) -> Parsed<Constant> {
        let (span, is_gnu) = (self.span(), self.word(self.at - 1).starts_with("__"));
        let is_unknown_name = self.kind(self.at + 1) == Tok::Identifier
            && !self.scope.meanings.contains_key(self.word(self.at + 1));
        if self.is(self.at, b'(') && self.kind(self.at + 1) == Tok::String && self.is(self.at + 2, b')') {
            let bytes = literal::unquote(self.word(self.at + 1)).ok_or_else(|| self.expected("a string"))?;
            self.at += 3;
            return Ok(self.size(bytes.len() as u64 + 1));
        }
        if !self.is(self.at, b'(') || !(self.starts_type(self.at + 1) || is_unknown_name) {
            let operand = self.nested(|parser| parser.unary(false))?;
            return Ok(self.size((operand.bits / 8).into()));
        }
        let ty = self.parenthesised_type()?;
        self.scope.require_known(&ty, self.target, span)?;
        // On i386, gcc's own operator gives the alignment that a scalar of 8 bytes has outside a struct.
        let innermost = std::iter::successors(Some(&ty), |ty| Some(ty.elements()?.0)).last().unwrap_or(&ty);
        let is_raised = is_gnu
            && innermost.size() == 8
            && innermost.record().is_none()
            && ty.align() == crate::CType::align(&ty);
        Ok(self.size(if keyword == Keyword::Sizeof {
            ty.size()
        } else {
            ty.align().max(if is_raised { 8 } else { 1 })
        }))
    }

    fn primary(&mut self) -> Parsed<Constant> {
        let (word, span) = (self.word(self.at), self.span());
        let constant = match (self.peek(), self.scope.meanings.get(word)) {
            (Tok::Number, _) => literal::integer(word)
                .and_then(|it| Some(Constant::cast(it.value as i128, &it.ty(self.target)?))),
            (Tok::Character, _) => literal::character(word, self.target).map(Constant::int),
            (Tok::Identifier, Some(&Meaning::Constant(constant))) => Some(constant),
            (Tok::Identifier, _) if matches!(word, "__builtin_offsetof" | "offsetof") => {
                return self.offset_of();
            }
            (Tok::Identifier, _) if matches!(word, "true" | "false") => Some(Constant::int(word == "true")),
            (Tok::Identifier, _) => {
                return Err(Fault::new(span, format!("unknown constant `{word}`")).needs_header());
            }
            _ => None,
        };
        let constant = constant.ok_or_else(|| self.expected("an integer of at most 64 bits"))?;
        self.at += 1;
        Ok(constant)
    }

    fn offset_of(&mut self) -> Parsed<Constant> {
        self.at += 1;
        self.expect(b'(')?;
        let (mut ty, mut offset) = (self.type_name()?, 0);
        self.expect(b',')?;
        loop {
            let field = ty.record().and_then(|record| record.field(self.word(self.at)));
            let field = field.ok_or_else(|| self.expected(&format!("a field of `{ty}`")))?;
            (ty, offset, self.at) = (field.ty, offset + field.offset, self.at + 1);
            if !self.eat(b'.') {
                return self.expect(b')').map(|()| self.size(offset));
            }
        }
    }
}
