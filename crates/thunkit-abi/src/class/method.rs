//! [`Method`], and when one overrides another.

use std::fmt;
use std::sync::Arc;

use super::Class;
use crate::types::{Basic, Kind, Parameter, Signature, Target, Type, TypeError, ensure};

/// The names and offsets of a class and of all its bases, its own first.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Lineage(pub Vec<(Arc<str>, u64)>);

impl Lineage {
    /// The offset of a base that occurs once.
    fn offset_of(&self, base: &Self) -> Option<i64> {
        let mut found = self.0.iter().filter(|(name, _)| base.0.first().is_some_and(|it| it.0 == *name));
        found.next().filter(|_| found.next().is_none()).map(|&(_, offset)| offset as i64)
    }
}

/// A virtual method or destructor, as a class declares it.
#[derive(Clone, Debug)]
pub struct Method {
    pub(super) signature: Signature,
    pub(super) is_const: bool,
    pub(super) is_pure: bool,
    pub(super) must_override: bool,
    pub(super) result_class: Option<Lineage>,
}

impl Method {
    /// The method with the signature's name. The signature does not have `this`.
    pub fn new(signature: Signature) -> Self {
        let name = signature.result().pointee().and_then(own_name);
        let result_class = name.map(|name| Lineage(vec![(name.into(), 0)]));
        Self { signature, is_const: false, is_pure: false, must_override: false, result_class }
    }

    pub(super) fn destructor(target: Target) -> Self {
        let signature = Signature::new::<Type>(target, target.basic(Basic::Void), []);
        Self::new(signature.expect("`void f(void)` is allowed").with_name("~", None))
    }

    /// This method with `const`.
    pub fn constant(self) -> Self {
        Self { is_const: true, ..self }
    }

    /// This method with `= 0`, which changes no layout.
    pub fn pure(self) -> Self {
        Self { is_pure: true, ..self }
    }

    /// This method with `override`, so that it is an error if no base has it.
    pub fn overriding(self) -> Self {
        Self { must_override: true, ..self }
    }

    /// Says which class the result points to. A covariant result needs this, unless it is the method's own.
    pub fn returning(self, class: &Class) -> Self {
        self.returning_lineage(class.lineage())
    }

    /// The same, for a class that may not be built yet.
    #[doc(hidden)]
    pub fn returning_lineage(self, lineage: Lineage) -> Self {
        Self { result_class: Some(lineage), ..self }
    }

    /// Its name. A destructor's is `~`.
    pub fn name(&self) -> &str {
        self.signature.name().unwrap_or("")
    }

    /// Its signature, without `this`.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Whether it is the destructor.
    pub fn is_destructor(&self) -> bool {
        self.name() == "~"
    }

    /// Whether it has `= 0`.
    pub fn is_pure(&self) -> bool {
        self.is_pure
    }

    /// Whether it has `override`.
    #[doc(hidden)]
    pub fn is_marked_override(&self) -> bool {
        self.must_override
    }

    /// Whether one of the two would override the other.
    pub(crate) fn matches(&self, other: &Self) -> bool {
        self.name() == other.name()
            && self.is_const == other.is_const
            && same_parameters(&self.signature, &other.signature)
    }

    /// The bytes to add to this method's result, unless it is null, to make it the other's.
    pub fn result_adjustment(&self, other: &Self) -> Result<i64, TypeError> {
        let (own, wanted) = (self.signature.result(), other.signature.result());
        let adjustment = match (&self.result_class, &other.result_class) {
            _ if same(own, wanted) => Some(0),
            (Some(from), Some(to)) => from.offset_of(to).or_else(|| to.offset_of(from).map(|it| -it)),
            _ => None,
        };
        adjustment.ok_or_else(|| {
            TypeError(format!(
                "`{self}` returns `{own}` and overrides a method that returns `{wanted}`, which is not a \
                 pointer to a base that occurs once in it"
            ))
        })
    }

    /// Puts the class itself where only its name was known.
    pub(super) fn complete(&mut self, own: &Type, lineage: &Lineage) -> Result<(), TypeError> {
        ensure!(!self.name().is_empty(), "the method `{}` has no name", self.signature);
        let is_own = |ty: &Type| matches!(ty.kind(), Kind::Opaque(name) if **name == *lineage.0[0].0);
        self.signature.replace_types(|ty| Ok::<_, TypeError>(is_own(ty).then(|| own.clone())))?;
        if self.result_class.as_ref().and_then(|it| it.0.first()).is_some_and(|it| it.0 == lineage.0[0].0) {
            self.result_class = Some(lineage.clone());
        }
        Ok(())
    }
}

/// As in `scale(int, double) const`.
impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut types: Vec<_> = self.signature.parameters().iter().map(|it| it.ty.to_string()).collect();
        types.extend(self.signature.is_variadic().then(|| "...".into()));
        write!(out, "{}({}){}", self.name(), types.join(", "), if self.is_const { " const" } else { "" })
    }
}

/// A type's name without `struct` and, if it is opaque, without any typedef.
fn own_name(ty: &Type) -> Option<&str> {
    let name = if let Kind::Opaque(name) = ty.kind() { name } else { ty.name()? };
    Some(name.strip_prefix("struct ").unwrap_or(name))
}

fn same_parameters(one: &Signature, other: &Signature) -> bool {
    let is_same = |(one, other): (&Parameter, &Parameter)| same(&one.ty, &other.ty);
    (one.parameters().len(), one.is_variadic()) == (other.parameters().len(), other.is_variadic())
        && one.parameters().iter().zip(other.parameters()).all(is_same)
}

/// Whether C++ takes two types for one, but for their own `const`.
fn same(one: &Type, other: &Type) -> bool {
    let same_name = || own_name(one) == own_name(other);
    let same_parts = |one: &Type, other: &Type| one.is_const() == other.is_const() && same(one, other);
    let ampersands = |ty: &Type| ty.name().map_or(0, |name| name.len() - name.trim_end_matches('&').len());
    // `long` and `long long` differ even where their sizes do not. A typedef could be either.
    let is_keyword =
        |ty: &Type| ty.name().is_some_and(|name| name.contains(' ') || ["int", "long"].contains(&name));
    match (one.kind(), other.kind()) {
        (Kind::Pointer(a), Kind::Pointer(b)) => ampersands(one) == ampersands(other) && same_parts(a, b),
        (Kind::Array(a, m), Kind::Array(b, n)) => m == n && same_parts(a, b),
        (Kind::Vector(a, m), Kind::Vector(b, n)) => m == n && same(a, b),
        (Kind::Complex(a), Kind::Complex(b)) => same(a, b),
        (Kind::Function(a), Kind::Function(b)) => same(a.result(), b.result()) && same_parameters(a, b),
        (Kind::Void, Kind::Void) | (Kind::Bool, Kind::Bool) | (Kind::VaList(_), Kind::VaList(_)) => true,
        (Kind::Float(a), Kind::Float(b)) => {
            a == b && (one.name() == Some("long double")) == (other.name() == Some("long double"))
        }
        (Kind::Integer { .. }, Kind::Integer { .. }) => {
            let facts = |ty: &Type| (ty.size(), ty.is_signed(), ty.character());
            facts(one) == facts(other) && (same_name() || !is_keyword(one) || !is_keyword(other))
        }
        (Kind::Record(a), Kind::Record(b)) if Arc::ptr_eq(a, b) => true,
        (Kind::Enum { enumerators: a, .. }, Kind::Enum { enumerators: b, .. }) if Arc::ptr_eq(a, b) => true,
        (Kind::Record(_) | Kind::Opaque(_), Kind::Record(_) | Kind::Opaque(_))
        | (Kind::Enum { .. }, Kind::Enum { .. }) => one.name().is_some() && same_name(),
        _ => false,
    }
}
