//! What the files of a job's ranks say, each on its own.

use std::time::Duration;

use mpiscope_core::{
    function::Role,
    measure::live::Whereabouts,
    profile::{CommunicatorState, Ending, OpenCall, Profile, Rank, RankSet, RankState},
};

/// What a job's files say.
pub struct JobState {
    pub world_size: u32,
    /// Ascending by rank.
    pub states: Vec<RankState>,
    /// Ascending by rank. Files of ranks that had stopped recording have none.
    pub whereabouts: Vec<Whereabouts>,
}

impl JobState {
    pub fn of(profile: &Profile) -> Self {
        let (states, whereabouts) = (profile.states.clone(), profile.whereabouts().into());
        Self { world_size: profile.world_size, states, whereabouts }
    }

    pub fn whereabouts(&self, rank: Rank) -> Option<&Whereabouts> {
        let at = self.whereabouts.binary_search_by_key(&rank, |it| it.rank).ok()?;
        Some(&self.whereabouts[at])
    }

    /// Whether any rank may still write its file.
    pub fn is_running(&self, unix_ms: u64) -> bool {
        let lives = |state: &RankState| {
            matches!(state.ending, Ending::Checkpoint | Ending::WaitingInFinalize)
                && state.checkpoint_ms.is_some()
                && !is_overdue(state, unix_ms)
        };
        self.states.iter().any(lives) && !self.states.iter().any(|state| state.ending.is_death())
    }

    /// For how long the rank has been seen to end no MPI call but polls.
    pub(super) fn without_mpi(&self, state: &RankState) -> Duration {
        let ns = self.whereabouts(state.rank).map_or(0, |it| it.without_mpi_ns);
        quiet(state).max(Duration::from_nanos(ns))
    }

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
pub fn blocking_call(state: &RankState) -> Option<&OpenCall> {
    let main = state.threads.iter().find(|thread| thread.number == 0)?;
    main.call
        .as_ref()
        .filter(|call| call.function.known().is_none_or(|known| known.role() != Role::Polling))
}
