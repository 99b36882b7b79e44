#![doc = include_str!("guide.md")]

mod bridge;
mod call;
mod com;
mod definition;
mod expansion;
mod handle;
mod in_place;
mod instance;
mod interface;
mod member;
mod outline;
mod rtti;
mod tables;
#[cfg(feature = "derive")]
mod unknown;

pub use call::{MethodCaller, Virtual};
pub use definition::{Definition, DefinitionBuilder, Destructor, OffsetEntry};
pub use handle::{Object, Owned, This};
pub use in_place::{InPlace, NonTrivial, Out};
pub use instance::delete;
pub use interface::{Implementation, Interface};
pub use member::MemberPointer;
pub use rtti::{dynamic_cast, type_name, whole_object};
pub use thunkit_abi::class::{
    Abi, Base, Class, ClassBuilder, Entry, Guid, Lowered, Member, Method, Purpose, Special, Table,
};
#[cfg(feature = "derive")]
pub use thunkit_macros::{classes, implement};
#[cfg(feature = "derive")]
pub use unknown::IUnknown;

/// For the macros. Nothing here is promised.
#[doc(hidden)]
pub mod private {
    pub use thunkit_abi::class::extent::Extent;

    pub use super::expansion::*;
    pub use super::in_place::{CalleeArgument, CallerArgument, class_type, filled};
    pub use super::outline::Outline;
}

#[cfg(all(doctest, feature = "derive"))]
#[doc = include_str!("../../../../docs/objects.md")]
struct Manual;

#[cfg(all(doctest, feature = "derive"))]
#[doc = include_str!("refused.md")]
struct Refused;
