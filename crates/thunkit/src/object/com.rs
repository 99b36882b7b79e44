//! `IUnknown` for objects that thunkit makes: one identity, and one reference count for every interface.

use std::alloc::Layout;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use super::tables::{Body, Tables};
use super::{Class, Guid, instance};
use crate::{Error, ReprC, Target, Type};

const E_NOINTERFACE: i32 = 0x8000_4002_u32 as i32;
const E_POINTER: i32 = 0x8000_4003_u32 as i32;

// SAFETY: it is `#[repr(C)]`, and has these fields.
unsafe impl ReprC for Guid {
    fn c_type() -> Type {
        let fields = [
            ("Data1", u32::c_type()),
            ("Data2", u16::c_type()),
            ("Data3", u16::c_type()),
            ("Data4", <[u8; 8]>::c_type()),
        ];
        let start = crate::RecordBuilder::structure(Target::HOST);
        crate::repr_c::finish::<Self>(
            fields.into_iter().fold(start, |record, (name, ty)| record.field(name, ty)),
        )
        .named("GUID")
    }
}

pub(super) struct Counting {
    /// The object and its count.
    pub layout: Layout,
    count_offset: usize,
    /// The first of an identifier counts, so every `IUnknown` gives the same pointer.
    interfaces: Vec<(Guid, usize)>,
}

impl Counting {
    pub fn of(class: &Class, whole: Layout) -> Result<Option<Self>, Error> {
        let (layout, count_offset) =
            whole.extend(Layout::new::<AtomicU32>()).map_err(|_| Error::Exhausted)?;
        let parts = class.parts().into_iter().filter(|part| part.class.identity().is_some());
        let interfaces = parts.filter_map(|part| Some((part.class.guid()?, part.offset as usize))).collect();
        Ok(class.identity().map(|_| Self { layout, count_offset, interfaces }))
    }

    /// # Safety
    /// `object` is a whole object of the class, which outlives the reference.
    unsafe fn count<'a>(&self, object: *mut c_void) -> &'a AtomicU32 {
        // SAFETY: as the caller promises.
        unsafe { &*object.byte_add(self.count_offset).cast() }
    }

    /// # Safety
    /// `object` is zeroed memory for a whole object.
    pub unsafe fn start(&self, object: *mut c_void) {
        // SAFETY: as the caller promises.
        unsafe { self.count(object) }.store(1, Ordering::Relaxed);
    }

    /// # Safety
    /// `this` is an `IUnknown` of a live object that thunkit made.
    unsafe fn of_object<'a>(this: *mut c_void) -> (&'a Self, *mut c_void) {
        // SAFETY: as the caller promises. A class with an `IUnknown` counts.
        unsafe {
            let (defined, object) = Tables::owner(this);
            ((*defined).counting.as_ref().unwrap_unchecked(), object)
        }
    }
}

/// The methods of each `IUnknown` in a class.
pub(super) fn bodies(class: &Class) -> Vec<Body> {
    let functions = [query_interface as *const c_void, add_ref as *const c_void, release as *const c_void];
    let mut bodies = Vec::new();
    for part in class.parts().into_iter().filter(|part| part.class.is_unknown()) {
        bodies.extend(part.class.methods().iter().zip(functions).map(|(method, function)| Body {
            member: part.class.own_member(method).moved(part.offset),
            function,
            this: part.offset,
            is_native: true,
        }));
    }
    bodies
}

unsafe extern "C" fn query_interface(this: *mut c_void, guid: Option<&Guid>, found: *mut *mut c_void) -> i32 {
    if found.is_null() {
        return E_POINTER;
    }
    // SAFETY: it is called through a table of ours, with a place for the pointer.
    unsafe {
        let (counting, object) = Counting::of_object(this);
        let interface = counting.interfaces.iter().find(|(known, _)| Some(known) == guid);
        found.write(interface.map_or(ptr::null_mut(), |&(_, offset)| object.byte_add(offset)));
        interface.map_or(E_NOINTERFACE, |_| {
            add_ref(this);
            0
        })
    }
}

unsafe extern "C" fn add_ref(this: *mut c_void) -> u32 {
    // SAFETY: it is called through a table of ours.
    let before = unsafe {
        let (counting, object) = Counting::of_object(this);
        counting.count(object).fetch_add(1, Ordering::Relaxed)
    };
    assert!(before < u32::MAX / 2, "a COM object has too many references");
    before + 1
}

unsafe extern "C-unwind" fn release(this: *mut c_void) -> u32 {
    // SAFETY: it is called through a table of ours, and nothing else has the object once the count is 0.
    unsafe {
        let (counting, object) = Counting::of_object(this);
        let count = counting.count(object);
        let left = count.fetch_sub(1, Ordering::Release) - 1;
        if left == 0 {
            fence(Ordering::Acquire);
            // A destructor that takes a reference and gives it back must not run again.
            count.store(1, Ordering::Relaxed);
            instance::end(Tables::owner(this).0, object, true);
        }
        left
    }
}
