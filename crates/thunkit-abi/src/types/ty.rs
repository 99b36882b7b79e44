//! [`Type`]: making one, and asking about it.

use std::sync::Arc;

use super::{MAX_ALIGN, MAX_TYPE_DEPTH, Record, Signature, Target, TypeError, ensure};
use crate::{CType, Convention, Form, Member};

/// Larger types could not have their offsets counted in bits.
pub(super) const MAX_SIZE: u64 = if usize::BITS < 64 { isize::MAX as u64 } else { 1 << 56 };

/// A C type with its layout. Clones are cheap, and share their parts.
#[derive(Clone, Debug)]
pub struct Type {
    kind: Kind,
    name: Name,
    size: u64,
    align: u32,
    /// The alignment before any typedef changed it. Compilers pass a value by this one.
    own_align: u32,
    /// How many fields it has, nested ones included.
    pub(super) fields: u32,
    pub(crate) depth: u16,
    is_const: bool,
}

#[derive(Clone, Debug)]
enum Name {
    None,
    Fixed(&'static str),
    Shared(Arc<str>),
}

/// What a [`Type`] is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Kind {
    /// `void`.
    Void,
    /// `_Bool`.
    Bool,
    /// An integer.
    Integer {
        /// Whether it has negative values.
        is_signed: bool,
        /// Whether arrays of it are text.
        character: Character,
    },
    /// An enum.
    Enum {
        /// Whether the integer that holds it has negative values.
        is_signed: bool,
        /// Its named values.
        enumerators: Arc<[Enumerator]>,
    },
    /// A real floating-point number.
    Float(Float),
    /// A complex number with two parts of this type.
    Complex(Arc<Type>),
    /// A vector.
    Vector(Arc<Type>, u64),
    /// A pointer to this type.
    Pointer(Arc<Type>),
    /// An array. It has no length if it is a flexible member.
    Array(Arc<Type>, Option<u64>),
    /// A struct or a union.
    Record(Arc<Record>),
    /// A function, which can only be pointed to.
    Function(Arc<Signature>),
    /// `va_list`.
    VaList(Convention),
    /// A type of which only this name is known, so that it too can only be pointed to.
    Opaque(Arc<str>),
}

/// Which kind of character an integer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Character {
    /// None.
    No,
    /// `char`.
    Plain,
    /// `signed char` or `unsigned char`.
    Byte,
    /// `wchar_t`, `char16_t` or `char32_t`.
    Wide,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    /// IEEE binary16.
    Half,
    /// IEEE binary32.
    Single,
    /// IEEE binary64.
    Double,
    /// The x87's 80 bits.
    X87,
    /// IEEE binary128.
    Quad,
}

/// A named value of an enum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enumerator {
    /// Its name.
    pub name: Arc<str>,
    /// Its value.
    pub value: i128,
}

impl Type {
    pub(super) const fn scalar(kind: Kind, size: u64, name: &'static str, target: Target) -> Self {
        let most = target.facts().most_scalar_align;
        let align = match size {
            0 => 1,
            16 => 16,
            _ if size > most => most as u32,
            _ => size as u32,
        };
        Self {
            kind,
            name: Name::Fixed(name),
            size,
            align,
            own_align: align,
            fields: 0,
            depth: 0,
            is_const: false,
        }
    }

    pub(super) fn new(kind: Kind, size: u64, align: u64) -> Self {
        let align = align as u32;
        Self { kind, name: Name::None, size, align, own_align: align, fields: 0, depth: 0, is_const: false }
    }

    /// Notes that the type is made of parts that are nested this deep.
    pub(super) fn over(self, depth: u16, fields: u32) -> Result<Self, TypeError> {
        ensure!(depth < MAX_TYPE_DEPTH, "a type is nested more than {MAX_TYPE_DEPTH} deep");
        Ok(Self { depth: depth + 1, fields, ..self })
    }

    /// A type of which only the name is known, such as `FILE` or `struct sqlite3`.
    pub fn opaque(name: &str) -> Self {
        Self::new(Kind::Opaque(name.into()), 0, 1)
    }

    /// The type of a function.
    pub fn function(signature: Signature) -> Result<Self, TypeError> {
        let parts = signature.parameters().iter().map(|parameter| &parameter.ty).chain([signature.result()]);
        let depth = parts.map(|ty| ty.depth).max().unwrap_or(0);
        Self::new(Kind::Function(signature.into()), 0, 1).over(depth, 0)
    }

    /// An enum that is held in this integer type.
    pub fn enumeration(self, enumerators: Vec<Enumerator>) -> Result<Self, TypeError> {
        ensure!(self.is_integer(), "an enum is held in an integer, and `{self}` is none");
        let kind = Kind::Enum { is_signed: self.is_signed(), enumerators: enumerators.into() };
        Ok(Self::new(kind, self.size, self.own_align.into()))
    }

    /// A pointer to this type.
    pub fn pointer(self, target: Target) -> Result<Self, TypeError> {
        // Headers chain structs through pointers without end. Past some depth, their names will do.
        let is_deep_record = matches!(self.kind, Kind::Record(_)) && self.depth > MAX_TYPE_DEPTH / 4;
        let pointee = if is_deep_record { Self::opaque(&self.to_string()) } else { self };
        let depth = pointee.depth;
        Self::new(Kind::Pointer(pointee.into()), target.pointer_size(), target.pointer_size()).over(depth, 0)
    }

    /// An array of this type. With no length it is a flexible member.
    pub fn array(self, len: impl Into<Option<u64>>) -> Result<Self, TypeError> {
        let len = len.into();
        ensure!(self.is_complete(), "there can be no array of `{self}`, which has no size");
        ensure!(
            self.size.is_multiple_of(self.align()),
            "there can be no array of `{self}`: its size is no multiple of its alignment"
        );
        let size = self.size.saturating_mul(len.unwrap_or(0));
        ensure!(size <= MAX_SIZE, "an array of `{self}` is too large");
        let (align, depth, fields) = (self.align(), self.depth, self.fields);
        Self::new(Kind::Array(self.into(), len), size, align).over(depth, fields)
    }

    /// A vector with so many lanes of this type. Its size is rounded up to a power of two.
    pub fn vector(self, lanes: u64, target: Target) -> Result<Self, TypeError> {
        ensure!(self.is_number() && !matches!(self.kind, Kind::Bool), "there can be no vector of `{self}`");
        ensure!((1..=1 << 16).contains(&lanes), "a vector cannot have {lanes} lanes");
        let size = (self.size * lanes).next_power_of_two();
        Self::new(Kind::Vector(self.into(), lanes), size, size.min(target.facts().most_vector_align))
            .over(0, 0)
    }

    /// The complex type whose parts have this type.
    pub fn complex(self) -> Result<Self, TypeError> {
        ensure!(self.is_number() && !matches!(self.kind, Kind::Bool), "there is no complex `{self}`");
        let (size, align) = (2 * self.size, self.align());
        Self::new(Kind::Complex(self.into()), size, align).over(0, 0)
    }

    /// This type under another name, as a typedef gives it.
    pub fn named(mut self, name: impl Into<Arc<str>>) -> Self {
        let name = name.into();
        if let (Kind::Integer { character, .. }, "wchar_t" | "char16_t" | "char32_t") =
            (&mut self.kind, &*name)
        {
            *character = Character::Wide;
        }
        Self { name: Name::Shared(name), ..self }
    }

    /// This type with another alignment, as a typedef gives it. The size stays.
    pub fn aligned(self, align: u64) -> Result<Self, TypeError> {
        Ok(Self { align: check_align(align)? as u32, ..self })
    }

    /// This type with `const`.
    pub fn constant(self) -> Self {
        Self { is_const: true, ..self }
    }

    /// What the type is.
    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The keywords, tag or typedef that name it, if any do.
    pub fn name(&self) -> Option<&str> {
        match (&self.name, &self.kind) {
            (Name::Fixed(name), _) => Some(name),
            (Name::Shared(name), _) | (Name::None, Kind::Opaque(name)) => Some(name),
            (Name::None, _) => None,
        }
    }

    /// `sizeof`, or 0 for a type with no size.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// `_Alignof`.
    #[inline]
    pub fn align(&self) -> u64 {
        self.align.into()
    }

    /// Whether it is `const`.
    pub fn is_const(&self) -> bool {
        self.is_const
    }

    /// Whether there can be a value of this type.
    pub fn is_complete(&self) -> bool {
        !matches!(self.kind, Kind::Void | Kind::Function(_) | Kind::Opaque(_) | Kind::Array(_, None))
    }

    /// Whether it has no bit that a program could set.
    pub(super) fn holds_nothing(&self) -> bool {
        match (self.record(), self.elements()) {
            (Some(record), _) => {
                record.fields().iter().all(|field| field.is_padding() || field.ty.holds_nothing())
            }
            (_, elements) => self.size == 0 || elements.is_some_and(|(element, _)| element.holds_nothing()),
        }
    }

    /// Whether it is an integer, an enum or `_Bool`.
    #[inline]
    pub fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Bool | Kind::Integer { .. } | Kind::Enum { .. })
    }

    /// Whether it is an integer with negative values.
    #[inline]
    pub fn is_signed(&self) -> bool {
        matches!(self.kind, Kind::Integer { is_signed: true, .. } | Kind::Enum { is_signed: true, .. })
    }

    fn is_number(&self) -> bool {
        self.is_integer() || matches!(self.kind, Kind::Float(_))
    }

    /// Which kind of character it is.
    pub fn character(&self) -> Character {
        if let Kind::Integer { character, .. } = self.kind { character } else { Character::No }
    }

    /// What it points to, if it is a pointer.
    pub fn pointee(&self) -> Option<&Type> {
        if let Kind::Pointer(pointee) = &self.kind { Some(pointee) } else { None }
    }

    /// The type and number of its elements, if it is an array, a vector or a complex number.
    pub fn elements(&self) -> Option<(&Type, u64)> {
        match &self.kind {
            Kind::Complex(part) => Some((part, 2)),
            Kind::Vector(lane, lanes) => Some((lane, *lanes)),
            Kind::Array(element, len) => Some((element, len.unwrap_or(0))),
            _ => None,
        }
    }

    /// The list's convention, if a parameter of this type is a `va_list`.
    pub fn va_list_convention(&self) -> Option<Convention> {
        match (&self.kind, self.pointee().map(Type::kind)) {
            (&Kind::VaList(convention), _) => Some(convention),
            (_, Some(&Kind::VaList(convention))) if self.name() == Some("va_list") => Some(convention),
            _ => None,
        }
    }

    /// Its fields, if it is a struct or a union.
    pub fn record(&self) -> Option<&Record> {
        if let Kind::Record(record) = &self.kind { Some(record) } else { None }
    }

    /// This type, or a pointer to it, with an opaque type in it replaced by its definition.
    pub(crate) fn resolved(&self, define: &impl Fn(&str) -> Option<Type>) -> Option<Self> {
        match &self.kind {
            Kind::Opaque(name) => define(name).filter(Type::is_complete).map(|ty| {
                let name = if let Name::None = self.name { ty.name.clone() } else { self.name.clone() };
                Self { name, is_const: self.is_const, ..ty }
            }),
            Kind::Pointer(pointee) if matches!(pointee.kind, Kind::Opaque(_)) => {
                let pointee = pointee.resolved(define).filter(|it| it.depth < MAX_TYPE_DEPTH / 2)?;
                Some(Self { depth: pointee.depth + 1, kind: Kind::Pointer(pointee.into()), ..self.clone() })
            }
            _ => None,
        }
    }
}

pub(super) fn check_align(align: u64) -> Result<u64, TypeError> {
    ensure!(
        align.is_power_of_two() && align <= MAX_ALIGN,
        "an alignment must be a power of two up to {MAX_ALIGN}, not {align}"
    );
    Ok(align)
}

impl CType for &Type {
    fn size(self) -> u64 {
        self.size
    }

    fn align(self) -> u64 {
        self.own_align.into()
    }

    fn members_align(self) -> u64 {
        self.record().map_or(self.own_align.into(), |record| record.members_align)
    }

    fn form(self) -> Form {
        match &self.kind {
            Kind::Void | Kind::Function(_) | Kind::Opaque(_) => Form::Void,
            _ if self.is_signed() => Form::Signed,
            Kind::Bool | Kind::Integer { .. } | Kind::Enum { .. } | Kind::Pointer(_) => Form::Unsigned,
            Kind::Float(Float::X87) => Form::X87,
            Kind::Float(_) => Form::Float,
            Kind::Complex(_) => Form::Complex,
            Kind::Vector(lane, lanes) => {
                Form::Vector { floats: if lane.is_integer() { 0 } else { *lanes as u32 } }
            }
            Kind::Array(element, len @ (None | Some(0))) => {
                Form::EmptyArray { is_flexible: len.is_none() && element.size != 0 }
            }
            Kind::Array(..) | Kind::Record(_) | Kind::VaList(_) => Form::Aggregate,
        }
    }

    fn any_part(self, test: fn(Self) -> bool) -> bool {
        self.elements().is_some_and(|(element, _)| test(element))
            || self.record().is_some_and(|record| record.fields().iter().any(|field| test(&field.ty)))
    }

    fn is_union(self) -> bool {
        self.record().is_some_and(Record::is_union)
    }

    fn is_flexible(self) -> bool {
        matches!(self.kind, Kind::Array(_, None))
    }

    fn members(self, mut visit: impl FnMut(Member<Self>)) {
        if let Some((ty, len)) = self.elements().filter(|(element, _)| element.size != 0) {
            (0..len).for_each(|index| visit(Member::Field { offset: index * ty.size, ty }));
        }
        if let Kind::VaList(_) = self.kind {
            visit(Member::Bits { offset: 0, width: 8 * self.size, is_in_union: false });
        }
        let is_in_union = self.record().is_some_and(Record::is_union);
        for field in self.record().map_or(&[][..], Record::fields) {
            visit(match field.bits {
                Some(bits) => Member::Bits {
                    offset: 8 * field.offset + u64::from(bits.shift),
                    width: bits.width.into(),
                    is_in_union,
                },
                None => Member::Field { offset: field.offset, ty: &field.ty },
            });
        }
    }
}
