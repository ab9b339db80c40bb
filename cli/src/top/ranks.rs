//! What each rank was doing when it last saved, and its memory then.

use mpiscope_core::{
    measure::live::Motion,
    profile::{Ending, Profile, RankState},
};
use serde::Serialize;

use crate::stuck::JobState;

#[derive(Serialize)]
pub struct RankNow {
    pub rank: u32,
    /// Such as `computing` or `in MPI_Allreduce`.
    pub state: String,
    /// The open regions, outermost first.
    pub path: Vec<String>,
    /// Above 1,024 ranks, the most of its bin.
    pub memory_bytes: Option<u64>,
}

pub fn all(profile: &Profile) -> Vec<RankNow> {
    let job = JobState::of(profile);
    let of_state = |state: &RankState| {
        let main = state.threads.iter().find(|thread| thread.number == 0);
        let motion = job.whereabouts(state.rank).map(|it| it.motion).unwrap_or_default();
        let doing = match (state.ending, main.and_then(|main| main.call.as_ref()), motion) {
            (Ending::Finished, ..) => "finished".into(),
            (ending, ..) if ending.is_death() || ending.is_stop() => "ended early".into(),
            (.., Motion::Polling) => "polling".into(),
            (_, Some(call), _) => format!("in {}", call.function),
            (.., Motion::Running) => "computing".into(),
            (.., Motion::Blocked) => "blocked".into(),
            (.., Motion::Unseen) => "outside MPI".into(),
        };
        let index = profile.bin_width().bin_of(state.rank);
        let bin = profile.bins.binary_search_by_key(&index, |bin| bin.index).ok();
        let last = bin.and_then(|at| profile.bins[at].memory()?.slots.last());
        let regions = main.iter().flat_map(|main| &main.regions);
        RankNow {
            rank: state.rank.0,
            state: doing,
            path: regions.map(|region| region.label.name().into()).collect(),
            memory_bytes: last.map(|slot| u64::from(slot.resident_kib) << 10),
        }
    };
    profile.states.iter().map(of_state).collect()
}
