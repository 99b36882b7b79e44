//! Linux has one error number.

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let (before, outcome) = (errno::errno(), work());
    errno::set_errno(before);
    outcome
}
