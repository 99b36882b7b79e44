//! What threads share, from `std` or from the model checker.

#[cfg(loom)]
pub use modelled::*;
#[cfg(not(loom))]
pub use real::*;

#[cfg(not(loom))]
mod real {
    pub use std::sync::atomic::AtomicUsize;
    pub use std::sync::{Condvar, Mutex};

    /// A thread's `Cell`. It has no destructor, so it also works while the thread ends.
    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            std::thread_local!($(#[$doc])* static $name: std::cell::Cell<$type> = const { std::cell::Cell::new($value) });
        };
    }

    macro_rules! per_process {
        ($($item:tt)*) => { static $($item)* };
    }

    pub(crate) use {per_process, per_thread};
}

#[cfg(loom)]
mod modelled {
    pub use loom::sync::atomic::AtomicUsize;
    pub use loom::sync::{Condvar, Mutex};

    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            loom::thread_local!(static $name: std::cell::Cell<$type> = std::cell::Cell::new($value));
        };
    }

    macro_rules! per_process {
        ($($item:tt)*) => { loom::lazy_static! { static ref $($item)* } };
    }

    pub(crate) use {per_process, per_thread};
}
