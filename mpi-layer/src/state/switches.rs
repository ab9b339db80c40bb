//! The settings that hot paths read, each in one atomic.

use std::{
    cell::Cell,
    sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU8,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use mpiscope_annotations::__profiler as annotations;
use mpiscope_core::function::MpiFunction;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;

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

/// Null until the settings are followed. Each change of the choice leaks one, as threads read it
/// without a lock.
static CHOSEN_SPANS: AtomicPtr<Targets> = AtomicPtr::new(std::ptr::null_mut());
/// Whether the answers that tracing keeps in its call sites may be out of date.
static IS_INTEREST_STALE: AtomicBool = AtomicBool::new(false);
thread_local!(static IS_REFRESHING: Cell<bool> = const { Cell::new(false) });

fn chosen_spans() -> Option<&'static Targets> {
    // SAFETY: only `follow` stores a pointer, to a value that is never changed or freed.
    unsafe { CHOSEN_SPANS.load(Acquire).as_ref() }
}

/// Whether `MPISCOPE_SPANS` lets it through.
pub fn is_span_chosen(span: &Metadata) -> bool {
    let is_chosen = |targets: &Targets| targets.would_enable(span.target(), span.level());
    chosen_spans().map_or(*span.level() <= Level::INFO, is_chosen)
}

/// Has tracing ask its subscribers again, if other spans are wanted than before. That runs the
/// program's layers, so no lock may be held.
pub fn refresh_interest() {
    if IS_INTEREST_STALE.swap(false, Relaxed) {
        IS_REFRESHING.set(true);
        tracing::callsite::rebuild_interest_cache();
        IS_REFRESHING.set(false);
    }
}

pub fn is_refreshing_interest() -> bool {
    IS_REFRESHING.get()
}

/// For a caller that has tracing ask anyway, by making a subscriber.
pub fn skip_refresh_of_interest() {
    IS_INTEREST_STALE.store(false, Relaxed);
}

/// Sets those that each rank decides on its own.
pub fn follow(settings: &Settings) {
    let spans = settings.spans();
    let are_other_spans = chosen_spans() != Some(&spans);
    if are_other_spans {
        CHOSEN_SPANS.store(Box::leak(Box::new(spans)), Release);
    }
    if are_other_spans || (LEVEL.load(Relaxed) == 0) != (settings.level() == 0) {
        IS_INTEREST_STALE.store(true, Relaxed);
    }
    set_level(settings.level());
    Switch::Sites.set(cfg!(intercepts) && settings.sites());
    Switch::UntimedPolls.set(!settings.times_all_polls());

    let functions = settings.functions();
    for (is_timed, &function) in IS_TIMED.iter().zip(MpiFunction::ALL) {
        is_timed.store(functions.contains(function), Relaxed);
    }
}
