//! `classes!` and `#[implement]`.

mod class;
mod implement;
mod method;
mod syntax;

use proc_macro2::TokenStream;
use quote::quote;

pub use implement::implement;
pub use syntax::Classes;

pub fn classes(classes: Classes) -> syn::Result<TokenStream> {
    Ok(classes.classes.iter().map(|class| class::expand(class, &classes.root)).collect())
}

/// What both macros say of a class that has these bases.
struct Outlined<'a> {
    root: &'a syn::Path,
    ident: &'a syn::Ident,
    bases: &'a [syn::Path],
    /// An expression for each field's extent.
    fields: Vec<TokenStream>,
    marks: &'a syntax::Marks,
    has_virtuals: bool,
    has_destructor: bool,
}

impl Outlined<'_> {
    /// An expression for the `&'static Outline`.
    fn outline(&self) -> TokenStream {
        let Self { root, ident, bases, fields, marks, has_virtuals, has_destructor } = self;
        let name = marks.name_of(ident);
        let (count, is_com, is_beyond_c) =
            (bases.len() + fields.len(), marks.guid.is_some(), marks.is_beyond_c);
        let outlines: Vec<_> =
            bases.iter().map(|base| quote!(<#base as #root::object::Interface>::OUTLINE)).collect();
        let abi = match &marks.abi {
            Some(abi) => quote!(#root::object::Abi::#abi),
            None => quote!(__Outline::abi_for(__BASES, #is_com)),
        };
        let guid = match marks.guid {
            Some(number) => quote!(::core::option::Option::Some(#root::object::Guid::from_u128(#number))),
            None => quote!(::core::option::Option::None),
        };
        quote! {{
            use #root::object::private::{Extent as __Extent, Outline as __Outline};
            const __BASES: &[&__Outline] = &[#(#outlines),*];
            const __ABI: #root::object::Abi = #abi;
            const __PLACED: (__Extent, [u64; #count]) =
                __Outline::place(__ABI, #has_virtuals, #is_beyond_c, &[#(#outlines.extent),*], &[#(#fields),*]);
            &__Outline {
                name: #name,
                type_id: ::core::any::TypeId::of::<Self>,
                abi: __ABI,
                guid: #guid,
                extent: __PLACED.0,
                bases: __BASES,
                offsets: &__PLACED.1,
                has_destructor: #has_destructor #(|| #outlines.has_destructor)*,
            }
        }}
    }

    /// An expression for the builder with its bases, given one for the outline.
    fn builder(&self, outline: TokenStream, is_struct: bool) -> TokenStream {
        let (root, bases, mangled) = (self.root, self.bases, self.marks.mangled.iter());
        let beyond_c = self.marks.is_beyond_c.then(|| quote!(.beyond_c()));
        quote! {
            #outline.builder(#is_struct, &[#(<#bases as #root::object::Interface>::class()),*])
                #(.mangled_name(#mangled))* #beyond_c
        }
    }
}
