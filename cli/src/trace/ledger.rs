//! Sums the recorded time: the waiting of each call, and how much of the rest may be waiting too.

use mpiscope_core::profile::CommunicatorId;
use rustc_hash::FxHashMap;

use super::{
    model::{TimeRange, Trace},
    paths::PathId,
    sweep::{Follower, MatchedStep, StepKind},
    tally::Tally,
};

/// One path's time in the window, on all threads.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PathTime {
    pub matched_ns: u128,
    pub unseen_ns: u128,
}

/// One thread's time in the window.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ThreadTime {
    pub compute_ns: u64,
    pub mpi_ns: u64,
}

pub struct Ledger<'a> {
    trace: &'a Trace,
    pub(super) paths: Vec<PathTime>,
    pub(super) threads: Vec<ThreadTime>,
    /// For each rank: what its profile counts, and its waiting there in each call.
    pub(super) waits: Vec<(TimeRange, Tally<PathId>)>,
    pub(super) waits_by_communicator: FxHashMap<CommunicatorId, u128>,
}

impl<'a> Ledger<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let counted = trace
            .ranks
            .iter()
            .map(|rank| TimeRange { from: rank.counted_from_ns(), ..trace.window });
        Self {
            trace,
            paths: vec![PathTime::default(); trace.paths.all().len()],
            threads: vec![ThreadTime::default(); trace.threads.len()],
            waits: counted.map(|counted| (counted, Tally::new())).collect(),
            waits_by_communicator: FxHashMap::default(),
        }
    }
}

impl Follower for Ledger<'_> {
    type Mark = ();

    fn mark(&mut self, _: usize) {}

    fn join((): &mut (), (): &()) {}

    fn step(&mut self, thread: usize, matched: &MatchedStep, _: Option<&()>) {
        let &MatchedStep { ref step, kind, ready_ns, communicator, .. } = matched;
        let ns = self.trace.window.overlap(step.from, step.to);
        let PathTime { matched_ns, unseen_ns } = &mut self.paths[step.path.index()];
        *(if kind == StepKind::Unseen { unseen_ns } else { matched_ns }) += u128::from(ns);
        let ThreadTime { compute_ns, mpi_ns } = &mut self.threads[thread];
        *(if self.trace.paths.label(step.path).is_mpi() { mpi_ns } else { compute_ns }) += ns;
        if ready_ns > step.from {
            let (counted, waits) = &mut self.waits[self.trace.threads[thread].rank_index];
            let ns = counted.overlap(step.from, ready_ns);
            waits.add(step.path, ns);
            *self.waits_by_communicator.entry(communicator).or_default() += u128::from(ns);
        }
    }
}
