//! What the recorder and the measurements have at one moment, and a rank's profile of that.

use crate::{
    clock::Clock,
    measure::{Measurement, Measurements, Options, Readings},
    profile::{Rank, RankBuilder},
    recorder::{
        CallSnapshot, Window, close_window,
        snapshot::{Extraction, Windows},
    },
};

#[derive(Debug)]
pub struct Snapshot {
    pub calls: CallSnapshot,
    /// Empty unless the window starts with the run, or with its last reset.
    readings: Readings,
}

/// Which part of a snapshot to take.
#[derive(Debug, Default)]
pub struct Extract {
    pub only_thread: Option<u32>,
    /// Paths that the process made after so many are folded into `[overflow]`.
    pub most_paths: Option<usize>,
    pub options: Options,
}

/// Of the whole run. It changes nothing.
pub fn snapshot() -> Snapshot {
    take(Window::RUN, false)
}

/// Of a window, which then starts anew.
pub fn flush(window: Window) -> Snapshot {
    take(window, true)
}

fn take(window: Window, is_flush: bool) -> Snapshot {
    let mut windows = Windows::lock();
    let clock_ns = Clock::get().now_ns();
    // First, so that neither the time nor the memory of this snapshot is in them.
    let readings = match windows.covers_run(window) {
        true => Measurements::read(clock_ns),
        false => Readings::default(),
    };
    Snapshot { calls: windows.snapshot(window, is_flush, clock_ns), readings }
}

/// A part of the run that is looked at alone. There is one at a time.
#[derive(Debug)]
pub struct Stretch(Readings);

impl Stretch {
    pub fn begin() -> Self {
        let mut windows = Windows::lock();
        let clock_ns = Clock::get().now_ns();
        let readings = Measurements::begin_stretch(clock_ns);
        windows.snapshot(Window::WATCHED, true, clock_ns);
        Self(readings)
    }

    /// Also says how long the run has been by now. `None` if it was reset meanwhile.
    pub fn end(self) -> Option<(Snapshot, u64)> {
        let mut windows = Windows::lock();
        let clock_ns = Clock::get().now_ns();
        let readings = Measurements::end_stretch(self.0, clock_ns);
        (!windows.covers_run(Window::WATCHED)).then_some(())?;
        let calls = windows.snapshot(Window::WATCHED, false, clock_ns);
        let age_ns = clock_ns.saturating_sub(windows.run_start_ns());
        drop(windows);
        close_window(Window::WATCHED);
        Some((Snapshot { calls, readings }, age_ns))
    }
}

impl Snapshot {
    /// At least as many rows by place in the code as its profile will have.
    pub fn places(&self) -> usize {
        Measurements::places(&self.readings, &self.calls)
    }

    pub fn builder(&self, rank: Rank, world_size: u32, extract: &Extract) -> RankBuilder {
        let builder = RankBuilder::new(rank, world_size, self.calls.wall_ns);
        let mut extraction = Extraction::new(builder, extract.most_paths.unwrap_or(usize::MAX));
        let rows = extraction.add_calls(&self.calls, extract.only_thread);
        Measurements::extract(&self.readings, &extract.options, &rows, &mut extraction);
        extraction.builder
    }
}
