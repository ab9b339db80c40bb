//! What a profile knows of the trace that was saved beside it.

use crate::{
    profile::{Part, Profile},
    section::field_order,
};

/// Times count from the start of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct TraceExtent {
    /// How many have saved one.
    pub ranks: u32,
    /// From here on, all their main threads' events were kept. It is 0 if no ring was full.
    pub from_ns: u64,
    /// The end of the trace that ends first.
    pub to_ns: u64,
    /// The size of a rank's ring, and the most that one of them has needed.
    pub ring_bytes: u64,
    pub needed_bytes: u64,
}

field_order!(TraceExtent { ranks from_ns to_ns ring_bytes needed_bytes });

impl Part for Option<TraceExtent> {
    fn merge(&mut self, theirs: Self) {
        let both = self.zip(theirs).map(|(ours, theirs)| TraceExtent {
            ranks: ours.ranks.saturating_add(theirs.ranks),
            from_ns: ours.from_ns.max(theirs.from_ns),
            to_ns: ours.to_ns.min(theirs.to_ns),
            ring_bytes: ours.ring_bytes.max(theirs.ring_bytes),
            needed_bytes: ours.needed_bytes.max(theirs.needed_bytes),
        });
        *self = both.or(*self).or(theirs);
    }
}

impl Profile {
    /// `None` if no rank has saved a trace.
    pub fn trace(&self) -> Option<TraceExtent> {
        *self.parts.get()?
    }

    pub fn trace_mut(&mut self) -> &mut Option<TraceExtent> {
        self.parts.entry()
    }
}
