//! C++'s nested scopes, in C's one table of names.
//!
//! A name is kept for good under its whole spelling, such as `::gfx::Shape`. Its short spelling has the meaning
//! that it has where the parser is.

use std::collections::HashSet;

use crate::class::Abi;
use crate::parse::Meaning;
use crate::parse::parser::{Parsed, Parser};
use crate::parse::token::Tok;
use crate::types::Type;

/// What holds where some declarations stand.
#[derive(Clone)]
pub struct Within {
    /// The namespaces and classes around them, as in `gfx::`.
    pub prefix: String,
    pub abi: Option<Abi>,
}

impl Within {
    pub fn inner(&self, name: &str) -> Self {
        Self { prefix: format!("{}{name}::", self.prefix), ..*self }
    }

    /// The prefixes of the scopes that a name such as `a::b` opens here, outermost first.
    pub fn opened_by(&self, name: &str) -> Vec<String> {
        let ends = name.match_indices("::").map(|(at, _)| at).chain([name.len()]);
        ends.map(|end| self.inner(&name[..end]).prefix).collect()
    }
}

/// What becomes of a scope's own names after it, where they hide nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Afterwards {
    /// They stay, since pasted text often lacks its `using namespace`.
    Kept,
    Forgotten,
}

impl<'a> Parser<'a> {
    /// Declares a name.
    pub(in crate::parse) fn show(&mut self, within: &Within, name: &str, meaning: Meaning) {
        let whole = format!("::{}{name}", within.prefix);
        let tails = whole.match_indices("::").map(|(at, _)| &whole[at + 2..]);
        for name in tails.chain([&*whole]) {
            self.scope.meanings.insert(name.into(), meaning.clone());
        }
    }

    /// Declares a type, which may also be written with `struct`.
    pub fn show_type(&mut self, within: &Within, name: &str, ty: &Type) {
        self.show(within, name, Meaning::Typedef(ty.clone()));
        self.scope.meanings.insert(format!("struct {name}").into(), Meaning::Typedef(ty.clone()));
    }

    /// Lets C's parser define a name again, unless this very scope has it.
    pub fn make_room(&mut self, within: &Within, name: &str) {
        if !self.scope.meanings.contains_key(&*format!("::{}{name}", within.prefix)) {
            for tag in ["", "struct ", "union ", "enum "] {
                self.scope.meanings.remove(&*format!("{tag}{name}"));
            }
        }
    }

    /// The identifiers from an index to the end of its scope.
    fn words_from(&self, start: usize) -> HashSet<&'a str> {
        let mut end = start;
        while !matches!(self.kind(end), Tok::End | Tok::Mark(b'}')) {
            end = self.after(end);
        }
        (start..end).filter(|&at| self.kind(at) == Tok::Identifier).map(|at| self.word(at)).collect()
    }

    fn reveal(&mut self, prefix: &str, words: &HashSet<&str>) {
        for &word in words {
            if let Some(meaning) = self.scope.meanings.get(&*format!("::{prefix}{word}")).cloned() {
                self.scope.meanings.insert(word.into(), meaning);
            }
        }
    }

    /// Obeys a `using namespace a` or a `using a::Name`, if one is here.
    pub fn heed_using(&mut self, within: &Within) {
        if self.word(self.at) != "using" {
            return;
        }
        let is_namespace = self.word(self.at + 1) == "namespace";
        let path = self.word(self.at + 1 + usize::from(is_namespace)).trim_start_matches("::");
        if is_namespace {
            let words = self.words_from(self.at);
            self.reveal(&format!("{path}::"), &words);
            self.reveal(&within.inner(path).prefix, &words);
        } else if let (Some((_, name)), Some(meaning)) =
            (path.rsplit_once("::"), self.scope.meanings.get(path))
        {
            self.show(within, name, meaning.clone());
        }
    }

    /// Runs `read` on the scope whose `{` is at `open`. It sees the names that have these prefixes, of which
    /// a later one hides an earlier.
    pub fn scoped<T>(
        &mut self,
        open: usize,
        prefixes: &[String],
        afterwards: Afterwards,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let words = self.words_from(open + 1);
        let short = words.iter().filter(|word| !word.contains("::"));
        let before: Vec<_> = short.map(|&word| (word, self.scope.meanings.get(word).cloned())).collect();
        prefixes.iter().for_each(|prefix| self.reveal(prefix, &words));
        let outcome = self.nested(read);
        for (word, meaning) in before {
            match meaning {
                Some(meaning) => _ = self.scope.meanings.insert(word.into(), meaning),
                None if afterwards == Afterwards::Forgotten => _ = self.scope.meanings.remove(word),
                None => {}
            }
        }
        outcome
    }
}
