//! Locks that a library's constructors and hooks may meet again, further down their own stack.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use thunkit_engine::link::thread_pointer;

use crate::poison::locked;

/// A lock that its holder may take again.
#[derive(Default)]
pub struct Turn {
    mutex: Mutex<()>,
    holder: AtomicUsize,
}

pub struct Held<'a>(Option<(&'a Turn, MutexGuard<'a, ()>)>);

impl Turn {
    pub fn is_ours(&self) -> bool {
        self.holder.load(Relaxed) == thread_pointer()
    }

    pub fn take(&self) -> Held<'_> {
        Held((!self.is_ours()).then(|| {
            let guard = locked(&self.mutex);
            self.holder.store(thread_pointer(), Relaxed);
            (self, guard)
        }))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if let Some((turn, _)) = &self.0 {
            turn.holder.store(0, Relaxed);
        }
    }
}
