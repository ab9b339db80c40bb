//! What a sweep has found that doesn't fit.

use mpiscope_core::profile::{CommunicatorId, Rank};

use crate::trace::paths::PathId;

/// The messages that MPI keeps in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Envelope {
    pub sender: Rank,
    pub receiver: Rank,
    pub communicator: CommunicatorId,
    pub tag: i32,
}

/// How many have no partner, though the partner's trace should hold one.
#[derive(Clone, Copy, Debug)]
pub struct Unmatched<T> {
    pub count: u64,
    pub example: Option<T>,
}

impl<T> Default for Unmatched<T> {
    fn default() -> Self {
        Self { count: 0, example: None }
    }
}

impl<T: Ord> Unmatched<T> {
    pub fn add(&mut self, one: T) {
        self.count += 1;
        self.example = self.example.take().into_iter().chain([one]).min();
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub sends: Unmatched<Envelope>,
    pub receives: Unmatched<Envelope>,
    /// By a member and its call.
    pub collectives: Unmatched<(Rank, PathId)>,
    /// The calls that ended before a partner began, and the furthest that one of them was moved.
    pub corrected_calls: u64,
    pub correction_ns: u64,
    /// Matches that contradict the order of other calls, which no shift of a clock can mend.
    pub contradictions: u64,
}

impl Faults {
    pub fn of_clocks_alone(self) -> Self {
        Self {
            corrected_calls: self.corrected_calls,
            correction_ns: self.correction_ns,
            ..Self::default()
        }
    }

    /// Whether messages may have met the wrong receives.
    pub fn has_stray_messages(&self) -> bool {
        self.sends.count + self.receives.count + self.contradictions > 0
    }
}
