//! Fused slots in a build that leaves the compiler out.

use core::ptr::NonNull;

use super::Adapting;
use crate::{Closure, Code};

pub(super) struct Fused;

impl Fused {
    pub const fn new(_is_in_table: bool) -> Self {
        Self
    }

    pub fn take(plan: &Adapting<'_>) -> Option<(Code, NonNull<Closure>)> {
        let Self = plan.fused;
        None
    }
}
