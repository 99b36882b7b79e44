//! What a calling convention does with a signature, as plain data, for any target from any host.
//!
//! ```text
//! CType ──Convention::shape──> Shape ──Convention::place_*──> Placement ──Plan::moves──> Move
//! ```
//!
//! That pipeline never allocates, so the engine can run it inside a call or a signal handler.
//! The module `types` has the usual `CType`, and `parse` reads those from C declarations.
//! The module `adapt` plans the way from one signature to another, as a [`program`].
//! The module `class` lays out C++ classes and their tables.

#![cfg_attr(not(feature = "types"), no_std)]
#![forbid(unsafe_code)]

mod convention;
mod location;
mod machine;
mod plan;
pub mod program;
mod shape;
mod variadic;

#[cfg(feature = "types")]
pub mod adapt;
#[cfg(feature = "types")]
pub mod class;
#[cfg(feature = "types")]
pub mod parse;
#[cfg(feature = "types")]
pub mod types;

pub use convention::Convention;
pub use location::{Cursor, Location, Piece, Placement, Register};
pub use machine::{Machine, Registers};
pub use plan::{Direction, Move, Needs, Op, Phase, Place, Plan};
pub use shape::{CType, Extension, Form, Member, Role, Shape};
pub use variadic::{VaArg, VaList};

/// The most arguments that a signature may have.
pub const MAX_ARGUMENTS: usize = 65_535;

/// The most bytes that a signature's arguments and result may take together: 256 MiB.
pub const MAX_VALUE_BYTES: u64 = 1 << 28;
