//! What `classes!` reads.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Block, Error, Expr, Ident, LitStr, Path, Result, Token, Type, Visibility};

pub struct Classes {
    /// The path of the `thunkit` crate.
    pub root: Path,
    pub classes: Vec<Class>,
}

pub struct Class {
    pub marks: Marks,
    pub visibility: Visibility,
    pub is_struct: bool,
    pub ident: Ident,
    pub bases: Vec<Path>,
    pub fields: Vec<Field>,
    /// In order. `None` is the destructor.
    pub virtuals: Vec<Option<Method>>,
}

pub struct Field {
    pub marks: Marks,
    pub ident: Ident,
    pub ty: Type,
    pub first_value: Option<Expr>,
}

pub struct Method {
    pub marks: Marks,
    pub is_override: bool,
    pub is_const: bool,
    pub unsafety: Option<Token![unsafe]>,
    pub ident: Ident,
    pub parameters: Vec<(Ident, Passed)>,
    pub result: Passed,
    pub body: Option<Block>,
}

/// A type, and whether it is written `class T`.
pub struct Passed {
    pub ty: Type,
    pub is_class: bool,
}

/// The attributes of a class or a member.
#[derive(Default)]
pub struct Marks {
    name: Option<String>,
    pub mangled: Option<String>,
    pub guid: Option<u128>,
    pub abi: Option<Ident>,
    pub is_beyond_c: bool,
    /// Those that are Rust's own.
    pub others: Vec<Attribute>,
}

impl Marks {
    /// Takes those of ours that are `allowed`.
    pub fn new(attributes: Vec<Attribute>, allowed: &[&str]) -> Result<Self> {
        let mut marks = Self::default();
        for attribute in attributes {
            if attribute.path().is_ident("cfg") {
                return Err(Error::new_spanned(attribute, "put `#[cfg]` on the whole macro"));
            }
            let word = allowed.iter().find(|word| attribute.path().is_ident(word));
            let text = || match &attribute.meta.require_name_value()?.value {
                Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Ok(text.clone()),
                other => Err(Error::new_spanned(other, "expected a string")),
            };
            match word.copied() {
                Some("name") => marks.name = Some(text()?.value()),
                Some("mangled") => marks.mangled = Some(text()?.value()),
                Some("com") => marks.guid = Some(guid(&text()?)?),
                Some("abi") => marks.abi = Some(abi(&text()?)?),
                Some("beyond_c") => marks.is_beyond_c = true,
                _ => marks.others.push(attribute),
            }
        }
        Ok(marks)
    }

    /// Whether it has the identifier of `IUnknown`.
    pub fn is_unknown(&self) -> bool {
        self.guid == Some(0xc000_0000_0000_0046)
    }

    /// The name in C++.
    pub fn name_of(&self, ident: &Ident) -> String {
        self.name.clone().unwrap_or_else(|| ident.unraw().to_string())
    }
}

fn guid(text: &LitStr) -> Result<u128> {
    let value = text.value();
    let is_guid = value.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && !value.contains('+');
    let number = u128::from_str_radix(&value.replace('-', ""), 16).ok().filter(|_| is_guid);
    number.ok_or_else(|| {
        Error::new(text.span(), "expected a GUID such as `00000000-0000-0000-C000-000000000046`")
    })
}

fn abi(text: &LitStr) -> Result<Ident> {
    let name = ["Itanium", "Microsoft"].into_iter().find(|name| name.eq_ignore_ascii_case(&text.value()));
    let name = name.ok_or_else(|| Error::new(text.span(), "expected `itanium` or `microsoft`"))?;
    Ok(Ident::new(name, Span::call_site()))
}

syn::custom_keyword!(class);

impl Parse for Classes {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut root = syn::parse_quote!(::thunkit);
        let block = Marks::new(input.call(Attribute::parse_inner)?, &["abi"])?;
        for attribute in block.others {
            if !attribute.path().is_ident("thunkit") {
                return Err(Error::new_spanned(
                    attribute,
                    "expected `#![abi = \"…\"]` or `#![thunkit(path)]`",
                ));
            }
            root = attribute.parse_args_with(Path::parse_mod_style)?;
        }
        let language = (|| {
            input.parse::<Token![unsafe]>()?;
            input.parse::<Token![extern]>()?;
            input.parse::<LitStr>()
        })();
        if !language.is_ok_and(|language| language.value() == "C++") {
            return Err(Error::new(Span::call_site(), "put the classes in `unsafe extern \"C++\" { … }`"));
        }
        let body;
        syn::braced!(body in input);
        let mut classes = Vec::new();
        while !body.is_empty() {
            let mut class: Class = body.parse()?;
            class.marks.abi = class.marks.abi.or(block.abi.clone());
            classes.push(class);
        }
        Ok(Self { root, classes })
    }
}

/// A list of bases, up to a `{` or the end.
pub fn bases(input: ParseStream<'_>, derived: &Ident) -> Result<Vec<Path>> {
    let mut bases = Vec::new();
    while !input.is_empty() && !input.peek(syn::token::Brace) {
        let is_virtual = input.parse::<Option<Token![virtual]>>()?.is_some();
        let base = input.call(Path::parse_mod_style)?;
        if let Some(last) = base.segments.last().filter(|_| is_virtual) {
            let message = format!(
                "`{}` is a virtual base of `{derived}`, and thunkit does not support virtual bases",
                last.ident
            );
            return Err(Error::new_spanned(base, message));
        }
        bases.push(base);
        if input.parse::<Option<Token![,]>>()?.is_none() {
            break;
        }
    }
    Ok(bases)
}

impl Parse for Class {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let marks =
            Marks::new(input.call(Attribute::parse_outer)?, &["name", "mangled", "com", "abi", "beyond_c"])?;
        let visibility = input.parse()?;
        let is_struct = input.parse::<Option<Token![struct]>>()?.is_some();
        if !is_struct {
            input.parse::<class>()?;
        }
        let ident = input.parse()?;
        let bases =
            if input.parse::<Option<Token![:]>>()?.is_some() { bases(input, &ident)? } else { vec![] };
        let mut class = Self { marks, visibility, is_struct, ident, bases, fields: vec![], virtuals: vec![] };
        let body;
        syn::braced!(body in input);
        while !body.is_empty() {
            let marks = Marks::new(body.call(Attribute::parse_outer)?, &["name"])?;
            if body.parse::<Option<Token![virtual]>>()?.is_some() {
                if !body.parse::<Ident>().is_ok_and(|word| word == "drop") {
                    return Err(
                        body.error("every `fn` is virtual, and a virtual destructor is `virtual drop;`")
                    );
                }
                body.parse::<Token![;]>()?;
                class.virtuals.push(None);
            } else if body.peek2(Token![:]) {
                let (ident, _, ty) = (body.parse()?, body.parse::<Token![:]>()?, body.parse()?);
                let first_value = body.parse::<Option<Token![=]>>()?.map(|_| body.parse()).transpose()?;
                body.parse::<Token![;]>()?;
                class.fields.push(Field { marks, ident, ty, first_value });
            } else {
                class.virtuals.push(Some(Method::parse(&body, marks)?));
            }
        }
        Ok(class)
    }
}

impl Method {
    fn parse(input: ParseStream<'_>, marks: Marks) -> Result<Self> {
        let is_override = input.parse::<Option<Token![override]>>()?.is_some();
        let is_const = input.parse::<Option<Token![const]>>()?.is_some();
        let (unsafety, _, ident) = (input.parse()?, input.parse::<Token![fn]>()?, input.parse::<Ident>()?);
        let list;
        syn::parenthesized!(list in input);
        if list.parse::<Token![&]>().and_then(|_| list.parse::<Token![self]>()).is_err() {
            return Err(Error::new(
                ident.span(),
                "a method takes `&self`, since C++ may call another while it runs",
            ));
        }
        if !list.is_empty() {
            list.parse::<Token![,]>()?;
        }
        let parameter = |input: ParseStream<'_>| {
            Ok((input.parse()?, input.parse::<Token![:]>().and_then(|_| input.parse())?))
        };
        let parameters =
            Punctuated::<_, Token![,]>::parse_terminated_with(&list, parameter)?.into_iter().collect();
        let result = match input.parse::<Option<Token![->]>>()? {
            Some(_) => input.parse()?,
            None => Passed { ty: syn::parse_quote!(()), is_class: false },
        };
        if let Type::Reference(reference) = &result.ty {
            return Err(Error::new_spanned(
                reference,
                "nothing says how long it lasts; return a pointer for a C++ reference",
            ));
        }
        let body = if input.parse::<Option<Token![;]>>()?.is_some() { None } else { Some(input.parse()?) };
        if is_override && body.is_some() {
            return Err(Error::new(
                ident.span(),
                "an `override` has the body of the method that it overrides",
            ));
        }
        Ok(Self { marks, is_override, is_const, unsafety, ident, parameters, result, body })
    }
}

impl Parse for Passed {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self { is_class: input.parse::<Option<class>>()?.is_some(), ty: input.parse()? })
    }
}
