//! What a frame on the stack of open calls stands for.

use std::num::NonZeroU64;

use crate::recorder::{
    counters::Counters,
    pauses::{self, Moment},
    shared::FrameContents,
};

/// Names an open call, so that exits may come in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub NonZeroU64);

impl Token {
    /// Set in the tokens that `CallTree::fresh_token` makes, to keep them from callers' own.
    pub const FRESH: NonZeroU64 = NonZeroU64::new(1 << 63).unwrap();

    /// A fresh token holds its thread's number from this bit up.
    pub const THREAD_SHIFT: u32 = 48;
}

/// What closing a frame books.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameKind {
    /// Time and one call.
    Call,
    /// Time; the call is counted when its last piece has run.
    Piece,
    /// Time, for a call that another thread counts.
    Context,
    /// Nothing: the call is already open on this thread.
    Repeat,
}

/// A frame's `extra` word: its kind, and the time that the call has already booked elsewhere.
impl FrameKind {
    const SHIFT: u32 = 62;

    #[inline]
    pub(crate) const fn pack(self) -> u64 {
        (self as u64) << Self::SHIFT
    }

    pub(crate) fn unpack(extra: u64) -> (Self, u64) {
        let kinds = [Self::Call, Self::Piece, Self::Context, Self::Repeat];
        (kinds[(extra >> Self::SHIFT) as usize], extra & ((1 << Self::SHIFT) - 1))
    }
}

/// `None` for a frame that has nothing to book: a repeat, or one that has seen only a pause.
pub(crate) fn elapsed_ns(open: &FrameContents<Counters>, now: Moment) -> Option<u64> {
    let ns = now.ns.saturating_sub(open.start.max(pauses::floor()));
    let (kind, earlier_ns) = FrameKind::unpack(open.extra);
    (kind != FrameKind::Repeat && (!now.paused || ns + earlier_ns > 0)).then_some(ns)
}
