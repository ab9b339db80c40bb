//! How one writer shows data to any number of readers without a lock. `tests/loom` checks it.
//!
//! Every store releases and every reader's load acquires, so a reader that sees a store also sees
//! all that the writer did before it. On x86-64 both are plain moves.

use std::{
    marker::PhantomData,
    ptr,
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
};

use crate::{
    atomic::{AtomicPtr, AtomicU64},
    memory::try_leak,
};

/// A number that only one thread changes, so a load and a store can stand in for `fetch_add`.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Release);
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.0.load(Relaxed).wrapping_add(amount));
    }

    #[inline]
    pub fn add_saturating(&self, amount: u64) {
        self.set(self.0.load(Relaxed).saturating_add(amount));
    }

    #[inline]
    pub fn raise_to(&self, value: u64) {
        if value > self.0.load(Relaxed) {
            self.set(value);
        }
    }

    /// The one change that a reader may make.
    pub fn take(&self) -> u64 {
        self.0.swap(0, Acquire)
    }
}

/// A place for a reference to something that is never freed.
#[derive(Debug)]
pub struct Slot<T: Sync + 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T: Sync> Default for Slot<T> {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}

impl<T: Sync> Slot<T> {
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: `set` stores only `&'static T`, and the acquire makes its contents visible.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn set(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }
}

/// A list that only grows. Pushes must not overlap.
#[derive(Debug)]
pub struct List<T: Sync + 'static>(Slot<ListEntry<T>>);

#[derive(Debug)]
struct ListEntry<T: Sync + 'static> {
    value: T,
    older: Option<&'static ListEntry<T>>,
}

impl<T: Sync> Default for List<T> {
    fn default() -> Self {
        Self(Slot::default())
    }
}

impl<T: Sync> List<T> {
    /// `None` if there is no memory for it.
    pub fn push(&self, value: T) -> Option<&'static T> {
        let entry = try_leak(ListEntry { value, older: self.0.get() })?;
        self.0.set(entry);
        Some(&entry.value)
    }

    /// Newest first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        std::iter::successors(self.0.get(), |entry| entry.older).map(|entry| &entry.value)
    }
}

/// A minimum, kept inverted so that zero means "none yet".
#[derive(Debug, Default)]
pub struct Minimum(Counter);

impl Minimum {
    #[inline]
    pub fn lower_to(&self, ns: u64) {
        self.0.raise_to(!ns);
    }

    pub fn get(&self) -> u64 {
        !self.0.get()
    }

    pub fn take(&self) -> u64 {
        !self.0.take()
    }
}
