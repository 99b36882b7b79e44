//! Windows. Nothing here changes what `GetLastError` gives.

use core::ffi::{CStr, c_void};
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use windows_sys::Win32::Foundation::{ERROR_DYNAMIC_CODE_BLOCKED, GetLastError, SetLastError};
use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Environment::GetEnvironmentVariableA;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::*;

use crate::policy::SealError;

#[inline]
fn keeping_last_error<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: these two only touch the thread's own word.
    unsafe {
        let (error, outcome) = (GetLastError(), work());
        SetLastError(error);
        outcome
    }
}

/// The unit of [`seal`].
#[cfg(feature = "compile")]
pub(crate) fn page_size() -> usize {
    4096
}

/// Maps zeroed, private, writable pages.
pub(crate) fn map(len: usize) -> Option<NonNull<u8>> {
    // SAFETY: the system picks the address.
    let allocate = || unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
    NonNull::new(keeping_last_error(allocate).cast())
}

/// # Safety
/// The pages are all those of one [`map`], and nothing uses them.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, _len: usize) {
    // SAFETY: as the caller promises.
    keeping_last_error(|| unsafe { VirtualFree(pages.as_ptr().cast(), 0, MEM_RELEASE) });
}

/// # Safety
/// The caller owns the pages, and will not write to them again.
pub(crate) unsafe fn seal(pages: NonNull<u8>, len: usize) -> Result<(), SealError> {
    // SAFETY: as the caller promises.
    keeping_last_error(|| unsafe {
        if VirtualProtect(pages.as_ptr().cast(), len, PAGE_EXECUTE_READ, &mut 0) == 0 {
            let is_refused = GetLastError() == ERROR_DYNAMIC_CODE_BLOCKED;
            return Err(if is_refused { SealError::Refused } else { SealError::NoMemory });
        }
        FlushInstructionCache(GetCurrentProcess(), pages.as_ptr().cast(), len);
        Ok(())
    })
}

/// Windows cannot map a part of an image again, so this seals a copy, which a policy may refuse.
///
/// # Safety
/// `text` is whole pages of this library's text, and the caller owns as many writable ones at `to`.
pub(crate) unsafe fn map_text_again(text: *const u8, len: usize, to: NonNull<u8>) -> bool {
    // SAFETY: as the caller promises.
    unsafe {
        text.copy_to_nonoverlapping(to.as_ptr(), len);
        seal(to, len).is_ok()
    }
}

/// Memory from `malloc`, aligned to 16.
pub fn allocate(len: usize) -> Option<NonNull<u8>> {
    // SAFETY: `malloc` takes any size.
    NonNull::new(keeping_last_error(|| unsafe { libc::malloc(len) }).cast())
}

/// # Safety
/// The memory came from [`allocate`], and is freed once.
pub unsafe fn free(memory: *mut c_void) {
    // SAFETY: as the caller promises.
    keeping_last_error(|| unsafe { libc::free(memory) })
}

/// Reads an environment variable. One of more than 255 bytes reads as `?`.
pub fn with_variable<T>(name: &CStr, read: impl FnOnce(&CStr) -> T) -> Option<T> {
    let mut value = [0; 256];
    // SAFETY: the buffer has that length.
    let get = || unsafe { GetEnvironmentVariableA(name.as_ptr().cast(), value.as_mut_ptr(), 256) };
    match keeping_last_error(get) {
        0 => None,
        256.. => Some(read(c"?")),
        _ => CStr::from_bytes_until_nul(&value).ok().map(read),
    }
}

/// Writes to standard error.
pub fn warn(message: &str) {
    // SAFETY: the message has that length.
    keeping_last_error(|| unsafe { libc::write(2, message.as_ptr().cast(), message.len() as u32) });
}

/// Ends the process with a message.
pub fn die(message: &str) -> ! {
    warn(message);
    // SAFETY: `abort` asks nothing of its caller.
    unsafe { libc::abort() }
}

/// The addresses of this fiber's own stack.
pub fn own_stack() -> core::ops::Range<usize> {
    let mut stack = 0..0;
    // SAFETY: it writes the two words.
    unsafe { GetCurrentThreadStackLimits(&mut stack.start, &mut stack.end) };
    stack
}

/// The termination handler of a guarded frame, which Windows calls only while it unwinds.
///
/// # Safety
/// Only the unwinder calls it.
pub(crate) unsafe extern "C" fn personality(_exception: *mut c_void, frame_base: *mut c_void) -> i32 {
    const CONTINUE_SEARCH: i32 = 1;
    // SAFETY: the base is the frame pointer less the offset in the frame's unwind data.
    unsafe { crate::adapter::unwind(frame_base.byte_add(crate::arch::adapter::HEADER)) };
    CONTINUE_SEARCH
}

/// A pointer for each fiber, which starts as null. A plain thread is one fiber.
pub struct ThreadKey(AtomicU32);

/// What a fiber's storage points to.
struct Entry {
    pointer: *mut c_void,
    at_exit: unsafe extern "C" fn(*mut c_void),
}

/// The index of a thread's own word that says that it is ending. Its destructors run after the fiber's,
/// and what they set would never be freed.
static IS_ENDING: AtomicU32 = AtomicU32::new(NO_INDEX);
const NO_INDEX: u32 = FLS_OUT_OF_INDEXES;

/// The index in `cell`, which is made on first use.
fn index(cell: &AtomicU32, make: impl FnOnce() -> u32, free: impl FnOnce(u32) -> i32) -> u32 {
    if cell.load(Acquire) == NO_INDEX {
        let fresh = make();
        let _ = cell.compare_exchange(NO_INDEX, fresh, AcqRel, Acquire).map_err(|_| free(fresh));
    }
    cell.load(Acquire)
}

unsafe extern "system" fn fiber_ends(entry: *const c_void) {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    // When the process exits, frames are still alive.
    if RtlDllShutdownInProgress() == 0 {
        // SAFETY: `set` made the entry.
        unsafe {
            if IsThreadAFiber() == 0 {
                TlsSetValue(IS_ENDING.load(Acquire), entry);
            }
            let Entry { pointer, at_exit } = entry.cast::<Entry>().read();
            free(entry.cast_mut());
            at_exit(pointer);
        }
    }
}

impl ThreadKey {
    /// A key that no thread has set.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self(AtomicU32::new(NO_INDEX))
    }

    /// This thread's pointer.
    #[inline]
    pub fn get(&self) -> *mut c_void {
        // SAFETY: the storage holds null or an entry, and an index that is not made gives null.
        let entry =
            keeping_last_error(|| unsafe { FlsGetValue(self.0.load(Acquire)).cast::<Entry>().as_ref() });
        entry.map_or(ptr::null_mut(), |entry| entry.pointer)
    }

    /// Sets this thread's pointer, which is null until now, and says whether that worked.
    ///
    /// # Safety
    /// `at_exit` can take the pointer when its thread ends.
    pub unsafe fn set(
        &'static self,
        pointer: *mut c_void,
        at_exit: unsafe extern "C" fn(*mut c_void),
    ) -> bool {
        // SAFETY: as the caller promises. An index that loses its race was never used.
        keeping_last_error(|| unsafe {
            let make = || {
                // A thread that ends later calls into this module, so that must stay.
                let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
                GetModuleHandleExW(flags, ptr::from_ref(self).cast(), &mut ptr::null_mut());
                FlsAlloc(Some(fiber_ends))
            };
            let key = index(&self.0, make, |key| FlsFree(key));
            let is_ending = !TlsGetValue(index(&IS_ENDING, || TlsAlloc(), |key| TlsFree(key))).is_null();
            let Some(entry) = (!is_ending).then(|| allocate(size_of::<Entry>())).flatten() else {
                return false;
            };
            entry.cast().write(Entry { pointer, at_exit });
            let is_set = FlsSetValue(key, entry.as_ptr().cast()) != 0;
            if !is_set {
                free(entry.as_ptr().cast());
            }
            is_set
        })
    }
}
