//! Reads C declarations: text as people paste it, or a header that a preprocessor has been through.
//!
//! ```text
//! text ──lexer, directive──> tokens ──declaration, specifier, declarator, tagged──> Declarations
//! ```
//!
//! The parser's functions carry the names of the C grammar. What it guesses about macros that it has no
//! definition of is all in `guess`.

mod attribute;
mod builtin;
mod class;
mod constant;
mod cpp;
mod declaration;
mod declarator;
mod directive;
mod error;
mod expression;
mod guess;
mod lexer;
pub mod literal;
mod member;
mod parser;
mod specifier;
mod tagged;
mod token;
mod typedefs;

use std::collections::HashMap;
use std::sync::Arc;

pub use builtin::builtin_names;
pub use error::ParseError;

use crate::Direction;
use crate::types::{Kind, Signature, Target, Type, nearest};
use error::{Fault, Source, Span};
use expression::Constant;
use parser::Parser;

/// The most text that one [`Declarations`] reads: 256 MiB.
pub const MAX_TEXT: usize = 1 << 28;

/// The deepest nesting of brackets, and of operators in an expression.
pub const MAX_NESTING: u32 = 100;

/// What an identifier stands for.
#[derive(Clone, Debug)]
enum Meaning {
    Typedef(Type),
    Constant(Constant),
}

#[derive(Clone, Debug)]
struct Function {
    name: Arc<str>,
    symbol: Option<Arc<str>>,
    signature: Arc<Signature>,
    /// Where its name is.
    span: Span,
}

/// All that has been declared.
#[derive(Clone, Debug, Default)]
struct Scope {
    /// Identifiers, and tags under names such as `struct tm`.
    meanings: HashMap<Arc<str>, Meaning>,
    /// In order. The last of a name counts, if the others agree with it.
    functions: Vec<Function>,
    /// Each has the place of its name.
    variables: Vec<(Span, Type)>,
    /// The line of each macro, from its name on.
    macros: HashMap<Box<str>, Span>,
    /// The last type that the last text gave to a variable or a typedef.
    last_declared: Option<Type>,
    /// The types that the last pasted text defined.
    defined: Vec<Type>,
    /// Where each unknown type was last named.
    unknown: HashMap<Arc<str>, Span>,
    /// Why declarations of a header were passed over, and where each is.
    skipped: Vec<(Span, Fault)>,
    /// C++ classes, in order.
    classes: Vec<crate::class::Class>,
}

/// The types, constants and functions that some C text declares.
#[derive(Clone, Debug)]
pub struct Declarations {
    target: Target,
    source: Source,
    scope: Scope,
    /// How many of the functions came before the last text.
    earlier_functions: usize,
}

impl Declarations {
    /// No declarations but the target's standard typedefs.
    pub fn new(target: Target) -> Self {
        Self { target, source: Source::default(), scope: Scope::default(), earlier_functions: 0 }
    }

    /// Reads declarations as people paste them. They may use what was declared before.
    ///
    /// After an error, those that precede it are kept.
    pub fn add(&mut self, text: &str) -> Result<&mut Self, ParseError> {
        self.read(text, true)
    }

    /// Reads the output of a C preprocessor.
    ///
    /// A declaration that thunkit does not understand is passed over, and is an error only when asked for.
    pub fn add_preprocessed(&mut self, text: &str) -> Result<&mut Self, ParseError> {
        self.read(text, false)
    }

    fn read(&mut self, text: &str, is_pasted: bool) -> Result<&mut Self, ParseError> {
        let start = self.source.append(text)?;
        self.earlier_functions = self.scope.functions.len();
        self.scope.defined.clear();
        self.scope.last_declared = None;
        let parser = Parser::new(self.target, self.source.text(), start, is_pasted, &mut self.scope);
        parser
            .and_then(|mut parser| parser.translation_unit())
            .map_err(|fault| self.source.explain(&fault))?;
        Ok(self)
    }

    /// The target that the types are laid out for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The names of the functions, in the order of their declarations.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.scope.functions.iter().map(|function| &*function.name)
    }

    /// The names of the typedefs and the tags, in no order.
    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        self.scope.type_names()
    }

    /// Whether the last text declared a function.
    #[doc(hidden)]
    pub fn last_text_has_functions(&self) -> bool {
        self.scope.functions.len() > self.earlier_functions
    }

    /// The typedefs and tags that the last pasted text defined, in order.
    #[doc(hidden)]
    pub fn last_types(&self) -> &[Type] {
        &self.scope.defined
    }

    /// Why declarations of a preprocessed header were passed over.
    pub fn skipped(&self) -> impl Iterator<Item = ParseError> {
        self.scope.skipped.iter().map(|(_, fault)| self.source.explain(fault))
    }

    /// The type of the variable with this name.
    pub fn variable(&self, name: &str) -> Option<Type> {
        let (_, ty) = self.scope.variables.iter().rfind(|(span, _)| span.of(self.source.text()) == name)?;
        Some(self.complete(ty))
    }

    /// This type, or a pointer to it, with the definition that it was written without.
    ///
    /// Types have no cycles, so in `struct node { struct node *next; }` the field points to an opaque type. This
    /// gives the whole one.
    pub fn complete(&self, ty: &Type) -> Type {
        self.scope.resolve(ty).unwrap_or_else(|| ty.clone())
    }

    /// The type that a type name stands for, such as `size_t`, `struct point` or `int (*)[3]`.
    pub fn ty(&mut self, name: &str) -> Result<Type, ParseError> {
        let start = self.source.append(name)?;
        let parser = Parser::new(self.target, self.source.text(), start, true, &mut self.scope);
        let outcome = parser
            .and_then(|mut parser| parser.lone_type_name())
            .map_err(|fault| self.source.explain(&fault));
        self.source.truncate(start);
        outcome
    }

    /// The signature of the function with this name.
    pub fn signature(&self, name: &str) -> Result<Signature, ParseError> {
        let mut declared = self.scope.functions.iter().rev().filter(|function| &*function.name == name);
        let Some(function) = declared.clone().next() else { return Err(self.no_function(name)) };
        let mut earlier = declared.clone().skip(1);
        // A rename holds for later declarations too.
        let symbol = declared.find_map(|function| function.symbol.clone());
        let signature = Signature::clone(&function.signature).with_name(function.name.clone(), symbol);
        let signature = self.completed(signature, function.span)?;
        match earlier.find(|other| conflicts(&other.signature, &signature)) {
            Some(other) => {
                let message = format!("`{name}` is already declared as `{}`", other.signature);
                Err(self
                    .source
                    .explain(&Fault::new(function.span, message).help("keep only the one that is right")))
            }
            None => Ok(signature),
        }
    }

    /// The signature of the one function that the last text declared. If it declared none, and ended with a function
    /// pointer or a typedef of one, that gives a signature with no name.
    pub fn only_signature(&self) -> Result<Signature, ParseError> {
        let functions = &self.scope.functions[self.earlier_functions..];
        let Some(first) = functions.first() else {
            let last = self.scope.last_declared.as_ref().map(|ty| ty.pointee().unwrap_or(ty).kind());
            if let Some(Kind::Function(signature)) = last {
                return self.completed(Signature::clone(signature), Span::new(0, 0));
            }
            let help = "write a prototype, such as `double cos(double x);`, or read the header (`--header`) and give a name";
            return Err(ParseError::new("the text declares no function".into(), Some(help.into())));
        };
        match functions.iter().find(|function| function.name != first.name) {
            None => self.signature(&first.name),
            Some(second) => {
                let message = format!("the text declares both `{}` and `{}`", first.name, second.name);
                Err(self
                    .source
                    .explain(&Fault::new(second.span, message).help("keep only the one that you mean")))
            }
        }
    }

    /// A type may have been defined after it was used.
    fn completed(&self, mut signature: Signature, span: Span) -> Result<Signature, ParseError> {
        let resolve = |ty: &Type| {
            let resolved = self.scope.resolve(ty);
            self.scope.require_known(resolved.as_ref().unwrap_or(ty), self.target, span).map(|()| resolved)
        };
        signature.replace_types(resolve).map_err(|fault| self.source.explain(&fault))?;
        Ok(signature)
    }

    fn no_function(&self, name: &str) -> ParseError {
        if let Some(ty) = self.variable(name) {
            return ParseError::new(
                format!("`{name}` is a variable of type `{ty}`, and not a function"),
                None,
            );
        }
        let is_word_break = |character: char| !character.is_alphanumeric() && character != '_';
        let mentions = |span: Span| span.of(self.source.text()).split(is_word_break).any(|word| word == name);
        if let Some((_, fault)) = self.scope.skipped.iter().rev().find(|(span, _)| mentions(*span)) {
            return self.source.explain(fault);
        }
        let help = match nearest(name, self.function_names()) {
            Some(near) => format!("did you mean `{near}`?"),
            _ if self.scope.macros.contains_key(name) => "it is a macro, which has no address".into(),
            None => "it may need a feature macro, such as `-D_GNU_SOURCE`".into(),
        };
        ParseError::new(format!("no function `{name}` is declared"), Some(help))
    }
}

/// Whether two declarations of a function are called differently. `()` may stand for any parameters.
fn conflicts(earlier: &Signature, last: &Signature) -> bool {
    let (Ok(one), Ok(other)) = (earlier.plan(Direction::Call), last.plan(Direction::Call)) else {
        return false;
    };
    (one.convention, one.result) != (other.convention, other.result)
        || (!one.arguments.is_empty() && one.arguments != other.arguments)
}

impl Scope {
    fn type_names(&self) -> impl Iterator<Item = &str> {
        self.meanings.iter().filter(|(_, it)| matches!(it, Meaning::Typedef(_))).map(|(name, _)| &**name)
    }

    fn typedef(&self, name: &str) -> Option<&Type> {
        if let Meaning::Typedef(ty) = self.meanings.get(name)? { Some(ty) } else { None }
    }

    fn resolve(&self, ty: &Type) -> Option<Type> {
        ty.resolved(&|name| self.typedef(name).cloned())
    }

    /// An unknown type can be pointed to, but not used by value.
    fn require_known(&self, ty: &Type, target: Target, used_at: Span) -> Result<(), Fault> {
        let Kind::Opaque(name) = ty.kind() else { return Ok(()) };
        let span = self.unknown.get(name).copied().filter(|span| span.is_near(used_at)).unwrap_or(used_at);
        let known = self
            .type_names()
            .chain(token::TYPE_WORDS)
            .chain(builtin_names(target).map(|name| -> &str { name }));
        let help = match nearest(name, known.filter(|known| *known != &**name)) {
            Some(near) => format!("did you mean `{near}`? If not, define it first, or read its header (`--header`)"),
            None => "only a pointer can do without its definition: put that first, or read its header (`--header`)".into(),
        };
        Err(Fault::new(span, format!("unknown type `{name}`")).help(help))
    }
}

impl Signature {
    /// The signature of the one function that some text declares, after any types that it needs.
    pub fn parse_for(target: Target, text: &str) -> Result<Self, ParseError> {
        Declarations::new(target).add(text)?.only_signature()
    }

    /// [`Self::parse_for`] this program's own target.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        Self::parse_for(Target::HOST, text)
    }
}

impl Type {
    /// The type that a type name stands for on this program's own target, such as `struct {int x, y;}`.
    pub fn parse(name: &str) -> Result<Self, ParseError> {
        Declarations::new(Target::HOST).ty(name)
    }
}
