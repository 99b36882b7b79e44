//! How the helper ends, when it is closed or the library calls `exit`.
//!
//! The loader cannot be left to run destructors. In a program it would run the program's own, whose constructors
//! never ran, and which may remove or overwrite the caller's files. In a preloaded library it would run none,
//! since the C library has not yet registered it. `dlclose` would pass over some libraries, and unmap others
//! under their threads. So the last exit handler runs them, as the System V ABI's "Dynamic Linking" lays down.

use std::ffi::{CStr, c_int, c_void};
use std::{ptr, slice};

const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;
const DT_FINI: usize = 13;
const DT_FINI_ARRAY: usize = 26;
const DT_FINI_ARRAYSZ: usize = 28;

unsafe extern "C" {
    fn on_exit(handler: unsafe extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
    /// Flushes every stream as `exit` does, without waiting for one that another thread has locked.
    fn fcloseall() -> c_int;
}

/// Exit handlers run in reverse, so this must come before the library is opened.
pub fn take_over() -> Option<()> {
    // SAFETY: the handler runs only when the process exits, and needs no data.
    (unsafe { on_exit(finish, ptr::null_mut()) } == 0).then_some(())
}

/// # Safety
/// The process is exiting.
unsafe extern "C" fn finish(status: c_int, _: *mut c_void) {
    let mut objects = Vec::<Object>::new();
    // SAFETY: `collect` gets what it expects. Each library stays loaded, and has its destructors run once.
    unsafe {
        libc::dl_iterate_phdr(Some(collect), (&raw mut objects).cast());
        // A destructor may close another library.
        objects.iter().for_each(|it| _ = libc::dlopen(it.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
        while !objects.is_empty() {
            let is_needed = |object: &Object| objects.iter().any(|other| other.needs(object));
            let next = objects.iter().position(|object| !is_needed(object)).unwrap_or(0);
            objects.remove(next).destruct();
        }
        fcloseall();
        libc::_exit(status)
    }
}

/// A loaded library.
struct Object {
    path: &'static CStr,
    base: usize,
    /// Its dynamic section's tags and values.
    dynamic: &'static [[usize; 2]],
}

/// Adds a library to a `Vec<Object>`, unless it is the program, which has no name, or contains this code.
unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
    // SAFETY: the loader describes a library that is mapped, whose dynamic section ends with a null tag.
    unsafe {
        let (info, objects) = (&*info, &mut *objects.cast::<Vec<Object>>());
        let (base, path) = (info.dlpi_addr as usize, CStr::from_ptr(info.dlpi_name));
        let (mut dynamic, mut is_own) = (&[][..], false);
        for segment in slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) {
            let start = base.wrapping_add(segment.p_vaddr as usize);
            is_own |= (collect as *const ()).addr().wrapping_sub(start) < segment.p_memsz as usize;
            if segment.p_type == libc::PT_DYNAMIC {
                let entries = ptr::with_exposed_provenance::<[usize; 2]>(start);
                dynamic = slice::from_raw_parts(
                    entries,
                    (0..).take_while(|&at| (*entries.add(at))[0] != 0).count(),
                );
            }
        }
        if !is_own && !path.is_empty() {
            objects.push(Object { path, base, dynamic });
        }
    }
    0
}

impl Object {
    fn values(&self, tag: usize) -> impl Iterator<Item = usize> {
        self.dynamic.iter().filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader has added the base to some entries, and not to others.
    fn address(&self, tag: usize) -> Option<*const u8> {
        let value = self.values(tag).next()?;
        Some(ptr::with_exposed_provenance(if value < self.base { self.base + value } else { value }))
    }

    fn needs(&self, other: &Self) -> bool {
        let file = |path: &'static CStr| path.to_bytes().rsplit(|&byte| byte == b'/').next();
        self.values(DT_NEEDED).zip(self.address(DT_STRTAB).into_iter().cycle()).any(|(offset, names)| {
            // SAFETY: the value is where a string starts in the table.
            file(unsafe { CStr::from_ptr(names.add(offset).cast()) }) == file(other.path)
        })
    }

    /// # Safety
    /// The process is exiting, and they have not run.
    unsafe fn destruct(self) {
        let count = self.values(DT_FINI_ARRAYSZ).next().unwrap_or(0) / size_of::<usize>();
        // SAFETY: the one entry leads to that many functions, and the other is one.
        unsafe {
            let array =
                self.address(DT_FINI_ARRAY).map_or(&[][..], |it| slice::from_raw_parts(it.cast(), count));
            for &destructor in array.iter().rev().chain(&self.address(DT_FINI)) {
                std::mem::transmute::<*const u8, unsafe extern "C" fn()>(destructor)();
            }
        }
    }
}
