//! Memory that the callee is given.

use std::ffi::c_void;
use std::slice;

use anyhow::{Context, Result, ensure};
use thunkit::{Kind, Type, Value};

use super::space;

/// The most bytes in one buffer: 4 GiB, or 1 GiB in a 32-bit process.
const MAX_BUFFER: u64 = if usize::BITS < 64 { 1 << 30 } else { 1 << 32 };

/// Zeroed elements that last until the process ends.
///
/// They end where a page does, and the next is forbidden. So a callee that is told a wrong size crashes,
/// and is reported, instead of corrupting what is printed.
pub struct Buffer {
    pub element: Type,
    pub len: u64,
    start: *mut u8,
    /// Where the callee has it.
    own_address: u64,
}

impl Buffer {
    pub fn new(element: &Type, len: u64) -> Result<Self> {
        let size = element.size().saturating_mul(len);
        ensure!(size <= MAX_BUFFER, "{len} of `{element}` are more than the limit of {MAX_BUFFER} bytes");
        let (size, align) = (size as usize, element.align() as usize);
        let (end, own_end) = space::get()
            .map_before_guard(size + align)
            .with_context(|| format!("cannot get {size} bytes"))?;
        let start = end.map_addr(|end| (end - size) & !(align - 1));
        let own_address = own_end.wrapping_sub((end.addr() - start.addr()) as u64);
        Ok(Self { element: element.clone(), len, start, own_address })
    }

    /// A buffer that starts with these bytes.
    pub fn with(element: &Type, len: u64, bytes: &[u8]) -> Result<Self> {
        let buffer = Self::new(element, len)?;
        assert!(bytes.len() <= buffer.bytes().len());
        // SAFETY: it has room for them.
        unsafe { buffer.start.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(buffer)
    }

    pub fn address(&self) -> *mut c_void {
        self.start.cast()
    }

    /// What the callee is given.
    pub fn pointer(&self) -> Value {
        space::pointer(self.own_address)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping has that many, and no callee is running.
        unsafe { slice::from_raw_parts(self.start, (self.element.size() * self.len) as usize) }
    }
}

/// The type of the elements that a pointer leads to. `void` is bytes.
pub fn element_of(pointee: &Type) -> Type {
    if let Kind::Void = pointee.kind() { <u8 as thunkit::ReprC>::c_type() } else { pointee.clone() }
}
