//! What one thread counts for one path.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{
    attributes::{AttributeValues, Attributes},
    buckets::Buckets,
    sizes::Sizes,
};
use crate::{
    profile::{Bytes, KnownFigures},
    recorder::{
        paths::{CallPath, ChildKeys},
        shared::{Counter, Minimum, Slot},
    },
};

/// Recording that costs more than a plain region's, in multiples of that.
#[derive(Clone, Copy, Debug)]
pub enum Overhead {
    /// An MPI call, with all that its wrapper does, and again if its site has to be searched for.
    /// Also a subscriber's part in entering a span that exists already.
    Call = 1,
    /// A region with options or a name that is looked up, or a caller's context on a worker.
    Lookup = 2,
    /// A span that goes through a subscriber, or one piece of another crate's span.
    Span = 4,
    /// The unwinding of a new call site's stack.
    Unwinding = 500,
}

/// One thread's figures for one path and one value of each attribute. Only that thread may add to them.
#[derive(Debug)]
#[repr(C)] // Keeps what every call touches together.
pub struct Counters {
    /// The path's, copied to save a load on entering a child.
    pub(crate) child_keys: ChildKeys,
    pub(crate) bytes_in: Counter,
    pub(crate) bytes_out: Counter,
    pub(crate) sizes: Sizes,
    /// Whether any amount was stated, in and out, which tells "no bytes" from "not measured".
    knows_bytes: [AtomicBool; 2],
    pub(crate) attributes: Attributes,
    /// The number of the thread whose counters these are.
    pub(crate) thread: u32,
    pub(crate) total_ns: Counter,
    /// Those in the histogram and `untimed_calls`, for a reader that can't afford a pass over it.
    pub(crate) single_calls: Counter,
    pub(crate) shortest: Minimum,
    pub(crate) longest_ns: Counter,
    pub(crate) gap: GapCounters,
    pub(crate) buckets: Buckets,
    pub path: &'static CallPath,
    /// Calls that the histogram lacks: those inside an overflow entry, or without memory.
    pub(crate) untimed_calls: Counter,
    /// Calls that are timed in batches, which the histogram lacks too, and their part of `total_ns`.
    pub(crate) batched_calls: Counter,
    pub(crate) batched_ns: Counter,
    pub(crate) repeats: RepeatCounters,
    /// The timing of the calls whose data had gaps, which `sizes` lacks.
    pub(crate) packed_sizes: Sizes,
    pub(crate) synchronised_calls: Counter,
    pub(crate) idle_ns: Counter,
    pub(crate) came_last: Counter,
    pub(crate) pieces: PieceCounters,
    /// In multiples of a plain region's cost.
    pub(crate) overhead: Counter,
    /// As a caller's context, or as a piece.
    pub(crate) entries: Counter,
    /// The counters that were last used in place of these, for another value of an attribute.
    pub(crate) recent_sibling: Slot<Counters>,
    /// For readers: its [`Self::activity`] at the last flush that found nothing new.
    pub(crate) at_rest: Counter,
}

/// A thread's time outside MPI before some calls.
#[derive(Debug, Default)]
pub(crate) struct GapCounters {
    pub ns: Counter,
    /// The call that most of that time followed, if one did: a majority vote, weighted by time.
    pub previous: Slot<Counters>,
    /// `ns` less its lead, so that a vote for it takes one addition.
    beyond_lead_ns: Counter,
}

impl GapCounters {
    #[inline(always)]
    pub fn add(&self, previous: &'static Counters, ns: u64) {
        if !self.previous.get().is_some_and(|leader| std::ptr::eq(leader, previous)) {
            let lead_ns = self.ns.get().wrapping_sub(self.beyond_lead_ns.get());
            if ns > lead_ns {
                self.previous.set(previous);
            }
            self.beyond_lead_ns.add(ns.min(lead_ns).wrapping_mul(2));
        }
        self.ns.add(ns);
    }
}

/// The time around calls that repeat one which came to nothing.
#[derive(Debug, Default)]
pub(crate) struct RepeatCounters {
    brief_gaps_ns: Counter,
    /// The calls after those.
    calls_ns: Counter,
    pub long_gaps_ns: Counter,
}

impl RepeatCounters {
    pub fn add_brief(&self, gap_ns: u64, call_ns: u64) {
        self.brief_gaps_ns.add(gap_ns);
        self.calls_ns.add(call_ns);
    }

    pub fn read(&self) -> [u64; 3] {
        [&self.brief_gaps_ns, &self.calls_ns, &self.long_gaps_ns].map(Counter::get)
    }
}

/// How a message's data lies in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DataLayout {
    #[default]
    Contiguous,
    /// MPI has to pack it, which takes far longer than a copy.
    WithGaps,
}

/// Calls that run in pieces. The differences are those that have begun and not ended.
#[derive(Debug, Default)]
pub(crate) struct PieceCounters {
    pub begun: Counter,
    pub ended: Counter,
    pub run_ns: Counter,
    pub ended_ns: Counter,
}

impl Counters {
    pub(crate) fn new(path: &'static CallPath, values: AttributeValues, thread: u32) -> Self {
        Self {
            path,
            thread,
            child_keys: path.child_keys(),
            total_ns: Counter::default(),
            single_calls: Counter::default(),
            shortest: Minimum::default(),
            longest_ns: Counter::default(),
            bytes_in: Counter::default(),
            bytes_out: Counter::default(),
            knows_bytes: Default::default(),
            sizes: Sizes::default(),
            gap: GapCounters::default(),
            buckets: Buckets::default(),
            untimed_calls: Counter::default(),
            batched_calls: Counter::default(),
            batched_ns: Counter::default(),
            repeats: RepeatCounters::default(),
            packed_sizes: Sizes::default(),
            synchronised_calls: Counter::default(),
            idle_ns: Counter::default(),
            came_last: Counter::default(),
            pieces: PieceCounters::default(),
            attributes: Attributes::new(values),
            overhead: Counter::default(),
            entries: Counter::default(),
            recent_sibling: Slot::default(),
            at_rest: Counter::default(),
        }
    }

    /// Those that have ended.
    pub(crate) fn calls(&self) -> u64 {
        self.single_calls.get() + self.batched_calls.get()
    }

    #[inline]
    pub fn add_overhead(&self, overhead: Overhead) {
        self.overhead.add(overhead as u64);
    }

    /// Counts a call. The extremes go first, so that they cover every sample that a reader sees.
    #[inline(always)]
    pub(crate) fn sample(&self, ns: u64) {
        self.single_calls.add(1);
        self.shortest.lower_to(ns);
        self.longest_ns.raise_to(ns);
        self.buckets.record(ns, &self.untimed_calls);
    }

    /// Adds payload. `None` says nothing about that direction.
    pub fn add_declared(&self, incoming: Option<u64>, outgoing: Option<u64>) {
        for (is_known, bytes) in self.knows_bytes.iter().zip([incoming, outgoing]) {
            if bytes.is_some() {
                is_known.store(true, Relaxed);
            }
        }
        self.add_bytes(Bytes { incoming: incoming.unwrap_or(0), outgoing: outgoing.unwrap_or(0) });
    }

    /// Says that this path's bytes are measured, even if there are none.
    #[inline]
    pub fn note_bytes_known(&self) {
        self.knows_bytes[0].store(true, Relaxed);
        self.knows_bytes[1].store(true, Relaxed);
    }

    #[inline]
    fn add_bytes(&self, bytes: Bytes) {
        // These checks let the compiler drop a direction that the caller never uses.
        if bytes.incoming > 0 {
            self.bytes_in.add_saturating(bytes.incoming);
        }
        if bytes.outgoing > 0 {
            self.bytes_out.add_saturating(bytes.outgoing);
        }
    }

    pub(crate) fn known(&self) -> KnownFigures {
        let [bytes_in, bytes_out] = self.knows_bytes.each_ref().map(|known| known.load(Relaxed));
        KnownFigures { bytes_in, bytes_out, idle: self.synchronised_calls.get() > 0 }
    }

    /// Adds one message's bytes and size, to a path whose bytes have been noted as known.
    #[inline(always)]
    pub fn add_payload(&self, bytes: Bytes) {
        self.add_bytes(bytes);
        self.add_message(bytes.larger());
    }

    /// Counts a message in the size distribution.
    #[inline(always)]
    pub fn add_message(&self, bytes: u64) {
        if let Some(class) = self.sizes.of(bytes) {
            class.messages.add(1);
        }
    }

    /// Notes how long a call that could have waited took for this much data.
    #[inline(always)]
    pub fn add_timing(&self, bytes: u64, layout: DataLayout, ns: u64) {
        let sizes = if layout == DataLayout::WithGaps { &self.packed_sizes } else { &self.sizes };
        if let Some(class) = sizes.of(bytes) {
            class.shortest.lower_to(ns);
            class.total_ns.add(ns);
            class.bytes.add(bytes);
            class.calls.add(1);
        }
    }

    /// Adds a wait that was measured with a barrier.
    pub fn add_measured_idle(&self, ns: u64, came_last: bool) {
        self.synchronised_calls.add(1);
        self.idle_ns.add(ns);
        self.came_last.add(came_last.into());
    }
}
