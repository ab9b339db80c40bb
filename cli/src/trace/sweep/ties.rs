//! The entry to a call, and the ties of a call to the entries that it can't end before.

use mpiscope_analysis::summary::WaitKind;
use mpiscope_core::measure::trace::{Alignment, ClockMap};

use super::follower::Follower;
use crate::trace::model::{Ns, Trace, TracedRank};

/// A call that needs no partner is over within this time.
pub const BRIEF_NS: Ns = 20_000;
/// Hardly a network takes longer for a small message.
pub const SLOW_LATENCY_NS: Ns = 100_000;
/// Most libraries hold up the sender of more than this.
pub const USUALLY_EAGER_BYTES: u64 = 16 << 10;

/// A thread's entry to a call.
pub struct Arrival<F: Follower> {
    pub thread: usize,
    pub ns: Ns,
    /// When the thread was last in MPI before it.
    pub away_since_ns: Ns,
    pub mark: F::Mark,
}

impl<F: Follower> Clone for Arrival<F> {
    fn clone(&self) -> Self {
        Self { mark: self.mark.clone(), ..*self }
    }
}

impl<F: Follower> Arrival<F> {
    /// Makes `all` stand for this one too.
    pub fn join_into(&self, all: &mut Option<Self>) {
        let Some(all) = all else { return *all = Some(self.clone()) };
        if self.ns > all.ns {
            (all.thread, all.ns, all.away_since_ns) = (self.thread, self.ns, self.away_since_ns);
        }
        F::join(&mut all.mark, &self.mark);
    }
}

/// What a call needs of a partner in every MPI. The clocks are corrected by that.
#[derive(Clone, Copy)]
pub enum Need {
    Nothing,
    /// The partner has entered at this time.
    Entry(Ns),
    /// The partner has yet to enter. If it takes longer than this, no error of the clocks explains that.
    Missing {
        patience_ns: Ns,
    },
}

impl Need {
    /// What hosts' times of day may differ by.
    pub const PATIENT: Self = Self::Missing { patience_ns: 1_000_000_000 };

    /// For a partner that may well never come. While a thread stands back, others may miss what it
    /// does next, so this is only what the clocks are likely to be off by.
    pub fn impatient(trace: &Trace) -> Self {
        const LEAST_NS: u64 = 2_000;
        const UNALIGNED_NS: u64 = 10_000_000;
        let error_ns = |rank: &TracedRank| match rank.file.header.clock {
            _ if rank.file.header.host == trace.ranks[0].file.header.host => 0,
            ClockMap { alignment: Alignment::BothEnds, error_ns, .. } => error_ns.min(UNALIGNED_NS),
            _ => UNALIGNED_NS,
        };
        Self::Missing {
            patience_ns: (LEAST_NS + 2 * trace.ranks.iter().map(error_ns).max().unwrap_or(0)) as Ns,
        }
    }
}

/// Gathers the partners of a call that ends.
pub struct Ties<F: Follower> {
    pub entry_ns: Ns,
    pub exit_ns: Ns,
    /// Whether the call completes a receive or a collective, which may explain its length.
    pub has_other_cause: bool,
    /// Whether it may have waited for a partner that the trace lacks.
    pub lacks_partner: bool,
    pub partners: Option<Arrival<F>>,
    kind: WaitKind,
    senders_ns: Ns,
}

impl<F: Follower> Ties<F> {
    pub fn new(entry_ns: Ns, exit_ns: Ns, has_other_cause: bool) -> Self {
        let (kind, senders_ns) = (WaitKind::LateSender, entry_ns);
        Self {
            entry_ns,
            exit_ns,
            has_other_cause,
            lacks_partner: false,
            partners: None,
            kind,
            senders_ns,
        }
    }

    /// A call can't have waited for what began after its end.
    pub fn add(&mut self, partner: &Arrival<F>, kind: WaitKind) {
        if partner.ns > self.exit_ns {
            return;
        }
        if self.partners.as_ref().is_none_or(|last| partner.ns > last.ns) {
            self.kind = kind;
        }
        if kind == WaitKind::LateSender {
            self.senders_ns = self.senders_ns.max(partner.ns);
        }
        partner.join_into(&mut self.partners);
    }

    /// Most libraries move data only inside a call. So this call has waited for the `other` one if it
    /// ended only once that had begun, though the other thread had by then been out of MPI for longer
    /// than the transfer could take.
    pub fn stalls_for(&self, other: &Arrival<F>, posted_ns: Ns, bytes: u64) -> bool {
        const SLOW_NS_PER_BYTE: Ns = 2;
        let away_from_ns = other.ns - SLOW_LATENCY_NS - SLOW_NS_PER_BYTE * bytes.min(1 << 50) as Ns;
        self.entry_ns < other.ns
            && other.ns < self.exit_ns
            && posted_ns < away_from_ns
            && other.away_since_ns <= away_from_ns
    }

    pub fn ready_ns(&self) -> Ns {
        self.partners.as_ref().map_or(self.entry_ns, |last| last.ns.max(self.entry_ns))
    }

    pub fn awaited(&self) -> WaitKind {
        // In an exchange, a late rank posts its send and its receive in either order.
        let is_for_senders = self.senders_ns - self.entry_ns > self.ready_ns() - self.senders_ns;
        if is_for_senders { WaitKind::LateSender } else { self.kind }
    }
}
