//! Finds the tail positions of a function's body, and rewrites the calls that are there.

use std::collections::HashSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Expr, Ident, Item, Macro, PatIdent, Stmt, parse_quote};

use super::site::{self, hidden};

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
    /// Names that a pattern binds.
    variables: HashSet<String>,
    /// How many `tail!` have been rewritten.
    pub sites: usize,
    pub calls_itself: bool,
    /// How many closures and `async` blocks surround the current expression.
    nesting: usize,
    pub errors: Vec<Error>,
}

struct Variables(HashSet<String>);

impl VisitMut for Variables {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        self.0.insert(pattern.ident.to_string());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn is_tail(invocation: &Macro) -> bool {
    invocation.path.segments.last().is_some_and(|last| last.ident == "tail")
}

impl<'a> Body<'a> {
    /// Rewrites a body. A call of the function itself assigns to `hidden("arguments")`, and continues a loop.
    pub fn rewrite(name: &'a Ident, kind: Kind, signature: &mut syn::Signature, block: &mut Block) -> Self {
        let mut variables = Variables(HashSet::new());
        variables.visit_signature_mut(signature);
        variables.visit_block_mut(block);
        let mut body = Self {
            name,
            kind,
            variables: variables.0,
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
                Ok(call) => *expression = self.call(call),
                Err(error) => self.errors.push(error),
            },
            _ if self.own_arguments(expression).is_some() => *expression = self.call(expression.clone()),
            _ => self.visit_expr_mut(expression),
        }
    }

    /// The arguments, if this is a call of the function itself.
    fn own_arguments<'e>(&self, expression: &'e Expr) -> Option<impl Iterator<Item = &'e Expr> + use<'e>> {
        let name = self.name.to_string();
        let spelt = |tokens: &Expr| tokens.to_token_stream().to_string().replace(' ', "");
        let (is_own, arguments) = match (expression, self.kind) {
            (Expr::Call(call), Kind::Free) => {
                (spelt(&call.func) == name && !self.variables.contains(&name), &call.args)
            }
            (Expr::Call(call), Kind::Associated) => {
                (spelt(&call.func) == format!("Self::{name}"), &call.args)
            }
            (Expr::MethodCall(call), Kind::Method) => (
                call.method == name && call.turbofish.is_none() && spelt(&call.receiver) == "self",
                &call.args,
            ),
            _ => return None,
        };
        is_own.then_some(arguments.iter())
    }

    /// What stands for a call in tail position.
    fn call(&mut self, mut call: Expr) -> Expr {
        visit_mut::visit_expr_mut(self, &mut call);
        let span = call.span();
        if let Some(arguments) = self.own_arguments(&call) {
            let (arguments, variable, label) =
                (arguments.collect::<Vec<_>>(), hidden("arguments"), site::label());
            self.calls_itself = true;
            return Expr::Verbatim(quote_spanned!(span=> { #variable = (#(#arguments,)*); continue #label }));
        }
        match site::pending(&call, &self.variables) {
            Ok(pending) => {
                let nested = (0..self.sites).fold(
                    quote!(::thunkit::private::Site::Here(#pending)),
                    |inner, _| quote!(::thunkit::private::Site::Later(#inner)),
                );
                let next = hidden("next");
                self.sites += 1;
                Expr::Verbatim(
                    quote!({ *#next = ::core::option::Option::Some(#nested); match ::thunkit::private::stop().await {} }),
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
                Kind::Free => {
                    ![".", ":", "fn"].contains(&&*before(1))
                        && !self.variables.contains(&self.name.to_string())
                }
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
        if self.own_arguments(expression).is_some() {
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
