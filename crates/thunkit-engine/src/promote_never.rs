//! Promotion in a build that leaves the compiler out.

use core::marker::PhantomData;

/// A kind of plan.
pub trait Hot: 'static {}

impl Hot for crate::Prepared {}
impl Hot for crate::Adapting<'static> {}

pub struct Promotion<T>(PhantomData<T>);

impl<T> Promotion<T> {
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

pub(crate) fn admit<T>(_: &'static T) {}

pub(crate) fn tick<T>(_: &'static T, _: usize, _: u32) {}

/// Says that the plan has no leaves.
pub fn compile_now<T: Hot>(_: &'static T) -> bool {
    false
}
