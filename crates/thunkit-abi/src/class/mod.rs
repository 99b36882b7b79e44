//! C++ classes: where their bases and fields go, what their tables hold, and how methods pass values.
//!
//! ```text
//! struct C : A, B { void Access() override; };
//!
//!  0 │ table pointer ──> C::Access                 an A* and a C* point here
//!  8 │ A's fields
//! 16 │ table pointer ──> this -= 16, C::Access     a B* points here
//! 24 │ B's fields
//! ```
//!
//! There are no virtual bases, so every base is at a fixed offset.

mod builder;
mod com;
mod empty;
#[doc(hidden)]
pub mod extent;
mod lookup;
mod mangle;
mod method;
mod passing;
mod tables;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use builder::ClassBuilder;
pub use com::Guid;
pub use method::{Lineage, Method};
pub use passing::{Lowered, Special};
pub use tables::{Entry, Member, Purpose, Table};

use crate::types::{Field, Target, Type, TypeError};
use extent::Extent;

/// The most bases of a class, indirect ones included.
pub const MAX_BASES: usize = 255;

/// The most entries in all the tables of a class.
pub const MAX_ENTRIES: usize = 8192;

/// The rules that a C++ compiler follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// Those of gcc and clang, MinGW included.
    Itanium,
    /// Those of Microsoft's compiler, and of COM on Windows.
    Microsoft,
}

impl Abi {
    /// That of a target's own compiler.
    pub const fn of(target: Target) -> Self {
        if matches!(target, Target::X86_64WindowsMsvc) { Self::Microsoft } else { Self::Itanium }
    }

    /// That of COM-style interfaces on a target.
    pub const fn of_com(target: Target) -> Self {
        if target.is_windows() { Self::Microsoft } else { Self::Itanium }
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(if *self == Self::Itanium { "Itanium" } else { "Microsoft" })
    }
}

impl FromStr for Abi {
    type Err = TypeError;

    fn from_str(name: &str) -> Result<Self, TypeError> {
        [Self::Itanium, Self::Microsoft]
            .into_iter()
            .find(|abi| abi.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| TypeError(format!("there is no C++ ABI `{name}`; use `itanium` or `microsoft`")))
    }
}

/// A C++ class with its layout and its tables. Clones are cheap.
#[derive(Clone)]
pub struct Class(Arc<Parts>);

struct Parts {
    name: Arc<str>,
    mangled_name: String,
    target: Target,
    abi: Abi,
    guid: Option<Guid>,
    extent: Extent,
    ty: Type,
    bases: Vec<Base>,
    fields: Vec<Field>,
    methods: Vec<Arc<Method>>,
    tables: Vec<Table>,
}

/// A class within another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Base {
    /// Which.
    pub class: Class,
    /// Where it starts.
    pub offset: u64,
}

impl Class {
    /// Its name, with any namespaces.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its name in run-time type information.
    pub fn mangled_name(&self) -> &str {
        &self.0.mangled_name
    }

    /// The target that it is laid out for.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// The rules that it is laid out by.
    pub fn abi(&self) -> Abi {
        self.0.abi
    }

    /// Its identifier as a COM interface.
    pub fn guid(&self) -> Option<Guid> {
        self.0.guid
    }

    /// Its size and alignment, and its type as a field, a parameter or a result.
    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// Its direct bases, as they were declared.
    pub fn bases(&self) -> &[Base] {
        &self.0.bases
    }

    /// The fields that it declares itself.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    /// The virtual methods that it declares itself, with any virtual destructor.
    pub fn methods(&self) -> &[Arc<Method>] {
        &self.0.methods
    }

    /// Its tables, in the order of their pointers. It has none if nothing in it is virtual.
    pub fn tables(&self) -> &[Table] {
        &self.0.tables
    }

    /// The class itself, and then each base followed by its own.
    pub fn parts(&self) -> Vec<Base> {
        let mut parts = vec![Base { class: self.clone(), offset: 0 }];
        for base in self.bases() {
            let moved = |part: Base| Base { offset: base.offset + part.offset, ..part };
            parts.extend(base.class.parts().into_iter().map(moved));
        }
        parts
    }

    /// What a covariant result needs to know of it.
    fn lineage(&self) -> Lineage {
        Lineage(self.parts().into_iter().map(|part| (part.class.0.name.clone(), part.offset)).collect())
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Class({})", self.name())
    }
}
