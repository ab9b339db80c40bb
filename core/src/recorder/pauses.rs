//! Recorded time: the clock, less the pauses. It stands still while paused, so that a region
//! which spans a pause needs no special case.

use std::{
    num::NonZeroU64,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{clock::Clock, lock::locked};

const PAUSED: u64 = 1 << 63;

/// On a cache line of its own: every call on every thread reads it.
#[repr(align(64))]
struct PauseClock {
    /// While running, the time spent paused so far. While paused, [`PAUSED`] and the recorded time.
    state: AtomicU64,
    /// The recorded time of the last reset. Calls that began earlier count from here.
    floor: AtomicU64,
    /// Twice the number of resets.
    epoch: AtomicU64,
}

static PAUSE_CLOCK: PauseClock =
    PauseClock { state: AtomicU64::new(0), floor: AtomicU64::new(0), epoch: AtomicU64::new(0) };

/// In recorded time.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub ns: u64,
    pub paused: bool,
}

#[inline]
pub(crate) fn at(clock_ns: u64) -> Moment {
    let state = PAUSE_CLOCK.state.load(Relaxed);
    match state & PAUSED {
        0 => Moment { ns: clock_ns.wrapping_sub(state), paused: false },
        _ => {
            rarely();
            Moment { ns: state & !PAUSED, paused: true }
        }
    }
}

#[inline]
pub(crate) fn unless_paused(clock_ns: u64) -> Option<u64> {
    Some(at(clock_ns)).filter(|now| !now.paused).map(|now| now.ns)
}

/// The recorded time since `start`, unless a pause or a reset has a say in it.
#[inline]
pub(crate) fn plainly_since(start: u64, clock_ns: u64) -> Option<u64> {
    // The bit of a pause, or a clock that stepped back, makes the difference huge.
    let ns = clock_ns.wrapping_sub(start.wrapping_add(PAUSE_CLOCK.state.load(Relaxed)));
    if start < floor() || ns >> 60 != 0 {
        rarely();
        return None;
    }
    Some(ns)
}

/// The recorded time from one moment to a later one, as far as it came after the last reset.
#[inline]
pub(crate) fn between(from_ns: u64, to_ns: u64) -> u64 {
    if from_ns < floor() || to_ns < from_ns {
        rarely();
        return to_ns.saturating_sub(from_ns.max(floor()));
    }
    to_ns - from_ns
}

/// Moves the branch that calls it out of the straight path.
#[cold]
#[inline]
fn rarely() {}

#[inline]
pub(crate) fn floor() -> u64 {
    PAUSE_CLOCK.floor.load(Relaxed)
}

pub(crate) fn set_floor(ns: u64) {
    PAUSE_CLOCK.floor.store(ns, Relaxed);
    PAUSE_CLOCK.epoch.fetch_add(2, Relaxed);
}

/// The time between two resets. What a call of an earlier one still has to book is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(pub(crate) NonZeroU64);

impl Epoch {
    #[inline]
    pub fn current() -> Self {
        Self(NonZeroU64::MIN | PAUSE_CLOCK.epoch.load(Relaxed))
    }
}

#[inline]
pub fn is_paused() -> bool {
    PAUSE_CLOCK.state.load(Relaxed) & PAUSED != 0
}

pub fn pause() {
    change(|_, now| PAUSED | now.ns);
}

pub fn resume() {
    change(|clock_ns, now| clock_ns.saturating_sub(now.ns));
}

fn change(next_state: impl FnOnce(u64, Moment) -> u64) {
    static CHANGING: Mutex<()> = Mutex::new(());
    let _alone = locked(&CHANGING);
    let clock_ns = Clock::get().now_ns();
    PAUSE_CLOCK.state.store(next_state(clock_ns, at(clock_ns)), Relaxed);
}
