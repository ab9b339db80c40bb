//! What this rank has measured. A fault of ours gives `None`, and the rank goes on empty-handed.

use mpiscope_core::{
    profile::{IdleMethod, Profile, RunInfo},
    recorder::{self, Snapshot, Window},
};

use crate::{
    spans::removed,
    state::{session, switches::Switch},
    sys::{facts, shielded, starvation::Starvation},
};

pub fn snapshot(window: Window) -> Option<Snapshot> {
    shielded(|| recorder::snapshot(window))
}

/// Of one thread, or of all. It has no idle estimates yet.
pub fn rank_profile(snapshot: &Snapshot, only_thread: Option<u32>) -> Option<Profile> {
    shielded(|| {
        let session = session::lock();
        let rank = session.rank;
        let mut builder = snapshot.builder(rank, session.world_size, only_thread);
        builder.run = RunInfo {
            level: session.settings.level(),
            event_cost_ns: recorder::event_cost_ns(),
            ..session.run.clone()
        };
        (builder.facts.host, builder.facts.cpus) = (facts::host(), facts::cpus());
        builder.facts.starved_percent =
            session.starvation.and_then(Starvation::percent).unwrap_or(0);

        let notes = &mut builder.notes;
        let own = session.notes.warnings.keys().chain(session.settings.complaints());
        own.for_each(|warning| notes.warn(rank, warning));
        let blind_spots = recorder::limit_warnings().chain(removed::warning());
        blind_spots.for_each(|warning| notes.warn(rank, &warning));
        session.notes.keys.iter().for_each(|(key, (_, value))| notes.set_key(rank, key, value));
        drop(session);

        let mut profile = builder.finish();
        if Switch::Synchronise.is_on() {
            profile.idle_method = IdleMethod::Synchronised;
        }
        profile
    })
}
