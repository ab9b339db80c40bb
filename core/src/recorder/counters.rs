//! What one thread counts for one path, and for one peer.

use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::Relaxed};

use super::{
    buckets::Buckets,
    paths::{CallPath, ChildKeys},
    publish::{Counter, Minimum, Slot},
    sizes::Sizes,
};
use crate::profile::{Bytes, Flow, KnownFigures, Rank, Stack};

/// The caller's number for a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CommunicatorNumber(pub u16);

impl CommunicatorNumber {
    /// For a call that could have had a communicator, and has none.
    pub const NONE: Self = Self(u16::MAX - 1);
    const UNSET: Self = Self(u16::MAX);
}

/// Recording that costs more than a plain region's, in multiples of that.
#[derive(Clone, Copy, Debug)]
pub enum Surcharge {
    /// An MPI call, with its site and bytes.
    Call = 1,
    /// A region with options or a name that is looked up, or a caller's context on a worker.
    Lookup = 2,
    /// A span that goes through a subscriber, or one piece of another crate's span.
    Span = 4,
}

/// One thread's figures for one path, or for one site of it. Only that thread may add to them.
#[derive(Debug)]
#[repr(C)] // Keeps what every call touches together.
pub struct Counters {
    /// The path's, copied to save a load on entering a child.
    pub(super) child_keys: ChildKeys,
    pub(super) bytes_in: Counter,
    pub(super) bytes_out: Counter,
    pub(super) sizes: Sizes,
    /// Whether any amount was stated, in and out, which tells "no bytes" from "not measured".
    knows_bytes: [AtomicBool; 2],
    /// That of the first call that was booked here. Calls on others have counters of their own.
    communicator: AtomicU16,
    /// The number of the thread whose counters these are.
    pub(super) thread: u32,
    pub(super) total_ns: Counter,
    pub(super) shortest: Minimum,
    pub(super) longest_ns: Counter,
    pub(super) gap: GapCounters,
    pub(super) buckets: Buckets,
    pub path: &'static CallPath,
    /// Where the calls were made, if that is known.
    pub(super) stack: Option<Stack>,
    /// Calls that the histogram lacks: those inside an overflow entry, or without memory.
    pub(super) untimed_calls: Counter,
    /// Polls of a tight loop, which the histogram lacks too, and their part of `total_ns`.
    pub(super) untimed_polls: Counter,
    pub(super) untimed_polls_ns: Counter,
    pub(super) synchronised_calls: Counter,
    pub(super) idle_ns: Counter,
    pub(super) came_last: Counter,
    pub(super) pieces: PieceCounters,
    /// In multiples of a plain region's cost.
    pub(super) surcharge: Counter,
    /// As a caller's context, or as a piece.
    pub(super) entries: Counter,
    /// The last that this path and site used for another communicator.
    pub(super) recent_sibling: Slot<Counters>,
    /// For readers: its [`Self::activity`] at the last flush that found nothing new.
    pub(super) at_rest: Counter,
}

/// A thread's time outside MPI before some calls.
#[derive(Debug, Default)]
pub(super) struct GapCounters {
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

/// Calls that run in pieces. The differences are those that have begun and not ended.
#[derive(Debug, Default)]
pub(super) struct PieceCounters {
    pub begun: Counter,
    pub ended: Counter,
    pub run_ns: Counter,
    pub ended_ns: Counter,
}

impl Counters {
    pub(super) fn new(path: &'static CallPath, thread: u32) -> Self {
        Self {
            path,
            thread,
            child_keys: path.child_keys(),
            total_ns: Counter::default(),
            shortest: Minimum::default(),
            longest_ns: Counter::default(),
            bytes_in: Counter::default(),
            bytes_out: Counter::default(),
            knows_bytes: Default::default(),
            sizes: Sizes::default(),
            gap: GapCounters::default(),
            stack: None,
            buckets: Buckets::default(),
            untimed_calls: Counter::default(),
            untimed_polls: Counter::default(),
            untimed_polls_ns: Counter::default(),
            synchronised_calls: Counter::default(),
            idle_ns: Counter::default(),
            came_last: Counter::default(),
            pieces: PieceCounters::default(),
            communicator: AtomicU16::new(CommunicatorNumber::UNSET.0),
            surcharge: Counter::default(),
            entries: Counter::default(),
            recent_sibling: Slot::default(),
            at_rest: Counter::default(),
        }
    }

    pub(super) fn at_site(self, stack: &Stack) -> Self {
        Self { stack: Some(stack.clone()), ..self }
    }

    #[inline]
    pub fn communicator(&self) -> CommunicatorNumber {
        CommunicatorNumber(self.communicator.load(Relaxed))
    }

    /// Says whether these counters are now that communicator's.
    pub(super) fn claim_for(&self, communicator: CommunicatorNumber) -> bool {
        if self.communicator() == CommunicatorNumber::UNSET {
            self.communicator.store(communicator.0, Relaxed);
        }
        self.communicator() == communicator
    }

    /// `None` if no call on a communicator was booked here.
    pub(super) fn known_communicator(&self) -> Option<CommunicatorNumber> {
        Some(self.communicator()).filter(|number| number.0 < CommunicatorNumber::NONE.0)
    }

    #[inline]
    pub fn charge(&self, surcharge: Surcharge) {
        self.surcharge.add(surcharge as u64);
    }

    /// Counts a call. The extremes go first, so that they cover every sample that a reader sees.
    #[inline(always)]
    pub(super) fn sample(&self, ns: u64) {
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
    #[inline(always)]
    pub fn note_bytes_known(&self) {
        self.knows_bytes[0].store(true, Relaxed);
        self.knows_bytes[1].store(true, Relaxed);
    }

    #[inline(always)]
    fn add_bytes(&self, bytes: Bytes) {
        // These checks let the compiler drop a direction that the caller never uses.
        if bytes.incoming > 0 {
            self.bytes_in.add_saturating(bytes.incoming);
        }
        if bytes.outgoing > 0 {
            self.bytes_out.add_saturating(bytes.outgoing);
        }
    }

    pub(super) fn known(&self) -> KnownFigures {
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
    pub fn add_timing(&self, bytes: u64, ns: u64) {
        if let Some(class) = self.sizes.of(bytes) {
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

#[derive(Debug, Default)]
pub(super) struct FlowCounter {
    count: Counter,
    bytes: Counter,
}

impl FlowCounter {
    #[inline(always)]
    pub fn add(&self, bytes: u64) {
        self.count.add(1);
        self.bytes.add(bytes);
    }

    pub fn get(&self) -> Flow {
        Flow { count: self.count.get(), bytes: self.bytes.get() }
    }
}

/// One thread's traffic with one other rank.
#[derive(Debug, Default)]
pub(super) struct PeerCounters {
    pub peer: Rank,
    pub sent: FlowCounter,
    pub received: FlowCounter,
    /// Those of collectives that came from it.
    pub blocks: FlowCounter,
}
