//! Tail calls from a callback's handler.
//!
//! The handler *names* a call, which runs its plan into a buffer in the frame. Once the handler has returned,
//! the frame copies the stack arguments over its caller's, loads the registers, and leaves with a jump.
//!
//! If the arguments do not fit there, the frame stays and calls the target: it becomes a *landing*. A later
//! frame that would return to a landing has all its room to use. A new landing has at least twice the room
//! of the one that was too small, so any chain takes a few times what its largest call does.

use core::ffi::c_void;
use core::mem::{MaybeUninit, offset_of};
use core::ptr;

use thunkit_abi::Phase;

use crate::arch::geometry::{CALL_IMAGE, STACK_ARGUMENTS};
use crate::{Code, Prepared, arch, interpret, os};

/// The bytes of stack arguments and copies that need no allocation.
pub const MOST_IN_FRAME: usize = 1024;
const IMAGE: usize = -CALL_IMAGE as usize;

/// The last argument of a handler in an [`arch::tail_frame`], which sets the first three fields.
#[repr(C)]
pub struct Tail {
    /// The closure's `data`.
    pub data: *mut c_void,
    /// Null until a call is named.
    target: Code,
    /// That of the landing to which this frame would return, or null.
    outer: *mut Tail,
    /// The room of this frame as a landing, or null if it jumps.
    landing: *mut u8,
    capacity: usize,
    align: usize,
    /// Where the stack arguments go, and how many bytes of them.
    destination: *mut u8,
    len: usize,
    /// Null, or memory in place of `buffer`.
    heap: *mut u8,
    vector_width: usize,
    /// An image of the registers, and then the stack arguments.
    buffer: [MaybeUninit<u8>; IMAGE + MOST_IN_FRAME],
}

/// Offsets that assembly reads.
pub(crate) mod offset {
    use super::{Tail, offset_of};

    pub const TARGET: usize = offset_of!(Tail, target);
    pub const OUTER: usize = offset_of!(Tail, outer);
    pub const LANDING: usize = offset_of!(Tail, landing);
    #[allow(dead_code, reason = "only x86 has wide vectors")]
    pub const VECTOR_WIDTH: usize = offset_of!(Tail, vector_width);
    pub const IMAGE: usize = offset_of!(Tail, buffer);
}

/// Why a call cannot be a tail call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It has another convention.
    Convention,
    /// Its result is passed in another way.
    Result,
    /// Its arguments need memory, and there is none.
    NoMemory,
}

impl Tail {
    /// Names the call that takes the place of the handler's result, and of any call that was named before.
    ///
    /// # Safety
    /// `this` and `result` are a running handler's, and `own` is its plan. The rest is as for [`arch::call`].
    pub unsafe fn name(
        this: *mut Self,
        own: &Prepared,
        plan: &Prepared,
        target: Code,
        result: *mut c_void,
        arguments: *const *const c_void,
    ) -> Result<(), Refusal> {
        if plan.convention != own.convention {
            return Err(Refusal::Convention);
        }
        if plan.result != own.result {
            return Err(Refusal::Result);
        }
        let layout = &plan.call.layout;
        let has_copies = layout.room != layout.scratch;
        let (len, align) =
            (if has_copies { layout.room } else { layout.stack } as usize, layout.align as usize);
        // SAFETY: as the caller promises. A landing is on the stack for as long as what it called.
        unsafe {
            let heap = if len > MOST_IN_FRAME {
                os::allocate(IMAGE + len).ok_or(Refusal::NoMemory)?.as_ptr()
            } else {
                ptr::null_mut()
            };
            Self::forget(this);
            let incoming = this.cast::<u8>().add(arch::TAIL_BELOW_FRAME + STACK_ARGUMENTS as usize);
            // A function that came here by a jump of its own may have passed on the address of its argument.
            let points_into = |landing: &Self| {
                let words = plan
                    .plan()
                    .arguments
                    .enumerate()
                    .filter(|(_, shape)| shape.size() as usize == size_of::<usize>());
                let mut words =
                    words.map(|(index, _)| (*arguments.add(index)).cast::<usize>().read_unaligned());
                words.any(|word| word.wrapping_sub(landing.landing.addr()) < landing.capacity)
            };
            let outer = (*this).outer.as_ref().filter(|landing| !points_into(landing));
            let capacity = outer.map_or(own.callback.layout.stack as usize, |outer| outer.capacity);
            (*this).landing = ptr::null_mut();
            (*this).destination = incoming;
            // A landing does not mind how much of the stack its callee frees.
            let frees_alike = outer.is_some() || layout.pops == own.callback.layout.pops;
            if len > capacity || !frees_alike || !incoming.addr().is_multiple_of(align) {
                (*this).align = align.max(outer.map_or(64, |outer| outer.align));
                (*this).capacity = (2 * len.max(capacity)).max(256);
                (*this).landing =
                    this.cast::<u8>().wrapping_sub((*this).capacity).map_addr(|at| at & !((*this).align - 1));
                (*this).destination = (*this).landing;
            }
            let image = (&raw mut (*this).buffer).cast::<u8>();
            let start = if heap.is_null() { image } else { heap };
            interpret::run(
                plan.call.steps(Phase::Enter),
                arguments.cast(),
                [start.add(IMAGE), (*this).destination],
                result.cast(),
            );
            if !heap.is_null() {
                image.copy_from_nonoverlapping(heap, IMAGE);
            }
            ((*this).target, (*this).len, (*this).heap, (*this).vector_width) =
                (target, len, heap, plan.vector_width());
        }
        Ok(())
    }

    /// Whether a call is named.
    ///
    /// # Safety
    /// `this` is a running handler's.
    #[inline]
    pub unsafe fn is_named(this: *const Self) -> bool {
        // SAFETY: as the caller promises.
        !unsafe { (*this).target }.is_null()
    }

    /// Takes back the call that is named, if there is one.
    ///
    /// # Safety
    /// `this` is a running handler's.
    #[inline]
    pub unsafe fn forget(this: *mut Self) {
        // SAFETY: as the caller promises. Naming a call sets `heap`.
        unsafe {
            if !ptr::replace(&raw mut (*this).target, ptr::null()).is_null() && !(*this).heap.is_null() {
                os::free((*this).heap.cast());
            }
        }
    }

    /// Puts the stack arguments in their place.
    ///
    /// # Safety
    /// A call is named, its handler has returned, and the stack pointer is below any landing.
    pub(crate) unsafe extern "C" fn finish(this: *mut Self) {
        // SAFETY: as the caller promises.
        unsafe {
            let (heap, image) = ((*this).heap, (&raw mut (*this).buffer).cast::<u8>());
            if (*this).len != 0 {
                (*this).destination.copy_from_nonoverlapping(
                    if heap.is_null() { image } else { heap }.add(IMAGE),
                    (*this).len,
                );
            }
            if !heap.is_null() {
                os::free(heap.cast());
            }
        }
    }
}
