//! [`MemberPointer`].

use std::ffi::c_void;
use std::ptr;

use super::{Abi, Class, Member};
use crate::Error;

/// The bit that marks a virtual function is in the adjustment, as it is on 32-bit Arm.
const MARKS_ADJUSTMENT: bool = cfg!(target_arch = "aarch64");

/// A pointer to a member function. It has the adjustment of `this` as data, and its caller makes that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct MemberPointer {
    /// The function, or null if it is in the object's table.
    pub function: *const c_void,
    /// Then, the index of its entry.
    pub entry: usize,
    /// The bytes to add to the object's address, to get `this`.
    pub adjustment: isize,
}

// SAFETY: the address is only a number until an `unsafe` call, whose caller answers for the thread.
unsafe impl Send for MemberPointer {}
// SAFETY: as above.
unsafe impl Sync for MemberPointer {}

impl MemberPointer {
    /// To a function that is not virtual.
    pub fn to_function(function: *const c_void, adjustment: isize) -> Self {
        Self { function, entry: 0, adjustment }
    }

    /// To a member that the class has.
    pub(super) fn to_member(class: &Class, member: &Member) -> Self {
        let (offset, entry) = class.entry_of(member).expect("each virtual method has an entry");
        Self { function: ptr::null(), entry, adjustment: offset as isize }
    }

    /// The size of the class's pointers to member functions in C++. Microsoft's have no adjustment unless
    /// some base is not at the start.
    pub fn size_in_cpp(class: &Class) -> usize {
        fn has_one_start(class: &Class) -> bool {
            match class.bases() {
                [] => true,
                [base] => {
                    base.class.tables().is_empty() == class.tables().is_empty() && has_one_start(&base.class)
                }
                _ => false,
            }
        }
        size_of::<usize>() * if class.abi() == Abi::Microsoft && has_one_start(class) { 1 } else { 2 }
    }

    /// From the bytes of a C++ `R (Class::*)(…)`. It fails if that is null, or if the size is wrong.
    pub fn from_cpp(class: &Class, bytes: &[u8]) -> Result<Self, Error> {
        let size = Self::size_in_cpp(class);
        if bytes.len() != size {
            let name = class.name();
            return Err(Error::Count(format!(
                "a pointer to a method of `{name}` has {size} bytes, not {}",
                bytes.len()
            )));
        }
        let mut words =
            bytes.chunks(size_of::<usize>()).flat_map(|it| it.try_into().map(usize::from_ne_bytes));
        let (first, second) = (words.next().unwrap_or(0), words.next().unwrap_or(0) as isize);
        let (is_virtual, first, adjustment) = match class.abi() {
            Abi::Microsoft => (false, first, second as i32 as isize),
            Abi::Itanium if MARKS_ADJUSTMENT => (second & 1 == 1, first, second >> 1),
            Abi::Itanium => (first & 1 == 1, first & !1, second),
        };
        match first {
            _ if is_virtual => {
                Ok(Self { function: ptr::null(), entry: first / size_of::<usize>(), adjustment })
            }
            0 => Err(Error::Argument("the pointer to a member function is null".into())),
            _ => Ok(Self::to_function(ptr::with_exposed_provenance(first), adjustment)),
        }
    }

    /// The bytes of a C++ `R (Class::*)(…)`. In Microsoft's ABI a virtual one needs a thunk, which
    /// [`Virtual::to_cpp`](super::Virtual::to_cpp) makes.
    pub fn to_cpp(self, class: &Class) -> Result<Vec<u8>, Error> {
        let is_virtual = usize::from(self.function.is_null());
        let first = if is_virtual == 1 {
            self.entry.wrapping_mul(size_of::<usize>())
        } else {
            self.function.expose_provenance()
        };
        let (second, size) = (self.adjustment as usize, Self::size_in_cpp(class));
        let words = match class.abi() {
            Abi::Microsoft if is_virtual == 1 || (second != 0 && size == size_of::<usize>()) => {
                let message = "Microsoft's pointer to a member function cannot hold this entry or adjustment";
                return Err(Error::Unsupported(message.into()));
            }
            Abi::Microsoft => [first, second as u32 as usize],
            Abi::Itanium if MARKS_ADJUSTMENT => [first, second << 1 | is_virtual],
            Abi::Itanium => [first | is_virtual, second],
        };
        Ok(words.into_iter().flat_map(usize::to_ne_bytes).take(size).collect())
    }

    /// The function to call on an object, and its `this`.
    ///
    /// # Safety
    /// `object` is a live object of the pointer's class.
    #[inline]
    pub unsafe fn resolve(&self, object: *mut c_void) -> (*const c_void, *mut c_void) {
        let this = object.wrapping_byte_offset(self.adjustment);
        if !self.function.is_null() {
            return (self.function, this);
        }
        // SAFETY: as the caller promises, there is a table pointer there, and the table has the entry.
        (unsafe { *(*this.cast::<*const *const c_void>()).add(self.entry) }, this)
    }
}
