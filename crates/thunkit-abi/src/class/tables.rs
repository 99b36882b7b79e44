//! Dispatch tables: which entries a class inherits, overrides and adds.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::lookup::squeezed;
use super::{Abi, Base, Class, MAX_ENTRIES, Method};
use crate::types::{TypeError, ensure};

/// A method, with the place in some object of the class that declares it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// The name of that class.
    pub class: Arc<str>,
    /// Where it starts.
    pub offset: u64,
    /// The method.
    pub method: Arc<Method>,
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Member {
    /// What tells it from every other.
    #[doc(hidden)]
    pub fn identity(&self) -> (u64, *const Method) {
        (self.offset, Arc::as_ptr(&self.method))
    }

    /// The same, in an object that has its own at this offset.
    #[doc(hidden)]
    pub fn moved(&self, by: u64) -> Self {
        Self { offset: self.offset + by, ..self.clone() }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class.rsplit("::").next().filter(|_| self.method.is_destructor()) {
            Some(name) => write!(out, "{}::~{name}()", self.class),
            None => write!(out, "{}::{}", self.class, self.method),
        }
    }
}

/// What the function in an entry does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It is a method.
    Method,
    /// It destroys the object.
    Destroy,
    /// It destroys the object and frees it.
    Delete,
    /// It destroys the object, frees it if bit 0 of an argument is set, and returns its address.
    DestroyOrDelete,
}

/// One function pointer of a [`Table`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// What it is for.
    pub purpose: Purpose,
    /// The declaration that added it, whose result its callers expect.
    pub declared: Arc<Method>,
    /// The final overrider, and then the methods that it overrides.
    pub overriders: Vec<Member>,
    /// A covariant result added it.
    is_extra: bool,
}

/// The function pointers that one table pointer of an object leads to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Table {
    /// Where the table pointer is.
    pub offset: u64,
    /// The entries.
    pub entries: Vec<Entry>,
    /// The indexes of the entries, by their methods' names with no spaces.
    by_name: HashMap<String, Vec<usize>>,
}

impl Table {
    fn push(&mut self, entry: Entry) {
        self.by_name.entry(squeezed(entry.declared.name())).or_default().push(self.entries.len());
        self.entries.push(entry);
    }

    /// The entries whose methods have this name, in order, with their indexes.
    pub(super) fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = (usize, &Entry)> + use<'_> {
        self.by_name.get(&squeezed(name)).into_iter().flatten().map(|&index| (index, &self.entries[index]))
    }
}

/// The tables of a class that has these bases and declares these methods, in the order of their entries.
pub(super) fn build(
    abi: Abi,
    class: &Arc<str>,
    bases: &[Base],
    methods: &[Arc<Method>],
) -> Result<Vec<Table>, TypeError> {
    let mut tables = Vec::new();
    for base in bases {
        for mut table in base.class.tables().iter().cloned() {
            table.offset += base.offset;
            let members = table.entries.iter_mut().flat_map(|entry| &mut entry.overriders);
            members.for_each(|member| member.offset += base.offset);
            tables.push(table);
        }
    }
    tables.sort_by_key(|table| table.offset);
    if tables.is_empty() && !methods.is_empty() {
        tables.push(Table { offset: 0, entries: vec![], by_name: HashMap::new() });
    }
    for method in methods {
        add(abi, &mut tables, &Member { class: class.clone(), offset: 0, method: method.clone() })?;
        let count: usize = tables.iter().map(|table| table.entries.len()).sum();
        ensure!(count <= MAX_ENTRIES, "the tables of `{class}` have more than {MAX_ENTRIES} entries");
    }
    Ok(tables)
}

fn add(abi: Abi, tables: &mut [Table], member: &Member) -> Result<(), TypeError> {
    let method = &member.method;
    let append = |table: &mut Table, overriders: &[Member], is_extra| {
        let purposes: &[_] = match abi {
            _ if !method.is_destructor() => &[Purpose::Method],
            Abi::Itanium => &[Purpose::Destroy, Purpose::Delete],
            Abi::Microsoft => &[Purpose::DestroyOrDelete],
        };
        for &purpose in purposes {
            table.push(Entry { purpose, declared: method.clone(), overriders: overriders.into(), is_extra });
        }
    };
    let (mut first_overridden, mut is_in_primary) = (None, false);
    for table in tables.iter_mut() {
        let mut last = None;
        let overridden = table.named(method.name()).filter(|(_, entry)| entry.declared.matches(method));
        for index in overridden.map(|(index, _)| index).collect::<Vec<_>>() {
            let entry = &mut table.entries[index];
            let moves_result = method.result_adjustment(&entry.overriders[0].method)? != 0;
            entry.overriders.insert(0, member.clone());
            // Once Microsoft's compiler has added an entry for a covariant result, it adds one for each override.
            last =
                Some((entry.overriders.clone(), moves_result || (abi == Abi::Microsoft && entry.is_extra)));
        }
        let Some((overriders, needs_entry)) = last else { continue };
        if needs_entry && (abi == Abi::Microsoft || table.offset == 0) {
            append(table, &overriders, true);
        }
        is_in_primary |= table.offset == 0;
        first_overridden.get_or_insert(overriders);
    }
    match first_overridden {
        // The Itanium ABI lets a pointer to the class reach each of its methods with no adjustment.
        Some(overriders) if abi == Abi::Itanium && !is_in_primary => {
            append(&mut tables[0], &overriders, false)
        }
        Some(_) => {}
        None => {
            ensure!(
                !method.must_override,
                "`{member}` is marked `override`, but no base has such a virtual method"
            );
            append(&mut tables[0], std::slice::from_ref(member), false);
        }
    }
    Ok(())
}

impl Class {
    /// Where to find a member: the offset of a table pointer, and the index of an entry that returns what the
    /// member does. For an Itanium destructor it is the entry that deletes.
    pub fn entry_of(&self, member: &Member) -> Option<(u64, usize)> {
        let suits = |(_, entry): &(usize, &Entry)| {
            entry.overriders.contains(member) && member.method.result_adjustment(&entry.declared) == Ok(0)
        };
        self.tables()
            .iter()
            .find_map(|table| Some((table.offset, table.named(member.method.name()).rfind(suits)?.0)))
    }

    /// Where `this` points when a compiler's own function for the member starts.
    ///
    /// Microsoft's methods expect the first base that declares them, and not their own class.
    pub fn expected_this(&self, member: &Member) -> u64 {
        let has_member = |table: &&Table| {
            table.named(member.method.name()).any(|(_, entry)| entry.overriders.contains(member))
        };
        let is_own = self.abi() == Abi::Itanium || member.method.is_destructor();
        self.tables().iter().find(has_member).filter(|_| !is_own).map_or(member.offset, |table| table.offset)
    }

    /// Its virtual destructor.
    pub fn destructor(&self) -> Option<Member> {
        self.methods().iter().find(|method| method.is_destructor()).map(|method| self.own_member(method))
    }

    /// One of [`Self::methods`], in an object of this class.
    #[doc(hidden)]
    pub fn own_member(&self, method: &Arc<Method>) -> Member {
        Member { class: self.0.name.clone(), offset: 0, method: method.clone() }
    }
}
