//! Making and destroying objects.

use std::alloc::{GlobalAlloc, System};
use std::ffi::{c_uint, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use super::call::check_is_here;
use super::definition::Defined;
use super::tables::Tables;
use super::{Abi, Class, Definition, MemberPointer, Purpose};
use crate::Error;

/// The bit of Microsoft's argument that asks a destructor to free the object.
const FREES: c_uint = 1;

impl Definition {
    /// A new object whose fields are zero. A COM object starts with one reference.
    ///
    /// It ends by `delete` through a virtual destructor, by the last `Release`, or by [`Self::delete`].
    pub fn instantiate(&self) -> Result<NonNull<c_void>, Error> {
        // SAFETY: no class has a size of 0, and the memory suits it. It is not from the global allocator,
        // so that C++'s `::delete` can free it.
        unsafe {
            let object = NonNull::new(System.alloc(self.layout())).ok_or(Error::Exhausted)?.cast();
            self.construct(object.as_ptr());
            Ok(object)
        }
    }

    /// The same, in the caller's memory. It ends by a call of its destructor, or by [`Self::destroy`].
    ///
    /// # Safety
    /// `memory` has [`Self::layout`]. Nothing deletes the object, or releases its first reference.
    pub unsafe fn construct(&self, memory: *mut c_void) {
        // SAFETY: as the caller promises.
        unsafe {
            memory.cast::<u8>().write_bytes(0, self.layout().size());
            self.0.tables.install(memory);
            self.0.counting.iter().for_each(|counting| counting.start(memory));
        }
        std::mem::forget(self.clone());
    }

    /// Runs the destructor of a whole object, and leaves its memory.
    ///
    /// # Safety
    /// It is a live object of this definition, and is not used again.
    pub unsafe fn destroy(&self, object: *mut c_void) {
        // SAFETY: as the caller promises.
        unsafe { end(Arc::as_ptr(&self.0), object, false) }
    }

    /// Runs the destructor of a whole object, and frees it, whatever its reference count.
    ///
    /// # Safety
    /// It is a live object from [`Self::instantiate`], and is not used again.
    pub unsafe fn delete(&self, object: *mut c_void) {
        // SAFETY: as the caller promises.
        unsafe { end(Arc::as_ptr(&self.0), object, true) }
    }
}

/// # Safety
/// `object` is a live, whole object of that definition. If it is to be freed, it came from `instantiate`.
pub(super) unsafe fn end(defined: *const Defined, object: *mut c_void, frees: bool) {
    /// Frees the memory even if the destructor throws, as C++ does.
    struct Remains(Arc<Defined>, Option<*mut c_void>);

    impl Drop for Remains {
        fn drop(&mut self) {
            // SAFETY: `instantiate` allocated it so.
            self.1.inspect(|object| unsafe { System.dealloc(object.cast(), self.0.layout) });
        }
    }

    // SAFETY: this takes the reference that `construct` left for the object.
    let remains = Remains(unsafe { Arc::from_raw(defined) }, frees.then_some(object));
    if let Some((destructor, data)) = remains.0.destructor {
        // SAFETY: whoever destroys the object answers for its destructor.
        unsafe { destructor(object, data) }
    }
}

/// The function for a destructor's entry. It finds the whole object from the table, so it needs no thunk.
pub(super) fn destructor(purpose: Purpose) -> *const c_void {
    unsafe extern "C-unwind" fn either(this: *mut c_void, flags: c_uint) -> *mut c_void {
        // SAFETY: it is called through a table of ours.
        unsafe {
            let (defined, object) = Tables::owner(this);
            end(defined, object, flags & FREES != 0);
            object
        }
    }
    unsafe extern "C-unwind" fn fixed<const FLAGS: c_uint>(this: *mut c_void) {
        // SAFETY: as above.
        unsafe { either(this, FLAGS) };
    }
    match purpose {
        Purpose::Destroy => fixed::<0> as *const c_void,
        Purpose::Delete => fixed::<FREES> as *const c_void,
        _ => either as *const c_void,
    }
}

/// C++'s `delete`, on any object. It fails if the class has no virtual destructor. Null is left alone.
///
/// # Safety
/// `object` points to that class within a live object that may be deleted, and is not used again.
pub unsafe fn delete(class: &Class, object: *mut c_void) -> Result<(), Error> {
    check_is_here(class)?;
    let none = || Error::Unsupported(format!("`{}` has no virtual destructor", class.name()));
    let pointer = MemberPointer::to_member(class, &class.destructor().ok_or_else(none)?);
    if object.is_null() {
        return Ok(());
    }
    type Itanium = unsafe extern "C-unwind" fn(*mut c_void);
    type Microsoft = unsafe extern "C-unwind" fn(*mut c_void, c_uint) -> *mut c_void;
    // SAFETY: as the caller promises, and those are the types of the deleting entries.
    unsafe {
        let (function, this) = pointer.resolve(object);
        match class.abi() {
            Abi::Itanium => std::mem::transmute::<*const c_void, Itanium>(function)(this),
            Abi::Microsoft => _ = std::mem::transmute::<*const c_void, Microsoft>(function)(this, FREES),
        }
    }
    Ok(())
}
