//! What one method becomes. Rust calls it, and is called for it, as a function of the portable form.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, Path, Type, Visibility};

use super::syntax::{Method, Passed};
use crate::hidden;

impl Passed {
    fn describe(&self, root: &Path) -> TokenStream {
        let ty = &self.ty;
        if self.is_class {
            quote!(#root::object::private::class_type::<#ty>())
        } else {
            quote!(#root::object::private::type_of::<#ty>())
        }
    }

    /// Its type, or what `wrap` makes of a class.
    fn or_class(&self, wrap: impl FnOnce(&Type) -> TokenStream) -> TokenStream {
        let ty = &self.ty;
        if self.is_class { wrap(ty) } else { quote!(#ty) }
    }
}

/// The parts of a Rust signature that a class as the result changes.
struct Returning {
    lifetime: Option<TokenStream>,
    parameter: Option<TokenStream>,
    argument: Option<TokenStream>,
    ty: TokenStream,
}

impl Method {
    fn returning(&self, root: &Path, name: &Ident) -> Returning {
        let class = self.result.is_class.then_some(&self.result.ty);
        Returning {
            lifetime: class.map(|_| quote!('result,)),
            parameter: class.map(|ty| quote!(#name: #root::object::Out<'result, #ty>,)),
            argument: class.map(|_| quote!(#name,)),
            ty: self.result.or_class(|ty| quote!(#root::object::InPlace<'result, #ty>)),
        }
    }

    /// A name that a default body can use.
    fn visible(&self, name: &str) -> Ident {
        Ident::new(name, self.ident.span())
    }

    fn portable_types(&self) -> impl Iterator<Item = TokenStream> {
        self.parameters.iter().map(|(_, passed)| passed.or_class(|ty| quote!(*mut #ty)))
    }

    /// The call on a `ClassBuilder`.
    pub fn describe(&self, root: &Path) -> TokenStream {
        let (name, result) = (self.marks.name_of(&self.ident), self.result.describe(root));
        let parameters = self.parameters.iter().map(|(_, passed)| passed.describe(root));
        let returned = match &self.result.ty {
            Type::Ptr(syn::TypePtr { elem, .. }) => {
                quote!((&#root::object::private::Pointee::<#elem>::NEW).outline())
            }
            _ => quote!(::core::option::Option::None),
        };
        let marks = [
            (self.is_const, quote!(.constant())),
            (self.is_override, quote!(.overriding())),
            (self.body.is_none() && !self.is_override, quote!(.pure())),
        ];
        let marks = marks.into_iter().filter_map(|(has, call)| has.then_some(call));
        quote!(.method(#root::object::private::method(#name, #result, ::std::vec![#(#parameters),*], #returned) #(#marks)*))
    }

    /// The function that makes the virtual call.
    pub fn caller(&self, root: &Path, visibility: &Visibility, index: usize) -> TokenStream {
        let Self { ident, unsafety, .. } = self;
        let Returning { lifetime, parameter, argument, ty } = self.returning(root, &self.visible("result"));
        let (attributes, private) = (&self.marks.others, quote!(#root::object::private));
        let parameters = self.parameters.iter().map(|(name, passed)| {
            let ty = passed.or_class(|ty| quote!(#root::object::InPlace<'_, #ty>));
            quote!(#name: #ty)
        });
        let held = self.parameters.iter().filter(|(_, passed)| passed.is_class).map(|(name, _)| name);
        let arguments = self
            .parameters
            .iter()
            .map(|(name, it)| if it.is_class { quote!(#name.address()) } else { quote!(#name) });
        let types = self.portable_types();
        let [function, this] = ["function", "this"].map(hidden);
        quote! {
            #(#attributes)*
            #[inline]
            #visibility #unsafety fn #ident<#lifetime>(&self, #parameter #(#parameters),*) -> #ty {
                static __SITE: #private::Site = #private::Site::NEW;
                let (#function, #this) = unsafe { __SITE.resolve(self, #index) };
                #(let #held = #private::CallerArgument::new(#held, <Self as #root::object::Interface>::OUTLINE.abi);)*
                unsafe {
                    let #function: unsafe extern "C-unwind" fn(_: *mut ::core::ffi::c_void, #parameter #(#types),*) -> #ty =
                        #private::function(#function);
                    #function(#this, #argument #(#arguments),*)
                }
            }
        }
    }

    /// The item of the trait.
    pub fn in_trait(&self, root: &Path) -> TokenStream {
        let (Self { ident, unsafety, .. }, this) = (self, self.visible("this"));
        let Returning { lifetime, parameter, ty, .. } = self.returning(root, &self.visible("result"));
        let parameters = self.parameters.iter().map(|(name, passed)| {
            let ty = passed.or_class(|ty| quote!(&#ty));
            quote!(#name: #ty)
        });
        let (attributes, body) =
            (&self.marks.others, self.body.as_ref().map_or(quote!(;), |body| quote!(#body)));
        quote! {
            #(#attributes)*
            #[allow(unused_variables)]
            #unsafety fn #ident<#lifetime>(#this: &#root::object::This<Self>, #parameter #(#parameters),*) -> #ty #body
        }
    }

    /// Statements that define the function for the table at `__P`, and add it to `__shims`.
    pub fn shim(&self, root: &Path, class: &Ident, own_trait: &Ident, index: usize) -> TokenStream {
        let (ident, private) = (&self.ident, quote!(#root::object::private));
        let Returning { lifetime, parameter, argument, ty } =
            self.returning(root, &format_ident!("__result"));
        let names: Vec<_> = (0..self.parameters.len()).map(|index| format_ident!("__{index}")).collect();
        let named = || names.iter().zip(self.parameters.iter().map(|(_, passed)| passed.is_class));
        let (held, types) = (named().filter(|it| it.1).map(|it| it.0), self.portable_types());
        let arguments =
            named().map(|(name, is_class)| if is_class { quote!(#name.get()) } else { quote!(#name) });
        let mut call = quote!(<__T as #own_trait>::#ident(__this, #argument #(#arguments),*));
        if self.result.is_class {
            call = quote!(#private::filled(__result, |__result| #call));
        }
        quote! {{
            unsafe extern "C-unwind" fn __shim<#lifetime __T: #own_trait, __P: #private::Place>(
                __this: *mut ::core::ffi::c_void, #parameter #(#names: #types),*
            ) -> #ty {
                #private::stop_panics(move || unsafe {
                    let __this = #root::object::This::<__T>::from_base::<__P>(__this);
                    #(let #held = #private::CalleeArgument::new(#held, <#class as #root::object::Interface>::OUTLINE.abi);)*
                    #call
                })
            }
            let __class = <Self as #root::object::Interface>::class();
            __shims.push((__P::OFFSET, __class, #index, __shim::<__T, __P> as *const ::core::ffi::c_void));
        }}
    }
}
