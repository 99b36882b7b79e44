//! Forces a node and all that it is composed from, in constant stack.
//!
//! The nodes that wait for an input form a stack of their own, through their links. Each is kept alive by the
//! job of the one below it, and the root by the caller.

use std::iter;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};

use super::ForceError;
use super::depth::Level;
use super::form::Form;
use super::form::state::{ABANDONED, CIRCULAR, FORCED, PENDING, POISONED};
use super::node::{Erased, head};

/// Leaves the node forced, or says why not.
///
/// # Safety
/// The node has this form, and the caller has a strong handle to it.
#[inline(never)]
pub unsafe fn force<F: Form>(root: Erased) -> Result<(), ForceError> {
    // SAFETY: as the caller promises.
    Level::nest(move || unsafe {
        if !claim::<F>(root)? {
            return Ok(());
        }
        match advance::<F>(root, root) {
            None => {
                F::publish(&head::<F>(root).state, FORCED);
                Ok(())
            }
            Some(input) => force_inputs::<F>(root, input),
        }
    })
}

/// Makes the node this thread's to run, unless it is forced.
///
/// # Safety
/// The node has this form, and is alive.
#[inline(always)]
unsafe fn claim<F: Form>(node: Erased) -> Result<bool, ForceError> {
    #[cold]
    #[inline(never)]
    fn contend<F: Form>(state: &F::Word) -> Result<bool, ForceError> {
        loop {
            match F::exchange(state, PENDING, F::running()) {
                Ok(_) => return Ok(true),
                Err(FORCED) => return Ok(false),
                Err(POISONED) => return Err(ForceError::Poisoned),
                Err(ABANDONED) => return Err(ForceError::Abandoned),
                Err(CIRCULAR) => return Err(ForceError::Cycle),
                Err(_) => F::wait(state)?,
            }
        }
    }
    // SAFETY: as the caller promises.
    let state = unsafe { &head::<F>(node).state };
    if F::exchange(state, PENDING, F::running()).is_ok() { Ok(true) } else { contend::<F>(state) }
}

/// While the top node's job is in use: a panic poisons that node, and gives up the rest down to the root.
struct OnPanic<F: Form>(Erased, Erased, PhantomData<F>);

impl<F: Form> Drop for OnPanic<F> {
    fn drop(&mut self) {
        // SAFETY: this thread has claimed the stack, and its top has lost its job.
        unsafe { give_up::<F>(self.0, self.1, POISONED) }
    }
}

/// Runs the top node's job, and gives the input that it lacks.
///
/// # Safety
/// This thread has claimed the nodes from `top` down to `root`, which have this form.
#[inline(always)]
unsafe fn advance<F: Form>(top: Erased, root: Erased) -> Option<Erased> {
    let on_panic = OnPanic::<F>(top, root, PhantomData);
    // SAFETY: as the caller promises.
    let input = unsafe { (top.as_ref().table.advance)(top) };
    mem::forget(on_panic);
    input
}

/// Goes on with a root that lacks an input.
///
/// # Safety
/// This thread has claimed the root, whose job holds the input.
#[inline(never)]
unsafe fn force_inputs<F: Form>(root: Erased, input: Erased) -> Result<(), ForceError> {
    let (mut top, mut lacking) = (root, Some(input));
    // SAFETY: a node is claimed before it goes on the stack, and is alive as the module says.
    unsafe {
        loop {
            match lacking {
                Some(input) => {
                    if claim::<F>(input).inspect_err(|_| fail::<F>(top, root, input))? {
                        input.as_ref().next.set(MaybeUninit::new(Some(top)));
                        top = input;
                    }
                }
                None => match pop::<F>(top, root, FORCED) {
                    Some(next) => top = next,
                    None => return Ok(()),
                },
            }
            lacking = advance::<F>(top, root);
        }
    }
}

/// # Safety
/// The node is on this thread's stack, which ends at `root`.
#[inline(always)]
unsafe fn below(node: Erased, root: Erased) -> Option<Erased> {
    // SAFETY: the link was written when the node went on the stack.
    if node == root { None } else { unsafe { node.as_ref().next.get().assume_init() } }
}

/// Leaves the top node in this state, and gives the one below.
///
/// # Safety
/// As for [`advance`], and the node holds what the state says.
#[inline(always)]
unsafe fn pop<F: Form>(top: Erased, root: Erased, state: usize) -> Option<Erased> {
    // SAFETY: as the caller promises. The link is read first, since another thread may claim the node next.
    unsafe {
        let next = below(top, root);
        F::publish(&head::<F>(top).state, state);
        next
    }
}

/// Gives up because the top node cannot have its input.
///
/// If that is on this very stack, the jobs hold one another in a circle that can never be forced. Then the top
/// one is dropped, or they would all leak.
///
/// # Safety
/// As for [`advance`].
#[cold]
unsafe fn fail<F: Form>(top: Erased, root: Erased, input: Erased) {
    // SAFETY: as the caller promises, so the job is ours. No node on the stack depends on it to stay alive.
    unsafe {
        if !iter::successors(Some(top), |&node| below(node, root)).any(|node| node == input) {
            return give_up::<F>(top, root, PENDING);
        }
        let on_panic = OnPanic::<F>(top, root, PhantomData);
        (top.as_ref().table.drop_job)(top);
        mem::forget(on_panic);
        give_up::<F>(top, root, CIRCULAR);
    }
}

/// Empties the stack. All but the top node still have their jobs, and can be forced again.
///
/// # Safety
/// As for [`pop`].
#[cold]
unsafe fn give_up<F: Form>(mut top: Erased, root: Erased, mut state: usize) {
    // SAFETY: as the caller promises.
    while let Some(next) = unsafe { pop::<F>(top, root, state) } {
        (top, state) = (next, PENDING);
    }
}
