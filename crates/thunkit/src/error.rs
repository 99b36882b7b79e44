//! Errors.

use std::fmt;

use crate::{ParseError, TypeError};

/// Anything that can go wrong. Its message names the cause and, where there is one, the way out.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// Text is not a declaration, or does not declare what was asked for.
    Parse(ParseError),
    /// A type or a signature is not allowed.
    Type(TypeError),
    /// The C preprocessor is missing, or failed.
    Header(String),
    /// A library cannot be opened.
    Library(String),
    /// A library lacks a symbol.
    Symbol(String),
    /// This processor or this program cannot use the signature.
    Unsupported(String),
    /// There are too many arguments, or too few.
    Count(String),
    /// A value does not suit its type.
    Value(ValueError),
    /// An argument of thunkit's own function is wrong, such as an address that is null.
    Argument(String),
    /// Memory or mappings ran out, or the engine is frozen and nothing was reserved.
    Exhausted,
    /// The helper process of a remote library did not start, or has ended.
    Helper(HelperError),
}

impl Error {
    #[cold]
    pub(crate) fn null(of: impl fmt::Display) -> Self {
        Self::Argument(format!("the address of `{of}` is null"))
    }
}

/// Why a remote library has no helper process.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HelperError {
    /// What became of the helper.
    pub fate: Fate,
    /// That in words, with the function that was called.
    pub message: Box<str>,
}

/// What became of a helper process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It is not installed, or cannot be run.
    NotStarted,
    /// This signal killed it.
    Signal(i32),
    /// It exited with this status.
    Exit(i32),
    /// It was killed, because a call took too long.
    Timeout,
    /// It was killed, because it sent nonsense, or because a callback's values could not cross.
    Broken,
    /// It was restarted, it belongs to the parent of this process, or something else collected its status.
    Gone,
}

/// A value that does not suit its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError(Box<(String, bool)>);

impl ValueError {
    #[cold]
    pub(crate) fn wrong_type(message: String) -> Self {
        Self(Box::new((message, false)))
    }

    #[cold]
    pub(crate) fn out_of_range(message: String) -> Self {
        Self(Box::new((message, true)))
    }

    /// Says where in something larger the value is.
    #[cold]
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.0 = format!("{place}: {}", self.0.0);
        self
    }

    /// Whether it is a number of the right kind that is too large or too small.
    pub fn is_out_of_range(&self) -> bool {
        self.0.1
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parse(error) => error.fmt(out),
            Self::Type(error) => error.fmt(out),
            Self::Value(error) => error.fmt(out),
            Self::Helper(error) => out.write_str(&error.message),
            Self::Header(message)
            | Self::Library(message)
            | Self::Symbol(message)
            | Self::Unsupported(message)
            | Self::Argument(message)
            | Self::Count(message) => out.write_str(message),
            Self::Exhausted => out.write_str(
                "memory or mappings ran out, or the engine is frozen and too few slots were reserved",
            ),
        }
    }
}

/// The same as it displays, since this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
impl std::error::Error for ValueError {}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::Parse(error)
    }
}

impl From<TypeError> for Error {
    fn from(error: TypeError) -> Self {
        Self::Type(error)
    }
}

impl From<ValueError> for Error {
    fn from(error: ValueError) -> Self {
        Self::Value(error)
    }
}
