//! Linux. Memory comes from raw system calls, which leave `errno` alone and are no cancellation points.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use rustix::fd::BorrowedFd;
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

#[cfg(target_pointer_width = "32")]
use libc::{Elf32_Ehdr as Header, Elf32_Phdr as Segment};
#[cfg(target_pointer_width = "64")]
use libc::{Elf64_Ehdr as Header, Elf64_Phdr as Segment};

use crate::policy::SealError;

/// The unit of [`seal`].
#[cfg(feature = "compile")]
pub(crate) fn page_size() -> usize {
    // SAFETY: it only reads what the kernel gave the process.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// Maps zeroed, private, writable pages.
///
/// They lie near this code if they can, because processors predict short jumps better. The kernel's own
/// choice is near a shared library, but not near an executable.
pub(crate) fn map(len: usize) -> Option<NonNull<u8>> {
    unsafe extern "C" {
        /// The lowest address of the file that this code is in.
        #[link_name = "__ehdr_start"]
        safe static IMAGE: u8;
    }
    static MAPPED: AtomicUsize = AtomicUsize::new(0);
    let distance = MAPPED.fetch_add(len, Relaxed).saturating_add(len);
    let hint = ((&raw const IMAGE).addr() & !0xffff).saturating_sub(distance);
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: without `MAP_FIXED` the hint replaces nothing.
    let pages =
        unsafe { mm::mmap_anonymous(ptr::without_provenance_mut(hint), len, access, MapFlags::PRIVATE) };
    NonNull::new(pages.ok()?.cast())
}

/// # Safety
/// The pages came from [`map`], and nothing uses them.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, len: usize) {
    // SAFETY: as the caller promises. If it fails, the pages merely stay.
    let _ = unsafe { mm::munmap(pages.as_ptr().cast(), len) };
}

/// # Safety
/// The caller owns the pages, and will not write to them again.
pub(crate) unsafe fn seal(pages: NonNull<u8>, len: usize) -> Result<(), SealError> {
    let access = MprotectFlags::READ | MprotectFlags::EXEC;
    #[cfg(target_arch = "aarch64")]
    let access = {
        const HWCAP2_BTI: u64 = 1 << 17;
        // SAFETY: it only reads what the kernel gave the process.
        if unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_BTI == 0 {
            access
        } else {
            access | MprotectFlags::BTI
        }
    };
    // SAFETY: as the caller promises.
    let outcome = unsafe { mm::mprotect(pages.as_ptr().cast(), len, access) };
    outcome.map_err(|errno| if errno == Errno::NOMEM { SealError::NoMemory } else { SealError::Refused })
}

/// Maps pages of this library's text a second time, at `to`. No new code comes of it, so policies that
/// forbid new code allow it.
///
/// # Safety
/// `text` is whole pages of this library's text that nothing runs, and the caller owns as many at `to`.
pub(crate) unsafe fn map_text_again(text: *const u8, len: usize, to: NonNull<u8>) -> bool {
    let to = to.as_ptr().cast::<c_void>();
    // SAFETY: as the caller promises.
    unsafe {
        let mut found = MaybeUninit::<libc::Dl_info>::uninit();
        let library =
            (libc::dladdr(text.cast(), found.as_mut_ptr()) != 0).then(|| found.assume_init().dli_fname);
        let library = library.filter(|name| !name.is_null()).map(|name| CStr::from_ptr(name));
        library.into_iter().chain([c"/proc/self/exe"]).any(|path| map_from_file(path, text, len, to) == Some(true))
            // The file is gone or was replaced. The pages at `text` come back from the old one on demand.
            || mm::mremap_fixed(text.cast_mut().cast(), len, len, MremapFlags::MAYMOVE | MremapFlags::DONTUNMAP, to)
                .is_ok()
    }
}

/// # Safety
/// As for [`map_text_again`].
unsafe fn map_from_file(path: &CStr, text: *const u8, len: usize, to: *mut c_void) -> Option<bool> {
    let offset = file_offset(text.addr())?;
    let file =
        fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty())
            .ok()?;
    // Reading past the end of a shorter file would raise `SIGBUS`.
    if (fs::fstat(&file).ok()?.st_size as u64) < offset + len as u64 {
        return None;
    }
    // SAFETY: the caller owns the pages that are replaced, and both ranges are readable.
    unsafe {
        mm::mmap(
            to,
            len,
            ProtFlags::READ | ProtFlags::EXEC,
            MapFlags::PRIVATE | MapFlags::FIXED,
            &file,
            offset,
        )
        .ok()?;
        Some(slice::from_raw_parts(to.cast::<u8>(), len) == slice::from_raw_parts(text, len))
    }
}

/// Where an address in this library lies in its file.
fn file_offset(address: usize) -> Option<u64> {
    unsafe extern "C" {
        /// The linker's name for the ELF header of the file that this code is in.
        safe static __ehdr_start: Header;
    }
    let header = &raw const __ehdr_start;
    // SAFETY: the program headers are mapped with the ELF header.
    let segments = unsafe {
        let first = header.byte_add(__ehdr_start.e_phoff as usize).cast::<Segment>();
        slice::from_raw_parts(first, __ehdr_start.e_phnum.into())
    };
    let mut loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD).peekable();
    let linked = address - header.addr() + loaded.peek()?.p_vaddr as usize;
    let segment =
        loaded.find(|segment| linked.wrapping_sub(segment.p_vaddr as usize) < segment.p_filesz as usize)?;
    Some((segment.p_offset as usize + linked - segment.p_vaddr as usize) as u64)
}

/// Memory from `malloc`, aligned to 16.
pub fn allocate(len: usize) -> Option<NonNull<u8>> {
    // SAFETY: `malloc` takes any size.
    NonNull::new(unsafe { libc::malloc(len) }.cast())
}

/// # Safety
/// The memory came from [`allocate`], and is freed once.
pub unsafe fn free(memory: *mut c_void) {
    // SAFETY: as the caller promises.
    unsafe { libc::free(memory) }
}

/// Reads an environment variable. A setuid program has none.
pub fn with_variable<T>(name: &CStr, read: impl FnOnce(&CStr) -> T) -> Option<T> {
    unsafe extern "C" {
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }
    // SAFETY: it returns null or a string, and whoever changes the environment must exclude readers.
    unsafe { secure_getenv(name.as_ptr()).as_ref().map(|value| read(CStr::from_ptr(value))) }
}

/// Writes to standard error.
pub fn warn(message: &str) {
    // SAFETY: at worst the descriptor is closed, and the write fails.
    let _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(2) }, message.as_bytes());
}

/// Ends the process with a message.
pub fn die(message: &str) -> ! {
    warn(message);
    // SAFETY: `abort` asks nothing of its caller.
    unsafe { libc::abort() }
}

/// The addresses of this thread's own stack, or none if that cannot be told.
pub fn own_stack() -> core::ops::Range<usize> {
    let (mut attributes, mut start, mut len) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut len);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + len
}

/// The personality routine of a guarded frame, after the Itanium C++ ABI's "Exception Handling". It catches
/// nothing.
///
/// # Safety
/// Only the unwinder calls it.
pub(crate) unsafe extern "C" fn personality(
    _version: i32,
    actions: i32,
    _class: u64,
    _exception: *mut c_void,
    context: *mut c_void,
) -> i32 {
    const CLEANUP_PHASE: i32 = 2;
    const CONTINUE_UNWIND: i32 = 8;
    unsafe extern "C" {
        fn _Unwind_GetIP(context: *mut c_void) -> *const u32;
        fn _Unwind_GetGR(context: *mut c_void, register: i32) -> *mut c_void;
    }
    // SAFETY: the address is in the frame's code, and more of that follows.
    let next_instruction = unsafe { _Unwind_GetIP(context).read_unaligned() };
    // A signal can start an unwind at any instruction, even before the frame is built.
    if actions & CLEANUP_PHASE != 0 && next_instruction == crate::arch::adapter::AFTER_GUARDED_CALL {
        // SAFETY: the context is the frame's, and nothing has left the stack yet.
        unsafe { crate::adapter::unwind(_Unwind_GetGR(context, crate::arch::adapter::DWARF_FRAME_POINTER)) }
    }
    CONTINUE_UNWIND
}

/// A pointer for each thread, which starts as null.
pub struct ThreadKey {
    key: AtomicU32,
    /// The key that was made before it.
    previous: AtomicPtr<ThreadKey>,
}

static LAST_KEY: AtomicPtr<ThreadKey> = AtomicPtr::new(ptr::null_mut());

/// A thread that ends after this code is unloaded must not call into it.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_UNLOAD: extern "C" fn() = {
    extern "C" fn retire_keys() {
        let mut next = LAST_KEY.swap(ptr::null_mut(), Acquire);
        // SAFETY: the list holds statics whose keys were made.
        unsafe {
            while let Some(ThreadKey { key, previous }) = next.as_ref() {
                libc::pthread_key_delete(key.swap(ThreadKey::RETIRED, AcqRel));
                next = previous.load(Relaxed);
            }
        }
    }
    retire_keys
};

impl ThreadKey {
    const UNMADE: u32 = u32::MAX;
    /// No key has this number either, so setting it fails.
    const RETIRED: u32 = u32::MAX - 1;

    /// A key that no thread has set.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self { key: AtomicU32::new(Self::UNMADE), previous: AtomicPtr::new(ptr::null_mut()) }
    }

    /// This thread's pointer.
    #[inline]
    pub fn get(&self) -> *mut c_void {
        match self.key.load(Acquire) {
            Self::RETIRED.. => ptr::null_mut(),
            // SAFETY: the key was made.
            key => unsafe { libc::pthread_getspecific(key) },
        }
    }

    /// Sets this thread's pointer, and says whether that worked.
    ///
    /// # Safety
    /// `at_exit` is the same every time, and can take the pointer when its thread ends.
    pub unsafe fn set(
        &'static self,
        pointer: *mut c_void,
        at_exit: unsafe extern "C" fn(*mut c_void),
    ) -> bool {
        let mut key = self.key.load(Acquire);
        // SAFETY: as the caller promises. A key that loses the race was never used.
        unsafe {
            if key == Self::UNMADE {
                if libc::pthread_key_create(&mut key, Some(at_exit)) != 0 {
                    return false;
                }
                if let Err(winner) = self.key.compare_exchange(Self::UNMADE, key, AcqRel, Acquire) {
                    libc::pthread_key_delete(core::mem::replace(&mut key, winner));
                } else {
                    let _ = LAST_KEY.fetch_update(AcqRel, Acquire, |last| {
                        self.previous.store(last, Relaxed);
                        Some(ptr::from_ref(self).cast_mut())
                    });
                }
            }
            libc::pthread_setspecific(key, pointer) == 0
        }
    }
}
