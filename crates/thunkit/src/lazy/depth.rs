//! Counts the calls of `force` that run inside one another, and sees that there is stack for one more.

use super::ForceError;
#[cfg(feature = "grow")]
use super::grow::with_room;
use super::primitives::per_thread;

/// How deep calls of `force` may nest without the feature `grow`. Composed values do not count.
pub const FIXED_DEPTH: u32 = 1000;

/// So many calls nest without a look at the stack, which at first takes system calls.
const UNCHECKED_DEPTH: u32 = if cfg!(feature = "grow") { 4 } else { FIXED_DEPTH };

per_thread! {
    static DEPTH: u32 = 0;
}

per_thread! {
    static STACK_LIMIT: usize = if usize::BITS > 32 { 1 << (usize::BITS / 2) } else { 1 << 29 };
}

/// Sets how many bytes of stack this thread may add for nested calls of `force`, and gives the old limit.
///
/// It starts at 4 GiB, or 512 MiB where pointers have 32 bits. Without the feature `grow` none is added.
pub fn set_stack_limit(bytes: usize) -> usize {
    STACK_LIMIT.with(|limit| limit.replace(bytes))
}

/// A running call of `force`, with the number of those around it.
pub struct Level(u32);

impl Level {
    #[inline(always)]
    pub fn nest(work: impl FnOnce() -> Result<(), ForceError> + Copy) -> Result<(), ForceError> {
        let depth = DEPTH.with(|depth| depth.get());
        let work = move || {
            let _level = Self(depth);
            DEPTH.with(|count| count.set(depth + 1));
            work()
        };
        if depth < UNCHECKED_DEPTH { work() } else { Self::nest_deeply(depth, work) }
    }

    #[cold]
    #[inline(never)]
    fn nest_deeply(depth: u32, work: impl FnOnce() -> Result<(), ForceError>) -> Result<(), ForceError> {
        with_room(|| STACK_LIMIT.with(|limit| limit.get()), work)
            .unwrap_or(Err(ForceError::TooDeep { depth }))
    }
}

impl Drop for Level {
    #[inline(always)]
    fn drop(&mut self) {
        DEPTH.with(|depth| depth.set(self.0));
    }
}

#[cfg(not(feature = "grow"))]
fn with_room<R>(_limit: impl FnOnce() -> usize, _work: impl FnOnce() -> R) -> Option<R> {
    None
}
