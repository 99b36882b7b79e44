//! [`Outline`]: the offsets of a declared class as constants, from which its [`Class`] is made on first use.

use std::any::{self, TypeId};

use thunkit_abi::class::Lineage;
use thunkit_abi::class::extent::{Extent, Unplaced};

use super::{Abi, Class, ClassBuilder, Guid, Interface};
use crate::Target;

/// What rustc knows of a class.
pub struct Outline {
    /// Its name in C++.
    pub name: &'static str,
    /// That of its Rust type.
    pub type_id: fn() -> TypeId,
    /// Its rules.
    pub abi: Abi,
    /// Its identifier in COM.
    pub guid: Option<Guid>,
    /// Its size.
    pub extent: Extent,
    /// Its direct bases.
    pub bases: &'static [&'static Outline],
    /// Those of its bases, and then of its fields.
    pub offsets: &'static [u64],
    /// It or a base has a virtual destructor.
    pub has_destructor: bool,
}

impl Outline {
    /// The rules for a class with these bases, as [`ClassBuilder::abi`] has them.
    pub const fn abi_for(bases: &[&Self], is_com: bool) -> Abi {
        match bases {
            [] if is_com => Abi::of_com(Target::HOST),
            [] => Abi::of(Target::HOST),
            [first, rest @ ..] if first.is_unknown() => Self::abi_for(rest, true),
            [first, ..] => first.abi,
        }
    }

    /// Places `N` bases and fields.
    pub const fn place<const N: usize>(
        abi: Abi,
        has_virtuals: bool,
        is_beyond_c: bool,
        bases: &[Extent],
        fields: &[Extent],
    ) -> (Extent, [u64; N]) {
        let (pointer_size, mut offsets) = (size_of::<usize>() as u64, [0; N]);
        (
            Unplaced { abi, pointer_size, has_virtuals, is_beyond_c, bases, fields }.place(&mut offsets),
            offsets,
        )
    }

    const fn is_named(&self, name: &str) -> bool {
        let (mut own, mut other) = (self.name.as_bytes(), name.as_bytes());
        while let ([a, own_rest @ ..], [b, other_rest @ ..]) = (own, other)
            && *a == *b
        {
            (own, other) = (own_rest, other_rest);
        }
        own.is_empty() && other.is_empty()
    }

    const fn is_unknown(&self) -> bool {
        matches!(self.guid, Some(Guid::UNKNOWN))
    }

    /// How often a class occurs in it, and where it first does.
    const fn occurrences(&self, name: &str) -> (usize, Found) {
        let mut first = Found { offset: 0, type_id: self.type_id };
        let (mut count, mut index) = (self.is_named(name) as usize, 0);
        while index < self.bases.len() {
            let (more, inner) = self.bases[index].occurrences(name);
            if count == 0 {
                first = Found { offset: self.offsets[index] as usize + inner.offset, ..inner };
            }
            (count, index) = (count + more, index + 1);
        }
        (count, first)
    }

    /// The one base with the other's name, or the first `IUnknown`.
    pub(super) const fn find(&self, base: &Self) -> Found {
        let (count, first) = self.occurrences(base.name);
        assert!(count > 0, "the class does not have that base");
        assert!(
            count == 1 || base.is_unknown(),
            "the class has that base more than once; go through a base between them"
        );
        first
    }

    /// The offset of the `IUnknown` that stands for the object.
    pub(super) const fn identity(&self) -> Option<usize> {
        let mut index = 0;
        while index < self.bases.len() {
            if let Some(inner) = self.bases[index].identity() {
                return Some(self.offsets[index] as usize + inner);
            }
            index += 1;
        }
        if self.is_unknown() { Some(0) } else { None }
    }

    pub(super) fn lineage(&self, offset: u64) -> Lineage {
        let bases = self.bases.iter().zip(self.offsets).flat_map(|(base, at)| base.lineage(offset + at).0);
        Lineage([(self.name.into(), offset)].into_iter().chain(bases).collect())
    }

    /// Starts the description.
    pub fn builder(&self, is_struct: bool, bases: &[&Class]) -> ClassBuilder {
        let new = if is_struct { ClassBuilder::structure } else { ClassBuilder::class };
        let builder =
            self.guid.into_iter().fold(new(Target::HOST, self.name).abi(self.abi), ClassBuilder::guid);
        bases.iter().copied().fold(builder, ClassBuilder::base)
    }

    /// Finishes it.
    pub fn build(&self, builder: ClassBuilder) -> Class {
        let class = builder.build().unwrap_or_else(|error| panic!("{error}"));
        for method in
            class.methods().iter().filter(|method| !method.is_destructor() && !method.is_marked_override())
        {
            let member = class.own_member(method);
            let mut entries = class.tables().iter().flat_map(|table| &table.entries);
            let overrides = entries.any(|entry| entry.overriders.len() > 1 && entry.overriders[0] == member);
            assert!(!overrides, "`{member}` overrides a method of a base, so it needs `override`");
        }
        let offsets =
            class.bases().iter().map(|it| it.offset).chain(class.fields().iter().map(|it| it.offset));
        assert!(
            offsets.eq(self.offsets.iter().copied()) && class.ty().size() == self.extent.size,
            "`{}` has two layouts",
            self.name
        );
        class
    }
}

/// A base that was found by its name in C++.
#[derive(Clone, Copy)]
pub(super) struct Found {
    offset: usize,
    type_id: fn() -> TypeId,
}

impl Found {
    /// Its offset. A name may stand for two Rust types, which a constant cannot compare, but an optimiser can.
    #[inline(always)]
    pub fn offset_as<B: Interface>(self) -> usize {
        assert!(
            (self.type_id)() == TypeId::of::<B>(),
            "`{}` is not the class's base, but another with the name `{}`; give one a `#[name]`",
            any::type_name::<B>(),
            B::OUTLINE.name
        );
        self.offset
    }
}
