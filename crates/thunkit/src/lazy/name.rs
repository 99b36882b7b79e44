//! Arguments by name.

use std::cell::Cell;
use std::fmt;

/// Makes an argument by name, which borrows the variables that it mentions. Nothing is allocated.
///
/// `name!(expression)` is a [`Name`](crate::lazy::Name). `name!(mut place)` is a
/// [`NameMut`](crate::lazy::NameMut), for a place that is a [`Cell`]: several arguments may share a
/// variable that one of them assigns to.
///
/// ```
/// use std::cell::Cell;
/// use thunkit::lazy::{Name, NameMut, name};
///
/// fn sum(index: NameMut<usize>, count: usize, term: Name<i32>) -> i32 {
///     (0..count).map(|at| { index.set(at); term.get() }).sum()
/// }
///
/// let (i, a, b) = (Cell::new(0), [1, 2, 3], [4, 5, 6]);
/// assert_eq!(sum(name!(mut i), 3, name!(a[i.get()] * b[i.get()])), 32);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __lazy_name {
    // A struct expression, unlike a call, lets `let` keep the closure alive.
    (mut $place:expr $(,)?) => {
        $crate::lazy::NameMut { __source: &|| -> &::core::cell::Cell<_> { &$place } }
    };
    ($value:expr $(,)?) => {
        $crate::lazy::Name { __source: &|| $value }
    };
}

/// A closure or a wide pointer.
pub trait Source<T> {
    fn evaluate(&self) -> T;
}

impl<T, C: Fn() -> T> Source<T> for C {
    #[inline(always)]
    fn evaluate(&self) -> T {
        self()
    }
}

/// An expression that is evaluated again at each use. [`name!`](super::name) makes one.
pub struct Name<'a, T> {
    #[doc(hidden)]
    pub __source: &'a dyn Source<T>,
}

/// A place that is found again at each use, and can be assigned to. [`name!`](super::name) makes one.
///
/// To pass it on where a [`Name`] is wanted, write `name!(place.get())`.
pub struct NameMut<'a, T> {
    #[doc(hidden)]
    pub __source: &'a dyn Source<&'a Cell<T>>,
}

impl<'a, T> Name<'a, T> {
    /// From a closure that evaluates it.
    #[inline]
    pub fn new(evaluate: &'a impl Fn() -> T) -> Self {
        Self { __source: evaluate }
    }

    /// Evaluates it.
    #[inline]
    pub fn get(self) -> T {
        self.__source.evaluate()
    }
}

impl<'a, T> NameMut<'a, T> {
    /// From a closure that finds the place.
    #[inline]
    pub fn new(locate: &'a impl Fn() -> &'a Cell<T>) -> Self {
        Self { __source: locate }
    }

    /// Finds the place, and reads it.
    #[inline]
    pub fn get(self) -> T
    where
        T: Copy,
    {
        self.__source.evaluate().get()
    }

    /// Finds the place, and assigns to it.
    #[inline]
    pub fn set(self, value: T) {
        self.replace(value);
    }

    /// The same, and gives what was there.
    #[inline]
    pub fn replace(self, value: T) -> T {
        self.__source.evaluate().replace(value)
    }
}

macro_rules! plain_references {
    ($($type:ident)*) => {$(
        impl<T> Clone for $type<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $type<'_, T> {}

        /// It evaluates nothing.
        impl<T> fmt::Debug for $type<'_, T> {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.debug_tuple(stringify!($type)).finish_non_exhaustive()
            }
        }
    )*};
}

plain_references!(Name NameMut);
