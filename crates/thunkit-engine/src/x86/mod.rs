//! What x86-64 and i686 share.

#[cfg(feature = "compile")]
#[allow(dead_code, reason = "each of the two uses most of it")]
pub mod encode;
pub mod processor;
#[cfg(feature = "compile")]
pub mod step;
pub mod vectors;
