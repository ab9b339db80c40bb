//! How many members of each collective are in the trace.
//!
//! The ranks' rings keep different stretches, and a rank may be missing. But what a rank has of one
//! series of collectives has no gaps, so its first and last number tell which it attends.

use std::{collections::BTreeMap, ops::RangeInclusive};

use mpiscope_core::{measure::trace::Collective, profile::CommunicatorId};
use rustc_hash::FxHashMap;

/// A communicator, and the number of one of its series.
pub type SeriesKey = (CommunicatorId, Option<u64>);

pub fn series_of(collective: &Collective) -> SeriesKey {
    (collective.communicator, collective.series.map(|series| series.number))
}

#[derive(Default)]
pub struct Attendance {
    /// Of the rank that is being read.
    own: FxHashMap<SeriesKey, RangeInclusive<u64>>,
    /// By how much the count changes at a number. Once all ranks are read, the count from there on.
    counts: BTreeMap<(SeriesKey, u64), i64>,
    highest_own_ranks: FxHashMap<CommunicatorId, u32>,
}

impl Attendance {
    pub fn note(&mut self, collective: &Collective) {
        let number = collective.sequence;
        let own = self.own.entry(series_of(collective)).or_insert_with(|| {
            let highest = self.highest_own_ranks.entry(collective.communicator).or_default();
            *highest = collective.own_rank.max(*highest);
            number..=number
        });
        *own = number.min(*own.start())..=number.max(*own.end());
    }

    pub fn end_rank(&mut self) {
        for (series, numbers) in self.own.drain() {
            *self.counts.entry((series, *numbers.start())).or_default() += 1;
            *self.counts.entry((series, numbers.end().saturating_add(1))).or_default() -= 1;
        }
    }

    /// The changes of each series add up to 0, so one running sum serves all.
    pub fn finish(&mut self) {
        self.counts.values_mut().fold(0, |before, count| {
            *count += before;
            *count
        });
    }

    pub fn count(&self, collective: &Collective) -> u32 {
        let mut before = self.counts.range(..=(series_of(collective), collective.sequence));
        before.next_back().map_or(0, |(_, &count)| count as u32)
    }

    /// False for an intercommunicator, whose two groups both count from 0.
    pub fn is_one_group(&self, collective: &Collective) -> bool {
        self.highest_own_ranks.get(&collective.communicator).copied()
            == collective.members.checked_sub(1)
    }
}
