//! Tests of the `thunkit` crate through its public interface.

mod adapters;
mod callbacks;
mod calls;
mod closures;
mod declarations;
mod headers;
mod lazy;
mod link;
mod object;
mod properties;
mod remote;
mod repr_c;
mod support;
mod tail_calls;
mod targets;
mod values;
mod wide;
