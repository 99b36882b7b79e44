//! Counted pointers to a node. They are not `Send`: the public types say what may cross threads.

use std::marker::PhantomData;
use std::mem::needs_drop;

use super::ForceError;
use super::force::force;
use super::form::Form;
use super::form::state::{ABANDONED, FORCED, PENDING};
use super::node::{Erased, Front, Head, Inputs, Job, Node, Step, WeakCount, head};
use super::release::release;

pub struct Handle<T, F: Form>(Erased, PhantomData<(*mut T, F)>);

pub struct WeakHandle<T, F: Form>(WeakCount<F>, PhantomData<*mut T>);

/// Ends the process before forgotten handles can make a count wrap, as `Arc` does.
#[inline(always)]
fn check(count: usize) -> usize {
    if count > isize::MAX as usize { std::process::abort() } else { count }
}

impl<T: 'static, F: Form> Handle<T, F> {
    #[inline]
    pub fn ready(value: T) -> Self {
        type NoJob<T> = Job<(), (), fn((), ()) -> Step<T, (), ()>>;
        let node = Node::<T, F, NoJob<T>>::allocate(FORCED, 1);
        // SAFETY: nothing else has the node yet.
        unsafe { (*node.as_ref().front.value.get()).write(value) };
        Self(node.cast(), PhantomData)
    }

    /// A value that is computed in steps, each of which finds its inputs forced.
    #[inline(always)]
    pub fn stepping<I: Inputs<F> + 'static, C: 'static>(
        inputs: I,
        captures: C,
        step: impl Fn(I, C) -> Step<T, I, C> + 'static,
    ) -> Self {
        let node = Node::<T, F, _>::allocate(PENDING, 1);
        // SAFETY: nothing else has the node yet.
        unsafe { (*node.as_ref().job.get()).write(Job { inputs, captures, step }) };
        Self(node.cast(), PhantomData)
    }

    /// The same, with a weak handle to itself among its captures.
    pub fn knotted<I: Inputs<F> + 'static, C: 'static>(
        inputs: I,
        captures: C,
        step: impl Fn(I, (WeakHandle<T, F>, C)) -> Step<T, I, (WeakHandle<T, F>, C)> + 'static,
    ) -> Self {
        let node = Node::<T, F, _>::allocate(PENDING, 2);
        // SAFETY: nothing else has the node yet, and it has a weak count to spare.
        unsafe {
            let itself = WeakHandle(WeakCount::adopt(node.cast()), PhantomData);
            (*node.as_ref().job.get()).write(Job { inputs, captures: (itself, captures), step });
        }
        Self(node.cast(), PhantomData)
    }

    /// A value that is computed in one step.
    #[inline(always)]
    pub fn after<I: Inputs<F> + 'static>(inputs: I, compute: impl FnOnce(I) -> T + 'static) -> Self {
        Self::stepping(inputs, compute, |inputs, compute| Step::Done(compute(inputs)))
    }

    /// A clone of the value of the handle that `choose` gives.
    #[inline]
    pub fn chosen<I: Inputs<F> + 'static>(inputs: I, choose: impl FnOnce(I) -> Self + 'static) -> Self
    where
        T: Clone,
    {
        Self::stepping((Some(inputs), None::<Self>), Some(choose), |inputs, choose| match (inputs, choose) {
            ((Some(inputs), _), Some(choose)) => Step::Again((None, Some(choose(inputs))), None),
            ((_, Some(chosen)), _) => Step::Done(chosen.force().clone()),
            _ => unreachable!("the first step leaves a choice"),
        })
    }
}

impl<T, F: Form> Handle<T, F> {
    #[inline(always)]
    fn head(&self) -> &Head<F> {
        // SAFETY: the handle keeps its node.
        unsafe { head(self.0) }
    }

    #[inline(always)]
    fn is_forced(&self) -> bool {
        F::load(&self.head().state) == FORCED
    }

    /// # Safety
    /// This thread has seen that it is forced.
    #[inline(always)]
    unsafe fn value(&self) -> &T {
        // SAFETY: as the caller promises, and then the value stays as it is until the last handle goes.
        unsafe { (*self.0.cast::<Front<T, F>>().as_ref().value.get()).assume_init_ref() }
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: it is forced.
        self.is_forced().then(|| unsafe { self.value() })
    }

    #[inline(always)]
    pub fn try_force(&self) -> Result<&T, ForceError> {
        // SAFETY: this is a strong handle, and the node is forced when `force` succeeds.
        unsafe {
            if !self.is_forced() {
                force::<F>(self.0)?;
            }
            Ok(self.value())
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn force(&self) -> &T {
        match self.try_force() {
            Ok(value) => value,
            Err(error) => error.raise(),
        }
    }

    /// Drops the job, unless it has started. The value can then never be forced.
    pub fn abandon(&self) {
        if F::exchange(&self.head().state, PENDING, ABANDONED).is_ok() {
            // SAFETY: the exchange has made the job ours.
            unsafe { (self.head().link.table.drop_job)(self.0) }
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

// SAFETY: it gives its own node.
unsafe impl<T, F: Form> Inputs<F> for Handle<T, F> {
    #[inline(always)]
    fn unforced(&self) -> Option<Erased> {
        (!self.is_forced()).then_some(self.0)
    }
}

impl<T, F: Form> Clone for Handle<T, F> {
    #[inline(always)]
    fn clone(&self) -> Self {
        check(F::increment(&self.head().strong));
        Self(self.0, PhantomData)
    }
}

impl<T, F: Form> Drop for Handle<T, F> {
    #[inline]
    fn drop(&mut self) {
        let Head { strong, weak, .. } = self.head();
        // With no weak handle, which is checked first, nothing can raise a count of 1.
        let is_alone = F::IS_ATOMIC && F::load(weak) == 1 && F::load(strong) == 1;
        if is_alone || F::decrement(strong) == 1 {
            // SAFETY: that was the last strong count. A value that needs no drop leaves only the memory.
            unsafe {
                if !needs_drop::<T>() && self.is_forced() {
                    drop(WeakCount::<F>::adopt(self.0));
                } else {
                    release(self.0);
                }
            }
        }
    }
}

impl<T, F: Form> WeakHandle<T, F> {
    pub fn upgrade(&self) -> Option<Handle<T, F>> {
        let strong = &self.0.head().strong;
        let mut count = F::load(strong);
        while count != 0 {
            match F::exchange(strong, count, check(count) + 1) {
                Ok(_) => return Some(Handle(self.0.node(), PhantomData)),
                Err(now) => count = now,
            }
        }
        None
    }
}

impl<T, F: Form> Clone for WeakHandle<T, F> {
    fn clone(&self) -> Self {
        check(F::increment(&self.0.head().weak));
        // SAFETY: the count has just been added.
        Self(unsafe { WeakCount::adopt(self.0.node()) }, PhantomData)
    }
}
