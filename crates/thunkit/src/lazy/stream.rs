//! Memoised streams: lists in which each cell is a value by need.

use std::cmp::Ordering;
use std::fmt;
use std::iter::FusedIterator;

use super::handle::Handle;
use super::node::{Erased, Inputs, Step};
use super::{ForceError, Form, Local, Sends, Shared, Shares};

/// A stream for one thread. [`NeedStream`] has its methods.
pub type Stream<T> = NeedStream<T, Local>;

/// A stream that threads can share. [`NeedStream`] has its methods.
pub type SyncStream<T> = NeedStream<T, Shared>;

/// A list, perhaps endless, whose items are computed at most once: a [`Stream`] or a [`SyncStream`].
///
/// Clones share the items. An item is kept while there is a handle to it or to an earlier one, so
/// `into_iter` on the only handle runs in constant memory. Methods that give a stream force nothing; those
/// that give an item panic where [`force`](super::Need::force) does.
///
/// ```
/// use thunkit::lazy::Stream;
///
/// let squares = Stream::memoise(1..).map(|number: &u64| number * number);
/// let odd = squares.filter(|square| square % 2 == 1);
/// assert_eq!(odd.into_iter().nth(2), Some(25));
/// assert_eq!(format!("{squares:?}"), "[1, 4, 9, 16, 25, ..]");
/// ```
pub struct NeedStream<T, F: Form>(Handle<Option<(T, Self)>, F>);

// SAFETY: as for `Need`, each constructor asks that what it keeps be `Send`, and its items also `Sync`.
unsafe impl<T: Send + Sync> Send for NeedStream<T, Shared> {}
// SAFETY: a reference gives no more than a clone does.
unsafe impl<T: Send + Sync> Sync for NeedStream<T, Shared> {}

// SAFETY: it owns the handle that it asks.
unsafe impl<T, F: Form> Inputs<F> for NeedStream<T, F> {
    #[inline(always)]
    fn unforced(&self) -> Option<Erased> {
        self.0.unforced()
    }
}

impl<T: 'static, F: Shares<T>> NeedStream<T, F> {
    /// A stream with no items.
    pub fn empty() -> Self {
        Self(Handle::ready(None))
    }

    /// An item, and then a stream.
    pub fn cons(first: T, rest: Self) -> Self {
        Self(Handle::ready(Some((first, rest))))
    }

    /// The stream whose first item and rest `compute` will give, or `None` if it is empty.
    pub fn new<C: FnOnce() -> Option<(T, Self)> + 'static>(compute: C) -> Self
    where
        F: Sends<C>,
    {
        Self(Handle::after((), |()| compute()))
    }

    /// The stream that `choose` will give.
    pub fn defer<C: FnOnce() -> Self + 'static>(choose: C) -> Self
    where
        T: Clone,
        F: Sends<C>,
    {
        Self(Handle::chosen((), |()| choose().0))
    }

    /// An iterator's items, each taken from it when it is first needed.
    pub fn memoise<I: IntoIterator<Item = T, IntoIter: 'static>>(items: I) -> Self
    where
        F: Sends<I::IntoIter>,
    {
        Self::unfold((), items.into_iter(), |(), items| Some((Some(items.next()?), ())))
    }

    /// A stream that is defined by its own earlier items.
    ///
    /// `define` gets an inner handle to the stream. That works for as long as there is a handle to the
    /// result, or to a rest of it. Then the circle is cut, so that nothing leaks.
    ///
    /// ```
    /// use thunkit::lazy::Stream;
    ///
    /// let powers = Stream::recursive(|powers| Stream::cons(1, powers.map(|power| 2 * power)));
    /// assert_eq!(powers.iter().nth(10), Some(&1024));
    /// ```
    pub fn recursive<C: FnOnce(Self) -> Self + 'static>(define: C) -> Self
    where
        T: Clone,
        F: Sends<C>,
    {
        // The inner stream is a copy of the definition, so its forced cells never lead back to themselves:
        // every circle passes through the job of its first unforced cell. The result is a copy of that, so
        // its last job, which holds the knot, is on no circle.
        let inner = Self(Handle::knotted(None::<Self>, Some(define), |defined, (itself, define)| {
            let Some(define) = define else {
                let cell = defined.as_ref().and_then(Self::split);
                return Step::Done(cell.map(|(first, rest)| (first.clone(), rest.copy((), |_, _| ()))));
            };
            let inner = Self(itself.upgrade().expect("what is being forced has a handle"));
            Step::Again(Some(define(inner)), (itself, None))
        }));
        inner.copy(Knot(inner.clone()), |knot, rest| knot.0 = rest.clone())
    }

    /// What `function` will make of each item.
    pub fn map<U: 'static, C: FnMut(&T) -> U + 'static>(&self, function: C) -> NeedStream<U, F>
    where
        F: Shares<U> + Sends<C>,
    {
        NeedStream::unfold(self.clone(), function, |input, function| {
            input.split().map(|(first, rest)| (Some(function(first)), rest.clone()))
        })
    }

    /// The items that `keeps` will accept.
    pub fn filter<C: FnMut(&T) -> bool + 'static>(&self, keeps: C) -> Self
    where
        T: Clone,
        F: Sends<C>,
    {
        Self::unfold(self.clone(), keeps, |input, keeps| {
            input.split().map(|(first, rest)| (keeps(first).then(|| first.clone()), rest.clone()))
        })
    }

    /// What `function` will make of each item and that of another stream, until either ends.
    pub fn zip_with<U: 'static, V: 'static, C: FnMut(&T, &U) -> V + 'static>(
        &self,
        other: &NeedStream<U, F>,
        function: C,
    ) -> NeedStream<V, F>
    where
        F: Shares<U> + Shares<V> + Sends<C>,
    {
        NeedStream::unfold(Zipped(self.clone(), other.clone()), function, |Zipped(left, right), function| {
            let ((a, left), (b, right)) = (left.split()?, right.split()?);
            Some((Some(function(a, b)), Zipped(left.clone(), right.clone())))
        })
    }

    /// The items of two ascending streams, in order. An item that both have comes once.
    pub fn union(&self, other: &Self) -> Self
    where
        T: Clone + Ord,
    {
        Self::unfold((self.clone(), other.clone()), (), |(left, right), ()| {
            let (item, left, right) = match (left.split(), right.split()) {
                (None, None) => return None,
                (Some((a, after_a)), None) => (a, after_a, right),
                (None, Some((b, after_b))) => (b, left, after_b),
                (Some((a, after_a)), Some((b, after_b))) => match a.cmp(b) {
                    Ordering::Less => (a, after_a, right),
                    Ordering::Equal => (a, after_a, after_b),
                    Ordering::Greater => (b, left, after_b),
                },
            };
            Some((Some(item.clone()), (left.clone(), right.clone())))
        })
    }

    /// At most the first `count` items. The one after them is never forced.
    pub fn take(&self, count: usize) -> Self
    where
        T: Clone,
    {
        Self::unfold((count > 0).then(|| self.clone()), count, |input, count| {
            let (first, rest) = input.as_ref()?.split()?;
            *count -= 1;
            Some((Some(first.clone()), (*count > 0).then(|| rest.clone())))
        })
    }

    /// All but the first `count` items.
    pub fn skip(&self, count: usize) -> Self
    where
        T: Clone,
    {
        Self(Handle::stepping(self.clone(), count, |input, count| match input.0.force() {
            Some((_, rest)) if count > 0 => Step::Again(rest.clone(), count - 1),
            cell => Step::Done(cell.clone()),
        }))
    }

    /// The same items in new cells. `passing` sees the rest after each.
    fn copy<C: 'static>(&self, captures: C, passing: fn(&mut C, &Self)) -> Self
    where
        T: Clone,
    {
        Self::unfold(self.clone(), captures, move |input, captures| {
            let (first, rest) = input.split()?;
            passing(captures, rest);
            Some((Some(first.clone()), rest.clone()))
        })
    }

    /// `next` finds its inputs forced. It ends the stream, or gives at most one item and the next inputs.
    fn unfold<I: Inputs<F> + 'static, C: 'static>(
        inputs: I,
        captures: C,
        next: impl Fn(&I, &mut C) -> Option<(Option<T>, I)> + Copy + 'static,
    ) -> Self {
        Self(Handle::stepping(inputs, captures, move |inputs, mut captures| {
            match next(&inputs, &mut captures) {
                None => Step::Done(None),
                Some((None, inputs)) => Step::Again(inputs, captures),
                Some((Some(item), inputs)) => Step::Done(Some((item, Self::unfold(inputs, captures, next)))),
            }
        }))
    }
}

/// Two streams, of which the second is not forced once the first has ended.
struct Zipped<T, U, F: Form>(NeedStream<T, F>, NeedStream<U, F>);

// SAFETY: it owns the streams that it asks.
unsafe impl<T, U, F: Form> Inputs<F> for Zipped<T, U, F> {
    #[inline(always)]
    fn unforced(&self) -> Option<Erased> {
        self.0.unforced().or_else(|| self.0.0.get()?.as_ref().and_then(|_| self.1.unforced()))
    }
}

/// A place in the inner stream of a recursive one. Dropping it cuts the circle.
struct Knot<T, F: Form>(NeedStream<T, F>);

impl<T, F: Form> Drop for Knot<T, F> {
    fn drop(&mut self) {
        let mut stream = &self.0;
        while let Some(Some((_, rest))) = stream.0.get() {
            stream = rest;
        }
        stream.0.abandon();
    }
}

impl<T, F: Form> NeedStream<T, F> {
    /// Forces the first item, and gives it with the rest. An empty stream gives `None`.
    #[inline]
    #[track_caller]
    pub fn split(&self) -> Option<(&T, &Self)> {
        self.0.force().as_ref().map(|(first, rest)| (first, rest))
    }

    /// The same, with an error where that would panic with one.
    pub fn try_split(&self) -> Result<Option<(&T, &Self)>, ForceError> {
        self.0.try_force().map(|_| self.split())
    }

    /// Forces the first item.
    #[track_caller]
    pub fn first(&self) -> Option<&T> {
        Some(self.split()?.0)
    }

    /// References to the items, which the stream keeps.
    pub fn iter(&self) -> Iter<'_, T, F> {
        Iter(self)
    }
}

impl<T, F: Form> Clone for NeedStream<T, F> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: 'static, F: Shares<T>> Default for NeedStream<T, F> {
    fn default() -> Self {
        Self::empty()
    }
}

/// It shows at most 100 items that are forced already.
impl<T: fmt::Debug, F: Form> fmt::Debug for NeedStream<T, F> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut list, mut stream) = (out.debug_list(), self);
        for _ in 0..100 {
            let Some(Some((first, rest))) = stream.0.get() else { break };
            list.entry(first);
            stream = rest;
        }
        if let Some(None) = stream.0.get() { list.finish() } else { list.finish_non_exhaustive() }
    }
}

/// References to a stream's items.
#[derive(Debug)]
pub struct Iter<'a, T, F: Form>(&'a NeedStream<T, F>);

/// Clones of a stream's items. It lets go of each as it passes.
#[derive(Debug)]
pub struct IntoIter<T, F: Form>(NeedStream<T, F>);

impl<T, F: Form> Clone for Iter<'_, T, F> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T, F: Form> Clone for IntoIter<T, F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<'a, T, F: Form> Iterator for Iter<'a, T, F> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        let (first, rest) = self.0.split()?;
        self.0 = rest;
        Some(first)
    }
}

impl<T: Clone, F: Form> Iterator for IntoIter<T, F> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let (first, rest) = self.0.0.force().clone()?;
        self.0 = rest;
        Some(first)
    }
}

impl<T, F: Form> FusedIterator for Iter<'_, T, F> {}
impl<T: Clone, F: Form> FusedIterator for IntoIter<T, F> {}

impl<'a, T, F: Form> IntoIterator for &'a NeedStream<T, F> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T, F>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Clone, F: Form> IntoIterator for NeedStream<T, F> {
    type Item = T;
    type IntoIter = IntoIter<T, F>;

    fn into_iter(self) -> Self::IntoIter {
        IntoIter(self)
    }
}
