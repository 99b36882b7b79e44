//! `#[implement]`: a class that has the given bases, and a Rust value as its only field.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{DeriveInput, Error, Result};

use super::Outlined;
use super::syntax::{self, Marks};

pub fn implement(options: TokenStream, mut item: DeriveInput) -> Result<TokenStream> {
    let bases = (|input: ParseStream<'_>| syntax::bases(input, &item.ident)).parse2(options)?;
    if bases.is_empty() {
        return Err(Error::new(item.ident.span(), "name the bases, as in `#[implement(Shape, Named)]`"));
    }
    if !item.generics.params.is_empty() {
        return Err(Error::new_spanned(
            item.generics,
            "a C++ class has one name and one set of tables, so it cannot be generic",
        ));
    }
    let marks = Marks::new(std::mem::take(&mut item.attrs), &["name", "mangled"])?;
    item.attrs.clone_from(&marks.others);
    let (root, ident) = (&syn::parse_quote!(::thunkit), &item.ident);
    let private = quote!(::thunkit::object::private);
    let fields = vec![quote!(#private::Extent::of::<#ident>())];
    let outlined = Outlined {
        root,
        ident,
        bases: &bases,
        fields,
        marks: &marks,
        has_virtuals: false,
        has_destructor: false,
    };
    let (outline, builder) = (outlined.outline(), outlined.builder(quote!(__outline), false));
    let (count, indexes) = (bases.len(), (0..bases.len()).collect::<Vec<_>>());
    Ok(quote! {
        #item

        unsafe impl ::thunkit::object::Implementation for #ident {
            const OUTLINE: &'static #private::Outline = #outline;
            const VALUE_OFFSET: usize = <Self as ::thunkit::object::Implementation>::OUTLINE.offsets[#count] as usize;

            fn definition() -> ::core::result::Result<&'static ::thunkit::object::Definition, ::thunkit::Error> {
                static MADE: ::std::sync::OnceLock<::thunkit::object::Definition> = ::std::sync::OnceLock::new();
                let describe = |__outline: &#private::Outline| {
                    let mut __shims = #private::Shims::new();
                    #(<#bases as #private::ImplementedBy<Self>>::shims::<#private::Direct<Self, #indexes>>(&mut __shims);)*
                    (#builder, __shims)
                };
                unsafe { #private::define::<Self>(&MADE, describe) }
            }

            unsafe fn initialise(object: *mut ::core::ffi::c_void) {
                #(unsafe {
                    let offset = <#private::Direct<Self, #indexes> as #private::Place>::OFFSET;
                    <#bases as #private::ImplementedBy<Self>>::initialise(object.byte_add(offset));
                })*
            }
        }
    })
}
