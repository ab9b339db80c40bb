//! What the files of a job's ranks say, each on its own.

use std::time::Duration;

use mpiscope_core::{
    function::Role,
    profile::{CommunicatorState, Ending, OpenCall, Rank, RankSet, RankState},
};

/// What a job's files say.
pub struct JobState {
    pub world_size: u32,
    /// Ascending by rank.
    pub states: Vec<RankState>,
}

impl JobState {
    pub(super) fn ranks_where(&self, holds: impl Fn(&RankState) -> bool) -> RankSet {
        self.states.iter().filter(|state| holds(state)).map(|state| state.rank).collect()
    }

    pub(super) fn state(&self, rank: Rank) -> Option<&RankState> {
        self.states.binary_search_by_key(&rank, |state| state.rank).ok().map(|at| &self.states[at])
    }

    /// A rank lists the members of a communicator only if it has had to know them.
    pub(super) fn members(&self, comm: &CommunicatorState) -> RankSet {
        let has_it =
            |state: &RankState| state.communicators.iter().any(|theirs| theirs.id == comm.id);
        if comm.members.is_empty() { self.ranks_where(has_it) } else { comm.members.clone() }
    }

    pub(super) fn newest_ms(&self) -> u64 {
        self.states.iter().map(|state| state.saved_unix_ms).max().unwrap_or(0)
    }
}

pub(super) fn quiet(state: &RankState) -> Duration {
    Duration::from_nanos(state.quiet_ns)
}

pub(super) fn interval(state: &RankState) -> Option<Duration> {
    state.checkpoint_ms.map(Duration::from_millis)
}

/// Whether its next checkpoint should have come long before this time.
pub(super) fn is_overdue(state: &RankState, unix_ms: u64) -> bool {
    /// For slow disks, and for hosts whose clocks differ.
    const SLACK: Duration = Duration::from_secs(5);
    let age = Duration::from_millis(unix_ms.saturating_sub(state.saved_unix_ms));
    !state.ending.is_death()
        && state.ending != Ending::Finished
        && interval(state).is_some_and(|interval| age > 3 * interval + SLACK)
}

/// The main thread's call, unless that is a poll. Another thread's call may be a listener's, which
/// is meant to wait, so it holds up no rank.
pub(super) fn blocking_call(state: &RankState) -> Option<&OpenCall> {
    let main = state.threads.iter().find(|thread| thread.number == 0)?;
    main.call
        .as_ref()
        .filter(|call| call.function.known().is_none_or(|known| known.role() != Role::Polling))
}
