//! [`Plan`] and [`Adapter`].

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::{fmt, slice};

use thunkit_abi::adapt::{Adaptation, Chore, Constant};
use thunkit_abi::program::{Program, Step, hook};
use thunkit_engine::adapter::Constants;
use thunkit_engine::{Adapted, Adapting};

use super::hooks::Hooks;
use super::{Recipe, chores};
use crate::closure::UnsafePointer;
use crate::plan::check_runs_here;
use crate::{Error, RawHandler, Signature, Type, Value};

/// What a plan's adapters may need for as long as they live.
pub(super) struct Kept {
    target: Signature,
    pub chores: Vec<Chore>,
    /// What `handlers` points into.
    _hooks: Hooks,
    handlers: ([Option<RawHandler>; 3], *mut c_void),
    /// The bound values, by the target's parameter. Text points into them.
    values: Vec<(usize, Value)>,
    /// The parameter, type and offset of each bound value among the constants.
    bound: Vec<(usize, Type, usize)>,
    constants: Box<[*mut ()]>,
    /// A plan that the table had no room for, and the steps that it borrows.
    own: Option<(Box<Adapting<'static>>, Vec<Step>)>,
}

// SAFETY: its pointers are only passed on, by a call whose caller answers for the thread. Closures are both.
unsafe impl Send for Kept {}
// SAFETY: as above.
unsafe impl Sync for Kept {}

impl Kept {
    /// # Safety
    /// The arguments are those of that hook.
    #[inline]
    pub unsafe fn run_hook(
        &self,
        which: usize,
        signature: &Signature,
        result: *mut c_void,
        entries: *mut *mut c_void,
    ) {
        if let Some(handler) = self.handlers.0[which] {
            // SAFETY: as the caller promises.
            unsafe { handler(signature, result, entries, self.handlers.1) }
        }
    }

    /// Stores the bound values among some constants.
    fn write(&self, values: &[(usize, Value)], constants: &mut [*mut ()]) -> Result<(), Error> {
        // SAFETY: they are plain words.
        let bytes =
            unsafe { slice::from_raw_parts_mut(constants.as_mut_ptr().cast::<u8>(), size_of_val(constants)) };
        for (index, ty, offset) in &self.bound {
            let value = &values[values.partition_point(|(at, _)| at < index)].1;
            let written = value.write(ty, &mut bytes[*offset..][..ty.size() as usize]);
            written.map_err(|error| error.within(self.target.parameters()[*index].describe(*index)))?;
        }
        Ok(())
    }

    /// Sets the words of [`hook`]. The user's handlers are called directly, unless there are chores.
    fn write_hooks(&mut self) {
        unsafe extern "C-unwind" fn nothing(
            _: &Signature,
            _: *mut c_void,
            _: *mut *mut c_void,
            _: *mut c_void,
        ) {
        }
        let (handlers, data) = match self.chores[..] {
            [] => (self.handlers.0.map(|handler| handler.unwrap_or(nothing)), self.handlers.1),
            _ => (chores::HANDLERS, ptr::from_mut(self).cast()),
        };
        let [before, after, unwind] = handlers.map(|handler| handler as *mut ());
        let context = (&raw mut self.target).cast();
        let words = [
            (hook::CONTEXT, context),
            (hook::DATA, data.cast()),
            (hook::BEFORE, before),
            (hook::AFTER, after),
            (hook::UNWIND, unwind),
        ];
        words.into_iter().for_each(|(index, word)| self.constants[index as usize] = word);
    }
}

const INLINE: usize = size_of::<Constants>() / size_of::<usize>();

/// A record holds a few constants itself, and otherwise their address.
#[inline]
fn for_record(constants: &[*mut ()]) -> Constants {
    match constants.len() {
        ..=INLINE => std::array::from_fn(|index| constants.get(index).copied().unwrap_or_default()),
        _ => [constants.as_ptr().cast_mut().cast(); INLINE],
    }
}

/// A [`Recipe`] that is ready to make adapters. Clones are cheap, and adapters may outlive it.
#[derive(Clone)]
pub struct Plan {
    kept: Arc<Kept>,
    prepared: NonNull<Adapting<'static>>,
    constants: Constants,
    /// An adapter has pointers into `kept`.
    is_borrowed: bool,
    is_jump: bool,
}

// SAFETY: the pointers lead into `kept` or the table, or are only passed on.
unsafe impl Send for Plan {}
// SAFETY: as above.
unsafe impl Sync for Plan {}

impl Plan {
    pub(super) fn new(recipe: &Recipe) -> Result<Self, Error> {
        let hooks = recipe.hooks.clone();
        let handlers = hooks.handlers();
        let shape =
            thunkit_abi::adapt::Recipe { hooks: handlers.0.map(|it| it.is_some()), ..recipe.shape.clone() };
        let Adaptation { outline, steps, constants, constants_len, chores, .. } = shape.plan()?;
        check_runs_here(&shape.target, outline.vector_width.into())?;
        if !chores.is_empty() {
            chores::warm_up();
        }
        let interned = Adapting::intern(Program { outline, steps: &steps });
        let own = interned.is_none().then(|| {
            // SAFETY: the steps are kept with the plan, and are dropped after it.
            let borrowed = unsafe { slice::from_raw_parts(steps.as_ptr(), steps.len()) };
            (Box::new(Adapting::new(Program { outline, steps: borrowed })), steps)
        });
        let mut shared = Arc::new(Kept {
            target: shape.target,
            chores,
            _hooks: hooks,
            handlers,
            values: recipe.values.clone().into_iter().collect(),
            bound: Vec::new(),
            constants: vec![ptr::null_mut(); constants_len as usize / size_of::<usize>()].into(),
            own,
        });
        let kept = Arc::get_mut(&mut shared).expect("it is not shared yet");
        for (constant, offset) in constants {
            let word = match constant {
                Constant::Hooks => {
                    kept.write_hooks();
                    continue;
                }
                Constant::Argument(index, ty) => {
                    kept.bound.push((index, ty, offset as usize));
                    continue;
                }
                Constant::Offset(index) => ptr::without_provenance_mut(recipe.offsets[&index] as usize),
                Constant::ResultOffset => ptr::without_provenance_mut(recipe.result_offset as usize),
                Constant::Chain => recipe.chain.cast(),
            };
            kept.constants[offset as usize / size_of::<usize>()] = word;
        }
        let mut words = std::mem::take(&mut kept.constants);
        kept.write(&kept.values, &mut words)?;
        kept.constants = words;
        Ok(Self {
            prepared: interned
                .or(shared.own.as_ref().map(|own| &*own.0))
                .expect("it is one or the other")
                .into(),
            constants: for_record(&shared.constants),
            is_borrowed: shared.own.is_some()
                || shared.constants.len() > INLINE
                || shared.values.iter().any(|it| it.1.has_text()),
            is_jump: outline.is_jump,
            kept: shared,
        })
    }

    /// Whether the target returns straight to the adapter's caller, so that the stack does not grow.
    pub fn is_jump(&self) -> bool {
        self.is_jump
    }

    /// Compiles the plan now, and not once it is hot. Says whether it has compiled code.
    pub fn compile(&self) -> bool {
        // SAFETY: the table's plans last for ever.
        self.kept.own.is_none() && thunkit_engine::compile_now(unsafe { self.prepared.as_ref() })
    }

    /// An adapter for the function at an address. It fails if that is null, or if no slot can be had.
    #[inline(always)]
    pub fn adapt(&self, target: *const c_void) -> Result<Adapter, Error> {
        self.make(target, &self.constants, None)
    }

    /// The same, with other values in place of the bound ones, in the order of the target's parameters.
    pub fn adapt_with(&self, target: *const c_void, values: &[Value]) -> Result<Adapter, Error> {
        let kept = &*self.kept;
        if values.len() != kept.values.len() {
            return Err(Error::Count(format!(
                "the plan binds {} of the target's parameters, not {}",
                kept.values.len(),
                values.len()
            )));
        }
        let values = kept.values.iter().map(|it| it.0).zip(values.iter().cloned()).collect();
        let mut own = Box::new(Own { values, constants: kept.constants.clone() });
        kept.write(&own.values, &mut own.constants)?;
        self.make(target, &for_record(&own.constants), Some(own))
    }

    #[inline(always)]
    fn make(
        &self,
        target: *const c_void,
        constants: &Constants,
        own: Option<Box<Own>>,
    ) -> Result<Adapter, Error> {
        // SAFETY: the plan lives as long as `kept`, or for ever.
        let Some(slot) = Adapted::new(unsafe { self.prepared.as_ref() }, check_target(target)?, constants)
        else {
            return Err(Error::Exhausted);
        };
        Ok(Adapter { slot, _kept: self.is_borrowed.then(|| self.kept.clone()), _own: own })
    }
}

#[inline]
fn check_target(target: *const c_void) -> Result<*const (), Error> {
    #[cold]
    fn null() -> Error {
        Error::Argument("the address of an adapter's target is null".into())
    }
    if target.is_null() { Err(null()) } else { Ok(target.cast()) }
}

impl fmt::Debug for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Plan({})", self.kept.target)
    }
}

/// The constants of one adapter, and the values that their text points into.
struct Own {
    values: Vec<(usize, Value)>,
    constants: Box<[*mut ()]>,
}

/// A function pointer that adapts its arguments and calls a target. Calling it after the `Adapter` is
/// dropped ends the process, or reaches a newer one.
pub struct Adapter {
    slot: Adapted,
    _kept: Option<Arc<Kept>>,
    _own: Option<Box<Own>>,
}

// SAFETY: as for `Kept`.
unsafe impl Send for Adapter {}
// SAFETY: as above.
unsafe impl Sync for Adapter {}

impl Adapter {
    /// An adapter that passes its arguments on in order, changing only their convention, types and modes.
    pub fn new(target: *const c_void, signature: Signature, wanted: Signature) -> Result<Self, Error> {
        Recipe::new(signature, wanted).plan()?.adapt(target)
    }

    /// The function pointer.
    #[inline]
    pub fn address(&self) -> *const c_void {
        self.slot.code().cast()
    }

    /// The same, as a type. [The module](super#calling-an-adapter) says what its caller must promise.
    #[inline]
    pub fn pointer<P: UnsafePointer>(&self) -> P {
        // SAFETY: it is a function pointer that is `unsafe` to call, and the address is not null.
        unsafe { std::mem::transmute_copy(&self.slot.code()) }
    }

    /// The function that it calls.
    pub fn target(&self) -> *const c_void {
        self.slot.target().cast()
    }

    /// Points it at another function of the same signature, even while other threads call it. Calls that
    /// have begun may still reach the old one. It fails if the address is null.
    pub fn retarget(&self, target: *const c_void) -> Result<(), Error> {
        check_target(target).map(|target| self.slot.retarget(target))
    }

    /// Keeps the adapter for the rest of the process, and gives its address.
    pub fn leak(self) -> *const c_void {
        std::mem::ManuallyDrop::new(self).address()
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Adapter({:p} to {:p})", self.address(), self.target())
    }
}
