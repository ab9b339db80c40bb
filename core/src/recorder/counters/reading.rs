//! One path's counters as plain values, read at some moment.

use super::path::Counters;
use crate::profile::{Measures, SizeRow, Sums};

/// The shortest and longest call since the counters' extremes were last taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extremes {
    pub min: u64,
    pub max: u64,
}

impl Extremes {
    pub const NONE: Self = Self { min: u64::MAX, max: 0 };

    pub fn and(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// Calls in pieces that have begun and not ended. One thread's share of them may be negative.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UnfinishedCalls {
    pub calls: i64,
    pub ns: i64,
    /// Whether one is running, which may have begun before the window.
    pub is_open: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CounterReading {
    pub measures: Measures,
    pub before_ns: u64,
    pub repeats: [u64; 3],
    pub packed_sizes: Vec<SizeRow>,
    pub overhead: u64,
    pub entries: u64,
    pub batched_calls: u64,
    batched_ns: u64,
    pub unfinished: UnfinishedCalls,
    /// As it was before the rest was read.
    pub activity: u64,
}

impl CounterReading {
    /// What was added since `earlier`. Extremes can't be subtracted, so the caller brings them.
    /// Batched calls join the others only here, at their mean, as that changes from reading to reading.
    pub fn since(mut self, earlier: &Self, extremes: Extremes) -> Self {
        let (now, then) = (&mut self.measures, &earlier.measures);
        now.sums = now.sums.since(&then.sums);
        now.durations =
            std::mem::take(&mut now.durations).since(&then.durations, extremes.min, extremes.max);
        self.batched_calls = self.batched_calls.saturating_sub(earlier.batched_calls);
        self.batched_ns = self.batched_ns.saturating_sub(earlier.batched_ns);
        if let Some(mean_ns) = self.batched_ns.checked_div(self.batched_calls) {
            now.sums.calls += self.batched_calls;
            now.durations.record(mean_ns, self.batched_calls);
        }
        subtract_sizes(&mut now.sizes, &then.sizes);
        subtract_sizes(&mut self.packed_sizes, &earlier.packed_sizes);
        self.repeats = [0, 1, 2].map(|at| self.repeats[at].saturating_sub(earlier.repeats[at]));
        self.before_ns = self.before_ns.saturating_sub(earlier.before_ns);
        self.overhead = self.overhead.saturating_sub(earlier.overhead);
        self.entries = self.entries.saturating_sub(earlier.entries);
        self.unfinished.calls -= earlier.unfinished.calls;
        self.unfinished.ns -= earlier.unfinished.ns;
        self
    }
}

fn subtract_sizes(rows: &mut Vec<SizeRow>, earlier: &[SizeRow]) {
    rows.retain_mut(|row| {
        if let Some(before) = earlier.iter().find(|before| before.class == row.class) {
            row.messages = row.messages.saturating_sub(before.messages);
            row.calls = row.calls.saturating_sub(before.calls);
            row.bytes = row.bytes.saturating_sub(before.bytes);
            row.total_ns = row.total_ns.saturating_sub(before.total_ns);
        }
        if row.calls == 0 {
            row.min_ns = 0;
        }
        row.messages > 0 || row.calls > 0
    });
}

impl Counters {
    pub(crate) fn read(&self) -> CounterReading {
        let (activity, buckets) = (self.activity(), self.buckets.read());
        let Extremes { min, max } = self.extremes();
        let durations = buckets.finish(min, max);
        let sums = Sums {
            calls: durations.count() + self.untimed_calls.get(),
            total_ns: self.total_ns.get(),
            idle_ns: self.idle_ns.get(),
            bytes_in: self.bytes_in.get(),
            bytes_out: self.bytes_out.get(),
            came_last: self.came_last.get(),
            ..Sums::default()
        };
        let pieces = &self.pieces;
        CounterReading {
            measures: Measures { known: self.known(), sums, durations, sizes: self.sizes.read() },
            before_ns: self.gap.ns.get(),
            repeats: self.repeats.read(),
            packed_sizes: self.packed_sizes.read(),
            overhead: self.overhead.get(),
            entries: self.entries.get(),
            batched_calls: self.batched_calls.get(),
            batched_ns: self.batched_ns.get(),
            unfinished: UnfinishedCalls {
                calls: pieces.begun.get().wrapping_sub(pieces.ended.get()) as i64,
                ns: pieces.run_ns.get().wrapping_sub(pieces.ended_ns.get()) as i64,
                is_open: false,
            },
            activity,
        }
    }

    /// A number that is never 0, and changes with all but calls of no duration.
    pub(crate) fn activity(&self) -> u64 {
        let Self { total_ns, untimed_calls, batched_calls, bytes_in, bytes_out, pieces, .. } = self;
        let parts = [
            total_ns,
            untimed_calls,
            batched_calls,
            bytes_in,
            bytes_out,
            &pieces.begun,
            &pieces.ended,
        ];
        parts.iter().fold(self.sizes.messages(), |sum, part| sum.wrapping_add(part.get())) << 1 | 1
    }

    /// Whether a flush since the last one would find nothing here, which is quicker to tell than to read.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.shortest.get() == Extremes::NONE.min && self.at_rest.get() == self.activity()
    }

    pub(crate) fn extremes(&self) -> Extremes {
        Extremes { min: self.shortest.get(), max: self.longest_ns.get() }
    }

    /// Starts the extremes afresh. A call that races with this may leave them off by one bucket.
    pub(crate) fn take_extremes(&self) -> Extremes {
        Extremes { min: self.shortest.take(), max: self.longest_ns.take() }
    }
}
