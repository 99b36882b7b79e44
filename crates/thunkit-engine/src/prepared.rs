//! A plan made ready to run: what frames read, and the steps that the interpreter follows.

use core::iter::Copied;
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use thunkit_abi::{Convention, Direction, Phase, Plan, Shape};

use crate::arch;
use crate::interpret::Step;
use crate::layout::{Layout, Survey};
use crate::promote::Promotion;
use crate::{Code, Room, Stage};

/// One direction of a prepared plan.
#[repr(C)]
pub struct Routine {
    /// What the frame calls for the result, unless `layout` names a result that it handles inline.
    pub(crate) leave: AtomicPtr<()>,
    /// What the frame calls first: the leaf itself, or one that grows the frame and jumps to `grown`.
    pub(crate) enter: AtomicPtr<()>,
    pub(crate) layout: Layout,
    pub(crate) grown: AtomicPtr<()>,
    /// Interpreted runs left until promotion, or 0 if none is coming.
    pub(crate) countdown: AtomicU32,
    step_counts: [u32; 2],
    steps: *const Step,
}

impl Routine {
    const fn new(
        layout: Layout,
        [enter, leave]: [Code; 2],
        steps: *const Step,
        step_counts: [u32; 2],
    ) -> Self {
        let first = match layout.grower() {
            Some(grower) => grower,
            None => enter,
        };
        Self {
            enter: AtomicPtr::new(first.cast_mut()),
            leave: AtomicPtr::new(leave.cast_mut()),
            layout,
            grown: AtomicPtr::new(enter.cast_mut()),
            countdown: AtomicU32::new(0),
            step_counts,
            steps,
        }
    }

    #[inline]
    pub(crate) fn steps(&self, phase: Phase) -> &[Step] {
        let [enter, leave] = self.step_counts.map(|count| count as usize);
        // SAFETY: `Blueprint::build` wrote this many steps there, and they live as long as `self`.
        unsafe {
            match phase {
                Phase::Enter => slice::from_raw_parts(self.steps, enter),
                Phase::Leave => slice::from_raw_parts(self.steps.add(enter), leave),
            }
        }
    }
}

/// A plan that frames can run in either direction. Its shapes and steps follow it in memory.
#[repr(C)]
pub struct Prepared {
    /// A word for the face that uses this plan. The engine starts it at 0 and never reads it.
    pub tag: AtomicU64,
    pub(crate) argument_count: u32,
    pub(crate) convention: Convention,
    pub(crate) result: Shape,
    pub(crate) call: Routine,
    pub(crate) callback: Routine,
    arguments: *const Shape,
    /// The next plan in the same bucket of the table.
    pub(crate) next: *const Prepared,
    /// Finds the real plan, if this one only stands in for it.
    pub(crate) resolver: Option<Stage>,
    pub(crate) promotion: Promotion<Prepared>,
}

// SAFETY: whatever changes after a plan is built is atomic, and the pointers lead to constant data.
unsafe impl Sync for Prepared {}
// SAFETY: nothing in a plan belongs to a thread.
unsafe impl Send for Prepared {}

impl Prepared {
    /// A stand-in for callbacks whose plan is not known until they are called.
    ///
    /// `resolver` gets the handler's context in `words[0]`, and leaves the real plan there. That plan uses
    /// at most `vector_width` bytes of any vector register.
    pub const fn resolved_by(resolver: Stage, vector_width: u8) -> Self {
        const fn routine(layout: Layout) -> Routine {
            Routine::new(layout, [arch::RESOLVING_LEAF; 2], NonNull::dangling().as_ptr(), [0, 0])
        }
        let layout = Layout::keeping_vectors(vector_width);
        Self {
            tag: AtomicU64::new(0),
            argument_count: 0,
            convention: Convention::ALL[0],
            result: Shape::from_bits(0),
            call: routine(layout),
            callback: routine(layout),
            arguments: NonNull::dangling().as_ptr(),
            next: ptr::null(),
            resolver: Some(resolver),
            promotion: Promotion::new(),
        }
    }

    /// Prepares a plan outside the table, in `room`. It is always interpreted, and must not be moved.
    ///
    /// The error is the room that it needs. The plan must be within its limits.
    pub fn build<'a, A>(plan: &Plan<A>, room: Room<'a>) -> Result<&'a Prepared, usize>
    where
        A: ExactSizeIterator<Item = Shape> + Clone,
    {
        let blueprint = Blueprint::of(plan);
        let memory = room.take(blueprint.size())?;
        // SAFETY: the memory is large enough, aligned, and ours for `'a`.
        Ok(unsafe { blueprint.build(memory).as_ref() })
    }

    /// The plan's content.
    #[inline]
    pub fn plan(&self) -> Plan<Copied<slice::Iter<'_, Shape>>> {
        // SAFETY: `Blueprint::build` wrote this many shapes there, and they live as long as `self`.
        let arguments = unsafe { slice::from_raw_parts(self.arguments, self.argument_count as usize) };
        Plan { convention: self.convention, result: self.result, arguments: arguments.iter().copied() }
    }

    /// The most bytes that the plan uses of any vector register.
    pub fn vector_width(&self) -> usize {
        self.call.layout.vector_width.into()
    }

    /// The bytes that the plan takes, without its compiled leaves.
    pub fn size(&self) -> usize {
        total_size(self.argument_count as usize, [self.call.step_counts, self.callback.step_counts])
    }

    #[inline]
    pub(crate) fn routine(&self, direction: Direction) -> &Routine {
        match direction {
            Direction::Call => &self.call,
            Direction::Callback => &self.callback,
        }
    }
}

fn total_size(arguments: usize, step_counts: [[u32; 2]; 2]) -> usize {
    let steps = step_counts.as_flattened().iter().sum::<u32>() as usize;
    size_of::<Prepared>() + arguments * size_of::<Shape>() + steps * size_of::<Step>()
}

pub(crate) const DIRECTIONS: [Direction; 2] = [Direction::Call, Direction::Callback];

/// A plan that has been measured, and can now be written into memory of the right size.
pub(crate) struct Blueprint<'p, A> {
    plan: &'p Plan<A>,
    argument_count: usize,
    layouts: [Layout; 2],
    step_counts: [[u32; 2]; 2],
}

impl<'p, A: ExactSizeIterator<Item = Shape> + Clone> Blueprint<'p, A> {
    pub fn of(plan: &'p Plan<A>) -> Self {
        let mut step_counts = [[0; 2]; 2];
        let layouts = DIRECTIONS.map(|direction| {
            let mut survey = Survey::new(direction);
            let needs = plan.moves(direction, |phase, step| {
                step_counts[direction as usize][phase as usize] += 1;
                survey.note(phase, step);
            });
            survey.finish(needs)
        });
        Self { plan, argument_count: plan.arguments.len(), layouts, step_counts }
    }

    pub fn size(&self) -> usize {
        total_size(self.argument_count, self.step_counts)
    }

    /// # Safety
    /// `memory` has [`Self::size`] writable bytes, and is aligned to 8.
    pub unsafe fn build(&self, memory: NonNull<u8>) -> NonNull<Prepared> {
        const { assert!(align_of::<Prepared>() <= 8) };
        const CHANGED: &str = "a plan's arguments changed while it was prepared";
        let prepared = memory.cast::<Prepared>();
        let argument_count = self.argument_count;
        // SAFETY: the header, the shapes and the steps are laid end to end, as `total_size` adds them up.
        let (arguments, mut next_step) = unsafe {
            let arguments = prepared.add(1).cast::<Shape>().as_ptr();
            let mut shapes = self.plan.arguments.clone();
            (0..argument_count).for_each(|index| arguments.add(index).write(shapes.next().expect(CHANGED)));
            (arguments, arguments.add(argument_count).cast::<Step>())
        };
        let [call, callback] = DIRECTIONS.map(|direction| {
            let (layout, steps) = (self.layouts[direction as usize], next_step);
            let mut left: u32 = self.step_counts[direction as usize].iter().sum();
            // SAFETY: there is room for so many.
            self.plan.moves(direction, |_, step| unsafe {
                left = left.checked_sub(1).expect(CHANGED);
                next_step.write(Step::lower(step, &layout));
                next_step = next_step.add(1);
            });
            assert!(left == 0, "{CHANGED}");
            Routine::new(layout, arch::interpreter(direction), steps, self.step_counts[direction as usize])
        });
        let header = Prepared {
            tag: AtomicU64::new(0),
            argument_count: argument_count as u32,
            convention: self.plan.convention,
            result: self.plan.result,
            call,
            callback,
            arguments,
            next: ptr::null(),
            resolver: None,
            promotion: Promotion::new(),
        };
        // SAFETY: the header comes first in `memory`.
        unsafe { prepared.write(header) };
        prepared
    }
}

/// Compiles one direction of a plan for a reader, as far as it fits in `buffer`.
#[cfg(feature = "compile")]
pub fn listing<A>(plan: &Plan<A>, direction: Direction, buffer: &mut [u8]) -> crate::Leaves
where
    A: ExactSizeIterator<Item = Shape> + Clone,
{
    arch::compile(plan, &Blueprint::of(plan).layouts[direction as usize], buffer)
}
