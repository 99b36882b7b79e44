//! [`Recipe`].

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use thunkit_abi::adapt::{self, Feed};

use super::hooks::Hooks;
use super::{Calling, Invocation, Null, Plan};
use crate::{Error, RawHandler, Signature, Value};

/// What an adapter is to do. Parameters are counted from 0, and nothing is checked until [`Self::plan`].
///
/// Each of the target's parameters that is neither [bound](Self::bind) nor [passed](Self::pass) something
/// takes the next of the adapter's that is neither passed nor [dropped](Self::drop).
///
/// Scalars convert as by a cast in C, but a pointer is never cut short. Other types must have the same fields.
/// The result converts likewise, and is dropped if the adapter returns `void`.
#[derive(Clone)]
#[must_use]
pub struct Recipe {
    pub(super) shape: adapt::Recipe,
    pub(super) values: BTreeMap<usize, Value>,
    pub(super) offsets: BTreeMap<usize, isize>,
    pub(super) result_offset: isize,
    pub(super) chain: *mut c_void,
    pub(super) hooks: Hooks,
}

impl Recipe {
    /// For a function of the signature `target`, which is to be called as one of the signature `wanted`.
    pub fn new(target: Signature, wanted: Signature) -> Self {
        adapt::Recipe::new(target, wanted).into()
    }

    /// Calls the target by this convention, and not by its signature's.
    pub fn target_convention(mut self, calling: Calling) -> Self {
        self.shape.target_calling = calling;
        self
    }

    /// Gives the adapter this convention, and not its signature's.
    pub fn wanted_convention(mut self, calling: Calling) -> Self {
        self.shape.wanted_calling = calling;
        self
    }

    /// Gives the target's parameter `to` the adapter's parameter `from`, which may go to others too.
    pub fn pass(mut self, to: usize, from: usize) -> Self {
        self.shape.feeds.insert(to, Feed::Parameter(from));
        self.values.remove(&to);
        self
    }

    /// Gives the target's parameter `to` a constant. Text lives as long as the plan or any of its adapters.
    pub fn bind(mut self, to: usize, value: impl Into<Value>) -> Self {
        self.shape.feeds.insert(to, Feed::Constant);
        self.values.insert(to, value.into());
        self
    }

    /// Ignores the adapter's parameter `from`.
    pub fn drop(mut self, from: usize) -> Self {
        self.shape.dropped.insert(from);
        self
    }

    /// Adds so many bytes to the pointer that the target's parameter `to` gets.
    pub fn offset(mut self, to: usize, bytes: isize, null: Null) -> Self {
        self.shape.offsets.insert(to, null);
        self.offsets.insert(to, bytes);
        self
    }

    /// Adds so many bytes to the pointer that the target returns.
    pub fn offset_result(mut self, bytes: isize, null: Null) -> Self {
        (self.shape.result_offset, self.result_offset) = (Some(null), bytes);
        self
    }

    /// Sets the static chain.
    pub fn chain(mut self, chain: *mut c_void) -> Self {
        (self.shape.sets_chain, self.chain) = (true, chain);
        self
    }

    /// Runs a hook when the target's arguments are made. A panic in any hook ends the process.
    pub fn before(self, hook: impl Fn(&mut Invocation<'_>) + Send + Sync + 'static) -> Self {
        self.hook(0, Arc::new(hook))
    }

    /// Runs a hook when the target has returned. It sees the target's own result, and its arguments.
    pub fn after(self, hook: impl Fn(&mut Invocation<'_>) + Send + Sync + 'static) -> Self {
        self.hook(1, Arc::new(hook))
    }

    /// Runs a hook when an exception leaves the target.
    pub fn on_unwind(self, hook: impl Fn(&mut Invocation<'_>) + Send + Sync + 'static) -> Self {
        self.hook(2, Arc::new(hook))
    }

    fn hook(mut self, which: usize, hook: super::hooks::Closure) -> Self {
        self.hooks.set_closure(which, hook);
        self
    }

    /// Replaces the hooks by handlers in C's style: for before the target, after it, and an exception.
    ///
    /// Each gets the target's signature, and the addresses of the result and of the arguments. Only the
    /// second has a result. The first two may throw.
    pub fn handlers(mut self, handlers: [Option<RawHandler>; 3], data: *mut c_void) -> Self {
        self.hooks = Hooks::Raw(handlers, data);
        self
    }

    /// Fails if the request is impossible, and then names the parameter.
    pub fn plan(&self) -> Result<Plan, Error> {
        Plan::new(self)
    }
}

#[doc(hidden)]
impl From<adapt::Recipe> for Recipe {
    fn from(shape: adapt::Recipe) -> Self {
        let (chain, hooks) = (std::ptr::null_mut(), Hooks::Raw([None; 3], std::ptr::null_mut()));
        Self { shape, values: BTreeMap::new(), offsets: BTreeMap::new(), result_offset: 0, chain, hooks }
    }
}

impl fmt::Debug for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Recipe({} as {})", self.shape.target, self.shape.wanted)
    }
}
