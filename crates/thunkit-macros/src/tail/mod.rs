//! `#[tail_calls]`, and the macros for pointers. `thunkit::tail::driver` says how the expansion runs.

mod body;
mod site;
mod variables;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, FnArg, Ident, ItemFn, Lifetime, Pat, Result, ReturnType, Type, parse_quote};

use crate::hidden;
use body::{Body, Kind};

fn chain() -> Lifetime {
    Lifetime::new("'__chain", Span::call_site())
}

fn mentions(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), word),
        token => token.to_string() == word,
    })
}

/// Gives each elided lifetime a name, and remembers the last lifetime that it saw.
struct Unelide(Lifetime, Option<Lifetime>);

impl VisitMut for Unelide {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| self.0.clone());
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.0.clone();
        }
        self.1 = Some(lifetime.clone());
    }

    // These have elided lifetimes of their own.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}
}

/// The lifetime that a result's elided ones stand for is named, since a step has more to choose from.
/// `owner` is the receiver's, if it has one.
fn name_lifetimes(parameters: &mut [Type], result: &mut Type, owner: Option<Lifetime>) -> Option<Lifetime> {
    let (fresh, before) =
        (Lifetime::new("'__result", Span::call_site()), result.to_token_stream().to_string());
    let mut probe = result.clone();
    Unelide(fresh.clone(), None).visit_type_mut(&mut probe);
    if probe.to_token_stream().to_string() == before {
        return None;
    }
    let mut unelide = Unelide(fresh.clone(), None);
    if owner.is_none() {
        parameters.iter_mut().for_each(|ty| unelide.visit_type_mut(ty));
    }
    let lifetime = owner.or(unelide.1).unwrap_or(fresh.clone());
    Unelide(lifetime.clone(), None).visit_type_mut(result);
    (lifetime == fresh).then_some(fresh)
}

fn result_of(output: &ReturnType) -> Type {
    if let ReturnType::Type(_, ty) = output { (**ty).clone() } else { parse_quote!(()) }
}

/// The signature of a function's step, whose parameters have these names.
fn step_signature(
    signature: &syn::Signature,
    name: Ident,
    names: &[Ident],
    is_method: bool,
) -> (syn::Signature, Type) {
    let (mut step, chain, driver) = (signature.clone(), chain(), hidden("driver"));
    let mut types: Vec<_> = typed(signature).map(|parameter| (*parameter.ty).clone()).collect();
    let (mut result, mut receiver, mut owner) =
        (result_of(&signature.output), signature.receiver().cloned(), None);
    if let Some(syn::ReceiverKind::Reference(_, lifetime, _)) =
        receiver.as_mut().map(|receiver| &mut receiver.kind)
    {
        let lifetime = lifetime.get_or_insert_with(|| {
            step.generics.params.insert(0, parse_quote!('__self));
            parse_quote!('__self)
        });
        step.generics.make_where_clause().predicates.push(parse_quote!(#lifetime: #chain));
        owner = Some(lifetime.clone());
    }
    if is_method {
        step.generics.make_where_clause().predicates.push(parse_quote!(Self: #chain));
    }
    for lifetime in name_lifetimes(&mut types, &mut result, owner).into_iter().chain([chain.clone()]) {
        step.generics.params.insert(0, parse_quote!(#lifetime));
    }
    let receiver = receiver.into_iter();
    step.ident = name;
    step.inputs = parse_quote! {
        #(#receiver,)* #driver: ::thunkit::private::Handle<'_, #chain, #result>, #(#names: ::thunkit::private::Argument<#chain, #types>),*
    };
    step.output = parse_quote!(-> ::thunkit::private::Outcome<#result>);
    (step, result)
}

/// Its generic types and constants.
fn generic_names(signature: &syn::Signature) -> impl Iterator<Item = &Ident> {
    signature.generics.params.iter().filter_map(|parameter| match parameter {
        syn::GenericParam::Type(syn::TypeParam { ident, .. })
        | syn::GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
        syn::GenericParam::Lifetime(_) => None,
    })
}

fn typed(signature: &syn::Signature) -> impl Iterator<Item = &syn::PatType> {
    signature
        .inputs
        .iter()
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
}

pub fn tail_calls(mut function: ItemFn) -> Result<TokenStream> {
    let (name, has_receiver) = (function.sig.ident.clone(), function.sig.receiver().is_some());
    let is_method = has_receiver || mentions(function.to_token_stream(), "Self");
    let kind = if has_receiver {
        Kind::Method
    } else if is_method {
        Kind::Associated
    } else {
        Kind::Free
    };
    let Body { sites, calls_itself, errors, .. } =
        Body::rewrite(&name, kind, &mut function.sig, &mut function.block);
    if let Some(error) = errors.into_iter().reduce(|mut all, error| {
        all.combine(error);
        all
    }) {
        return Err(error);
    }
    let ItemFn { attrs, vis, sig: mut signature, block, .. } = function;
    let is_plain = signature.asyncness.is_none()
        && signature.constness.is_none()
        && signature.abi.is_none()
        && !mentions(signature.output.to_token_stream(), "impl")
        && !matches!(result_of(&signature.output), Type::Never(_));
    if sites > 0 && !is_plain {
        return Err(Error::new_spanned(
            &signature,
            "a function that is `async`, `const` or `extern`, or returns `!` or `impl Trait`, can only call itself",
        ));
    }

    let patterns: Vec<_> = typed(&signature).map(|parameter| parameter.pat.clone()).collect();
    let mut names = Vec::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(parameter) = input {
            let name = if let Pat::Ident(plain) = &*parameter.pat {
                plain.ident.clone()
            } else {
                hidden(&format!("argument{index}"))
            };
            *parameter.pat = parse_quote!(#name);
            names.push(name);
        }
    }
    // Each parameter is moved into the body, so that it is dropped there, and in the usual order.
    let (arguments, label, statements) = (hidden("arguments"), site::label(), &block.stmts);
    let moved: Vec<_> = (0..names.len()).map(|index| hidden(&format!("moved{index}"))).collect();
    let bind = quote!(let (#(#moved,)*) = #arguments; #(#[allow(unused_mut)] let mut #moved = #moved; let #patterns = #moved;)*);
    let body = match calls_itself {
        true => quote!(#label: loop { #bind return { #(#statements)* }; }),
        false => quote!(#bind #(#statements)*),
    };
    let lints = quote!(#[allow(unreachable_code, unused_braces, clippy::diverging_sub_expression, clippy::redundant_locals)]);
    let inherited: Vec<_> = attrs
        .iter()
        .filter(|it| ["cfg", "allow", "inline"].iter().any(|name| it.path().is_ident(name)))
        .collect();

    let [method_step, borrow] = site::method_names(&name);
    let (step, result) = step_signature(
        &signature,
        if is_method { method_step.clone() } else { parse_quote!(step) },
        &names,
        is_method,
    );
    let generics = generic_names(&signature);
    let (generics, driver, next) = (quote!(::<#(#generics),*>), hidden("driver"), hidden("next"));
    let guarded = |call: TokenStream| {
        if let syn::Safety::Unsafe(_) = signature.safety { quote!(unsafe { #call }) } else { call }
    };
    let (own_body, step_body) = if sites == 0 {
        let call = guarded(quote!(#name #generics(#(#names.0),*)));
        (
            quote!(#[allow(unused_mut)] let mut #arguments = (#(#names,)*); #body),
            quote!(let _ = #driver; ::core::option::Option::Some(#call)),
        )
    } else {
        let callee = match kind {
            Kind::Method => quote!(self.#method_step),
            Kind::Associated => quote!(Self::#method_step),
            Kind::Free => quote!(#name::step),
        };
        let call = guarded(quote!(#callee #generics(#driver, #(::thunkit::private::argument(#names)),*)));
        let all = (0..sites)
            .fold(quote!(::thunkit::private::NoSite), |later, _| quote!(::thunkit::private::Site<_, #later>));
        let (outcome, typed) = (hidden("outcome"), hidden("typed"));
        let captures_self = has_receiver.then(|| quote!(let _ = &self;));
        let step_body = quote! {
            let mut #next: ::core::option::Option<#all> = ::core::option::Option::None;
            #[allow(unused_mut)]
            let mut #arguments = (#(#names.0,)*);
            let #outcome = {
                let (#next, #driver) = (&mut #next, &*#driver);
                ::thunkit::private::run(async move {
                    if let ::core::option::Option::Some(#typed) = ::core::option::Option::<#result>::None {
                        return #typed;
                    }
                    #captures_self
                    #body
                })
            };
            match #next {
                ::core::option::Option::Some(#next) => ::thunkit::private::Next::go(#next, #driver),
                ::core::option::Option::None => #outcome,
            }
        };
        (quote!(::thunkit::private::drive(move |#driver| #call)), step_body)
    };
    let step = quote!(#[doc(hidden)] #(#inherited)* #lints #[allow(dead_code, clippy::too_many_arguments)] #vis #step { #step_body });
    let configured: Vec<_> = attrs.iter().filter(|it| it.path().is_ident("cfg")).collect();
    let companions = match signature.receiver() {
        _ if !is_plain || (is_method && sites == 0) => quote!(),
        Some(receiver) => {
            let ty = match &receiver.kind {
                syn::ReceiverKind::Reference(_, _, mutability) => quote!(&#mutability Self),
                syn::ReceiverKind::Typed(_, ty) => quote!(#ty),
                _ => quote!(Self),
            };
            quote!(#step #[doc(hidden)] #(#configured)* #[inline(always)] #[allow(dead_code, clippy::needless_arbitrary_self_type)] #vis fn #borrow(self: #ty) -> #ty { self })
        }
        None if is_method => step,
        None => quote! {
            #[doc(hidden)] #(#configured)* #[allow(non_camel_case_types, dead_code)] #vis struct #name {}
            #(#configured)* impl #name { #step }
        },
    };
    // A function that is only ever tail-called looks unused.
    Ok(quote!(#(#attrs)* #lints #[allow(dead_code, unused_mut)] #vis #signature { #own_body } #companions))
}

pub fn pointer_type(function: syn::TypeFnPtr) -> TokenStream {
    let (chain, mut result) = (chain(), result_of(&function.output));
    let mut types: Vec<_> = function.inputs.iter().map(|input| input.ty.clone()).collect();
    let named = name_lifetimes(&mut types, &mut result, None).into_iter();
    let (own, safety) = (function.lifetimes.iter().flat_map(|bound| &bound.lifetimes), &function.unsafety);
    quote! {
        for<#chain, #(#named,)* #(#own),*> #safety fn(::thunkit::private::Handle<'_, #chain, #result>, #(::thunkit::private::Argument<#chain, #types>),*)
            -> ::thunkit::private::Outcome<#result>
    }
}

pub fn pointer(function: syn::ExprPath) -> TokenStream {
    site::step(&function)
}

pub fn call(call: Expr) -> Result<TokenStream> {
    let Expr::Call(syn::ExprCall { func, args, .. }) = call else {
        return Err(Error::new_spanned(
            call,
            "this must be a call of a pointer, as in `call!(first(state, 0))`",
        ));
    };
    let (callee, driver, values) = (hidden("callee"), hidden("driver"), args.iter());
    let names: Vec<_> = (0..args.len()).map(|index| hidden(&format!("argument{index}"))).collect();
    let func = if let Expr::Paren(inner) = *func { inner.expr } else { func };
    Ok(quote!(match (#func, #(#values,)*) {
        (#callee, #(#names,)*) => ::thunkit::private::drive(move |#driver| #callee(#driver, #(::thunkit::private::argument(#names)),*)),
    }))
}
