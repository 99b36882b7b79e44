//! Linking through thunks.
