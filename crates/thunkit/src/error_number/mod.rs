//! The thread's error number, around a call and around thunkit's own work.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::keeping_errno;

/// The error number that a call leaves, from zero.
#[inline]
pub fn capturing_errno(call: impl FnOnce()) -> i32 {
    errno::set_errno(errno::Errno(0));
    call();
    errno::errno().0
}
