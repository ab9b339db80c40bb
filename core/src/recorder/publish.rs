//! How one writer shows data to any number of readers without a lock. `tests/loom` checks it.
//!
//! Every store releases and every reader's load acquires, so a reader that sees a store also sees
//! all that the writer did before it. On x86-64 both are plain moves.

use std::{
    marker::PhantomData,
    ptr,
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
};

use super::sync::{AtomicPtr, AtomicU64};
use crate::memory::try_leak;

/// A number that only one thread changes, so a load and a store can stand in for `fetch_add`.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Release);
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.0.load(Relaxed).wrapping_add(amount));
    }

    #[inline(always)]
    pub fn add_saturating(&self, amount: u64) {
        self.set(self.0.load(Relaxed).saturating_add(amount));
    }

    #[inline(always)]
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
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: `set` stores only `&'static T`, and the acquire makes its contents visible.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline(always)]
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

/// One level of a thread's stack of open calls.
///
/// The writer clears `token` before it books the call or reuses the frame. So a reader that finds
/// the same call here before and after reading the counters knows that they don't hold it yet.
#[derive(Debug)]
pub struct Frame<T: Sync + 'static> {
    token: Counter,
    node: Slot<T>,
    start: Counter,
    extra: Counter,
}

/// The contents of a [`Frame`].
#[derive(Debug)]
pub struct FrameContents<T: 'static> {
    /// Never 0.
    pub token: u64,
    pub node: &'static T,
    pub start: u64,
    pub extra: u64,
}

impl<T> FrameContents<T> {
    pub fn is_same_call(&self, other: &Self) -> bool {
        (self.token, self.start) == (other.token, other.start) && ptr::eq(self.node, other.node)
    }
}

impl<T: Sync> Default for Frame<T> {
    fn default() -> Self {
        let zero = Counter::default;
        Self { token: zero(), node: Slot::default(), start: zero(), extra: zero() }
    }
}

impl<T: Sync> Frame<T> {
    #[inline(always)]
    pub fn open(&self, call: FrameContents<T>) {
        self.node.set(call.node);
        self.extra.set(call.extra);
        self.start.set(call.start);
        self.token.set(call.token);
    }

    #[inline(always)]
    pub fn close(&self) {
        self.token.set(0);
    }

    #[inline(always)]
    pub fn token(&self) -> u64 {
        self.token.get()
    }

    #[inline(always)]
    pub fn node(&self) -> Option<&'static T> {
        self.node.get()
    }

    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start.get()
    }

    #[inline(always)]
    pub fn extra(&self) -> u64 {
        self.extra.get()
    }

    /// On another thread than the writer's, the fields may belong to different calls unless a
    /// later read finds the same call.
    #[inline(always)]
    pub fn read(&self) -> Option<FrameContents<T>> {
        let token = Some(self.token.get()).filter(|&token| token != 0)?;
        Some(FrameContents {
            token,
            node: self.node.get()?,
            start: self.start.get(),
            extra: self.extra.get(),
        })
    }
}

/// A minimum, kept inverted so that zero means "none yet".
#[derive(Debug, Default)]
pub struct Minimum(Counter);

impl Minimum {
    #[inline(always)]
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
