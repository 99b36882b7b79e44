//! The stack of a frame on i686.
//!
//! ```text
//!                a call's frame                  a callback's frame
//!   ebp + 12     the target, the result's        the caller's stack arguments
//!                address, the array, the chain
//!   ebp +  8     the plan                        return address
//!   ebp +  4     return address                  the caller's eax
//!   ebp          saved ebp                       saved ebp
//!   ebp - 12     three spare words               three spare words
//!   ebp - 24     saved ebx, esi and edi          saved ebx, esi and edi
//!                scratch                         scratch, which starts with the array of pointers
//!                                                image of the registers
//!                                                the result: 64 bytes
//!   room         stack arguments                 the handler's arguments
//!   room - 4     the leaf's return address       the leaf's return address
//!                image of the registers
//! ```
//!
//! The plan is in `ebx` throughout. A plan that needs more than the fixed room, or a stricter alignment than
//! 16, starts with a leaf that moves the stack pointer and its own return address down.

use thunkit_abi::{Direction, Register};

use super::leaves;
use crate::Code;
use crate::layout::{Inline, Layout, offset};

/// From `ebp` to the stack arguments of a slot's caller.
pub const STACK_ARGUMENTS: i32 = 12;
/// The fixed room of a call's frame.
pub const CALL_ROOM: u32 = 128;
/// The fixed room of a callback's frame.
pub const CALLBACK_ROOM: u32 = 640;
/// From the room of a callback up to its result.
pub const CALLBACK_RESULT: i32 = 64;

// The image holds `eax`, `ecx` and `edx`, then the top of the x87 stack, then three vector registers. Those
// are 16 bytes apart, or 64 if the plan has a wide vector.
pub(super) const IMAGE_X87: i32 = 32;
pub(super) const IMAGE_VECTORS: i32 = 64;
/// From the room of a call down to its image.
pub(crate) const CALL_IMAGE: i32 = -(IMAGE_VECTORS + 3 * 64 + 16);
/// From the room of a callback up to its image.
pub(crate) const CALLBACK_IMAGE: i32 = CALLBACK_RESULT + 64;

pub(crate) fn in_image(register: Register, vector_width: u8) -> i32 {
    match register {
        Register::Integer(number) => 4 * i32::from(number),
        Register::X87(_) => IMAGE_X87,
        Register::Vector(number) => {
            IMAGE_VECTORS + i32::from(number.min(3)) * if vector_width > 16 { 64 } else { 16 }
        }
    }
}

/// The fixed room of a frame, and the leaf that makes more.
pub(crate) const fn grower(direction: Direction) -> (u32, Code) {
    match direction {
        Direction::Call => (CALL_ROOM, leaves::grow::<{ offset::CALL }> as Code),
        Direction::Callback => (CALLBACK_ROOM, leaves::grow::<{ offset::CALLBACK }> as Code),
    }
}

/// What a call's frame reads first: the lowest address that will do for the result, which is 0 or 1.
pub(crate) fn entry(layout: &Layout) -> Code {
    core::ptr::without_provenance((layout.result_by_address || layout.inline != Inline::Nothing).into())
}
