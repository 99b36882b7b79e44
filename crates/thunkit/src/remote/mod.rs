//! Remote libraries.
