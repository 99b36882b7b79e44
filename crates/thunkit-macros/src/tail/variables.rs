//! A function's variables, and the order in which a tail call works out its arguments.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, FnArg, Ident, Item, Pat, PatIdent, Signature, Type};

use crate::hidden;

pub struct Variables {
    /// Names that patterns bind, and how often.
    pub names: HashMap<String, usize>,
    /// Names of the functions that the body defines, and those that it imports.
    items: Vec<Ident>,
    /// Parameters that are references, and always the same ones.
    steady: Vec<String>,
}

impl VisitMut for Variables {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        *self.names.entry(pattern.ident.to_string()).or_default() += 1;
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Fn(function) => self.items.push(function.sig.ident.clone()),
            Item::Use(import) => self.visit_item_use_mut(import),
            _ => {}
        }
    }

    fn visit_use_name_mut(&mut self, import: &mut syn::UseName) {
        self.items.push(import.ident.clone());
    }

    fn visit_use_rename_mut(&mut self, import: &mut syn::UseRename) {
        self.items.push(import.rename.clone());
    }
}

impl Variables {
    pub fn of(signature: &mut Signature, block: &mut Block) -> Self {
        let mut variables = Self { names: HashMap::new(), items: Vec::new(), steady: Vec::new() };
        variables.visit_signature_mut(signature);
        variables.visit_block_mut(block);
        let steady = signature.inputs.iter().filter_map(|input| match input {
            FnArg::Receiver(receiver) => {
                matches!(receiver.kind, syn::ReceiverKind::Reference(..)).then(|| "self".into())
            }
            FnArg::Typed(parameter) => match (&*parameter.pat, &*parameter.ty) {
                (Pat::Ident(PatIdent { ident, mutability: None, .. }), Type::Reference(_)) => {
                    Some(ident.to_string()).filter(|name| variables.names[name] == 1)
                }
                _ => None,
            },
        });
        Self { steady: steady.collect(), ..variables }
    }

    /// Whether something in the function has this name.
    pub fn hides(&self, name: &Ident) -> bool {
        self.names.contains_key(&name.to_string()) || self.items.contains(name)
    }

    pub fn is_steady(&self, value: &impl ToTokens) -> bool {
        self.steady.contains(&value.to_token_stream().to_string())
    }

    /// An expression that gives each value a name, and is then what `then` makes of those.
    ///
    /// A steady reference is moved last, so that `step(machine, machine.next)` works as an ordinary call does.
    pub fn evaluate<'a>(
        &self,
        values: impl Iterator<Item = &'a Expr>,
        then: impl FnOnce(&[Ident]) -> TokenStream,
    ) -> TokenStream {
        let values: Vec<_> = values.collect();
        let names: Vec<_> = (0..values.len()).map(|index| hidden(&format!("argument{index}"))).collect();
        let (last, first): (Vec<_>, Vec<_>) =
            names.iter().zip(values).partition(|(_, value)| self.is_steady(value));
        let ((ordered, values), then): ((Vec<_>, Vec<_>), _) =
            (first.into_iter().chain(last).unzip(), then(&names));
        quote!(match (#(#values,)*) { (#(#ordered,)*) => #then })
    }
}
