//! The settings that hot paths read, each in one atomic.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use mpiscope_annotations::__profiler as annotations;
use mpiscope_core::function::MpiFunction;

use super::settings::Settings;

const UNREAD: u8 = u8::MAX;

/// The annotations have a copy, which saves them a call.
static LEVEL: AtomicU8 = AtomicU8::new(UNREAD);

/// The highest level of regions that is on.
#[inline]
pub fn level() -> u8 {
    match LEVEL.load(Relaxed) {
        UNREAD => read_level(),
        level => level,
    }
}

/// For a region that runs before anything else has read the settings.
#[cold]
fn read_level() -> u8 {
    // Reading them allocates, and the allocator may itself be annotated.
    if LEVEL.compare_exchange(UNREAD, 1, Relaxed, Relaxed).is_ok() {
        let level = Settings::from_environment().level();
        if LEVEL.compare_exchange(1, level, Relaxed, Relaxed).is_ok() {
            annotations::set_first_level(level);
        }
    }
    LEVEL.load(Relaxed)
}

pub fn set_level(level: u8) {
    LEVEL.store(level, Relaxed);
    annotations::set_level(level);
}

/// Something that the settings turn on for MPI calls. It holds only in `Phase::Parallel`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub enum Switch {
    /// Take the barrier before each timed phase. The ranks have agreed on this.
    PhaseBarriers = 1,
    /// Take a barrier before each blocking collective. The ranks have agreed on this.
    Synchronise = 2,
    /// Book each call to its site.
    Sites = 4,
    /// Time only some polls of a tight loop.
    UntimedPolls = 8,
}

static SWITCHES: AtomicU8 = AtomicU8::new(0);

impl Switch {
    #[inline]
    pub fn is_on(self) -> bool {
        SWITCHES.load(Relaxed) & self as u8 != 0
    }

    pub fn set(self, on: bool) {
        match on {
            true => SWITCHES.fetch_or(self as u8, Relaxed),
            false => SWITCHES.fetch_and(!(self as u8), Relaxed),
        };
    }
}

static IS_TIMED: [AtomicBool; MpiFunction::ALL.len()] =
    [const { AtomicBool::new(false) }; MpiFunction::ALL.len()];

#[cfg(intercepts)]
#[inline]
pub fn is_timed(function: MpiFunction) -> bool {
    IS_TIMED[usize::from(function.id())].load(Relaxed)
}

/// Sets those that each rank decides on its own.
pub fn follow(settings: &Settings) {
    set_level(settings.level());
    Switch::Sites.set(cfg!(intercepts) && settings.sites());
    Switch::UntimedPolls.set(!settings.times_all_polls());

    let functions = settings.functions();
    for (is_timed, &function) in IS_TIMED.iter().zip(MpiFunction::ALL) {
        is_timed.store(functions.contains(function), Relaxed);
    }
}
