//! Slots of time, which count from the start that the ranks have agreed on.

use crate::{
    profile::{Part, Rank},
    section::field_order,
};

/// How many a run has, at most.
pub const SLOTS: usize = 128;

/// A power of two of nanoseconds, so that narrower slots add up to wider ones exactly.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct SlotWidth(pub(super) u8);

impl SlotWidth {
    /// About 2 ms.
    pub const NARROWEST: Self = Self(21);
    /// Its slots reach as far as 64 bits do.
    pub(crate) const WIDEST: Self = Self((u64::BITS - 1 - SLOTS.ilog2()) as u8);

    /// The narrowest whose slots hold a run of this length.
    pub fn for_run(wall_ns: u64) -> Self {
        Self::at_least(wall_ns / SLOTS as u64 + 1)
    }

    pub fn at_least(ns: u64) -> Self {
        let exponent = ns.checked_next_power_of_two().map_or(u32::MAX, u64::ilog2);
        Self(exponent.clamp(Self::NARROWEST.0.into(), Self::WIDEST.0.into()) as u8)
    }

    pub fn ns(self) -> u64 {
        1 << self.0
    }

    /// Adds up slots of this width to those of a wider one.
    pub(crate) fn widen<T: Default + Copy>(
        self,
        wider: Self,
        slots: &mut Vec<T>,
        add: fn(&mut T, T),
    ) {
        let steps = wider.0.saturating_sub(self.0);
        for from in 1..slots.len() {
            let slot = std::mem::take(&mut slots[from]);
            add(&mut slots[from >> steps], slot);
        }
        slots.truncate(slots.len().div_ceil(1 << steps));
    }
}

impl Default for SlotWidth {
    fn default() -> Self {
        Self::NARROWEST
    }
}

/// The measured time of a bin's main threads within one slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RankSlot {
    pub compute_ns: u64,
    pub mpi_ns: u64,
}

impl RankSlot {
    pub(super) fn add(&mut self, other: Self) {
        self.compute_ns = self.compute_ns.saturating_add(other.compute_ns);
        self.mpi_ns = self.mpi_ns.saturating_add(other.mpi_ns);
    }
}

/// A path's self time on the main threads within one slot, over ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathSlot {
    /// Those that ended in it.
    pub calls: u64,
    pub sum_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The lowest that has the most, or 0 if none has any.
    pub max_rank: Rank,
}

impl PathSlot {
    pub fn of(rank: Rank, calls: u64, ns: u64) -> Self {
        let max_rank = if ns > 0 { rank } else { Rank(0) };
        Self { calls, sum_ns: ns, min_ns: ns, max_ns: ns, max_rank }
    }

    /// More time of the same ranks. Of several ranks, the extremes are only bounds then.
    pub(super) fn add(&mut self, other: Self) {
        let (min_ns, max_ns) = (self.min_ns, self.max_ns);
        self.merge(other);
        (self.min_ns, self.max_ns) =
            (min_ns.saturating_add(other.min_ns), max_ns.saturating_add(other.max_ns));
    }

    /// Adds other ranks' time in this slot.
    fn merge(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
        self.min_ns = self.min_ns.min(other.min_ns);
        if (other.max_ns, self.max_rank) > (self.max_ns, other.max_rank) {
            (self.max_ns, self.max_rank) = (other.max_ns, other.max_rank);
        }
    }
}

/// One path over time. It is empty for a path that was among the costliest of no rank.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathSeries {
    /// How many it covers.
    pub ranks: u32,
    /// A rank that has ended counts with 0.
    pub slots: Vec<PathSlot>,
}

impl PathSeries {
    pub fn total_ns(&self) -> u64 {
        self.slots.iter().fold(0, |sum, slot| sum.saturating_add(slot.sum_ns))
    }
}

impl Part for PathSeries {
    fn absorb(&mut self, other: Self) {
        self.ranks = self.ranks.max(other.ranks);
        combine_slots(&mut self.slots, &other.slots, PathSlot::add);
    }

    fn merge(&mut self, other: Self) {
        if self.ranks == 0 {
            *self = other;
        } else if other.ranks > 0 {
            self.ranks = self.ranks.saturating_add(other.ranks);
            combine_slots(&mut self.slots, &other.slots, PathSlot::merge);
        }
    }
}

impl Part for Vec<RankSlot> {
    fn merge(&mut self, other: Self) {
        combine_slots(self, &other, RankSlot::add);
    }
}

impl Part for SlotWidth {
    fn merge(&mut self, other: Self) {
        *self = other.max(*self);
    }
}

field_order! {
    SlotWidth { 0 },
    RankSlot { compute_ns mpi_ns },
    PathSlot { calls sum_ns min_ns max_ns max_rank },
    PathSeries { ranks slots },
}

/// The shorter list goes on with empty slots.
fn combine_slots<T: Default + Copy>(ours: &mut Vec<T>, theirs: &[T], combine: fn(&mut T, T)) {
    ours.resize(ours.len().max(theirs.len()), T::default());
    for (at, slot) in ours.iter_mut().enumerate() {
        combine(slot, theirs.get(at).copied().unwrap_or_default());
    }
}
