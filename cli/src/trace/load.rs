//! Turns the ranks' files into one trace, with one file in memory at a time.

use anyhow::{bail, ensure};
use mpiscope_analysis::display::units::plural;
use mpiscope_core::{
    function::MpiFunction,
    label::Label,
    measure::trace::{Event, PathNumber, TraceHeader},
    profile::{CommunicatorId, Rank, RankSet},
};

use super::{
    files::{Damage, RankFile, TraceFolder},
    matching::{RankRequests, Requests},
    model::{Call, CallId, Ns, Trace, TracedRank, TracedThread},
    paths::PathId,
};

/// About 200 days.
const LONGEST_RUN_NS: u64 = 1 << 54;

#[derive(Default)]
pub struct Loader {
    pub(super) trace: Trace,
    pub(super) requests: Requests,
    pub(super) warnings: Vec<String>,
    /// On the common clock.
    origin_ns: i64,
}

/// Such as `ranks 0-3`.
pub fn named(ranks: &RankSet) -> String {
    format!("{} {ranks}", if ranks.count() == 1 { "rank" } else { "ranks" })
}

impl Loader {
    /// Fails only if no file can be used. The others become warnings.
    pub fn read(folder: &TraceFolder) -> anyhow::Result<Self> {
        const MOST_NAMED: usize = 4;
        let (mut loader, mut faults) = (Self::default(), Vec::new());
        let mut damaged: Vec<(Damage, Rank)> = Vec::new();
        for entry @ (rank, path) in &folder.files {
            let added = folder.open(entry, usize::MAX).and_then(|file| {
                loader.add(&file)?;
                damaged.extend(file.damage.map(|damage| (damage, *rank)));
                Ok(())
            });
            if let Err(error) = added {
                let name = path.file_name().unwrap_or_default().display();
                faults.push(format!("can't use {name}: {error}"));
            }
        }
        if loader.trace.ranks.is_empty() {
            bail!("{}: {}", folder.path.display(), faults[0]);
        }
        let rest = faults.split_off(faults.len().min(MOST_NAMED)).len() as u64;
        faults.extend((rest > 0).then(|| format!("can't use {}", plural(rest, "more trace file"))));
        for (kind, what) in [(Damage::Cut, "cut short"), (Damage::Corrupt, "corrupt in places")] {
            let ranks: RankSet = damaged.iter().filter(|it| it.0 == kind).map(|it| it.1).collect();
            if !ranks.is_empty() {
                let ranks = named(&ranks);
                faults.push(format!("the trace of {ranks} is {what}; its newest part is used"));
            }
        }
        loader.warnings = faults;
        Ok(loader)
    }

    /// Files must come in the order of their ranks. One that is refused changes nothing.
    pub fn add(&mut self, file: &RankFile) -> anyhow::Result<()> {
        let header = &file.header;
        let first = self.trace.ranks.last().is_none();
        let origin_ns =
            if first { header.clock.common_ns(header.start_ns) } else { self.origin_ns };
        self.check(file, origin_ns)?;
        let trace = &mut self.trace;
        (self.origin_ns, trace.world_size) = (origin_ns, header.world_size);
        trace.run_id.clone_from(&header.run_id);

        let clock = RankClock { header, origin_ns };
        let (ids, first_thread) = (trace.paths.add_all(&header.paths), trace.threads.len());
        let mut requests = RankRequests::new(&mut self.requests, header.rank);
        for place in 0..header.threads.len() {
            add_thread(trace, (file, place), (&clock, &ids), &mut requests);
        }
        requests.finish(&mut trace.calls);
        let threads = &trace.threads[first_thread..];
        trace.ranks.push(TracedRank {
            rank: header.rank,
            host: header.host.clone(),
            threads: first_thread..trace.threads.len(),
            start_ns: clock.ns(header.start_ns),
            counted_from_ns: clock.ns(header.counted_from_ns),
            has_start: (0..header.threads.len()).all(|place| file.thread(place).has_start),
            has_finished: header.has_reached_finalize && threads[0].has_end,
            has_pauses: header.has_pauses,
            alignment: header.clock.alignment,
        });
        Ok(())
    }

    fn check(&self, file: &RankFile, origin_ns: i64) -> anyhow::Result<()> {
        let (header, trace) = (&file.header, &self.trace);
        if let Some(last) = trace.ranks.last() {
            ensure!(header.run_id == trace.run_id, "it is from another run, {}", header.run_id);
            ensure!(header.world_size == trace.world_size, "it is from a job of another size");
            ensure!(header.rank > last.rank, "it repeats rank {}", header.rank);
        }
        let [start, end] = [header.start_ns, header.end_ns].map(|ns| header.clock.common_ns(ns));
        ensure!(
            start <= end && [start, end].iter().all(|ns| ns.abs_diff(origin_ns) < LONGEST_RUN_NS),
            "its times can't be those of this run"
        );
        let most_steps = trace.times.len() + file.most_events() + 2 * header.threads.len();
        ensure!(most_steps < u32::MAX as usize, "the trace has too many events");
        let main = file.thread(0);
        ensure!(
            main.has_start && main.has_end || main.iter().any(|event| event.ns().is_some()),
            "none of its events is left"
        );
        Ok(())
    }
}

struct RankClock<'a> {
    header: &'a TraceHeader,
    origin_ns: i64,
}

impl RankClock<'_> {
    /// Within the rank's start and end.
    fn ns(&self, own_ns: u64) -> Ns {
        let TraceHeader { clock, start_ns, end_ns, .. } = self.header;
        let ns = clock.common_ns(own_ns.clamp(*start_ns, *end_ns)).saturating_sub(self.origin_ns);
        ns.clamp(-(LONGEST_RUN_NS as Ns), LONGEST_RUN_NS as Ns)
    }
}

/// Leaves out a worker that has no events.
fn add_thread(
    trace: &mut Trace,
    (file, place): (&RankFile, usize),
    (clock, ids): (&RankClock, &[PathId]),
    requests: &mut RankRequests,
) {
    let (header, events) = (&file.header, file.thread(place));
    let id = |PathNumber(number)| ids.get(number as usize).copied().unwrap_or(PathId::ROOT);
    let (first_step, first_call) = (trace.times.len(), trace.calls.len());
    let mut thread = ThreadBuilder { trace, first_step, open: Vec::new(), ended: None };
    let first_path = id(PathNumber(header.threads[place].first_path));
    if events.has_start && (place == 0 || first_path != PathId::ROOT) {
        thread.step(first_path, clock.ns(header.start_ns));
    }
    // A rank that ran on while it saved may have events after its end.
    for event in events.iter().take_while(|event| event.ns().is_none_or(|ns| ns <= header.end_ns)) {
        thread.trace.events += 1;
        match event {
            Event::Enter { path, ns } => thread.enter(id(path), clock.ns(ns)),
            Event::EnterUntimed { function, ns } => thread.enter_untimed(function, clock.ns(ns)),
            Event::Leave { to, ns } => thread.leave(id(to), clock.ns(ns)),
            _ => requests.add(event, thread.ended_call(&event)),
        }
    }
    if place > 0 && thread.path().is_none() {
        return;
    }
    // Without its end, the thread stops at its last event.
    let is_unknown = !events.has_end && thread.path().is_some();
    thread.step(PathId::ROOT, if is_unknown { Ns::MIN } else { clock.ns(header.end_ns) });
    trace.threads.push(TracedThread {
        rank_index: trace.ranks.len(),
        rank: header.rank,
        name: header.threads[place].name.clone(),
        steps: first_step..trace.times.len(),
        calls: first_call..trace.calls.len(),
        has_start: events.has_start,
        has_end: events.has_end,
    });
}

struct ThreadBuilder<'a> {
    trace: &'a mut Trace,
    first_step: usize,
    /// The steps that have entered something that has not ended.
    open: Vec<u32>,
    /// The step that entered what the last step has left.
    ended: Option<u32>,
}

impl ThreadBuilder<'_> {
    fn path(&self) -> Option<PathId> {
        self.trace.step_paths[self.first_step..].last().copied()
    }

    fn step(&mut self, path: PathId, ns: Ns) {
        let previous_ns = self.trace.times[self.first_step..].last().copied();
        self.trace.times.push(previous_ns.map_or(ns, |previous| previous.max(ns)));
        self.trace.step_paths.push(path);
    }

    fn enter(&mut self, path: PathId, ns: Ns) {
        self.open.push(self.trace.times.len() as u32);
        self.ended = None;
        self.step(path, ns);
    }

    fn enter_untimed(&mut self, function: u16, ns: Ns) {
        let current = self.path().unwrap_or(PathId::ROOT);
        // An untimed call within another is a part of that, so these paths can't grow deep.
        let paths = &self.trace.paths;
        let is_nested = [current, paths.parent(current)].iter().all(|&it| paths.label(it).is_mpi());
        let path = match MpiFunction::from_id(function).filter(|_| !is_nested) {
            Some(function) => self.trace.paths.add(current, Label::Function(function)),
            None => current,
        };
        self.enter(path, ns);
    }

    fn leave(&mut self, to: PathId, ns: Ns) {
        self.ended = self.open.pop();
        self.step(to, ns);
    }

    /// The call that this timeless event is about, which is added when its first one comes.
    fn ended_call(&mut self, event: &Event) -> Option<CallId> {
        let (entry, trace) = (self.ended?, &mut *self.trace);
        let (thread, exit) = (trace.threads.len() as u32, trace.times.len() as u32 - 1);
        let previous_exit = trace.calls.last().map_or(0, |call| call.exit);
        if previous_exit != exit {
            let communicator = match event {
                Event::Send(it) | Event::Received(it) | Event::Probed(it) => {
                    it.channel.communicator
                }
                Event::Collective(it) => it.communicator,
                _ => CommunicatorId::OTHERS,
            };
            trace.calls.push(Call { thread, entry: entry.max(previous_exit), exit, communicator });
        }
        Some(CallId(trace.calls.len() as u32 - 1))
    }
}
