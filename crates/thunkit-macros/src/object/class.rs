//! What one class becomes: a type to call it through, and a trait to implement it by.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Path};

use super::Outlined;
use super::syntax::{Class, Method};

fn trait_of(class: &Ident) -> Ident {
    format_ident!("{}Impl", class.unraw(), span = class.span())
}

pub fn expand(class: &Class, root: &Path) -> TokenStream {
    let Class { marks, visibility, ident, bases, fields, virtuals, .. } = class;
    let (attributes, types) = (&marks.others, fields.iter().map(|field| &field.ty));
    let outlined = Outlined {
        root,
        ident,
        bases,
        fields: types.map(|ty| quote!(#root::object::private::Extent::of::<#ty>())).collect(),
        marks,
        has_virtuals: !virtuals.is_empty(),
        has_destructor: virtuals.iter().any(Option::is_none),
    };
    let (outline, builder) = (outlined.outline(), outlined.builder(quote!(__outline), class.is_struct));
    let described_fields = fields.iter().map(|field| {
        let (name, ty) = (field.marks.name_of(&field.ident), &field.ty);
        quote!(.field(#name, <#ty as #root::ReprC>::c_type()))
    });
    let described_methods = virtuals
        .iter()
        .map(|method| method.as_ref().map_or(quote!(.virtual_destructor()), |it| it.describe(root)));
    let accessors = fields.iter().zip(bases.len()..).map(|(field, index)| {
        let (ident, ty, attributes) = (&field.ident, &field.ty, &field.marks.others);
        quote! {
            #(#attributes)*
            #[inline]
            #visibility fn #ident(&self) -> &::core::cell::Cell<#ty> {
                unsafe { #root::object::private::field(self, #index) }
            }
        }
    });
    let callers = methods(class).map(|(index, method)| method.caller(root, visibility, index));
    let first_base = bases.first().map(|base| {
        quote! {
            impl ::core::ops::Deref for #ident {
                type Target = #base;

                #[inline]
                fn deref(&self) -> &#base {
                    let offset = <Self as #root::object::Interface>::OUTLINE.offsets[0] as usize;
                    unsafe { &*::core::ptr::from_ref(self).byte_add(offset).cast() }
                }
            }
        }
    });
    let implementing = implementing(class, root);
    quote! {
        #(#attributes)*
        #[repr(C)]
        #visibility struct #ident(#root::object::private::Opaque);

        unsafe impl #root::object::Interface for #ident {
            const OUTLINE: &'static #root::object::private::Outline = #outline;

            fn class() -> &'static #root::object::Class {
                #[allow(unused_imports)]
                use #root::object::private::{IsClass as _, IsNoClass as _};
                static CLASS: ::std::sync::OnceLock<#root::object::Class> = ::std::sync::OnceLock::new();
                let __outline = <Self as #root::object::Interface>::OUTLINE;
                CLASS.get_or_init(|| __outline.build(#builder #(#described_fields)* #(#described_methods)*))
            }
        }

        #[allow(dead_code, missing_docs, non_snake_case, clippy::too_many_arguments, clippy::not_unsafe_ptr_arg_deref)]
        impl #ident {
            #(#accessors)*
            #(#callers)*
        }

        #first_base
        #implementing
    }
}

/// Each method with its index in the class's description.
fn methods(class: &Class) -> impl Iterator<Item = (usize, &Method)> {
    class.virtuals.iter().enumerate().filter_map(|(index, method)| Some((index, method.as_ref()?)))
}

/// The trait, and the shims that call it.
fn implementing(class: &Class, root: &Path) -> TokenStream {
    let Class { visibility, ident, bases, fields, .. } = class;
    let (own_trait, private) = (trait_of(ident), quote!(#root::object::private));
    // `Owned` trusts the methods of `IUnknown`, so they are always thunkit's.
    let own = || methods(class).filter(|(_, method)| !method.is_override && !class.marks.is_unknown());
    let (declared, shims) = (
        own().map(|(_, it)| it.in_trait(root)),
        own().map(|(index, it)| it.shim(root, ident, &own_trait, index)),
    );
    // A class with no methods to implement needs no `impl`.
    let bound = own().next().map(|_| quote!(+ #own_trait));
    let base_indexes: Vec<_> = (0..bases.len()).collect();
    let first_values = fields.iter().zip(bases.len()..).map(|(field, index)| {
        let (ty, value) = (&field.ty, field.first_value.as_ref());
        let value = value.map_or(quote!(::core::default::Default::default()), |value| quote!(#value));
        // In a function of its own, the expression cannot be unsafe unawares, or return with the field unset.
        quote! {{
            fn __first() -> #ty { #value }
            let __value = __first();
            unsafe { __at(#index).cast::<#ty>().write(__value) };
        }}
    });
    let about = format!("The virtual methods of [`{ident}`], for a Rust type to implement.");
    let declaration = bound.as_ref().map(|_| {
        quote! {
            #[doc = #about]
            #[allow(dead_code, missing_docs, non_snake_case, clippy::too_many_arguments)]
            #visibility trait #own_trait: #root::object::Implementation {
                #(#declared)*
            }
        }
    });
    quote! {
        #declaration

        #[allow(private_bounds, non_snake_case, improper_ctypes_definitions, clippy::too_many_arguments)]
        unsafe impl<__T: #root::object::Implementation #bound> #private::ImplementedBy<__T> for #ident
        where
            #(#bases: #private::ImplementedBy<__T>,)*
        {
            fn shims<__P: #private::Place>(__shims: &mut #private::Shims) {
                #(<#bases as #private::ImplementedBy<__T>>::shims::<#private::Within<__P, Self, #base_indexes>>(__shims);)*
                #(#shims)*
            }

            unsafe fn initialise(__this: *mut ::core::ffi::c_void) {
                let __offsets = <Self as #root::object::Interface>::OUTLINE.offsets;
                let __at = |index: usize| __this.wrapping_byte_add(__offsets[index] as usize);
                #(unsafe { <#bases as #private::ImplementedBy<__T>>::initialise(__at(#base_indexes)) };)*
                #(#first_values)*
            }
        }
    }
}
