//! Delayed values as C and adapters pass them: wide pointers that give an address.

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::ptr;

use super::name::Source;
use super::{Form, Lazy, Name, NameMut, Need, SyncLazy};
use crate::closure::{Environment, Wide};

/// The code of a [`Delayed`] argument. It gives the address of the value.
pub type Evaluate<T> = unsafe extern "C-unwind" fn() -> *mut T;

/// An argument of mode [name](crate::Mode::Name) or [need](crate::Mode::Need), which is C's `thunkit_wide`.
///
/// ```
/// use std::cell::Cell;
/// use thunkit::lazy::{Delayed, NameMut, name};
///
/// unsafe extern "C-unwind" fn double(number: Delayed<i32>) {
///     // SAFETY: the caller passes a place that may be assigned to.
///     let number = unsafe { NameMut::from_wide(&number) };
///     number.set(2 * number.get());
/// }
///
/// let variable = Cell::new(21);
/// // SAFETY: it is such a place.
/// name!(mut variable).lend(|wide| unsafe { double(wide) });
/// assert_eq!(variable.get(), 42);
/// ```
pub type Delayed<'a, T> = Wide<'a, Evaluate<T>>;

fn lend<T, R>(locate: impl Fn() -> *mut T, borrower: impl FnOnce(Delayed<'_, T>) -> R) -> R {
    borrower(Environment::new(locate).wide())
}

/// A wide pointer that gives the address of a valid `T`.
#[repr(transparent)]
struct Trusted<'a, T>(Delayed<'a, T>);

impl<'a, T> Trusted<'a, T> {
    /// # Safety
    /// As for the `from_wide` that calls this.
    unsafe fn of<'b>(wide: &'b Delayed<'a, T>) -> &'b Self {
        // SAFETY: the type is transparent.
        unsafe { &*ptr::from_ref(wide).cast() }
    }

    fn address(&self) -> *mut T {
        let address = self.0.call(());
        assert!(!address.is_null(), "an argument by name or by need gave a null address");
        address
    }

    fn read(&self) -> T
    where
        T: Copy,
    {
        // SAFETY: whoever made this vouched for the address.
        unsafe { self.address().read() }
    }
}

impl<T: Copy> Source<T> for Trusted<'_, T> {
    fn evaluate(&self) -> T {
        self.read()
    }
}

/// One whose addresses may also be written to.
#[repr(transparent)]
struct Assignable<'a, T>(Trusted<'a, T>);

impl<'a, T> Source<&'a Cell<T>> for Assignable<'_, T> {
    fn evaluate(&self) -> &'a Cell<T> {
        // SAFETY: whoever made this vouched for the address, and a `NameMut` uses it at once.
        unsafe { &*self.0.address().cast() }
    }
}

impl<'a, T: Copy> Name<'a, T> {
    /// Lends it as a wide pointer. Each call evaluates it into one temporary, so an assignment is lost.
    pub fn lend<R>(self, borrower: impl FnOnce(Delayed<'_, T>) -> R) -> R {
        let temporary = Cell::new(std::mem::MaybeUninit::uninit());
        let locate = || {
            temporary.set(std::mem::MaybeUninit::new(self.get()));
            temporary.as_ptr().cast()
        };
        lend(locate, borrower)
    }

    /// From a wide pointer, by name or by need. A null address is a panic.
    ///
    /// # Safety
    /// Each call of it gives null, or the address of a `T` that may be read.
    pub unsafe fn from_wide(wide: &'a Delayed<'_, T>) -> Self {
        // SAFETY: as the caller promises.
        Self { __source: unsafe { Trusted::of(wide) } }
    }
}

impl<'a, T> NameMut<'a, T> {
    /// Lends it as a wide pointer, through which the borrower can assign.
    pub fn lend<R>(self, borrower: impl FnOnce(Delayed<'_, T>) -> R) -> R {
        lend(|| self.__source.evaluate().as_ptr(), borrower)
    }

    /// From a wide pointer, by name or by need. A null address is a panic.
    ///
    /// # Safety
    /// Each call of it gives null, or the address of a `T` that may be used as a `Cell<T>` for as long as `'a`.
    pub unsafe fn from_wide(wide: &'a Delayed<'_, T>) -> Self {
        // SAFETY: as the caller promises, and the type is transparent.
        Self { __source: unsafe { &*ptr::from_ref(Trusted::of(wide)).cast::<Assignable<'_, T>>() } }
    }
}

impl<T: Clone, F: Form> Need<T, F> {
    /// Lends it as a wide pointer, whose first call forces it. A failure to do so is a panic.
    ///
    /// The borrower gets a clone of its own, so what it assigns is not seen through other handles.
    pub fn lend<R>(&self, borrower: impl FnOnce(Delayed<'_, T>) -> R) -> R {
        let private = OnceCell::new();
        lend(|| private.get_or_init(|| UnsafeCell::new(self.force().clone())).get(), borrower)
    }
}

/// A closure that reads through a wide pointer, with its lifetime and its thread forgotten.
struct Detached<T>(Trusted<'static, T>);

// SAFETY: only `SyncLazy::from_wide` lets it cross threads, and its caller allows that.
unsafe impl<T> Send for Detached<T> {}

impl<T: Copy + 'static> Detached<T> {
    /// # Safety
    /// As for the `from_wide` that calls this.
    unsafe fn reader(wide: Delayed<'_, T>) -> impl FnOnce() -> T + Send + use<T> {
        let (code, environment) = wide.to_raw();
        // SAFETY: as the caller promises.
        let detached = Self(Trusted(unsafe { Wide::from_raw(code, environment) }));
        move || {
            // Naming only the field would capture that, which is not `Send`.
            let whole = detached;
            whole.0.read()
        }
    }
}

impl<T: Copy + 'static> Lazy<T> {
    /// The value that a wide pointer will give. It is called at most once, and a null address is a panic.
    ///
    /// # Safety
    /// If this is forced, the pointer is still valid then, and gives null or the address of a `T`.
    pub unsafe fn from_wide(wide: Delayed<'_, T>) -> Self {
        // SAFETY: as the caller promises.
        Self::new(unsafe { Detached::reader(wide) })
    }
}

impl<T: Copy + Send + Sync + 'static> SyncLazy<T> {
    /// The same, for any thread.
    ///
    /// # Safety
    /// As for [`Lazy`], and the thread that forces this may call the pointer.
    pub unsafe fn from_wide(wide: Delayed<'_, T>) -> Self {
        // SAFETY: as the caller promises.
        Self::new(unsafe { Detached::reader(wide) })
    }
}
