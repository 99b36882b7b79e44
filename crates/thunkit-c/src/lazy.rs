//! `thunkit_delayed`: arguments by name and by need.

use std::alloc::{self, Layout};
use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use thunkit::Error;
use thunkit::closure::Environment;
use thunkit::lazy::{self, Evaluate, SyncLazy};

use crate::error::{Failure, Outcome, attempt, given, record};

type Locate = unsafe extern "C-unwind" fn(*mut c_void) -> *mut u8;
type Compute = unsafe extern "C-unwind" fn(*mut u8, *mut c_void) -> bool;
type Release = unsafe extern "C" fn(*mut c_void);

/// `thunkit_wide`, as an argument by name or by need.
#[derive(Clone, Copy)]
#[repr(C)]
struct Argument {
    code: *const c_void,
    environment: *mut c_void,
}

// SAFETY: the header says that any thread may be the one that evaluates it.
unsafe impl Send for Argument {}

impl Argument {
    fn checked(self) -> Outcome<Self> {
        given((!self.code.is_null()).then_some(self), "argument.code")
    }

    /// # Safety
    /// It is valid.
    unsafe fn evaluate(self) -> *mut u8 {
        // SAFETY: as the caller promises.
        unsafe { lazy::Delayed::from_raw(self.code, self.environment) }.call(())
    }
}

/// The user's data, which dropping releases.
struct Data(*mut c_void, Option<Release>);

// SAFETY: the header says that the user's functions run on whichever thread uses or frees the value.
unsafe impl Send for Data {}
// SAFETY: as above.
unsafe impl Sync for Data {}

impl Data {
    fn pointer(&self) -> *mut c_void {
        self.0
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        if let Some(release) = self.1 {
            // SAFETY: the user gave the two together.
            unsafe { release(self.0) }
        }
    }
}

/// The memory of a value by need, which only C reads and writes.
struct Bytes(NonNull<u8>, Layout);

// SAFETY: it owns the memory, and gives out only its address.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}

impl Bytes {
    fn zeroed(size: usize) -> Outcome<Self> {
        // A type's alignment divides its size.
        let size = size.max(1);
        let layout = Layout::from_size_align(size, 1 << size.trailing_zeros().min(6))
            .map_err(|_| Failure::Argument(format!("no value has {size} bytes")))?;
        // SAFETY: the size is not zero.
        Ok(Self(NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(Error::Exhausted)?, layout))
    }

    fn address(&self) -> *mut u8 {
        self.0.as_ptr()
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: it was allocated so.
        unsafe { alloc::dealloc(self.address(), self.1) }
    }
}

/// Why there is no value.
type Reason = Arc<str>;

thread_local! {
    /// The last failure of `thunkit_force` in the function that is computing, which is likely why that fails.
    static CAUSE: RefCell<Option<Reason>> = const { RefCell::new(None) };
}

fn replace_cause(reason: Option<Reason>) -> Option<Reason> {
    CAUSE.try_with(|cause| cause.replace(reason)).ok().flatten()
}

#[derive(Clone)]
enum Source {
    Variable(*mut u8),
    /// The data is in a lazy value so that a chain of them is released in constant stack.
    Name(Locate, SyncLazy<Data>),
    Need(SyncLazy<Result<Bytes, Reason>>),
}

impl Source {
    fn address(&self) -> Result<*mut u8, Reason> {
        match self {
            Self::Variable(address) => Ok(*address),
            Self::Name(locate, data) => {
                // SAFETY: the user gave the two together.
                let address = NonNull::new(unsafe { locate(data.pointer()) });
                address
                    .map(NonNull::as_ptr)
                    .ok_or_else(|| "the function of a value by name returned NULL".into())
            }
            Self::Need(value) => match value.try_force() {
                Ok(outcome) => outcome.as_ref().map(Bytes::address).map_err(Reason::clone),
                Err(lazy::ForceError::TooDeep { depth }) => {
                    Err(format!("values by need are nested {depth} deep, and the stack cannot grow").into())
                }
                Err(error) => Err(error.to_string().into()),
            },
        }
    }
}

/// `thunkit_delayed`. Each handle is a count of an `Arc`.
struct Delayed {
    source: Source,
    wide: Argument,
    /// What that leads to.
    _environment: Arc<dyn Any>,
}

#[expect(clippy::arc_with_non_send_sync, reason = "C shares it between threads, and nothing in it changes")]
fn delayed(make: impl FnOnce() -> Outcome<Source>) -> *const Delayed {
    let made = attempt(|| {
        let source = make()?;
        let lent = source.clone();
        let environment = Arc::new(Environment::<Evaluate<u8>, _>::new(move || {
            lent.address().unwrap_or_else(|reason| {
                let _ = writeln!(io::stderr(), "thunkit: a delayed argument has no value: {reason}");
                std::process::abort()
            })
        }));
        let (code, address) = environment.wide().to_raw();
        Ok(Arc::new(Delayed {
            source,
            wide: Argument { code, environment: address },
            _environment: environment,
        }))
    });
    made.map_or(ptr::null(), Arc::into_raw)
}

fn by_need(size: usize, compute: impl FnOnce(*mut u8) -> bool + Send + 'static) -> Outcome<Source> {
    let bytes = Bytes::zeroed(size)?;
    Ok(Source::Need(SyncLazy::new(move || {
        let outer = replace_cause(None);
        let has_value = compute(bytes.address());
        let cause = replace_cause(outer);
        if has_value {
            Ok(bytes)
        } else {
            Err(cause.unwrap_or("the function of a value by need failed".into()))
        }
    })))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_evaluate(argument: Argument) -> *mut u8 {
    // SAFETY: the caller passes a valid one, or one with no code.
    argument.checked().map_err(record).map_or(ptr::null_mut(), |argument| unsafe { argument.evaluate() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_by_name(
    locate: Option<Locate>,
    data: *mut c_void,
    release: Option<Release>,
) -> *const Delayed {
    let data = Data(data, release);
    delayed(|| Ok(Source::Name(given(locate, "locate")?, SyncLazy::ready(data))))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_by_name_of(variable: Option<NonNull<u8>>) -> *const Delayed {
    delayed(|| Ok(Source::Variable(given(variable, "variable")?.as_ptr())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_by_need(
    size: usize,
    compute: Option<Compute>,
    data: *mut c_void,
    release: Option<Release>,
) -> *const Delayed {
    let data = Data(data, release);
    delayed(|| {
        let compute = given(compute, "compute")?;
        // SAFETY: the user gave the function, its data and the size together.
        by_need(size, move |value| unsafe { compute(value, data.pointer()) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_by_need_of(size: usize, argument: Argument) -> *const Delayed {
    delayed(|| {
        let argument = argument.checked()?;
        // SAFETY: the caller keeps the argument valid, and its value has that size.
        by_need(size, move |value| unsafe {
            NonNull::new(argument.evaluate()).map(|from| value.copy_from(from.as_ptr(), size)).is_some()
        })
    })
}

/// The user's functions may throw, so this catches nothing.
#[unsafe(no_mangle)]
extern "C-unwind" fn thunkit_force(delayed: Option<&Delayed>) -> *mut u8 {
    let failure = |reason: Reason| {
        replace_cause(Some(reason.clone()));
        Failure::Force(reason.to_string())
    };
    let address = given(delayed, "delayed").and_then(|delayed| delayed.source.address().map_err(failure));
    address.map_err(record).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_is_forced(delayed: Option<&Delayed>) -> bool {
    matches!(delayed, Some(Delayed { source: Source::Need(value), .. }) if matches!(value.get(), Some(Ok(_))))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_delayed_wide(delayed: Option<&Delayed>) -> Argument {
    delayed.map_or(Argument { code: ptr::null(), environment: ptr::null_mut() }, |delayed| delayed.wide)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_delayed_share(delayed: Option<NonNull<Delayed>>) -> *const Delayed {
    // SAFETY: the handle is a count of an `Arc`, and stays the caller's.
    let handle =
        attempt(|| Ok(ManuallyDrop::new(unsafe { Arc::from_raw(given(delayed, "delayed")?.as_ptr()) })));
    handle.map_or(ptr::null(), |handle| Arc::into_raw(Arc::clone(&handle)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_delayed_free(delayed: Option<NonNull<Delayed>>) {
    // SAFETY: the handle is a count of an `Arc`, which the caller gives up.
    drop(delayed.map(|delayed| unsafe { Arc::from_raw(delayed.as_ptr()) }));
}
