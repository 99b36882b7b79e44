//! [`ClassBuilder`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::extent::{Extent, Unplaced};
use super::{
    Abi, Base, Class, Guid, Lineage, MAX_BASES, MAX_ENTRIES, Method, Parts, Special, empty, mangle, tables,
};
use crate::types::{Basic, Field, Target, Type, TypeError, ensure};

/// Describes a class in the order of its declaration. Nothing is checked until [`Self::build`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClassBuilder {
    target: Target,
    name: Arc<str>,
    is_struct: bool,
    abi: Option<Abi>,
    mangled_name: Option<String>,
    guid: Option<Guid>,
    bases: Vec<Class>,
    fields: Vec<(Arc<str>, Type)>,
    methods: Vec<Method>,
    /// When each name of a method was first declared.
    first_declared: HashMap<Box<str>, usize>,
    special: Special,
    is_beyond_c: bool,
    moves_only: bool,
}

impl ClassBuilder {
    /// A `class` with a name such as `Shape` or `gfx::Shape`.
    pub fn class(target: Target, name: &str) -> Self {
        Self {
            target,
            name: name.trim().trim_start_matches("::").into(),
            is_struct: false,
            abi: None,
            mangled_name: None,
            guid: None,
            bases: vec![],
            fields: vec![],
            methods: vec![],
            first_declared: HashMap::new(),
            special: Special::None,
            is_beyond_c: false,
            moves_only: false,
        }
    }

    /// A `struct`, which differs only in Microsoft's run-time type information.
    pub fn structure(target: Target, name: &str) -> Self {
        Self { is_struct: true, ..Self::class(target, name) }
    }

    /// Follows these rules. The default is those of its bases, or else COM's if it has a GUID, or else the target's.
    pub fn abi(self, abi: Abi) -> Self {
        Self { abi: Some(abi), ..self }
    }

    /// Sets its name in run-time type information, which thunkit cannot work out for a template.
    pub fn mangled_name(self, name: &str) -> Self {
        Self { mangled_name: Some(name.into()), ..self }
    }

    /// Makes it a COM interface with this identifier.
    pub fn guid(self, guid: Guid) -> Self {
        Self { guid: Some(guid), ..self }
    }

    /// Adds a public base.
    pub fn base(mut self, base: &Class) -> Self {
        self.bases.push(base.clone());
        self
    }

    /// Adds a data member.
    pub fn field(mut self, name: &str, ty: Type) -> Self {
        self.fields.push((name.into(), ty));
        self
    }

    /// Adds a virtual method, or overrides one.
    pub fn method(mut self, method: Method) -> Self {
        self = self.other_method(method.name());
        self.methods.push(method);
        self
    }

    /// Notes a method that is not virtual. Microsoft's tables keep overloads where their name first appears.
    pub fn other_method(mut self, name: &str) -> Self {
        let next = self.first_declared.len();
        self.first_declared.entry(name.into()).or_insert(next);
        self
    }

    /// Adds a virtual destructor.
    pub fn virtual_destructor(self) -> Self {
        let destructor = Method::destructor(self.target);
        self.method(destructor)
    }

    /// Says which special members are not trivial. That of a class with anything virtual is its copy.
    pub fn special(self, special: Special) -> Self {
        let is_beyond_c = self.is_beyond_c || special != Special::None;
        Self { special: self.special.max(special), is_beyond_c, ..self }
    }

    /// Says that it has a constructor, an assignment, an initialised field or one that is not public. In the
    /// Itanium ABI a derived class may then use its padding.
    pub fn beyond_c(self) -> Self {
        Self { is_beyond_c: true, ..self }
    }

    /// Says that it has a trivial move and no copy, which only Microsoft's compiler passes by address.
    pub(crate) fn moves_only(self) -> Self {
        Self { moves_only: true, ..self }
    }

    /// Whether a base has a virtual method with this name. A destructor's is `~`.
    pub(crate) fn inherits(&self, name: &str) -> bool {
        self.inherited(name).next().is_some()
    }

    pub(crate) fn inherited(&self, name: &str) -> impl Iterator<Item = &Method> {
        let tables = self.bases.iter().flat_map(Class::tables);
        tables.flat_map(move |table| table.named(name)).map(|(_, entry)| &*entry.declared)
    }

    /// Lays the class out.
    pub fn build(mut self) -> Result<Class, TypeError> {
        let inherited = self.bases.iter().find(|base| !base.is_unknown()).map(Class::abi);
        let is_com = self.guid.is_some() || !self.bases.is_empty();
        let usual = if is_com { Abi::of_com(self.target) } else { Abi::of(self.target) };
        let abi = self.abi.or(inherited).unwrap_or(usual);
        self.check(abi)?;
        if self.moves_only && abi == Abi::Microsoft {
            self.special = Special::Copy;
        }
        if self.inherits("~") && !self.methods.iter().any(Method::is_destructor) {
            self = self.virtual_destructor();
        }

        let types = || self.fields.iter().map(|(_, ty)| ty);
        let is_beyond_c = self.is_beyond_c || types().any(Type::is_beyond_c);
        let unplaced = Unplaced {
            abi,
            pointer_size: self.target.pointer_size(),
            has_virtuals: !self.methods.is_empty(),
            is_beyond_c,
            bases: &self.bases.iter().map(|base| base.0.extent).collect::<Vec<_>>(),
            fields: &types().map(|ty| Extent::plain(ty.size(), ty.align())).collect::<Vec<_>>(),
        };
        let mut offsets = vec![0; self.bases.len() + self.fields.len()];
        let extent = unplaced.place(&mut offsets);
        let base = |(class, &offset): (&Class, _)| Base { class: class.clone(), offset };
        let bases: Vec<_> = self.bases.iter().zip(&offsets).map(base).collect();
        let field = |((name, ty), &offset): (&(Arc<str>, Type), _)| Field {
            name: Some(name.clone()),
            ty: ty.clone(),
            offset,
            bits: None,
        };
        let fields: Vec<_> = self.fields.iter().zip(&offsets[bases.len()..]).map(field).collect();
        let is_beyond_c = is_beyond_c || extent.is_dynamic || !bases.is_empty();
        let ty = self.value_type(&bases, &fields, extent, is_beyond_c)?;
        empty::check(abi, &self.name, &bases, &ty)?;

        let mut lineage = Lineage(vec![(self.name.clone(), 0)]);
        for base in &bases {
            lineage.0.extend(base.class.lineage().0.into_iter().map(|(name, at)| (name, base.offset + at)));
        }
        self.methods.iter_mut().try_for_each(|method| method.complete(&ty, &lineage))?;
        let methods: Vec<_> = self.methods.into_iter().map(Arc::new).collect();
        let mut in_order = methods.clone();
        if abi == Abi::Microsoft {
            in_order.reverse();
            in_order.sort_by_key(|method| self.first_declared[method.name()]);
        }
        Ok(Class(Arc::new(Parts {
            mangled_name: self
                .mangled_name
                .map_or_else(|| mangle::mangle(abi, &self.name, self.is_struct), Ok)?,
            tables: tables::build(abi, &self.name, &bases, &in_order)?,
            name: self.name,
            target: self.target,
            abi,
            guid: self.guid,
            extent,
            ty,
            bases,
            fields,
            methods,
        })))
    }

    /// The class as a struct with all its fields, inherited ones included.
    fn value_type(
        &self,
        bases: &[Base],
        own: &[Field],
        extent: Extent,
        is_beyond_c: bool,
    ) -> Result<Type, TypeError> {
        let mut fields = Vec::new();
        for base in bases.iter().filter(|base| base.class.0.extent.size_as_base != 0) {
            let inherited = base.class.ty().record().into_iter().flat_map(|record| record.fields());
            fields.extend(inherited.map(|it| Field { offset: base.offset + it.offset, ..it.clone() }));
        }
        if extent.is_dynamic && bases.iter().all(|base| !base.class.0.extent.is_dynamic) {
            let ty = self.target.basic(Basic::Void).pointer(self.target)?;
            fields.push(Field { name: Some("table".into()), ty, offset: 0, bits: None });
        }
        fields.extend_from_slice(own);
        fields.sort_by_key(|field| field.offset);
        let parts = bases.iter().map(|base| base.class.ty()).chain(own.iter().map(|field| &field.ty));
        let least = if extent.is_dynamic { Special::Copy } else { self.special };
        let special = parts.map(Type::special).fold(least, Special::max);
        Ok(Type::of_class(fields, extent.size, extent.align, special, is_beyond_c)?.named(self.name.clone()))
    }

    fn check(&self, abi: Abi) -> Result<(), TypeError> {
        let (name, target) = (&self.name, self.target);
        ensure!(
            abi == Abi::Itanium || target.is_windows(),
            "Microsoft's C++ ABI is for Windows, and this is {target}"
        );
        ensure!(
            !self.mangled_name.as_ref().is_some_and(|it| it.contains('\0')),
            "a mangled name cannot hold a NUL"
        );
        ensure!(self.methods.len() <= MAX_ENTRIES, "`{name}` has more than {MAX_ENTRIES} virtual methods");
        let (mut parts, mut seen) = (Vec::new(), HashSet::new());
        for base in &self.bases {
            let (other, its_abi) = (base.name(), base.abi());
            ensure!(
                base.target() == target,
                "`{name}` is for {target}, but its base `{other}` is for {}",
                base.target()
            );
            ensure!(
                its_abi == abi || base.is_unknown(),
                "`{name}` has the {abi} ABI, but its base `{other}` has the {its_abi} ABI"
            );
            ensure!(seen.insert(other), "`{name}` has the base `{other}` twice");
            parts.extend(base.parts().into_iter().map(|part| part.class));
            ensure!(
                parts.len() <= MAX_BASES,
                "`{name}` has more than {MAX_BASES} bases, indirect ones included"
            );
        }
        ensure!(
            parts.iter().all(|part| part.name() != &**name),
            "`{name}` has a base of the same name; give one of them another, or a namespace"
        );
        if self.guid == Some(Guid::UNKNOWN) {
            let counts = self.methods.iter().map(|method| method.signature.parameters().len());
            ensure!(
                self.bases.is_empty()
                    && counts.eq([2, 0, 0])
                    && !self.methods.iter().any(Method::is_destructor),
                "`{name}` has the GUID of `IUnknown`, so it has only `QueryInterface`, `AddRef` and `Release`"
            );
        }
        ensure!(
            self.bases.iter().flat_map(Class::tables).map(|table| table.entries.len()).sum::<usize>()
                <= MAX_ENTRIES,
            "the tables of `{name}` have more than {MAX_ENTRIES} entries"
        );

        let (mut seen, mut bytes) = (HashSet::new(), 0_u64);
        for (field, ty) in &self.fields {
            ensure!(ty.is_complete(), "field `{field}` of `{name}` has type `{ty}`, which has no size");
            ensure!(seen.insert(field), "`{name}` has two fields named `{field}`");
            bytes = bytes.saturating_add(ty.size() + ty.align());
        }
        ensure!(bytes <= 1 << 48, "`{name}` is too large");
        let mut by_name = HashMap::<_, Vec<&Method>>::new();
        for method in &self.methods {
            ensure!(method.signature.target() == target, "`{name}::{method}` is not for {target}");
            let overloads = by_name.entry(method.name()).or_default();
            ensure!(!overloads.iter().any(|it| it.matches(method)), "`{name}` declares `{method}` twice");
            overloads.push(method);
        }
        Ok(())
    }
}

impl Class {
    /// A C struct, so that it can be a base.
    pub fn of_struct(target: Target, abi: Abi, name: &str, ty: &Type) -> Result<Self, TypeError> {
        let record = ty.record().filter(|record| !record.is_union() && ty.size() != 0 && !ty.is_beyond_c());
        let record = record.ok_or_else(|| TypeError(format!("`{ty}` is not a C struct with fields")))?;
        Ok(Self(Arc::new(Parts {
            name: name.into(),
            mangled_name: mangle::mangle(abi, name, true)?,
            target,
            abi,
            guid: None,
            extent: Extent::plain(ty.size(), ty.align()),
            ty: ty.clone().named(name),
            bases: vec![],
            fields: record.named_fields(),
            methods: vec![],
            tables: vec![],
        })))
    }
}
