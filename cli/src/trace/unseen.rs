//! The time in MPI calls of which a trace can't tell how much was waiting.

use std::{cmp::Reverse, collections::BTreeMap};

use mpiscope_analysis::display::units::percent;

use super::{
    matched::MatchedTrace,
    paths::{Activity, PathId},
};

/// One path's time in the covered stretch, on all threads.
#[derive(Clone, Copy, Debug, Default)]
struct PathTime {
    matched_ns: u128,
    unseen_ns: u128,
}

pub struct UnseenWaits(Vec<PathTime>);

impl UnseenWaits {
    pub fn of(matched: &MatchedTrace) -> Self {
        let MatchedTrace { trace, lacks_partner, covered, .. } = matched;
        let mut times = vec![PathTime::default(); trace.paths.all().len()];
        let mut calls = trace.calls.iter().zip(lacks_partner).peekable();
        for step in trace.threads.iter().flat_map(|thread| thread.timed_steps()) {
            let (path, ns) = (trace.step_paths[step], covered.of_step(&trace.times, step));
            let is_unseen = match calls.next_if(|(call, _)| call.entry as usize == step) {
                Some((_, &lacks_partner)) => lacks_partner,
                None => {
                    matches!(trace.paths.activity(path), Activity::Blocking | Activity::Untraced)
                }
            };
            let PathTime { matched_ns, unseen_ns } = &mut times[path.index()];
            *(if is_unseen { unseen_ns } else { matched_ns }) += u128::from(ns);
        }
        Self(times)
    }

    /// Whether the trace knows the waits for most of this path's time.
    pub fn is_traced(&self, path: PathId) -> bool {
        self.0[path.index()].matched_ns > self.0[path.index()].unseen_ns
    }

    /// If they hold 1% of the ranks' time.
    pub fn warning(&self, matched: &MatchedTrace) -> Option<String> {
        const LEAST_NS: u128 = 1_000_000;
        const MOST_NAMED: usize = 3;
        let (paths, mut by_name) = (&matched.trace.paths, BTreeMap::new());
        for (path, time) in paths.all().zip(&self.0).filter(|(_, time)| time.unseen_ns > 0) {
            *by_name.entry(paths.label(path).name()).or_insert(0) += time.unseen_ns;
        }
        let unseen_ns: u128 = by_name.values().sum();
        let all_ns = u128::from(matched.covered.ns()) * matched.trace.ranks.len() as u128;
        let mut by_time = Vec::from_iter(by_name);
        by_time.sort_by_key(|&(_, ns)| Reverse(ns));
        let named = by_time.iter().take(MOST_NAMED).filter(|&&(_, ns)| 10 * ns >= by_time[0].1);
        (unseen_ns >= LEAST_NS.max(all_ns / 100)).then(|| {
            format!(
                "{} of the traced time is in calls whose partners the trace doesn't show ({}); \
                 their waiting counts as work in the critical path and in predictions",
                percent(unseen_ns as f64 / all_ns as f64),
                named.map(|(name, _)| &**name).collect::<Vec<_>>().join(", ")
            )
        })
    }
}
