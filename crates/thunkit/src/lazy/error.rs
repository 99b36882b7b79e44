//! Why a value cannot be forced.

use std::fmt;

/// Why a value by need cannot be forced. [The module](super#what-a-failure-leaves-behind) says what is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForceError {
    /// It depends on itself, on this thread or through others that wait for this one.
    Cycle,
    /// Its closure panicked, or that of a value that it is composed from.
    Poisoned,
    /// It is the inner handle of a [recursive stream](super::NeedStream::recursive) that has been dropped.
    Abandoned,
    /// The stack cannot grow any further.
    TooDeep {
        /// How many calls of `force` are already running on this thread.
        depth: u32,
    },
}

impl ForceError {
    #[cold]
    #[track_caller]
    pub(super) fn raise(self) -> ! {
        panic!("{self}")
    }
}

impl fmt::Display for ForceError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cycle => out.write_str("a lazy value depends on itself"),
            Self::Poisoned => {
                out.write_str("a lazy value is poisoned: a panic or an exception left its function")
            }
            Self::Abandoned => out.write_str("a recursive stream was dropped before its inner handle"),
            Self::TooDeep { depth } => write!(
                out,
                "lazy values are forced {depth} deep inside one another, and the stack cannot grow; compose them \
                 with `map` or `and_then`, or {}",
                if cfg!(feature = "grow") { "call `set_stack_limit`" } else { "turn on the feature `grow`" }
            ),
        }
    }
}

impl std::error::Error for ForceError {}
