//! Decides whether a job is stuck, and on whom.

use std::{collections::BTreeMap, time::Duration};

use mpiscope_core::{
    function::{AnyFunction, FunctionClass},
    profile::{CommunicatorId, Ending, OpenCall, Rank, RankSet, RankState},
};

use super::{
    cycle,
    job::{JobState, blocking_call, interval, is_overdue, quiet},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HangVerdict {
    /// Every rank with a file has reached its proper end.
    Finished,
    /// These ranks panicked, crashed, aborted or exited.
    Died(RankSet),
    /// Each of these waits for the next, and the last for the first.
    Deadlock(Vec<Rank>),
    /// These ranks are still ending regions or calls.
    Progressing(RankSet),
    /// No rank gets on, but these are outside MPI or unseen, and may be at work.
    Stalled { quiet: Duration, unaccounted: RankSet },
    /// Every rank is inside an MPI call that doesn't return.
    Stuck { quiet: Duration },
}

/// Ranks that are in different functions for one and the same collective.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub sequence: u64,
    pub functions: BTreeMap<AnyFunction, RankSet>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HangDiagnosis {
    pub verdict: HangVerdict,
    pub mismatches: Vec<Mismatch>,
    /// Ranks that stopped writing checkpoints while others went on.
    pub silent: RankSet,
    pub missing: RankSet,
}

/// A rank counts as waiting once it has ended nothing for `patience`.
pub fn diagnose(job: &JobState, patience: Duration) -> HangDiagnosis {
    let newest_ms = job.newest_ms();
    let is_silent = |state: &RankState| is_overdue(state, newest_ms);
    let silent = job.ranks_where(is_silent);
    let missing = job.ranks_where(|_| true).complement(job.world_size);
    let is_live = |state: &RankState| state.ending != Ending::Finished && !is_silent(state);
    let live = || job.states.iter().filter(|state| is_live(state));

    // Ranks save at different moments. Waits of two intervals or more are sure to overlap, and so are
    // those whose end would have been saved by now.
    let is_one_moment = live().all(|state| state.ending.is_stop());
    let is_quiet = |state: &RankState| {
        let sure = state
            .stall_check_ms
            .map(Duration::from_millis)
            .or(interval(state).map(|every| 2 * every));
        let sure = sure.filter(|_| !is_one_moment).unwrap_or_default();
        let is_only_save = state.ending == Ending::WaitingInFinalize && interval(state).is_none();
        is_only_save || quiet(state) >= patience.max(sure)
    };
    let waiting = live().filter(|state| is_quiet(state));
    let waits: BTreeMap<Rank, &OpenCall> =
        waiting.filter_map(|state| Some((state.rank, blocking_call(state)?))).collect();

    let dead = job.ranks_where(|state| state.ending.is_death());
    let busy = job.ranks_where(|state| is_live(state) && !is_quiet(state));
    let verdict = if !dead.is_empty() {
        HangVerdict::Died(dead)
    } else if let Some(cycle) = cycle::find(job, &waits) {
        HangVerdict::Deadlock(cycle)
    } else if !busy.is_empty() {
        HangVerdict::Progressing(busy)
    } else if let Some(quiet) = live().map(quiet).min() {
        let outside = job.ranks_where(|state| is_live(state) && !waits.contains_key(&state.rank));
        match outside.union(&silent).union(&missing) {
            unaccounted if unaccounted.is_empty() => HangVerdict::Stuck { quiet },
            unaccounted => HangVerdict::Stalled { quiet, unaccounted },
        }
    } else if silent.is_empty() {
        HangVerdict::Finished
    } else {
        HangVerdict::Stalled { quiet: Duration::ZERO, unaccounted: silent.clone() }
    };
    HangDiagnosis { verdict, mismatches: mismatches(&waits), silent, missing }
}

fn mismatches(waits: &BTreeMap<Rank, &OpenCall>) -> Vec<Mismatch> {
    let mut collectives: BTreeMap<(CommunicatorId, u64), BTreeMap<AnyFunction, Vec<Rank>>> =
        BTreeMap::new();
    let in_collectives =
        waits.iter().filter(|(_, call)| call.function.class() == FunctionClass::Collective);
    for (&rank, call) in in_collectives {
        if let Some(collective) = call.communicator.zip(call.sequence) {
            collectives
                .entry(collective)
                .or_default()
                .entry(call.function.clone())
                .or_default()
                .push(rank);
        }
    }
    let mixed = collectives.into_iter().filter(|(_, functions)| functions.len() > 1);
    mixed
        .map(|((_, sequence), functions)| Mismatch {
            sequence,
            functions: functions
                .into_iter()
                .map(|(function, ranks)| (function, ranks.into_iter().collect()))
                .collect(),
        })
        .collect()
}
