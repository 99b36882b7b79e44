//! Finds bases, fields and methods by name.

use super::{Base, Class, Member};
use crate::types::{Field, TypeError, ensure, nearest};

pub(super) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn missing(what: String, name: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> TypeError {
    let hint = nearest(name, candidates).map(|near| format!("; did you mean `{}`?", near.as_ref()));
    TypeError(format!("{what} `{name}`{}", hint.unwrap_or_default()))
}

fn listed(members: &[Member]) -> String {
    members.iter().map(|member| format!("`{member}`")).collect::<Vec<_>>().join(", ")
}

impl Class {
    /// Whether this is its name, with or without the outer namespaces.
    pub fn is_named(&self, name: &str) -> bool {
        self.name().strip_suffix(name).is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
    }

    /// The class itself or a base, direct or not. A path such as `Left/Node` picks one that occurs twice.
    pub fn base(&self, path: &str) -> Result<Base, TypeError> {
        path.split('/').map(str::trim).try_fold(Base { class: self.clone(), offset: 0 }, |outer, name| {
            let (parts, within) = (outer.class.parts(), outer.class.name());
            let mut found = parts.iter().filter(|part| part.class.is_named(name));
            let names = parts.iter().map(|part| part.class.name());
            let part = found.next().ok_or_else(|| missing(format!("`{within}` has no base"), name, names))?;
            ensure!(
                found.next().is_none(),
                "`{within}` has more than one `{name}`; say which, as in `Between/{name}`"
            );
            Ok(Base { class: part.class.clone(), offset: outer.offset + part.offset })
        })
    }

    /// Splits `Base::rest`.
    fn qualified<'a>(&self, text: &'a str) -> Result<(Base, &'a str), TypeError> {
        match text.split('(').next().and_then(|head| head.rfind("::")) {
            Some(at) => Ok((self.base(&text[..at])?, text[at + 2..].trim())),
            None => Ok((Base { class: self.clone(), offset: 0 }, text.trim())),
        }
    }

    /// The fields with this name that no other hides.
    fn visible_fields(&self, name: &str, offset: u64) -> Vec<Field> {
        match self.fields().iter().find(|field| field.name.as_deref() == Some(name)) {
            Some(field) => vec![Field { offset: offset + field.offset, ..field.clone() }],
            None => {
                self.bases().iter().flat_map(|it| it.class.visible_fields(name, offset + it.offset)).collect()
            }
        }
    }

    /// A field such as `count` or `Base::count`, with its offset in this class.
    pub fn field(&self, name: &str) -> Result<Field, TypeError> {
        let (Base { class, offset }, name) = self.qualified(name)?;
        let mut found = class.visible_fields(name, offset);
        ensure!(
            found.len() < 2,
            "several bases of `{}` have a field `{name}`; write `Base::{name}`",
            class.name()
        );
        let names =
            || class.ty().record().into_iter().flat_map(|it| it.fields()).flat_map(|it| it.name.clone());
        found.pop().ok_or_else(|| missing(format!("`{}` has no field", class.name()), name, names()))
    }

    /// The virtual methods that a name such as `area`, `Base::area` or `scale(int, double) const` stands for.
    /// There are several if several bases declare it and nothing overrides them all.
    pub fn members(&self, name: &str) -> Result<Vec<Member>, TypeError> {
        let (Base { class, offset }, name) = self.qualified(name)?;
        let (wanted, mut overloads) = (squeezed(name), Vec::new());
        // The name of `operator()` has a bracket of its own.
        for end in wanted.match_indices('(').take(2).map(|(at, _)| at).chain([wanted.len()]) {
            for (_, entry) in class.tables().iter().flat_map(|table| table.named(&wanted[..end])) {
                let member = entry.overriders[0].moved(offset);
                if !member.method.is_destructor() && !overloads.contains(&member) {
                    overloads.push(member);
                }
            }
        }
        if overloads.is_empty() {
            let all = class.tables().iter().flat_map(|table| &table.entries).map(|entry| &entry.declared);
            let names = all.filter(|method| !method.is_destructor()).map(|method| method.name());
            return Err(missing(format!("`{}` has no virtual method", class.name()), name, names));
        }
        let is_meant =
            |it: &&Member| [it.method.name(), &it.method.to_string()].map(squeezed).contains(&wanted);
        let meant: Vec<_> = overloads.iter().filter(is_meant).cloned().collect();
        ensure!(
            !meant.is_empty() && meant.iter().all(|member| member.method.matches(&meant[0].method)),
            "`{name}` does not pick one of {}",
            listed(&overloads)
        );
        Ok(meant)
    }

    /// The same, where there must be only one.
    pub fn member(&self, name: &str) -> Result<Member, TypeError> {
        let mut members = self.members(name)?;
        ensure!(members.len() == 1, "`{name}` could be any of {}; name the base", listed(&members));
        Ok(members.remove(0))
    }
}
