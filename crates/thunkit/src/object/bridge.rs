//! Goes between two forms of one method, such as a C++ compiler's and the portable one.
//!
//! They differ only for classes that are not trivial and, in Microsoft's ABI, for struct results.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use super::{Lowered, MemberPointer, MethodCaller};
use crate::callback::pointers_of;
use crate::checked::places;
use crate::{Callback, Error, Signature};

struct Bridge {
    from: Lowered,
    to: MethodCaller,
    target: MemberPointer,
}

/// A function of the form `from` that calls `target`, which has the form `to`.
pub(super) fn bridge(
    method: &Signature,
    from: &Lowered,
    to: &Lowered,
    target: MemberPointer,
) -> Result<Callback, Error> {
    if method.is_variadic() {
        return Err(Error::Unsupported(format!(
            "`{method}` is variadic, so its arguments cannot be passed on"
        )));
    }
    let bridge = Bridge { from: from.clone(), to: MethodCaller::lowered_as(to.clone(), method)?, target };
    // SAFETY: the data is a `Bridge`. Whoever calls the function answers for the target.
    Callback::owning(bridge, |data| unsafe { Callback::from_handler(from.signature.clone(), cross, data) })
}

unsafe extern "C-unwind" fn cross(
    signature: &Signature,
    returned: *mut c_void,
    pointers: *mut *mut c_void,
    data: *mut c_void,
) {
    // SAFETY: the engine passes the arguments of the form `from`, and memory for what that returns.
    unsafe {
        let (Bridge { from, to, target }, pointers) =
            (&*data.cast::<Bridge>(), pointers_of(signature, pointers));
        let word = |pointer: *mut c_void| *pointer.cast::<*mut c_void>();
        let (hidden, given) = pointers.split_at(1 + usize::from(from.result_follows_this));
        let mut result = returned;
        if let [_, address] = *hidden {
            result = word(address);
            returned.cast::<*mut c_void>().write(result);
        }
        let (mut stack, mut heap) = ([MaybeUninit::<*const c_void>::uninit(); 16], Vec::new());
        let arguments = places(given.len(), &mut stack, &mut heap);
        for ((place, &pointer), &by_address) in arguments.iter_mut().zip(given).zip(&from.by_address) {
            place.write(if by_address { word(pointer) } else { pointer });
        }
        to.call_raw(target, word(hidden[0]), result, &*(ptr::from_mut(arguments) as *const [*const c_void]));
    }
}
