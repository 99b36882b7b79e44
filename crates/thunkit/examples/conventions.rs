//! Gives libc's `qsort` a comparator of the Microsoft convention, or on other architectures of their own.

use std::ffi::{c_int, c_void};

use thunkit::adapt::Adapter;
use thunkit::signature_of;

type Compare = unsafe extern "C" fn(*const c_int, *const c_int) -> c_int;
/// `"efiapi"` is Microsoft's convention on x86-64.
type Foreign = unsafe extern "efiapi" fn(*const c_int, *const c_int) -> c_int;

unsafe extern "C" {
    fn qsort(base: *mut c_void, count: usize, size: usize, compare: Compare);
}

unsafe extern "efiapi" fn compare(a: *const c_int, b: *const c_int) -> c_int {
    // SAFETY: `qsort` passes pointers to the array's elements.
    unsafe { *a - *b }
}

fn main() -> Result<(), thunkit::Error> {
    let adapter =
        Adapter::new(compare as *const c_void, signature_of::<Foreign>(), signature_of::<Compare>())?;
    let mut numbers = [4, 2, 5, 1, 3];
    // SAFETY: the adapter has that type, and outlives the call.
    unsafe { qsort(numbers.as_mut_ptr().cast(), numbers.len(), size_of::<c_int>(), adapter.pointer()) };
    println!("{}", numbers.map(|number: c_int| number.to_string()).join(" "));
    Ok(())
}
