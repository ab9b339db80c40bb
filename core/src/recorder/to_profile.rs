//! Adds up a snapshot's threads, as the start of a rank's profile.

use rustc_hash::FxHashMap;

use super::{
    counters::{Counters, Surcharge},
    paths::CallPath,
    reading::CounterReading,
    samples::SampleRow,
    snapshot::Snapshot,
};

use crate::profile::{
    CodeRow, CodeSums, CommunicatorFacts, ExtraRecording, PathCode, PathDetail, PathSeries,
    PathSlot, Place, Placement, PreviousCall, Rank, RankBuilder, SourceLine, Stack,
};

/// Which part of a snapshot to take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extract<'a> {
    pub only_thread: Option<u32>,
    /// Paths that the process made after so many are folded into `[overflow]`.
    pub most_paths: Option<usize>,
    pub with_sites: bool,
    pub with_samples: bool,
    /// CPU time, threads, memory and the series.
    pub with_usage: bool,
    /// By their numbers.
    pub communicators: &'a [CommunicatorFacts],
}

impl Snapshot {
    /// At least as many as its profile will have.
    pub fn paths(&self) -> usize {
        let (mut count, mut highest) = (0, 0);
        for (Counters { path, .. }, _) in self.threads.iter().flat_map(|thread| &thread.paths) {
            (count, highest) = (count + 1, highest.max(path.id as usize));
        }
        highest.min(count)
    }

    /// At least as many as its profile will have call sites and sampled places.
    pub fn places(&self) -> usize {
        let readings = self.threads.iter().flat_map(|thread| &thread.paths);
        self.samples.len() + readings.filter(|(counters, _)| counters.stack.is_some()).count()
    }

    pub fn builder(&self, rank: Rank, world_size: u32, extract: Extract) -> RankBuilder {
        let mut builder = RankBuilder::new(rank, world_size, self.wall_ns);
        builder.facts.measured_ns = self.measured_ns;
        builder.facts.threads = self.threads.len() as u32;
        let most_paths = extract.most_paths.unwrap_or(usize::MAX);
        builder.reserve(self.paths().min(most_paths));

        let bin = builder.bin();
        let mut placements = FxHashMap::default();
        let is_chosen = |number| extract.only_thread.is_none_or(|only| only == number);
        for thread in self.threads.iter().filter(|thread| is_chosen(thread.state.number)) {
            for (counters, reading) in thread.paths.iter().filter(|(_, it)| !it.measures.is_empty())
            {
                let placement = place(counters.path, most_paths, &mut builder, &mut placements);
                builder.add(placement, &reading.measures);
                let recording = extra_recording(counters, reading, thread.state.number == 0);
                let untimed_polls = reading.untimed_polls;
                builder.add_detail(
                    placement,
                    PathDetail { recording, untimed_polls, ..PathDetail::default() },
                );
                let facts = counters
                    .known_communicator()
                    .and_then(|number| extract.communicators.get(usize::from(number.0)));
                if let (Some(node), Some(function), Some(facts)) =
                    (placement.node(), counters.path.label.function(), facts)
                {
                    builder.add_on_communicator(node, function, facts, &reading.measures);
                }
                if extract.with_sites && counters.path.label.function().is_some() {
                    let sites = vec![site_row(counters, reading, bin, thread.state.number == 0)];
                    builder.add_code(placement, PathCode { sites, ..PathCode::default() });
                }
            }
            for &(peer, traffic) in &thread.peers {
                builder.sent(peer, traffic.sent);
                builder.received(peer, traffic.received);
                builder.received_blocks(peer, traffic.blocks);
            }
        }
        for SampleRow { path, address, sums } in
            self.samples.iter().filter(|_| extract.with_samples)
        {
            let stack = Stack(address.clone().map(Place::at).into_iter().collect());
            let samples = vec![CodeRow { stack, bins: vec![(bin, *sums)], ..CodeRow::default() }];
            let placement = place(path, most_paths, &mut builder, &mut placements);
            builder.add_code(placement, PathCode { samples, ..PathCode::default() });
        }
        if let Some(reading) = self.usage.as_ref().filter(|_| extract.with_usage) {
            let usage = reading.of_rank(rank, world_size);
            let starved_ns = usage.descheduled.map_or(0, |descheduled| descheduled.main_ns);
            builder.facts.starved_percent =
                (starved_ns as f64 * 100.0 / self.measured_ns.max(1) as f64).min(100.0) as u8;
            builder.facts.usage = Some(usage);
            builder.facts.cpus.clone_from(&reading.cpus);
            for &(path, usage) in &reading.paths {
                let placement = place(path, most_paths, &mut builder, &mut placements);
                builder.add_detail(
                    placement,
                    PathDetail { usage: vec![(bin, usage)], ..PathDetail::default() },
                );
            }
        }
        if let Some(series) = self.series.as_ref().filter(|_| extract.with_usage) {
            (builder.slot_width, builder.facts.series) = (series.width, series.rank.clone());
            for row in &series.paths {
                let slots =
                    row.slots.iter().map(|time| PathSlot::of(rank, time.calls, time.ns)).collect();
                let placement = place(row.path, most_paths, &mut builder, &mut placements);
                builder.add_detail(
                    placement,
                    PathDetail { series: PathSeries { ranks: 1, slots }, ..PathDetail::default() },
                );
            }
        }
        builder
    }
}

fn extra_recording(counters: &Counters, reading: &CounterReading, is_main: bool) -> ExtraRecording {
    let calls = if counters.path.label.is_mpi() { reading.measures.sums.calls } else { 0 };
    let extra =
        reading.surcharge + Surcharge::Call as u64 * calls.saturating_sub(reading.untimed_polls);
    let (on_main, on_workers) = if is_main { (extra, 0) } else { (0, extra) };
    ExtraRecording { on_main, on_workers, entries: reading.entries }
}

fn site_row(counters: &Counters, reading: &CounterReading, bin: u16, is_main: bool) -> CodeRow {
    let stack_of = |counters: &Counters| counters.stack.clone().unwrap_or_default();
    let previous = |call: &Counters| {
        Some(PreviousCall { function: call.path.label.any_function()?, stack: stack_of(call) })
    };
    let sums = &reading.measures.sums;
    let sums = CodeSums {
        count: sums.calls,
        ns: sums.total_ns,
        main_ns: sums.main_ns,
        idle_ns: sums.idle_ns,
        bytes_in: sums.bytes_in,
        bytes_out: sums.bytes_out,
        before_ns: reading.before_ns,
        main_before_ns: if is_main { reading.before_ns } else { 0 },
    };
    CodeRow {
        stack: stack_of(counters),
        previous: counters.gap.previous.get().and_then(previous),
        sizes: reading.measures.sizes.clone(),
        bins: vec![(bin, sums)],
    }
}

fn place(
    path: &CallPath,
    most_paths: usize,
    builder: &mut RankBuilder,
    known: &mut FxHashMap<u32, Placement>,
) -> Placement {
    let Some(parent) = path.parent else { return Placement::ROOT };
    if let Some(&placement) = known.get(&path.id) {
        return placement;
    }
    let (parent, is_kept) =
        (place(parent, most_paths, builder, known), path.id as usize <= most_paths);
    let placement = builder.place(parent, path.label, is_kept);
    if is_kept {
        let source = path.source.filter(|source| source.file.len() <= crate::limits::SYMBOL_BYTES);
        let source =
            source.map(|source| SourceLine { file: source.file.into(), line: source.line });
        builder.add_code(placement, PathCode { source, ..PathCode::default() });
        known.insert(path.id, placement);
    }
    placement
}
