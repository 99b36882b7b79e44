#![doc = include_str!("guide.md")]

mod bridge;
mod call;
mod com;
mod definition;
mod handle;
mod in_place;
mod instance;
mod interface;
mod member;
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
pub use rtti::{complete_object, dynamic_cast, type_name};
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

    pub use super::handle::{define, field, stop_panics};
    pub use super::in_place::{CalleeArgument, CallerArgument, class_type, filled};
    pub use super::interface::*;
}
