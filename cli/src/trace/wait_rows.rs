//! Adds up single waits and their causes.

use std::{cmp::Reverse, hash::Hash};

use mpiscope_analysis::summary::{CauseRow, WaitKind, WaitRow};
use mpiscope_core::profile::Rank;
use rustc_hash::FxHashMap;

use super::{
    causes,
    model::{Ns, TimeRange, Trace},
    paths::PathId,
    waits::TracedWaits,
};

/// Of one row of waits.
const MOST_CAUSES: usize = 4;

#[derive(Default)]
struct WaitTotal {
    count: u64,
    ns: f64,
    by_partner: FxHashMap<Rank, f64>,
    by_cause: FxHashMap<(Rank, PathId), f64>,
}

/// The waits by path, rank and kind, and their causes by rank and path. Both are costliest first.
pub fn rows(
    trace: &Trace,
    waits: &TracedWaits,
    times: &[Ns],
    within: TimeRange,
) -> (Vec<WaitRow>, Vec<CauseRow>) {
    let rank_of = |thread: u32| trace.threads[thread as usize].rank;
    let mut totals: FxHashMap<(Rank, PathId, WaitKind), WaitTotal> = FxHashMap::default();
    for (wait, causes) in waits.all.iter().zip(causes::find(trace, waits, times)) {
        let ns = wait.stretch(times).overlap(within.from, within.to) as f64;
        if ns == 0.0 {
            continue;
        }
        let path = trace.step_paths[wait.from.step as usize];
        let total = totals.entry((rank_of(wait.from.thread), path, wait.kind)).or_default();
        (total.count, total.ns) = (total.count + 1, total.ns + ns);
        *total.by_partner.entry(rank_of(wait.until.thread)).or_default() += ns;
        for cause in causes.iter().filter(|cause| cause.share > 0.0) {
            *total.by_cause.entry((cause.rank, cause.path)).or_default() +=
                ns * f64::from(cause.share);
        }
    }

    let cause_row = |((rank, path), ns): ((Rank, PathId), u64)| CauseRow {
        rank: rank.0,
        path: trace.paths.names(path),
        ns,
    };
    let mut totals = Vec::from_iter(totals);
    totals.sort_unstable_by_key(|(key, total)| (Reverse(total.ns as u64), *key));
    let (mut rows, mut all_causes) = (Vec::new(), FxHashMap::default());
    for ((rank, path, kind), total) in totals {
        total.by_cause.iter().for_each(|(cause, ns)| *all_causes.entry(*cause).or_default() += ns);
        rows.push(WaitRow {
            path: match kind {
                WaitKind::Finalize => vec!["MPI_Finalize".into()],
                _ => trace.paths.names(path),
            },
            rank: rank.0,
            kind,
            count: total.count,
            ns: total.ns as u64,
            late_rank: largest_first(total.by_partner).next().map_or(rank.0, |(rank, _)| rank.0),
            causes: largest_first(total.by_cause).take(MOST_CAUSES).map(cause_row).collect(),
        });
    }
    (rows, largest_first(all_causes).map(cause_row).collect())
}

fn largest_first<K: Copy + Ord + Hash>(sums: FxHashMap<K, f64>) -> impl Iterator<Item = (K, u64)> {
    let mut sums: Vec<(K, u64)> =
        sums.into_iter().map(|(key, ns)| (key, ns.round() as u64)).collect();
    sums.sort_unstable_by_key(|&(key, ns)| (Reverse(ns), key));
    sums.into_iter().filter(|&(_, ns)| ns > 0)
}
