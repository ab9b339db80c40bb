//! The stretches of time that snapshots cover.
//!
//! A window is a stored reading of all counters, and reaches from there to now. A flush moves its
//! own window's start, and that of [`Window::SINCE_LAST_FLUSH`].
//!
//! Extremes can't be subtracted, so every flush takes them out of the counters. It also lets later
//! flushes skip the counters that are at rest. So each window keeps what the flushes since its
//! start have taken.

use std::{
    ptr,
    sync::{
        LazyLock, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rustc_hash::FxHashMap;

use crate::{
    lock::locked,
    profile::Measures,
    recorder::{
        counters::{CounterReading, Counters, Extremes, PeerCounters, PeerTraffic},
        pauses,
        thread::registry,
    },
};

/// Names a window for the life of the process. Until a flush has moved it, it equals [`Self::RUN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window(u64);

impl Window {
    /// Since the start or the last reset. No flush moves it.
    pub const RUN: Self = Self(0);
    pub const SINCE_LAST_FLUSH: Self = Self(1);
    /// That of someone who watches the job. The program must not notice it, so its flush moves no other.
    pub(crate) const WATCHED: Self = Self(u64::MAX);

    /// One that only its own flushes move.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(2);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Frees what is kept for it.
pub fn close_window(window: Window) {
    Windows::lock().moved.remove(&window);
}

/// Has `window` start where `model` does.
pub fn align_window(window: Window, model: Window) {
    let moved = &mut Windows::lock().moved;
    match moved.get(&model).cloned() {
        Some(start) => moved.insert(window, start),
        None => moved.remove(&window),
    };
}

/// Counters are never freed, so an address names one for good.
pub(super) fn address<T>(counters: &'static T) -> usize {
    ptr::from_ref(counters).addr()
}

/// Its tables go by the [`address`] of the counters.
#[derive(Clone, Debug, Default)]
pub(super) struct WindowStart {
    pub clock_ns: u64,
    pub recorded_ns: u64,
    pub readings: FxHashMap<usize, CounterReading>,
    pub traffic: FxHashMap<usize, PeerTraffic>,
    /// Of the counters that later flushes have found changed.
    taken_extremes: FxHashMap<usize, Extremes>,
}

impl WindowStart {
    pub fn at(clock_ns: u64) -> Self {
        Self { clock_ns, recorded_ns: pauses::at(clock_ns).ns, ..Self::default() }
    }

    /// The part of a reading that lies within the window.
    pub fn part_of(&self, counters: &'static Counters, reading: CounterReading) -> CounterReading {
        let taken = self.taken_extremes.get(&address(counters));
        let extremes = counters.extremes().and(taken.copied().unwrap_or(Extremes::NONE));
        match self.readings.get(&address(counters)) {
            Some(earlier) => reading.since(earlier, extremes),
            None => reading.since(&CounterReading::default(), extremes),
        }
    }

    pub fn traffic_of(&self, peer: &'static PeerCounters, reading: PeerTraffic) -> PeerTraffic {
        let earlier = self.traffic.get(&address(peer)).copied().unwrap_or_default();
        std::array::from_fn(|at| reading[at].since(earlier[at]))
    }

    /// A flush at each step must not cost more with every path that earlier steps have left.
    pub fn may_have_changed(&self, counters: &'static Counters) -> bool {
        !counters.is_at_rest() || self.taken_extremes.contains_key(&address(counters))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Windows {
    pub(super) run: WindowStart,
    /// Those that a flush has moved since the last reset.
    pub(super) moved: FxHashMap<Window, WindowStart>,
    /// Calls that ended before the run started, by the [`address`] of their counters.
    pub(super) startup: FxHashMap<usize, Measures>,
}

impl Windows {
    pub fn lock() -> MutexGuard<'static, Self> {
        static WINDOWS: LazyLock<Mutex<Windows>> = LazyLock::new(Mutex::default);
        locked(&WINDOWS)
    }

    pub fn covers_run(&self, window: Window) -> bool {
        !self.moved.contains_key(&window)
    }

    /// When on the clock the wall time started.
    pub fn run_start_ns(&self) -> u64 {
        self.run.clock_ns
    }

    /// Keeps the calls so far as start-up.
    pub fn keep_startup(&mut self) {
        for counters in registry::all().flat_map(|thread| thread.counters.iter()) {
            let mut measures = self.run.part_of(counters, counters.read()).measures;
            measures.sums.startup_ns = measures.sums.total_ns;
            if !measures.is_empty() {
                self.startup.entry(address(counters)).or_default().merge(&measures);
            }
        }
    }

    pub fn forget_startup(&mut self) {
        self.startup.clear();
    }

    /// Has all windows count from `clock_ns`, in a run whose wall time counts from `run_start_ns`.
    pub fn restart(&mut self, run_start_ns: u64, clock_ns: u64) {
        self.run = WindowStart { clock_ns: run_start_ns, ..WindowStart::at(clock_ns) };
        pauses::set_floor(self.run.recorded_ns);
        self.moved.clear();
        for thread in registry::all() {
            for counters in thread.counters.iter() {
                counters.take_extremes();
                counters.sizes.forget_shortest();
                counters.packed_sizes.forget_shortest();
                self.run.readings.insert(address(counters), counters.read());
            }
            for peer in thread.peers.iter() {
                self.run.traffic.insert(address(peer), peer.read());
            }
        }
    }

    /// Ends a flush of this window, which has read these counters into `start`.
    pub(super) fn flushed(
        &mut self,
        window: Window,
        start: WindowStart,
        read: &[&'static Counters],
    ) {
        for &counters in read {
            let (has_changed, extremes) = (!counters.is_at_rest(), counters.take_extremes());
            if has_changed || extremes != Extremes::NONE {
                for open in self.moved.values_mut().chain([&mut self.run]) {
                    let taken = open.taken_extremes.entry(address(counters)).or_insert(extremes);
                    *taken = taken.and(extremes);
                }
            }
        }
        if window == Window::WATCHED {
            return self.move_to(window, start);
        }
        if ![Window::RUN, Window::SINCE_LAST_FLUSH].contains(&window) {
            self.move_to(window, start.clone());
        }
        self.move_to(Window::SINCE_LAST_FLUSH, start);
    }

    fn move_to(&mut self, window: Window, mut start: WindowStart) {
        if let Some(WindowStart { mut readings, .. }) = self.moved.remove(&window) {
            // The counters that the flush has skipped keep their earlier readings.
            readings.extend(start.readings);
            start.readings = readings;
        }
        self.moved.insert(window, start);
    }
}
