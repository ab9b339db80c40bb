//! The chain of steps that sets the run's length.
//!
//! It is followed back from the last rank's end. At each wait it goes over to the partner that
//! came late, so it holds no waiting, and its parts add up to the stretch.

use std::cmp::Reverse;

use mpiscope_analysis::summary::CriticalPathRow;
use rustc_hash::FxHashMap;

use super::{
    model::{Ns, TimeRange, Trace},
    waits::TracedWaits,
};

/// Costliest first.
pub fn find(
    trace: &Trace,
    waits: &TracedWaits,
    times: &[Ns],
    within: TimeRange,
) -> Vec<CriticalPathRow> {
    let end_ns = |thread: usize| times[trace.threads[thread].last_step()];
    // That which ends the stretch: the last to finish, or the first to break off.
    let mains = trace.ranks.iter().map(|rank| rank.threads.start);
    let Some(mut thread) = mains.min_by_key(|&it| end_ns(it).abs_diff(within.to)) else {
        return Vec::new();
    };
    // The first step from this time on.
    let step_at = |thread: usize, ns: Ns| {
        let steps = trace.threads[thread].timed_steps();
        steps.start + times[steps].partition_point(|&it| it < ns)
    };
    let (mut step, mut now_ns, mut handed_over_ns) = (step_at(thread, within.to), within.to, None);
    let mut totals = FxHashMap::default();
    while now_ns > within.from {
        let own = &trace.threads[thread];
        if step == own.steps.start {
            // Before a worker's first step lies the main thread that started it.
            if trace.is_main(thread) || handed_over_ns.replace(now_ns) == Some(now_ns) {
                break;
            }
            thread = trace.ranks[own.rank_index].threads.start;
            step = step_at(thread, now_ns);
            continue;
        }
        step -= 1;
        let path = trace.step_paths[step];
        let mut from_ns = times[step];
        if let Some((_, wait)) = waits.at(step).filter(|it| it.1.stretch(times).to <= now_ns) {
            (thread, step) = (wait.until.thread as usize, wait.until.step as usize);
            from_ns = times[step];
        }
        *totals.entry((path, own.rank)).or_insert(0) += within.overlap(from_ns, now_ns);
        now_ns = from_ns.min(now_ns);
    }
    let mut totals: Vec<_> = totals.into_iter().filter(|&(_, ns)| ns > 0).collect();
    totals.sort_unstable_by_key(|&(key, ns)| (Reverse(ns), key));
    let rows = totals.into_iter().map(|((path, rank), ns)| CriticalPathRow {
        path: trace.paths.names(path),
        rank: rank.0,
        ns,
    });
    rows.collect()
}
