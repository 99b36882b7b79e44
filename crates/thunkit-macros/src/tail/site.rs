//! One call of another function or of a pointer, as a closure that takes the driver.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprPath, Ident, Lifetime, Result};

use super::variables::Variables;
use crate::hidden;

/// That of the loop which calls of the function itself continue.
pub fn label() -> Lifetime {
    Lifetime::new("'again", Span::mixed_site())
}

/// The names of a method's step, and of the method that borrows its receiver as the step needs it.
pub fn method_names(name: &Ident) -> [Ident; 2] {
    [format_ident!("__tail_step_{name}"), format_ident!("__tail_receiver_{name}")]
}

/// The step of the function at a path.
pub fn step(function: &ExprPath) -> TokenStream {
    let (mut function, span) = (function.clone(), function.span());
    let mut owners = function.path.segments.iter().rev().skip(1);
    let is_method = function.qself.is_some()
        || owners.next().is_some_and(|owner| owner.ident.to_string().starts_with(char::is_uppercase));
    let Some(last) = function.path.segments.last_mut() else { return quote!(#function) };
    if is_method {
        [last.ident, _] = method_names(&last.ident);
        return quote!(#function);
    }
    let generics = std::mem::take(&mut last.arguments);
    quote_spanned!(span=> #function::step #generics)
}

/// An expression that works out the callee and the arguments, and gives the closure.
pub fn pending(call: &Expr, variables: &Variables) -> Result<TokenStream> {
    let (callee, driver) = (hidden("callee"), hidden("driver"));
    let is_pointer = |path: &ExprPath| {
        let last = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        (path.path.get_ident().is_some() && variables.names.contains_key(&last))
            || !last.contains(char::is_lowercase)
    };
    let (first, function, arguments, is_late) = match call {
        Expr::Group(inner) => return pending(&inner.expr, variables),
        Expr::Call(call) => match &*call.func {
            Expr::Path(path) if !is_pointer(path) => (quote!(()), step(path), &call.args, false),
            Expr::Paren(pointer) => (pointer.expr.to_token_stream(), quote!(#callee), &call.args, false),
            pointer => (quote!(#pointer), quote!(#callee), &call.args, false),
        },
        Expr::MethodCall(call) => {
            let (receiver, generics, [step, borrow]) =
                (&call.receiver, &call.turbofish, method_names(&call.method));
            (
                quote!(#receiver.#borrow()),
                quote!(#callee.#step #generics),
                &call.args,
                variables.is_steady(receiver),
            )
        }
        _ => return Err(Error::new_spanned(call, "this must be a call, as in `tail!(next(state, count))`")),
    };
    let with_callee = |then| quote!(match #first { #callee => #then });
    let evaluated = variables.evaluate(arguments.iter(), |names| {
        let made = quote_spanned!(call.span()=> #function(#driver, #(::thunkit::private::argument(#names)),*));
        let closure = quote!(::thunkit::private::pending(#driver, #[inline(always)] move |#driver| { let _ = &#callee; #made }));
        if is_late { with_callee(closure) } else { closure }
    });
    Ok(if is_late { evaluated } else { with_callee(evaluated) })
}
