//! The figures of one row.

use mpiscope_core::{
    histogram::{Histogram, QuantileScratch},
    profile::{KnownFigures, Node, SourceLine, Spread, Sums},
};
use serde::Serialize;

/// The figures of a path, function or region. What wasn't measured is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// Summed over ranks and threads, as are the next five.
    pub calls: u128,
    /// Children included.
    pub total_ns: u128,
    /// The part of `total_ns` on the main thread after `MPI_Init`. Only this enters shares.
    pub main_thread_ns: u128,
    /// The part of `total_ns` spent waiting for a partner that had not arrived.
    pub idle_ns: Option<u128>,
    /// Received or read.
    pub bytes_in: Option<u128>,
    /// Sent or written.
    pub bytes_out: Option<u128>,
    /// The shortest single call.
    pub min_ns: Option<u64>,
    /// The median call. Quantiles are at most 0.8% too high.
    pub p50_ns: Option<u64>,
    /// The 99th percentile.
    pub p99_ns: Option<u64>,
    /// The 99.9th percentile.
    pub p999_ns: Option<u64>,
    /// The longest single call.
    pub max_ns: Option<u64>,
    /// How many ranks took part.
    pub ranks: u32,
    /// The least of those ranks' totals.
    pub rank_min_ns: u64,
    /// Their mean.
    pub rank_mean_ns: u64,
    /// The greatest of them.
    pub rank_max_ns: u64,
    /// The rank that has the greatest.
    pub slowest_rank: u32,
    /// All bytes over `rank_max_ns`.
    pub bytes_per_s: Option<f64>,
    /// Whether the times rest on a sample: of polls in a tight loop, only some are timed.
    pub is_estimated: bool,
}

impl Figures {
    /// Without a scratch histogram, it has no quantiles.
    fn new(
        known: KnownFigures,
        sums: &Sums<u128>,
        durations: &Histogram,
        totals: &Spread,
        scratch: Option<&mut QuantileScratch>,
    ) -> Self {
        let quantiles =
            scratch.and_then(|scratch| scratch.quantiles(durations, [0.5, 0.99, 0.999]));
        let has_rate = (known.bytes_in || known.bytes_out) && totals.max.value > 0;
        Self {
            calls: sums.calls,
            total_ns: sums.total_ns,
            main_thread_ns: sums.main_ns,
            idle_ns: known.idle.then_some(sums.idle_ns),
            bytes_in: known.bytes_in.then_some(sums.bytes_in),
            bytes_out: known.bytes_out.then_some(sums.bytes_out),
            min_ns: durations.min(),
            p50_ns: quantiles.map(|at| at[0]),
            p99_ns: quantiles.map(|at| at[1]),
            p999_ns: quantiles.map(|at| at[2]),
            max_ns: durations.max(),
            ranks: totals.ranks,
            rank_min_ns: totals.min.value,
            rank_mean_ns: totals.whole_mean(),
            rank_max_ns: totals.max.value,
            slowest_rank: totals.max.rank,
            bytes_per_s: has_rate
                .then(|| per_second(sums.bytes_in + sums.bytes_out, totals.max.value)),
            is_estimated: false,
        }
    }

    pub(super) fn of_path(node: &Node, scratch: Option<&mut QuantileScratch>) -> Self {
        let figures = Self::new(node.known, &node.sums, &node.durations, &node.total, scratch);
        Self { is_estimated: node.parts.untimed_polls() > 0, ..figures }
    }
}

pub(super) fn per_second(bytes: u128, ns: u64) -> f64 {
    bytes as f64 * 1e9 / ns as f64
}

/// Adds up the paths that end in one label.
#[derive(Default)]
pub(super) struct FlatTotal<'a> {
    known: KnownFigures,
    sums: Sums<u128>,
    durations: Vec<&'a Histogram>,
    is_estimated: bool,
    pub source: Option<&'a SourceLine>,
    pub main_self_ns: u128,
    pub self_ns: u128,
}

impl<'a> FlatTotal<'a> {
    /// A recursive call is a call, but its time is already in its ancestor's.
    pub fn add(&mut self, node: &'a Node, is_recursive: bool) {
        self.known.merge(node.known);
        self.is_estimated |= node.parts.untimed_polls() > 0;
        self.source = self.source.into_iter().chain(&node.source).min();
        self.main_self_ns += node.own.sum;
        self.durations.push(&node.durations);
        match is_recursive {
            true => self.sums.add(&Sums { total_ns: 0, main_ns: 0, startup_ns: 0, ..node.sums }),
            false => self.sums.add(&node.sums),
        }
    }

    pub fn worker_ns(&self) -> u128 {
        self.sums.worker_ns()
    }

    /// `None` if no path was added.
    pub fn figures(
        &self,
        totals: &Spread,
        scratch: Option<&mut QuantileScratch>,
    ) -> Option<Figures> {
        let durations = (!self.durations.is_empty()).then(|| Histogram::sum(&self.durations))?;
        let figures = Figures::new(self.known, &self.sums, &durations, totals, scratch);
        Some(Figures { is_estimated: self.is_estimated, ..figures })
    }
}
