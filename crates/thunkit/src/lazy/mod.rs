//! Delayed values.
