//! The one allocation of a value by need.
//!
//! ```text
//! Node:  link (table, next) | strong | weak | state | value | job
//!        └──────────────── Head ───────────────────┘
//! ```
//!
//! The state says whether the value or the job is there. Only the thread that has set it to running may touch
//! the job, or write the value. The job's type is known only to the functions in the table.

use std::alloc::{Layout, dealloc};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::form::Form;
use super::form::state::{FORCED, PENDING};

/// A pointer to a whole node, of any form and type.
pub type Erased = NonNull<Link>;

#[repr(C)]
pub struct Link {
    pub table: &'static Table,
    /// While the node runs, the one that asked for it. Once it is dead, the next to be dropped.
    pub next: Cell<MaybeUninit<Option<Erased>>>,
}

pub struct Table {
    pub layout: Layout,
    /// Runs the job of a node that this thread has claimed. It writes the value, or else names an input that
    /// is not forced and keeps the job. If it unwinds, the node holds nothing.
    pub advance: unsafe fn(Erased) -> Option<Erased>,
    pub drop_job: unsafe fn(Erased),
    /// Drops what a node holds once its strong count is zero, and gives up the weak count of its handles.
    pub destroy: unsafe fn(Erased),
}

#[repr(C)]
pub struct Head<F: Form> {
    pub link: Link,
    pub strong: F::Word,
    /// Weak handles, and one for all the strong ones. Once it is 1 it never rises.
    pub weak: F::Word,
    pub state: F::Word,
}

/// The start of every node whose value is a `T`.
#[repr(C)]
pub struct Front<T, F: Form> {
    pub head: Head<F>,
    pub value: UnsafeCell<MaybeUninit<T>>,
}

#[repr(C)]
pub struct Node<T, F: Form, J> {
    pub front: Front<T, F>,
    pub job: UnsafeCell<MaybeUninit<J>>,
}

/// # Safety
/// The node has this form, and is allocated for as long as the result is used.
#[inline(always)]
pub unsafe fn head<'a, F: Form>(node: Erased) -> &'a Head<F> {
    // SAFETY: as the caller promises.
    unsafe { node.cast().as_ref() }
}

/// The values that a job needs to be forced before it takes a step.
///
/// # Safety
/// `unforced` does not unwind, and gives a node of form `F` that `self` keeps alive.
pub unsafe trait Inputs<F> {
    fn unforced(&self) -> Option<Erased>;
}

// SAFETY: it gives none.
unsafe impl<F> Inputs<F> for () {
    #[inline(always)]
    fn unforced(&self) -> Option<Erased> {
        None
    }
}

// SAFETY: it owns the inputs that it asks.
unsafe impl<F, I: Inputs<F>> Inputs<F> for Option<I> {
    #[inline(always)]
    fn unforced(&self) -> Option<Erased> {
        self.as_ref()?.unforced()
    }
}

// SAFETY: as above.
unsafe impl<F, A: Inputs<F>, B: Inputs<F>> Inputs<F> for (A, B) {
    #[inline(always)]
    fn unforced(&self) -> Option<Erased> {
        self.0.unforced().or_else(|| self.1.unforced())
    }
}

/// What comes of a step.
pub enum Step<T, I, C> {
    Done(T),
    /// Another step is to follow, once these inputs are forced.
    Again(I, C),
}

/// A computation that leaves the forcing of its inputs to its caller, and so needs no stack for that.
pub struct Job<I, C, S> {
    pub inputs: I,
    pub captures: C,
    pub step: S,
}

impl<T, F: Form, I: Inputs<F>, C, S: Fn(I, C) -> Step<T, I, C>> Node<T, F, Job<I, C, S>> {
    const TABLE: &'static Table = &Table {
        layout: Layout::new::<Self>(),
        advance: Self::advance,
        drop_job: Self::drop_job,
        destroy: Self::destroy,
    };

    /// A node with one strong handle. The caller is to write what `state` says that it holds.
    #[inline(always)]
    pub fn allocate(state: usize, weak: usize) -> NonNull<Self> {
        let node = NonNull::from(Box::leak(Box::<Self>::new_uninit())).cast::<Self>();
        let link = Link { table: Self::TABLE, next: Cell::new(MaybeUninit::uninit()) };
        let head = Head::<F> { link, strong: 1.into(), weak: weak.into(), state: state.into() };
        // SAFETY: a node starts with its head.
        unsafe { node.cast().write(head) };
        node
    }

    unsafe fn advance(node: Erased) -> Option<Erased> {
        // SAFETY: the table is this node's, and the thread has claimed it, so the job is there and is ours.
        unsafe {
            let node = node.cast::<Self>().as_ref();
            let job = node.job.get().cast::<Job<I, C, S>>();
            loop {
                if let Some(input) = (*job).inputs.unforced() {
                    return Some(input);
                }
                let Job { inputs, captures, step } = job.read();
                match step(inputs, captures) {
                    Step::Done(value) => {
                        node.front.value.get().cast::<T>().write(value);
                        return None;
                    }
                    Step::Again(inputs, captures) => job.write(Job { inputs, captures, step }),
                }
            }
        }
    }

    unsafe fn drop_job(node: Erased) {
        // SAFETY: the table is this node's, and the caller owns the job.
        unsafe { (*node.cast::<Self>().as_ref().job.get()).assume_init_drop() }
    }

    unsafe fn destroy(node: Erased) {
        // SAFETY: no strong handle is left, so what the node holds is ours, and so is their weak count.
        unsafe {
            let _even_after_a_panic = WeakCount::<F>::adopt(node);
            match F::load(&head::<F>(node).state) {
                PENDING => Self::drop_job(node),
                FORCED => (*node.cast::<Self>().as_ref().front.value.get()).assume_init_drop(),
                _ => {}
            }
        }
    }
}

/// One of a node's weak counts. The last frees its memory.
pub struct WeakCount<F: Form>(Erased, std::marker::PhantomData<F>);

impl<F: Form> WeakCount<F> {
    /// # Safety
    /// The node has this form, and the caller gives up one of its weak counts.
    #[inline(always)]
    pub unsafe fn adopt(node: Erased) -> Self {
        Self(node, std::marker::PhantomData)
    }

    pub fn node(&self) -> Erased {
        self.0
    }

    #[inline(always)]
    pub fn head(&self) -> &Head<F> {
        // SAFETY: this count keeps the memory.
        unsafe { head(self.0) }
    }
}

impl<F: Form> Drop for WeakCount<F> {
    #[inline(always)]
    fn drop(&mut self) {
        let Head { weak, link, .. } = self.head();
        if F::load(weak) == 1 || F::decrement(weak) == 1 {
            // SAFETY: this was the last count of either kind, and a `Box` of that layout made the node.
            unsafe { dealloc(self.0.as_ptr().cast(), link.table.layout) }
        }
    }
}
