//! A thread's open calls, as a linked stack: the hot path then needs no index arithmetic.

use std::iter::successors;

use crate::{
    limits::FRAMES,
    recorder::{
        budget::{Purpose, allocate_into},
        counters::Counters,
        shared::{Frame, Slot},
    },
};

/// A call that is entered again while it is open takes a level, but no step of a path.
const MOST_LEVELS: usize = 2 * FRAMES;

/// One place on the stack. It is made on first use, and never freed.
#[derive(Debug, Default)]
pub(crate) struct StackLevel {
    pub frame: Frame<Counters>,
    /// `None` for the root, which is never open.
    pub below: Option<&'static StackLevel>,
    above: Slot<StackLevel>,
    depth: usize,
}

impl StackLevel {
    /// `None` if the stack is full.
    #[inline]
    pub fn above(&'static self) -> Option<&'static Self> {
        self.known_above().or_else(|| self.grow())
    }

    #[inline]
    pub fn known_above(&self) -> Option<&'static Self> {
        self.above.get()
    }

    #[cold]
    fn grow(&'static self) -> Option<&'static Self> {
        let new = || Self { below: Some(self), depth: self.depth + 1, ..Self::default() };
        (self.depth < MOST_LEVELS).then(|| allocate_into(&self.above, Purpose::Totals, new))?
    }

    pub fn is_outermost(&self) -> bool {
        self.depth == 1
    }

    /// The levels that have been made above this one, upwards.
    pub fn higher(&self) -> impl Iterator<Item = &'static Self> + Clone + use<> {
        successors(self.above.get(), |level| level.above.get())
    }
}
