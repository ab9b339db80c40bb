//! Usage as parts of a profile.

use super::{
    figures::{ExtraRecording, PathUsage, PeakMemory, THREAD_ROWS, Usage},
    meter,
    reading::UsageReading,
};
use crate::{
    limits::NAME_BYTES,
    measure::measurement::Measurement,
    profile::{Checker, MAX_SUM, Parts, Profile, RankBin, Spread, Verdict, require},
    recorder::{
        Hooks, Overhead,
        snapshot::{CounterRow, Extraction},
        thread::ThreadRecord,
    },
    section::{Section, section_of_parts},
};

#[derive(Debug, Default)]
pub struct UsageMeasurement;

impl Hooks for UsageMeasurement {}

impl Measurement for UsageMeasurement {
    type Reading = Option<UsageReading>;
    /// Whether CPU time, threads and memory are wanted.
    type Options = bool;

    const SECTION: Option<Section> = section_of_parts!(
        b"USED",
        Run: PeakMemory,
        Outside: Vec<(u16, PathUsage)>,
        Bins: Option<Usage>,
        Nodes: Vec<(u16, PathUsage)>,
        Nodes: ExtraRecording,
    );

    fn before_restart(main: &'static ThreadRecord) {
        meter::restart(main);
    }

    fn catch_up(clock_ns: u64) -> u64 {
        meter::read_if_due(clock_ns)
    }

    fn thread_ended(record: &'static ThreadRecord) {
        meter::end_thread(record);
    }

    fn read(clock_ns: u64) -> Self::Reading {
        meter::read(clock_ns)
    }

    fn begin_stretch(clock_ns: u64) -> Self::Reading {
        meter::read(clock_ns)
    }

    fn end_stretch(begun: Self::Reading, clock_ns: u64) -> Self::Reading {
        Some(meter::read(clock_ns)?.since(begun?))
    }

    fn extract(
        reading: &Self::Reading,
        &is_wanted: &bool,
        rows: &[CounterRow],
        into: &mut Extraction,
    ) {
        for row in rows {
            into.builder.add_part(row.placement, extra_recording(row));
        }
        let Some(reading) = reading.as_ref().filter(|_| is_wanted) else { return };
        let usage = reading.of_rank(into.builder.rank, into.builder.world_size);
        let starved_ns = usage.descheduled.map_or(0, |descheduled| descheduled.main_ns);
        let facts = &mut into.builder.facts;
        facts.starved_percent =
            (starved_ns as f64 * 100.0 / facts.measured_ns.max(1) as f64).min(100.0) as u8;
        facts.cpus.clone_from(&reading.cpus);
        *facts.usage_mut() = Some(usage);
        for &(path, usage) in &reading.paths {
            into.add_to_path(path, vec![(into.builder.bin(), usage)]);
        }
    }

    fn finish(profile: &mut Profile) {
        let bin = &profile.bins[0];
        if let Some(bytes) = bin.usage().and_then(|usage| usage.peak_memory_bytes) {
            profile.set_peak_memory(Spread::of(bin.first_rank, bytes));
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        let profile = checker.profile;
        let fits = |bin: &RankBin| {
            bin.usage().is_none_or(|usage| {
                let threads = &usage.layout.threads;
                (1..=bin.ranks).contains(&usage.ranks)
                    && threads.len() <= THREAD_ROWS
                    && threads.iter().all(|thread| thread.name.len() <= NAME_BYTES)
            })
        };
        require(
            profile.bins.iter().all(fits)
                && profile.peak_memory().ranks <= profile.ranks.count()
                && profile.peak_memory().sum < MAX_SUM
                && profile.path_parts().all(|parts| checker.bins_fit(parts.usage())),
            "its use of CPU and memory is malformed",
        )
    }
}

fn extra_recording(&CounterRow { counters, reading, is_main, .. }: &CounterRow) -> ExtraRecording {
    let calls = if counters.path.label.is_mpi() { reading.measures.sums.calls } else { 0 };
    let extra =
        reading.overhead + Overhead::Call as u64 * calls.saturating_sub(reading.batched_calls);
    let (on_main, on_workers) = if is_main { (extra, 0) } else { (0, extra) };
    ExtraRecording { on_main, on_workers, entries: reading.entries }
}

impl Parts {
    /// Of each bin in which the path was long enough to measure, ascending by bin index.
    pub fn usage(&self) -> &[(u16, PathUsage)] {
        self.list()
    }

    pub fn usage_mut(&mut self) -> &mut Vec<(u16, PathUsage)> {
        self.entry()
    }

    pub fn recording(&self) -> ExtraRecording {
        self.get().copied().unwrap_or_default()
    }

    pub fn recording_mut(&mut self) -> &mut ExtraRecording {
        self.entry()
    }
}

impl RankBin {
    /// `None` if it was not measured.
    pub fn usage(&self) -> Option<&Usage> {
        self.parts.get::<Option<Usage>>()?.as_ref()
    }

    pub fn usage_mut(&mut self) -> &mut Option<Usage> {
        self.parts.entry()
    }
}

impl Profile {
    /// Each rank's in bytes, where that is known.
    pub fn peak_memory(&self) -> Spread {
        self.parts.get::<PeakMemory>().map(|peak| peak.0).unwrap_or_default()
    }

    pub fn set_peak_memory(&mut self, bytes: Spread) {
        *self.parts.entry() = PeakMemory(bytes);
    }
}
