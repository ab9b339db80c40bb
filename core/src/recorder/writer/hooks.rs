//! What the recorder tells a thread's measurements.

use std::ops::Range;

use super::tree::CallTree;
use crate::recorder::counters::Counters;

/// The first four run for every call, so they must be next to free while they have nothing to do.
/// They are not told of a call that is entered again while it is open. Times are on the clock.
#[allow(unused_variables)]
pub trait Hooks: Default {
    fn entered(&self, tree: &CallTree, counters: &Counters, clock_ns: u64) {}

    /// Does what [`Self::entered`] does if that takes no call to other code, and says whether it did.
    fn try_entered(&self, counters: &Counters, clock_ns: u64) -> bool {
        true
    }

    /// The tree is already in the path that the thread goes on in.
    fn left(&self, tree: &CallTree, clock_ns: u64) {}

    /// Whether [`Self::alarm`] has something to do, although its time has not come.
    fn wants_alarm(&self, clock_ns: u64) -> bool {
        false
    }

    /// A call is about to start or end, and the tree's alarm is due or some hook wants it.
    fn alarm(&self, tree: &CallTree, clock_ns: u64) {}

    /// The thread has made such calls during this time, and opened no frame for them.
    fn ran_untimed(&self, tree: &CallTree, counters: &Counters, clock_ns: Range<u64>) {}

    /// The thread is ending, and another may get these hooks.
    fn thread_leaves(&self) {}
}

impl Hooks for () {}
