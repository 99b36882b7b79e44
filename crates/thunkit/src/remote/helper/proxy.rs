//! The function pointers that stand for the caller's functions in the helper.

use std::ffi::c_void;
use std::{mem, ptr, slice};

use thunkit_engine::{CLOSURE_SLOTS, Cell, Closure, Handler, arch};

use super::{Bound, CURRENT, Helper, give_up};
use crate::Error;
use crate::poison::locked;
use crate::remote::mailbox::{Mailbox, Side};
use crate::remote::wire::{self, Outgoing, Room};

/// Makes a function that lasts as long as the helper, and gives its address.
pub fn new(helper: &'static Helper, bound: &'static Bound) -> Result<u64, Error> {
    let cell = CLOSURE_SLOTS.allocate().ok_or(Error::Exhausted)?;
    // SAFETY: the cell is ours, and the handler suits its context and its data, which last for ever.
    unsafe {
        Closure::in_cell(cell).write(Closure {
            code: [0; _],
            plan: bound.plan.get(),
            frame: arch::closure_frame(bound.plan.get().plan().convention),
            context: ptr::from_ref(bound).cast_mut().cast(),
            handler: Some(mem::transmute::<*const (), Handler>(call_back as *const ())),
            data: ptr::from_ref(helper).cast_mut().cast(),
        });
        Ok(Cell::slot(cell).expose_provenance() as u64)
    }
}

unsafe extern "C" fn call_back(
    bound: &Bound,
    result: *mut u8,
    pointers: *const *const c_void,
    helper: &'static Helper,
) {
    let (errno, mut room) = (errno::errno().0, Room::new());
    let bytes = room.take(bound.spans.last().map_or(0, |span| span.end), 1);
    for (index, span) in bound.spans.iter().enumerate() {
        // SAFETY: the engine passes a pointer to each argument.
        unsafe { bytes[span.clone()].as_mut_ptr().copy_from(pointers.add(index).read().cast(), span.len()) };
    }
    let result = match bound.result.size() as usize {
        0 => &mut [],
        // SAFETY: the engine passes memory for the result.
        len => unsafe { slice::from_raw_parts_mut(result, len) },
    };
    helper.leave();
    let mut exchange = |lane: &Mailbox| {
        lane.send(Outgoing { kind: wire::CALLBACK, errno, words: &[bound.target], bytes });
        helper.serve(lane, result)
    };
    let current = CURRENT.replace(ptr::null());
    // SAFETY: a lane outlives the call that it is current for.
    let errno = match unsafe { current.as_ref() } {
        Some(lane) => exchange(lane),
        None => {
            let idle = locked(&helper.idle).pop();
            let lane = idle.unwrap_or_else(|| knock(helper));
            let errno = exchange(&lane);
            locked(&helper.idle).push(lane);
            errno
        }
    };
    CURRENT.set(current);
    errno::set_errno(errno::Errno(errno));
}

/// Asks the caller for a lane, with a thread at its other end.
fn knock(helper: &'static Helper) -> Mailbox {
    let (door, mut offset) = (locked(&helper.door), [0; 8]);
    door.send(Outgoing::new(wire::KNOCK, &[], &[]));
    helper.serve(&door, &mut offset);
    let lane = helper.file().and_then(|file| Mailbox::new(file, u64::from_le_bytes(offset), Side::Helper));
    lane.unwrap_or_else(|error| give_up(&format!("a thread of the library cannot call back: {error}")))
}
