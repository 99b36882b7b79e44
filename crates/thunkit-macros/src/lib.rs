//! The procedural macros of thunkit. Use them through the `thunkit` crate.

mod object;
mod repr_c;
mod tail;

use proc_macro::TokenStream;

/// A variable that the user's code cannot see.
fn hidden(name: &str) -> syn::Ident {
    syn::Ident::new(name, proc_macro2::Span::mixed_site())
}

fn expand<T: syn::parse::Parse>(
    input: TokenStream,
    rewrite: impl FnOnce(T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    syn::parse(input).and_then(rewrite).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Describes a `#[repr(C)]` struct or union, a `#[repr(transparent)]` struct, or an enum with no fields.
#[proc_macro_derive(ReprC)]
pub fn derive_repr_c(item: TokenStream) -> TokenStream {
    expand(item, repr_c::derive)
}

/// Declares C++ classes, to call them and to implement them. The module `thunkit::object` has the syntax.
#[proc_macro]
pub fn classes(classes: TokenStream) -> TokenStream {
    expand(classes, object::classes)
}

/// Makes a type the value of a C++ class that has these bases: `#[implement(Shape, Named)]`.
#[proc_macro_attribute]
pub fn implement(bases: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |item| object::implement(bases.into(), item))
}

/// Makes a function's calls of itself, and those in `tail!`, take no stack. Other such functions can tail-call it.
#[proc_macro_attribute]
pub fn tail_calls(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(function, |function| {
        syn::parse::<syn::parse::Nothing>(options).and_then(|_| tail::tail_calls(function))
    })
}

/// Marks a tail call in a function with `#[tail_calls]`, where it needs no import.
#[proc_macro]
pub fn tail(call: TokenStream) -> TokenStream {
    expand(call, |call: syn::Expr| {
        Err(syn::Error::new_spanned(call, "`tail!` works only in a function with `#[tail_calls]`"))
    })
}

/// The type of a pointer to a function with `#[tail_calls]`: `Pointer![fn(u64, &str) -> bool]`.
#[proc_macro]
#[allow(non_snake_case, reason = "it is a type")]
pub fn Pointer(function: TokenStream) -> TokenStream {
    expand(function, |function| Ok(tail::pointer_type(function)))
}

/// A pointer to a function with `#[tail_calls]`: `pointer!(is_even)`.
#[proc_macro]
pub fn pointer(function: TokenStream) -> TokenStream {
    expand(function, |function| Ok(tail::pointer(function)))
}

/// Calls such a pointer from ordinary code: `call!(first(state, 0))`.
#[proc_macro]
pub fn call(call: TokenStream) -> TokenStream {
    expand(call, tail::call)
}
