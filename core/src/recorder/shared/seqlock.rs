//! An open call, which its thread changes while others read it.
//!
//! A reader must not mix the fields of two calls, nor count one both as open and as ended. So a
//! frame is a seqlock whose sequence is the call's token: the writer clears the token before it
//! books the call or reuses the frame. A reader that finds the same call here before and after
//! reading the counters knows that they don't hold it yet.

use std::ptr;

use super::cells::{Counter, Slot};

/// One level of a thread's stack of open calls.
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
    #[inline]
    pub fn open(&self, call: FrameContents<T>) {
        self.node.set(call.node);
        self.extra.set(call.extra);
        self.start.set(call.start);
        self.token.set(call.token);
    }

    #[inline]
    pub fn close(&self) {
        self.token.set(0);
    }

    #[inline]
    pub fn token(&self) -> u64 {
        self.token.get()
    }

    #[inline]
    pub fn node(&self) -> Option<&'static T> {
        self.node.get()
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.start.get()
    }

    #[inline]
    pub fn extra(&self) -> u64 {
        self.extra.get()
    }

    /// On another thread than the writer's, the fields may belong to different calls unless a
    /// later read finds the same call.
    #[inline]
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
