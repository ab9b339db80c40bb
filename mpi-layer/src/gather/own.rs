//! What this rank has measured. A fault of ours, or a lack of memory, gives `None`, and the rank goes on empty-handed.

use mpiscope_core::{
    limits::{PATH_BYTES, PLACE_BYTES, places_per_rank},
    memory,
    process::Task,
    profile::{CodeKind, IdleMethod, Profile, RunInfo},
    recorder::{self, Extract, Snapshot, Window},
};

use crate::{
    sampling,
    spans::removed,
    state::{session, switches::Switch},
    sys::{facts, shielded, thread},
};

/// What any report needs, however few its paths.
const LEAST_BYTES: usize = 1 << 20;

const FOLDED: &str = "the process had too little memory left for all its call paths: later regions are \
    timed as [overflow], and sites may be missing; use fewer region names, or a lower MPISCOPE_LEVEL";

/// `None` also if there is no memory for it.
pub fn snapshot(window: Window) -> Option<Snapshot> {
    let has_room = memory::is_available(LEAST_BYTES + recorder::snapshot_bytes(window));
    has_room.then(|| {
        shielded(|| {
            sampling::collect();
            recorder::snapshot(window)
        })
    })?
}

/// What a profile takes from a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    All,
    /// Without call sites, samples, CPU time and memory.
    Paths,
    PathsOfThread(u32),
}

/// It has no idle estimates yet.
pub fn rank_profile(snapshot: &Snapshot, part: Part) -> Option<Profile> {
    let only_thread = if let Part::PathsOfThread(number) = part { Some(number) } else { None };
    let wanted = LEAST_BYTES + snapshot.paths() * PATH_BYTES;
    // The thread that saves the profile starts before the report is written.
    let for_thread = thread::set_aside_memory();
    let room = memory::available_of(wanted);
    let with_code =
        part == Part::All && memory::is_available(wanted + snapshot.places() * PLACE_BYTES);
    drop(for_thread);
    // Overflow entries and the calls in them take the other half.
    let most_paths = (room < wanted).then_some(room.checked_sub(LEAST_BYTES / 2)? / PATH_BYTES / 2);

    #[cfg(feature = "mpi")]
    let communicators = crate::ffi::communicator_numbers::all();
    #[cfg(not(feature = "mpi"))]
    let communicators = Vec::new();
    let extract = Extract {
        only_thread,
        most_paths,
        with_sites: with_code && Switch::Sites.is_on(),
        with_samples: with_code,
        with_usage: part == Part::All,
        communicators: &communicators,
    };
    shielded(|| {
        let session = session::lock();
        let rank = session.rank;
        let mut builder = snapshot.builder(rank, session.world_size, extract);
        builder.run = RunInfo {
            level: session.settings.level(),
            event_cost_ns: recorder::event_cost_ns(),
            ..session.run.clone()
        };
        builder.facts.host = facts::host();
        if builder.facts.cpus.is_empty() {
            builder.facts.cpus = Task(std::process::id() as i32).cpus();
        }

        let notes = &mut builder.notes;
        let own = session.notes.warnings.keys().chain(session.settings.complaints());
        own.for_each(|warning| notes.warn(rank, warning));
        let blind_spots =
            recorder::limit_warnings().chain(removed::warning()).chain(sampling::warnings());
        blind_spots.for_each(|warning| notes.warn(rank, &warning));
        if most_paths.is_some() {
            notes.warn(rank, FOLDED);
        } else if part == Part::All && !with_code && snapshot.places() > 0 {
            notes.warn(
                rank,
                "the process had too little memory left for its call sites and samples",
            );
        }
        if cfg!(not(target_os = "linux")) && Switch::Sites.is_on() && snapshot.places() > 0 {
            notes.warn(
                rank,
                "call sites have no names, as that needs Linux; MPISCOPE_SITES=off leaves them out",
            );
        }
        #[cfg(intercepts)]
        crate::wrappers::blind_spots::warnings().for_each(|warning| notes.warn(rank, warning));
        session.notes.keys.iter().for_each(|(key, (_, value))| notes.set_key(rank, key, value));
        drop(session);

        let mut profile = builder.finish();
        let most = places_per_rank(profile.world_size);
        for (kind, places) in
            [(CodeKind::Site, "call sites"), (CodeKind::Sample, "sampled addresses")]
        {
            if profile.keep_costliest_code(kind, most) {
                profile.notes.warn(rank, &format!("a rank has more than {most} {places}: the cheapest are booked to an unknown place"));
            }
        }
        if Switch::Synchronise.is_on() {
            profile.idle_method = IdleMethod::Synchronised;
        }
        profile
    })
}
