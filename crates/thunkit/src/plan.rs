//! Gets a signature's plan ready to run on this machine.

use std::any::Any;
use std::ptr::NonNull;

use thunkit_abi::{Direction, Plan, Shape};
use thunkit_engine::{Prepared, Room, arch, intern};

use crate::{Error, Signature, Target};

/// Fails if a signature is for another target, or this processor lacks vector registers of so many bytes.
pub fn check_runs_here(signature: &Signature, vector_width: usize) -> Result<(), Error> {
    let (target, host, bits) = (signature.target(), Target::HOST, 8 * vector_width);
    Err(Error::Unsupported(match arch::missing_for_vectors(vector_width) {
        _ if target != host => format!("the signature is for {target}, but this program runs on {host}"),
        Some(feature) => format!(
            "`{signature}` passes {bits}-bit vectors in registers, but this processor has no {feature}"
        ),
        None => return Ok(()),
    }))
}

/// A plan of the table or, if that is full, one of our own that is always interpreted.
pub struct ReadyPlan {
    prepared: NonNull<Prepared>,
    /// The memory of a plan of our own, from `Box::into_raw`.
    own: Option<NonNull<[u128]>>,
}

// SAFETY: it is a `&Prepared` or a `Box<Prepared>`, and a `Prepared` is both.
unsafe impl Send for ReadyPlan {}
// SAFETY: as above.
unsafe impl Sync for ReadyPlan {}

impl ReadyPlan {
    #[inline]
    pub fn of(signature: &Signature, direction: Direction) -> Result<Self, Error> {
        let noted = signature.notes().plans[direction as usize].get();
        match noted.and_then(|&noted| (noted as &dyn Any).downcast_ref::<Prepared>()) {
            Some(prepared) => Ok(Self { prepared: prepared.into(), own: None }),
            None => Self::first_of(signature, direction),
        }
    }

    fn first_of(signature: &Signature, direction: Direction) -> Result<Self, Error> {
        check_runs_here(signature, 0)?;
        let plan = Self::new(&signature.plan(direction)?.borrowed());
        check_runs_here(signature, plan.get().vector_width())?;
        if let Some(lasting) = plan.in_table() {
            signature.notes().plans[direction as usize].get_or_init(|| lasting);
        }
        Ok(plan)
    }

    /// The plan must be within its limits.
    pub fn new(plan: &Plan<impl ExactSizeIterator<Item = Shape> + Clone>) -> Self {
        if let Some(prepared) = intern(plan) {
            return Self { prepared: prepared.into(), own: None };
        }
        Self::interpreted(plan)
    }

    /// A plan of our own, which leaves no trace in the table.
    pub fn interpreted(plan: &Plan<impl ExactSizeIterator<Item = Shape> + Clone>) -> Self {
        let len = Prepared::build(plan, Room::NONE).err().unwrap_or(0);
        let memory = NonNull::from(Box::leak(vec![0_u128; len.div_ceil(16)].into_boxed_slice()));
        // SAFETY: the memory is ours until `drop`.
        let prepared = Prepared::build(plan, unsafe { Room::new(memory.cast(), len) });
        Self { prepared: prepared.expect("the room is what was asked for").into(), own: Some(memory) }
    }

    #[inline]
    pub fn get(&self) -> &Prepared {
        // SAFETY: it lives as long as `self`, or longer.
        unsafe { self.prepared.as_ref() }
    }

    pub fn in_table(&self) -> Option<&'static Prepared> {
        // SAFETY: the table's plans last for ever.
        if self.own.is_none() { Some(unsafe { self.prepared.as_ref() }) } else { None }
    }

    pub fn compile(&self) -> bool {
        self.in_table().is_some_and(thunkit_engine::compile_now)
    }
}

impl Clone for ReadyPlan {
    #[inline]
    fn clone(&self) -> Self {
        if self.own.is_none() {
            Self { prepared: self.prepared, own: None }
        } else {
            Self::interpreted(&self.get().plan())
        }
    }
}

impl Drop for ReadyPlan {
    fn drop(&mut self) {
        // SAFETY: it came from a `Box`, and nothing borrows the plan any more.
        drop(self.own.map(|memory| unsafe { Box::from_raw(memory.as_ptr()) }));
    }
}
