//! Takes a snapshot of a window.

use std::ptr;

use rustc_hash::FxHashMap;

use super::window::{Window, WindowStart, Windows, address};
use crate::{
    function::MpiFunction,
    profile::{OpenCall, OpenRegion, Rank, ThreadState},
    recorder::{
        counters::{CounterReading, Counters, PeerTraffic, UnfinishedCalls},
        pauses::{self, Moment},
        shared::FrameContents,
        thread::{CallNote, FrameKind, ThreadRecord, elapsed_ns, registry},
    },
};

/// The calls of one process within a window. Those that are still open count up to its moment.
#[derive(Debug)]
pub struct CallSnapshot {
    pub wall_ns: u64,
    pub measured_ns: u64,
    /// Ascending by number.
    pub threads: Vec<ThreadSnapshot>,
}

#[derive(Debug)]
pub struct ThreadSnapshot {
    pub state: ThreadState,
    /// What the thread has noted about its innermost open call.
    pub note: Option<CallNote>,
    pub(crate) paths: Vec<(&'static Counters, CounterReading)>,
    pub(super) peers: Vec<(Rank, PeerTraffic)>,
}

/// About how much memory a snapshot takes. A flush also keeps its readings, for up to two windows.
pub fn snapshot_bytes(is_flush: bool) -> usize {
    const READING_BYTES: usize = 256;
    let counters: u64 = registry::all().map(|thread| thread.counter_count.get()).sum();
    counters as usize * READING_BYTES * if is_flush { 4 } else { 1 }
}

/// A number that changes whenever a call ends, other than a poll.
pub fn progress() -> u64 {
    let all = registry::all().flat_map(|thread| thread.counters.iter());
    let working =
        all.filter(|counters| !counters.path.label.function().is_some_and(MpiFunction::is_polling));
    working.fold(0, |sum, counters| sum.wrapping_add(counters.total_ns.get()))
}

/// The main thread's time in the MPI calls that have ended: in polls, or in all others.
pub fn main_thread_mpi_ns(of_polls: bool) -> u64 {
    let all = registry::main().into_iter().flat_map(|main| main.counters.iter());
    let is_meant = |function: MpiFunction| function.is_polling() == of_polls;
    let calls = all.filter(|counters| counters.path.label.function().is_some_and(is_meant));
    calls.fold(0, |sum, counters| sum.wrapping_add(counters.total_ns.get()))
}

impl Windows {
    pub fn snapshot(&mut self, window: Window, is_flush: bool, clock_ns: u64) -> CallSnapshot {
        let start = self.moved.get(&window).unwrap_or(&self.run);
        let mut reader = WindowReader {
            windows: self,
            start,
            covers_run: self.covers_run(window),
            now: pauses::at(clock_ns),
            next_start: is_flush.then(|| WindowStart::at(clock_ns)),
            flushed: Vec::new(),
        };
        let mut threads: Vec<_> = registry::all().map(|thread| reader.thread(thread)).collect();
        // They came newest first, and the main thread's number is 0 whenever it started.
        threads.reverse();
        if let Some(main) = threads.iter().position(|thread| thread.state.number == 0) {
            threads[..=main].rotate_right(1);
        }
        count_unfinished(&mut threads);

        let wall_ns = clock_ns.saturating_sub(start.clock_ns);
        let snapshot = CallSnapshot { wall_ns, measured_ns: reader.measured_ns(), threads };
        if let WindowReader { next_start: Some(next_start), flushed, .. } = reader {
            self.flushed(window, next_start, &flushed);
        }
        snapshot
    }
}

struct WindowReader<'a> {
    windows: &'a Windows,
    start: &'a WindowStart,
    covers_run: bool,
    now: Moment,
    /// For a flush, with the counters that it has read.
    next_start: Option<WindowStart>,
    flushed: Vec<&'static Counters>,
}

impl WindowReader<'_> {
    fn measured_ns(&self) -> u64 {
        self.now.ns.saturating_sub(self.start.recorded_ns)
    }

    fn thread(&mut self, thread: &ThreadRecord) -> ThreadSnapshot {
        let (mut paths, open) =
            thread.read(&|counters| self.covers_run || self.start.may_have_changed(counters));
        for (counters, reading) in &mut paths {
            *reading = self.path(counters, std::mem::take(reading), &open);
            let measures = &mut reading.measures;
            if registry::is_main(thread) {
                measures.sums.main_ns = measures.sums.total_ns;
            }
            let startup = self.windows.startup.get(&address(*counters));
            if let Some(startup) = startup.filter(|_| self.covers_run) {
                measures.merge(startup);
            }
        }
        let mut peers = Vec::new();
        for peer in thread.peers.iter() {
            let reading = peer.read();
            if let Some(next_start) = &mut self.next_start {
                next_start.traffic.insert(address(peer), reading);
            }
            peers.push((peer.peer, self.start.traffic_of(peer, reading)));
        }
        let note = open.last().and_then(|call| thread.note.of(call.token));
        ThreadSnapshot { state: thread_state(thread, &open, self.now), note, paths, peers }
    }

    /// The part of a reading that lies within the window, with the thread's open calls.
    fn path(
        &mut self,
        counters: &'static Counters,
        mut reading: CounterReading,
        open: &[FrameContents<Counters>],
    ) -> CounterReading {
        let now = self.now;
        let open_here = open
            .iter()
            .filter(|open| ptr::eq(open.node, counters))
            .filter_map(|open| Some((FrameKind::unpack(open.extra), elapsed_ns(open, now)?)));
        for ((kind, _), ns) in open_here.clone() {
            reading.measures.sums.total_ns += ns;
            if kind == FrameKind::Piece {
                reading.unfinished.ns += ns as i64;
                reading.unfinished.is_open = true;
            }
        }
        if let Some(next_start) = &mut self.next_start {
            next_start.readings.insert(address(counters), reading.clone());
        }

        let mut reading = self.start.part_of(counters, reading);
        if self.next_start.is_some() {
            self.flushed.push(counters);
            counters.at_rest.set(if reading.measures.is_empty() { reading.activity } else { 0 });
        }
        for ((kind, earlier_ns), ns) in open_here {
            if kind == FrameKind::Call {
                reading.measures.sums.calls += 1;
                reading.measures.durations.record((earlier_ns + ns).min(self.measured_ns()), 1);
            }
        }
        reading
    }
}

/// Counts each call in pieces that is not over yet, at the mean of their time so far.
fn count_unfinished(threads: &mut [ThreadSnapshot]) {
    let mut by_path: FxHashMap<u32, UnfinishedCalls> = FxHashMap::default();
    for (Counters { path, .. }, reading) in threads.iter().flat_map(|thread| &thread.paths) {
        if (reading.unfinished.calls, reading.unfinished.ns) != (0, 0) {
            let sum = by_path.entry(path.id).or_default();
            sum.calls += reading.unfinished.calls;
            sum.ns += reading.unfinished.ns;
            sum.is_open |= reading.unfinished.is_open;
        }
    }
    let all = threads.iter_mut().flat_map(|thread| &mut thread.paths);
    for (Counters { path, .. }, reading) in
        all.filter(|(_, reading)| reading.unfinished.calls > 0 || reading.unfinished.is_open)
    {
        let UnfinishedCalls { calls, ns, is_open } = by_path.remove(&path.id).unwrap_or_default();
        if let calls @ 1.. = calls.max(is_open.into()) {
            reading.measures.sums.calls += calls as u64;
            reading.measures.durations.record((ns.max(0) / calls) as u64, calls as u64);
        }
    }
}

fn thread_state(
    thread: &ThreadRecord,
    open: &[FrameContents<Counters>],
    now: Moment,
) -> ThreadState {
    let elapsed = |open: &FrameContents<Counters>| now.ns.saturating_sub(open.start);
    let mut open: Vec<_> =
        open.iter().filter(|open| FrameKind::unpack(open.extra).0 != FrameKind::Repeat).collect();
    let call = open.last().and_then(|last| {
        let function = last.node.path.label.function()?;
        Some(OpenCall {
            function: function.into(),
            elapsed_ns: elapsed(last),
            communicator: None,
            peer: None,
            tag: None,
            sequence: None,
        })
    });
    open.truncate(open.len() - usize::from(call.is_some()));
    let regions = open
        .iter()
        .map(|open| OpenRegion { label: open.node.path.label.clone(), elapsed_ns: elapsed(open) });
    ThreadState { number: registry::public_number(thread), regions: regions.collect(), call }
}
