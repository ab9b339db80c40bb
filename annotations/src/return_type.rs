//! Carries a fn's return type to the closure or async block that holds its body.

use std::marker::PhantomData;

/// Stands for `R`, which generated code can't always name, and has every auto trait.
pub struct ReturnType<R>(PhantomData<fn(R) -> R>);

impl<R> Clone for ReturnType<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for ReturnType<R> {}

impl<R> ReturnType<R> {
    #[inline]
    pub fn unknown() -> Self {
        Self(PhantomData)
    }

    /// For a `return` that never runs, but ties `R` to the type of what it returns from.
    #[inline]
    pub fn none(self) -> Option<R> {
        None
    }

    #[inline]
    pub fn of(self, body: impl FnOnce() -> R) -> R {
        body()
    }
}
