//! Values by need.

use std::fmt;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::handle::{Handle, WeakHandle};
use super::node::Step;
use super::{ForceError, Form, Local, Sends, Shared, Shares};

/// A value by need for one thread. [`Need`] has its methods.
pub type Lazy<T> = Need<T, Local>;

/// A value by need that threads can share. One computes it while the others wait. [`Need`] has its methods.
pub type SyncLazy<T> = Need<T, Shared>;

/// A value that is computed when it is first needed, and at most once: a [`Lazy`] or a [`SyncLazy`].
///
/// Clones share the value. What its closure captured is dropped as soon as the closure has run.
///
/// ```
/// use thunkit::lazy::SyncLazy;
///
/// let text = SyncLazy::new(|| "six times seven".to_owned());
/// let words = text.map(|text| text.split(' ').count());
/// let both = words.zip(&text.map(String::len));
/// assert_eq!(std::thread::spawn(move || *both).join().unwrap(), (3, 15));
/// assert_eq!(words.get(), Some(&3));
/// ```
pub struct Need<T, F: Form>(Handle<T, F>);

/// How a [recursive](Need::recursive) value refers to itself without keeping itself alive.
pub struct Weak<T, F: Form = Local>(WeakHandle<T, F>);

// SAFETY: any thread with a handle may run or drop the closure, read the value or drop it. So each
// constructor asks that its closure be `Send`, and its inputs and value `Send` and `Sync`. The closure need
// not be `Sync`, since only the thread that has claimed it touches it.
unsafe impl<T: Send + Sync> Send for Need<T, Shared> {}
// SAFETY: a reference gives no more than a clone does.
unsafe impl<T: Send + Sync> Sync for Need<T, Shared> {}
// SAFETY: it gives no more than a strong handle does.
unsafe impl<T: Send + Sync> Send for Weak<T, Shared> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Weak<T, Shared> {}

// Poisoning hides whatever a panic left half done.
impl<T: RefUnwindSafe, F: Form> UnwindSafe for Need<T, F> {}
impl<T: RefUnwindSafe, F: Form> RefUnwindSafe for Need<T, F> {}

impl<T: 'static, F: Shares<T>> Need<T, F> {
    /// The value that `compute` will give.
    #[inline]
    pub fn new<C: FnOnce() -> T + 'static>(compute: C) -> Self
    where
        F: Sends<C>,
    {
        Self(Handle::after((), |()| compute()))
    }

    /// A value that is already forced.
    #[inline]
    pub fn ready(value: T) -> Self {
        Self(Handle::ready(value))
    }

    /// A value whose parts refer to the whole, such as a table whose entries look up one another.
    ///
    /// The handle is weak, so the whole is freed even if some parts are never forced.
    ///
    /// ```
    /// use thunkit::lazy::{Lazy, Weak};
    ///
    /// let table = Lazy::recursive(|table: Weak<Vec<Lazy<u64>>>| {
    ///     let entry = |n: usize| match (n, table.clone()) {
    ///         (0 | 1, _) => Lazy::ready(n as u64),
    ///         (_, table) => Lazy::defer(move || {
    ///             let table = table.upgrade().unwrap();
    ///             table[n - 1].zip_with(&table[n - 2], |a, b| a + b)
    ///         }),
    ///     };
    ///     (0..1000).map(entry).collect()
    /// });
    /// assert_eq!(*table[90], 2880067194370816120);
    /// assert!(!table[91].is_forced());
    /// ```
    pub fn recursive<C: FnOnce(Weak<T, F>) -> T + 'static>(compute: C) -> Self
    where
        F: Sends<C>,
    {
        Self(Handle::knotted((), compute, |(), (itself, compute)| Step::Done(compute(Weak(itself)))))
    }

    /// A clone of the value that `choose` will name. Unlike a call of `force` in a closure, it takes no stack.
    pub fn defer<C: FnOnce() -> Self + 'static>(choose: C) -> Self
    where
        T: Clone,
        F: Sends<C>,
    {
        Self(Handle::chosen((), |()| choose().0))
    }

    /// What `function` will make of this value.
    #[inline]
    pub fn map<U: 'static, C: FnOnce(&T) -> U + 'static>(&self, function: C) -> Need<U, F>
    where
        F: Shares<U> + Sends<C>,
    {
        Need(Handle::after(self.0.clone(), |input| function(input.force())))
    }

    /// What `function` will make of this value and another. This one is forced first.
    #[inline]
    pub fn zip_with<U: 'static, V: 'static, C: FnOnce(&T, &U) -> V + 'static>(
        &self,
        other: &Need<U, F>,
        function: C,
    ) -> Need<V, F>
    where
        F: Shares<U> + Shares<V> + Sends<C>,
    {
        Need(Handle::after((self.0.clone(), other.0.clone()), |(a, b)| function(a.force(), b.force())))
    }

    /// Clones of this value and another, as a pair.
    pub fn zip<U: Clone + 'static>(&self, other: &Need<U, F>) -> Need<(T, U), F>
    where
        T: Clone,
        F: Shares<U>,
    {
        Need(Handle::after((self.0.clone(), other.0.clone()), |(a, b)| {
            (a.force().clone(), b.force().clone())
        }))
    }

    /// A clone of the value that `choose` will name, given this one.
    #[inline]
    pub fn and_then<U: Clone + 'static, C: FnOnce(&T) -> Need<U, F> + 'static>(&self, choose: C) -> Need<U, F>
    where
        F: Shares<U> + Sends<C>,
    {
        Need(Handle::chosen(self.0.clone(), |input| choose(input.force()).0))
    }
}

impl<T, F: Form> Need<T, F> {
    /// The value, which is computed now if it has not been. `*` does the same.
    ///
    /// # Panics
    /// Where [`try_force`](Self::try_force) gives an error, and if a closure panics.
    #[inline]
    #[track_caller]
    pub fn force(&self) -> &T {
        self.0.force()
    }

    /// The same, with an error for a value that cannot be forced. A closure's own panic still passes through.
    #[inline]
    pub fn try_force(&self) -> Result<&T, ForceError> {
        self.0.try_force()
    }

    /// The value, if it is forced. This never waits.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    /// Whether it has its value.
    #[inline]
    pub fn is_forced(&self) -> bool {
        self.get().is_some()
    }

    /// Whether the two are clones of one value.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }
}

impl<T, F: Form> Clone for Need<T, F> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T, F: Form> Deref for Need<T, F> {
    type Target = T;

    #[inline]
    #[track_caller]
    fn deref(&self) -> &T {
        self.force()
    }
}

impl<T: Default + 'static, F: Shares<T>> Default for Need<T, F> {
    fn default() -> Self {
        Self(Handle::after((), |()| T::default()))
    }
}

/// It forces nothing.
impl<T: fmt::Debug, F: Form> fmt::Debug for Need<T, F> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get() {
            Some(value) => out.debug_tuple("Lazy").field(value).finish(),
            None => out.write_str("Lazy(..)"),
        }
    }
}

impl<T, F: Form> Weak<T, F> {
    /// The value, unless its last handle has been dropped.
    pub fn upgrade(&self) -> Option<Need<T, F>> {
        self.0.upgrade().map(Need)
    }
}

impl<T, F: Form> Clone for Weak<T, F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T, F: Form> fmt::Debug for Weak<T, F> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Weak")
    }
}
