//! Finds the tail positions of a function's body, and rewrites the calls that are there.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Error, Expr, ExprCall, ExprMethodCall, Ident, Item, Macro, Stmt, parse_quote};

use super::site;
use super::variables::Variables;
use crate::hidden;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Free,
    /// It is in an `impl`, and has no receiver.
    Associated,
    Method,
}

pub struct Body<'a> {
    name: &'a Ident,
    kind: Kind,
    /// Its own generic parameters, as a call would spell them.
    generics: String,
    variables: Variables,
    /// How many `tail!` have been rewritten.
    pub sites: usize,
    pub calls_itself: bool,
    /// How many closures and `async` blocks surround the current expression.
    nesting: usize,
    pub errors: Vec<Error>,
}

fn is_tail(invocation: &Macro) -> bool {
    invocation.path.segments.last().is_some_and(|last| last.ident == "tail")
}

impl<'a> Body<'a> {
    /// Rewrites a body. A call of the function itself assigns to `hidden("arguments")`, and continues a loop.
    pub fn rewrite(name: &'a Ident, kind: Kind, signature: &mut syn::Signature, block: &mut Block) -> Self {
        let generics: Vec<_> = super::generic_names(signature).map(Ident::to_string).collect();
        let (variables, generics) = (Variables::of(signature, block), format!("::<{}>", generics.join(",")));
        let mut body = Self {
            name,
            kind,
            generics,
            variables,
            sites: 0,
            calls_itself: false,
            nesting: 0,
            errors: Vec::new(),
        };
        body.tail_block(block, matches!(signature.output, syn::ReturnType::Default));
        body
    }

    /// In a function with no result, a last call may end with a semicolon.
    fn tail_block(&mut self, block: &mut Block, is_unit: bool) {
        let Some((last, others)) = block.stmts.split_last_mut() else { return };
        others.iter_mut().for_each(|statement| self.visit_stmt_mut(statement));
        if let Stmt::Macro(statement) = last {
            *last = Stmt::Expr(
                Expr::Macro(syn::ExprMacro { attrs: statement.attrs.clone(), mac: statement.mac.clone() }),
                statement.semi_token,
            );
        }
        match last {
            Stmt::Expr(Expr::Macro(invocation), _) if is_tail(&invocation.mac) => {
                let Stmt::Expr(expression, _) = last else { return };
                self.tail(expression, is_unit)
            }
            Stmt::Expr(expression, semicolon) if semicolon.is_none() || is_unit => {
                self.tail(expression, is_unit)
            }
            last => self.visit_stmt_mut(last),
        }
    }

    fn tail(&mut self, expression: &mut Expr, is_unit: bool) {
        match expression {
            Expr::Block(inner) => self.tail_block(&mut inner.block, is_unit),
            Expr::Unsafe(inner) => self.tail_block(&mut inner.block, is_unit),
            Expr::Paren(inner) => self.tail(&mut inner.expr, is_unit),
            Expr::Group(inner) => self.tail(&mut inner.expr, is_unit),
            Expr::If(choice) => {
                self.visit_expr_mut(&mut choice.cond);
                self.tail_block(&mut choice.then_branch, is_unit);
                choice.else_branch.iter_mut().for_each(|(_, other)| self.tail(other, is_unit));
            }
            Expr::Match(choice) => {
                self.visit_expr_mut(&mut choice.expr);
                for arm in &mut choice.arms {
                    let mut value = std::mem::replace(&mut *arm.body, parse_quote!(()));
                    self.visit_arm_mut(arm);
                    self.tail(&mut value, is_unit);
                    *arm.body = value;
                }
            }
            // The right side of `&&` and `||` is the result, if it runs at all.
            Expr::Binary(both) if matches!(both.op, syn::BinOp::And(_) | syn::BinOp::Or(_)) => {
                self.visit_expr_mut(&mut both.left);
                self.tail(&mut both.right, false);
            }
            Expr::Macro(invocation) if is_tail(&invocation.mac) => match invocation.mac.parse_body() {
                Ok(call) => *expression = self.call(call, invocation.attrs.clone()),
                Err(error) => self.errors.push(error),
            },
            _ if self.recursion(expression).is_some() => {
                *expression = self.call(expression.clone(), Vec::new())
            }
            _ => self.visit_expr_mut(expression),
        }
    }

    /// Whether this is a call of the function itself and, if so, whether its generic arguments are the same.
    fn recursion(&self, expression: &Expr) -> Option<bool> {
        let spelt = |tokens: &dyn ToTokens| tokens.to_token_stream().to_string().replace(' ', "");
        let called = match (expression, self.kind) {
            (Expr::Call(call), Kind::Free) => spelt(&call.func).trim_start_matches("self::").to_owned(),
            (Expr::Call(call), Kind::Associated) => spelt(&call.func).strip_prefix("Self::")?.to_owned(),
            (Expr::MethodCall(call), Kind::Method) if spelt(&call.receiver) == "self" => {
                spelt(&call.method) + &spelt(&call.turbofish)
            }
            _ => return None,
        };
        let generics = called
            .strip_prefix(&self.name.to_string())
            .filter(|rest| rest.is_empty() || rest.starts_with("::<"))?;
        Some(generics.is_empty() || generics == self.generics)
    }

    /// What stands for a call in tail position, with the attributes of what it replaces.
    fn call(&mut self, mut call: Expr, mut attributes: Vec<Attribute>) -> Expr {
        if let Expr::Call(ExprCall { attrs, .. }) | Expr::MethodCall(ExprMethodCall { attrs, .. }) = &mut call
        {
            attributes.append(attrs);
        }
        visit_mut::visit_expr_mut(self, &mut call);
        let (span, recursion) = (call.span(), self.recursion(&call));
        if recursion.is_some() && self.kind == Kind::Free && self.variables.hides(self.name) {
            self.errors.push(Error::new_spanned(
                &call,
                "something in the function has its name, so this call could be of either; rename it",
            ));
        }
        if let (
            Some(true),
            Expr::Call(ExprCall { args, .. }) | Expr::MethodCall(ExprMethodCall { args, .. }),
        ) = (recursion, &call)
        {
            let (variable, label) = (hidden("arguments"), site::label());
            let assignment = self.variables.evaluate(args.iter(), |names| quote!(#variable = (#(#names,)*)));
            self.calls_itself = true;
            return Expr::Verbatim(quote_spanned!(span=> #(#attributes)* { #assignment; continue #label }));
        }
        match site::pending(&call, &self.variables) {
            Ok(pending) => {
                let here = quote!(::thunkit::private::Site::Here(#pending));
                let nested =
                    (0..self.sites).fold(here, |inner, _| quote!(::thunkit::private::Site::Later(#inner)));
                let next = hidden("next");
                self.sites += 1;
                Expr::Verbatim(
                    quote!(#(#attributes)* { *#next = ::core::option::Option::Some(#nested); match ::thunkit::private::stop().await {} }),
                )
            }
            Err(error) => {
                self.errors.push(error);
                call
            }
        }
    }

    fn refuse(&mut self, place: impl ToTokens, is_own: bool) {
        let name = self.name;
        let way_out = match (is_own, self.kind) {
            (false, _) => "remove `tail!`".into(),
            (true, Kind::Free) => format!("write `({name})(…)`"),
            (true, Kind::Associated) => format!("write `(Self::{name})(…)`"),
            (true, Kind::Method) => format!("write `Self::{name}(self, …)`"),
        };
        let message = format!(
            "this call is not in tail position: its result must be the function's result, with nothing left to do; \
             for an ordinary call, which takes stack, {way_out}"
        );
        self.errors.push(Error::new_spanned(place, message));
    }

    /// Another macro's arguments are not known to be expressions, so they are only searched.
    fn search(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (at, token) in tokens.iter().enumerate() {
            let before =
                |back: usize| at.checked_sub(back).map(|at| tokens[at].to_string()).unwrap_or_default();
            let is_reached = match self.kind {
                Kind::Method => before(1) == "." && before(2) == "self",
                Kind::Associated => before(1) == ":" && before(3) == "Self",
                Kind::Free => ![".", ":", "fn"].contains(&&*before(1)),
            };
            match (token, tokens.get(at + 1)) {
                (TokenTree::Group(group), _) => self.search(group.stream()),
                (TokenTree::Ident(word), Some(TokenTree::Group(group)))
                    if word == self.name && is_reached && group.delimiter() == Delimiter::Parenthesis =>
                {
                    self.refuse(word, true)
                }
                (TokenTree::Ident(word), Some(TokenTree::Punct(mark)))
                    if word == "tail" && mark.as_char() == '!' =>
                {
                    if let Some(TokenTree::Group(_)) = tokens.get(at + 2) {
                        self.refuse(word, false);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Visits what is not in tail position.
impl VisitMut for Body<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if self.recursion(expression).is_some() {
            return self.refuse(&*expression, true);
        }
        match expression {
            Expr::Return(syn::ExprReturn { expr: Some(result), .. }) if self.nesting == 0 => {
                self.tail(result, false)
            }
            Expr::Closure(_) | Expr::Async(_) => {
                self.nesting += 1;
                visit_mut::visit_expr_mut(self, expression);
                self.nesting -= 1;
            }
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    fn visit_macro_mut(&mut self, invocation: &mut Macro) {
        if is_tail(invocation) {
            self.refuse(&*invocation, false)
        } else {
            self.search(invocation.tokens.clone())
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
