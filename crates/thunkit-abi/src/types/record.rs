//! Structs and unions, and the builder that describes one. [`super::layout`] places the fields.

use std::sync::Arc;

use super::ty::{MAX_SIZE, check_align};
use super::{Kind, MAX_FIELDS, Target, Type, TypeError, ensure, layout};
use crate::class::Special;

/// The fields of a struct or a union.
#[derive(Debug)]
pub struct Record {
    is_union: bool,
    pub(crate) is_transparent: bool,
    pub(super) members_align: u64,
    fields: Vec<Field>,
    pub(crate) special: Special,
    /// It is a C++ class that could not be a C struct.
    is_beyond_c: bool,
}

/// A field of a struct or a union.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// Its name. An anonymous struct or union has none, nor does a bit-field that is only padding.
    pub name: Option<Arc<str>>,
    /// Its type.
    pub ty: Type,
    /// The offset of its first byte.
    pub offset: u64,
    /// Which bits it has, if it is a bit-field.
    pub bits: Option<Bits>,
}

/// The bits of a bit-field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    /// The first, counted from the least significant bit of the field's first byte: 0 to 7.
    pub shift: u8,
    /// How many.
    pub width: u32,
}

impl Field {
    /// Whether it is an unnamed bit-field, which holds no value.
    pub fn is_padding(&self) -> bool {
        self.name.is_none() && self.bits.is_some()
    }

    /// How many bytes it touches.
    pub fn size(&self) -> u64 {
        self.bits.map_or(self.ty.size(), |bits| (u64::from(bits.shift) + u64::from(bits.width)).div_ceil(8))
    }
}

impl Record {
    /// Whether it is a union.
    pub fn is_union(&self) -> bool {
        self.is_union
    }

    /// Its fields, as they were declared.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The fields that have names, those of anonymous members included, with offsets in this record.
    pub fn named_fields(&self) -> Vec<Field> {
        let mut named = Vec::new();
        for field in &self.fields {
            match (&field.name, field.ty.record()) {
                (Some(_), _) => named.push(field.clone()),
                (None, Some(inner)) => {
                    let moved = |it: Field| Field { offset: it.offset + field.offset, ..it };
                    named.extend(inner.named_fields().into_iter().map(moved));
                }
                (None, None) => {}
            }
        }
        named
    }

    /// The field that C would find by this name, with its offset in this record.
    pub fn field(&self, name: &str) -> Option<Field> {
        self.find(name).map(|(field, offset)| Field { offset, ..field.clone() })
    }

    /// The same, as the field of whichever anonymous member it is in, and its offset in this record.
    pub fn find(&self, name: &str) -> Option<(&Field, u64)> {
        self.fields.iter().find_map(|field| match &field.name {
            Some(own) => (**own == *name).then_some((field, field.offset)),
            None => field.ty.record()?.find(name).map(|(inner, offset)| (inner, field.offset + offset)),
        })
    }
}

impl Type {
    /// A C++ class, whose fields have their places.
    pub(crate) fn of_class(
        fields: Vec<Field>,
        size: u64,
        align: u64,
        special: Special,
        is_beyond_c: bool,
    ) -> Result<Self, TypeError> {
        let depth = fields.iter().map(|field| field.ty.depth).max().unwrap_or(0);
        let count = fields.iter().fold(0_u32, |count, field| count.saturating_add(1 + field.ty.fields));
        ensure!(
            count <= MAX_FIELDS && size <= MAX_SIZE,
            "a class is too large, or has more than {MAX_FIELDS} fields"
        );
        let record = Record {
            is_union: false,
            is_transparent: false,
            members_align: align,
            fields,
            special,
            is_beyond_c,
        };
        Self::new(Kind::Record(record.into()), size, align).over(depth, count)
    }

    /// This struct as a C++ class whose special members are not all trivial. Only methods heed that.
    pub fn with_special(&self, special: Special) -> Result<Self, TypeError> {
        let record = self.record().ok_or_else(|| TypeError(format!("`{self}` is not a struct")))?;
        let class = Self::of_class(record.fields.clone(), self.size(), self.align(), special, true)?;
        Ok(self.name().into_iter().fold(class, Self::named))
    }

    /// Whether it is a C++ class that could not be a C struct, or an array of one.
    pub(crate) fn is_beyond_c(&self) -> bool {
        self.record().is_some_and(|record| record.is_beyond_c)
            || self.elements().is_some_and(|(element, _)| element.is_beyond_c())
    }
}

/// A field that has no place yet.
#[derive(Clone, Debug)]
pub(crate) struct Unplaced {
    pub name: Option<Arc<str>>,
    pub ty: Type,
    pub width: Option<u32>,
    pub align: Option<u64>,
    pub is_packed: bool,
}

/// Describes a struct or a union, field by field.
#[derive(Clone, Debug)]
#[must_use]
pub struct RecordBuilder {
    pub(super) target: Target,
    pub(super) is_union: bool,
    pub(super) fields: Vec<Unplaced>,
    pub(super) is_packed: bool,
    pub(super) pack: Option<u64>,
    pub(super) align: Option<u64>,
    pub(super) is_microsoft: bool,
    is_transparent: bool,
}

impl RecordBuilder {
    /// An empty struct.
    pub fn structure(target: Target) -> Self {
        Self {
            target,
            is_union: false,
            fields: vec![],
            is_packed: false,
            pack: None,
            align: None,
            is_microsoft: target.is_windows(),
            is_transparent: false,
        }
    }

    /// An empty union.
    pub fn union(target: Target) -> Self {
        Self { is_union: true, ..Self::structure(target) }
    }

    fn add(mut self, name: &str, ty: Type, width: Option<u32>) -> Self {
        let name = (!name.is_empty()).then(|| name.into());
        self.fields.push(Unplaced { name, ty, width, align: None, is_packed: false });
        self
    }

    /// Adds a field. An empty name makes a struct or a union anonymous.
    pub fn field(self, name: &str, ty: Type) -> Self {
        self.add(name, ty, None)
    }

    /// Adds a bit-field. An empty name makes it padding.
    pub fn bit_field(self, name: &str, ty: Type, width: u32) -> Self {
        self.add(name, ty, Some(width))
    }

    /// Gives the last field `__attribute__((aligned(align)))`.
    pub fn field_aligned(mut self, align: u64) -> Self {
        self.fields.last_mut().into_iter().for_each(|field| field.align = Some(align));
        self
    }

    /// Gives the last field `__attribute__((packed))`.
    pub fn field_packed(mut self) -> Self {
        self.fields.last_mut().into_iter().for_each(|field| field.is_packed = true);
        self
    }

    /// `__attribute__((packed))`.
    pub fn packed(self) -> Self {
        Self { is_packed: true, ..self }
    }

    /// `#pragma pack(most)`, which is Rust's `repr(packed(most))`.
    pub fn pack(self, most: u64) -> Self {
        Self { pack: Some(most), ..self }
    }

    /// `__attribute__((aligned(align)))`.
    pub fn aligned(self, align: u64) -> Self {
        Self { align: Some(align), ..self }
    }

    /// Whether bit-fields follow Microsoft's rules, as with `__attribute__((ms_struct))`.
    pub fn microsoft_bit_fields(self, is_microsoft: bool) -> Self {
        Self { is_microsoft, ..self }
    }

    /// `__attribute__((transparent_union))`: a parameter of this type is its first field.
    pub(crate) fn transparent(self) -> Self {
        Self { is_transparent: self.is_union, ..self }
    }

    /// Lays the fields out.
    pub fn build(self) -> Result<Type, TypeError> {
        ensure!(
            !self.is_microsoft || self.target != Target::I686Linux,
            "thunkit does not support `ms_struct` on {}",
            self.target
        );
        let (mut depth, mut count, mut bytes) = (0, 0_u32, 0_u64);
        for (index, field) in self.fields.iter().enumerate() {
            field.check(!self.is_union && index + 1 == self.fields.len())?;
            let is_disputed = self.is_microsoft
                && field.align.is_some()
                && (field.width.is_some() || self.is_packed || field.is_packed);
            ensure!(
                !is_disputed,
                "compilers disagree about `aligned` on a packed field or a bit-field in Microsoft's layout"
            );
            depth = depth.max(field.ty.depth);
            count = count.saturating_add(1 + field.ty.fields);
            bytes = bytes.saturating_add(field.ty.size());
        }
        ensure!(count <= MAX_FIELDS, "a type has more than {MAX_FIELDS} fields, nested ones included");
        ensure!(bytes <= MAX_SIZE, "a struct is too large");
        self.pack.into_iter().chain(self.align).try_for_each(|align| check_align(align).map(drop))?;

        let (bit_offsets, end, members_align) = layout::place(&self);
        let align = members_align.max(self.align.unwrap_or(1));
        let size = end.next_multiple_of(align);
        ensure!(size != 0 || !self.target.is_msvc(), "Microsoft's C has no empty struct");
        let special = self.fields.iter().map(|field| field.ty.special()).fold(Special::None, Special::max);
        let placed =
            self.fields.into_iter().zip(bit_offsets).map(|(Unplaced { name, ty, width, .. }, at)| Field {
                name,
                ty,
                offset: at / 8,
                bits: width.map(|width| Bits { shift: (at % 8) as u8, width }),
            });
        let record = Record {
            is_union: self.is_union,
            is_transparent: self.is_transparent,
            members_align,
            fields: placed.collect(),
            special,
            is_beyond_c: false,
        };
        Type::new(Kind::Record(record.into()), size, align).over(depth, count)
    }
}

impl Unplaced {
    fn check(&self, may_be_flexible: bool) -> Result<(), TypeError> {
        let (name, ty) = (self.name.as_deref().unwrap_or("(unnamed)"), &self.ty);
        let is_flexible = matches!(ty.kind(), Kind::Array(_, None));
        ensure!(
            may_be_flexible || !is_flexible,
            "field `{name}` has no length, so it must be the last of a struct"
        );
        ensure!(is_flexible || ty.is_complete(), "field `{name}` has type `{ty}`, which has no size");
        self.align.map(check_align).transpose()?;
        if let Some(width) = self.width {
            let most = if let Kind::Bool = ty.kind() { 1 } else { 8 * ty.size() };
            ensure!(ty.is_integer(), "bit-field `{name}` has type `{ty}`, which is no integer");
            ensure!(
                u64::from(width) <= most,
                "bit-field `{name}` is {width} bits wide, but `{ty}` has {most}"
            );
            ensure!(
                width != 0 || self.name.is_none(),
                "bit-field `{name}` has no bits, so it cannot have a name"
            );
        }
        Ok(())
    }
}
