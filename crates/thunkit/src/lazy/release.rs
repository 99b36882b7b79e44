//! Drops dead nodes in constant stack, whatever closures or values lie between them.
//!
//! Drops nest as usual down to a small depth. A node that dies below that goes on a list, which the drop at
//! that depth empties before it returns. That is sound because all that a node holds is `'static`.

use std::mem::{self, MaybeUninit};

use super::node::Erased;
use super::primitives::per_thread;

const MOST_NESTED: u32 = 16;

per_thread! {
    static NESTED: u32 = 0;
}

per_thread! {
    static PUT_OFF: Option<Erased> = None;
}

/// # Safety
/// The caller has just given up the node's last strong count.
#[inline(never)]
pub unsafe fn release(node: Erased) {
    let depth = NESTED.with(|nested| nested.get());
    // SAFETY: as the caller promises, so nothing else uses the node's link or what it holds.
    unsafe {
        if depth == MOST_NESTED {
            return node.as_ref().next.set(MaybeUninit::new(PUT_OFF.with(|list| list.replace(Some(node)))));
        }
        NESTED.with(|nested| nested.set(depth + 1));
        let _nesting = Nesting(depth);
        (node.as_ref().table.destroy)(node);
    }
}

/// A running drop, with the number of those around it.
struct Nesting(u32);

impl Drop for Nesting {
    #[inline]
    fn drop(&mut self) {
        while self.0 + 1 == MOST_NESTED
            && let Some(node) = PUT_OFF.with(|list| list.get())
        {
            // If a destructor panics, this goes on with the rest, as a `Vec` does.
            let on_panic = Self(self.0);
            // SAFETY: the list holds dead nodes, whose links are written, and each is taken off once.
            unsafe {
                PUT_OFF.with(|list| list.set(node.as_ref().next.get().assume_init()));
                (node.as_ref().table.destroy)(node);
            }
            mem::forget(on_panic);
        }
        NESTED.with(|nested| nested.set(self.0));
    }
}
