//! C types with their layout on a target, and signatures made of them.

mod display;
mod layout;
mod parameter;
mod record;
mod signature;
mod target;
mod ty;

use std::fmt;

pub use parameter::{Flow, Length, Mode, Parameter};
pub use record::{Bits, Field, Record, RecordBuilder};
pub use signature::{Notes, Signature};
pub use target::{Basic, Target};
pub use ty::{Character, Enumerator, Float, Kind, Type};

/// The deepest that a type may be built of others.
pub const MAX_TYPE_DEPTH: u16 = 128;

/// The most fields in a type, those of nested structs included. An array's element counts once.
pub const MAX_FIELDS: u32 = 1 << 20;

/// The strictest alignment.
pub const MAX_ALIGN: u64 = 1 << 24;

/// A type or a signature that C does not allow, or that is past a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeError(pub(crate) String);

impl fmt::Display for TypeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for TypeError {}

/// Returns a [`TypeError`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::types::TypeError(format!($($message)*)));
        }
    };
}
pub(crate) use ensure;

/// The candidate that `name` is most likely a slip for, if any is close.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let (most, name) = (name.len().div_ceil(4).min(3), name.get(..name.len().min(256))?.to_ascii_lowercase());
    let distance = |candidate: &str| {
        let is_in_reach = candidate.len().abs_diff(name.len()) <= most;
        is_in_reach
            .then(|| strsim::osa_distance(&name, &candidate.to_ascii_lowercase()))
            .filter(|&it| it <= most)
    };
    let scored = candidates.into_iter().filter_map(|it| Some((distance(it.as_ref())?, it)));
    scored.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref()))).map(|(_, candidate)| candidate)
}
