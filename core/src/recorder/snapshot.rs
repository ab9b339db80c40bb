//! Reads all threads' counters while they run. No writer ever waits for this.
//!
//! Counters only grow, so a reset or a flush stores a reading, and later ones subtract it.
//!
//! A snapshot never counts a call twice, but its count and its sum may differ by the calls that
//! were made while it read.

use std::{
    ptr,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use litemap::LiteMap;
use rustc_hash::FxHashMap;

use super::{
    counters::Counters,
    frame::{FrameKind, elapsed_ns},
    meter,
    note::CallNote,
    own_windows::{OwnWindows, WindowId},
    pauses::{self, Moment},
    publish::FrameContents,
    reading::{CounterReading, Extremes, UnfinishedCalls},
    samples::{self, SampleRow},
    series::{self, Series},
    thread_record::ThreadRecord,
    threads,
    usage::UsageReading,
};
use crate::{
    clock::Clock,
    function::MpiFunction,
    process::Task,
    profile::{Flow, Measures, OpenCall, OpenRegion, Rank, ThreadState},
};

/// The stretch of time that a snapshot covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// Since the start or the last reset.
    Whole,
    /// The same, and the next `SinceFlush` starts here.
    WholeFlush,
    /// Since the last flush; the next starts here.
    SinceFlush,
    /// Since the last flush with this ID. The next with it, and the next `SinceFlush`, start here.
    Own(WindowId),
}

/// One process's recording. Calls that are still open count up to its moment.
#[derive(Debug)]
pub struct Snapshot {
    pub wall_ns: u64,
    pub measured_ns: u64,
    /// Ascending by number.
    pub threads: Vec<ThreadSnapshot>,
    /// Only a window from the start or the last reset has these three.
    pub(super) samples: Vec<SampleRow>,
    pub(super) usage: Option<UsageReading>,
    pub(super) series: Option<Series>,
}

#[derive(Debug)]
pub struct ThreadSnapshot {
    pub state: ThreadState,
    /// What the thread has noted about its innermost open call.
    pub note: Option<CallNote>,
    pub(super) paths: Vec<(&'static Counters, CounterReading)>,
    pub(super) peers: Vec<(Rank, PeerTraffic)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PeerTraffic {
    pub sent: Flow,
    pub received: Flow,
    pub blocks: Flow,
}

/// Counters are never freed, so an address names one for good.
fn address<T>(counters: &'static T) -> usize {
    ptr::from_ref(counters).addr()
}

/// Where a window starts.
#[derive(Clone, Debug, Default)]
struct WindowStart {
    clock_ns: u64,
    recorded_ns: u64,
    readings: FxHashMap<usize, CounterReading>,
    traffic: FxHashMap<usize, PeerTraffic>,
}

impl WindowStart {
    /// Keeps the earlier readings of the counters that a flush has skipped.
    fn after(mut self, earlier: Option<Self>) -> Self {
        if let Some(mut earlier) = earlier {
            earlier.readings.extend(self.readings);
            self.readings = earlier.readings;
        }
        self
    }
}

#[derive(Debug, Default)]
struct WindowLedger {
    whole: WindowStart,
    last_flush: Option<WindowStart>,
    /// Of the calls between the two marks.
    flushed_extremes: FxHashMap<usize, Extremes>,
    own: OwnWindows<WindowStart>,
    /// Calls that ended before the run started.
    startup: FxHashMap<usize, Measures>,
    /// On the clock.
    last_reset_ns: u64,
}

static LEDGER: LazyLock<Mutex<WindowLedger>> = LazyLock::new(Mutex::default);

fn ledger() -> MutexGuard<'static, WindowLedger> {
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the wall time, with the caller as the main thread. Calls so far are kept as start-up.
/// `of_mpi` are the threads that MPI has started.
pub fn start_run(of_mpi: Vec<Task>) {
    let main = threads::make_this_thread_main();
    let mut ledger = ledger();
    for counters in threads::all().flat_map(|thread| thread.counters.iter()) {
        let mut measures =
            ledger.since(&ledger.whole, counters, counters.read(), Window::Whole).measures;
        measures.sums.startup_ns = measures.sums.total_ns;
        if !measures.is_empty() {
            ledger.startup.entry(address(counters)).or_default().merge(&measures);
        }
    }
    if let Some(main) = main {
        meter::start(main, of_mpi);
    }
    for thread in threads::all() {
        let innermost = thread.root.higher().map_while(|level| level.frame.read()).last();
        thread.path_at_start.set(innermost.map_or(0, |call| call.node.path.id.into()));
    }
    ledger.whole.clock_ns = ledger.restart();
    ledger.restart_series();
}

/// Forgets all calls so far. Those that are open count from here.
pub fn reset() {
    let mut ledger = ledger();
    ledger.startup.clear();
    meter::restart();
    ledger.restart();
    ledger.restart_series();
}

pub fn snapshot(window: Window) -> Snapshot {
    ledger().snapshot(window)
}

/// The start of the run and the last reset, both on the clock, and whether a pause has come since that.
pub(super) fn counted_stretch() -> (u64, u64, bool) {
    let (ledger, clock_ns) = (ledger(), Clock::get().now_ns());
    let recorded_ns = pauses::at(clock_ns).ns.saturating_sub(ledger.whole.recorded_ns);
    (
        ledger.whole.clock_ns,
        ledger.last_reset_ns,
        recorded_ns < clock_ns.saturating_sub(ledger.last_reset_ns),
    )
}

/// Frees what is kept for it.
pub fn close_window(id: WindowId) {
    ledger().own.remove(id);
}

/// About how much memory a snapshot takes while it is made.
pub fn snapshot_bytes(window: Window) -> usize {
    const READING_BYTES: usize = 256;
    let counters = threads::all().map(|thread| thread.counter_count.get() as usize).sum::<usize>();
    counters
        * READING_BYTES
        * match window {
            Window::Whole => 1,
            Window::Own(_) => 4,
            _ => 3,
        }
}

/// A number that changes whenever a call ends, other than a poll.
pub fn progress() -> u64 {
    let all = threads::all().flat_map(|thread| thread.counters.iter());
    let working =
        all.filter(|counters| !counters.path.label.function().is_some_and(MpiFunction::is_polling));
    working.fold(0, |sum, counters| sum.wrapping_add(counters.total_ns.get()))
}

impl WindowLedger {
    /// Moves the start of the whole window to now, and returns the clock's reading.
    fn restart(&mut self) -> u64 {
        let clock_ns = Clock::get().now_ns();
        self.whole.recorded_ns = pauses::at(clock_ns).ns;
        pauses::set_floor(self.whole.recorded_ns);
        (self.last_reset_ns, self.last_flush) = (clock_ns, None);
        self.flushed_extremes.clear();
        samples::forget();
        self.own = OwnWindows::default();
        for thread in threads::all() {
            thread.take_times();
            for counters in thread.counters.iter() {
                counters.take_extremes();
                counters.sizes.forget_shortest();
                self.whole.readings.insert(address(counters), counters.read());
            }
            self.whole
                .traffic
                .extend(read_traffic(thread).map(|(address, _, traffic)| (address, traffic)));
        }
        clock_ns
    }

    fn restart_series(&self) {
        threads::main_record().inspect(|main| series::start(main, self.whole.clock_ns));
    }

    fn since(
        &self,
        mark: &WindowStart,
        counters: &'static Counters,
        reading: CounterReading,
        window: Window,
    ) -> CounterReading {
        let flushed = match window {
            Window::SinceFlush => None,
            Window::Own(id) => {
                Some(self.own.get(id).map_or(&self.flushed_extremes, |own| &own.passed))
            }
            _ => Some(&self.flushed_extremes),
        };
        let flushed = flushed.and_then(|flushed| flushed.get(&address(counters)));
        let extremes = counters.extremes().and(flushed.copied().unwrap_or(Extremes::NONE));
        reading.since(
            mark.readings.get(&address(counters)).unwrap_or(&CounterReading::default()),
            extremes,
        )
    }

    fn snapshot(&mut self, window: Window) -> Snapshot {
        let clock_ns = Clock::get().now_ns();
        let now = pauses::at(clock_ns);
        let last_flush = self.last_flush.as_ref().filter(|_| window == Window::SinceFlush);
        let own = if let Window::Own(id) = window { self.own.get(id) } else { None };
        let last_flush = last_flush.or(own.map(|own| &own.start));
        let mark = last_flush.unwrap_or(&self.whole);
        let measured_ns = now.ns.saturating_sub(mark.recorded_ns);
        let mut next_mark = (window != Window::Whole).then(|| WindowStart {
            clock_ns,
            recorded_ns: now.ns,
            ..WindowStart::default()
        });
        // A flush at each step must not cost more with every path that earlier steps have left.
        let wanted = &|counters: &'static Counters| {
            last_flush.is_none()
                || !counters.is_at_rest()
                || own.is_some_and(|own| own.passed.contains_key(&address(counters)))
        };
        // First, so that neither the time nor the memory of this snapshot is in it.
        let usage = last_flush.is_none().then(|| read_usage(now)).flatten();
        let series = last_flush.is_none().then(|| series::read(clock_ns)).flatten();
        let mut flushed = Vec::new();

        let mut threads = Vec::new();
        for thread in threads::all() {
            let (readings, open) = thread.read(wanted);
            // Collected in place, as both kinds of entry have the same size.
            let paths = readings.into_iter().map(|(counters, mut reading)| {
                let open_here = || {
                    let here = open.iter().filter(|open| ptr::eq(open.node, counters));
                    here.filter_map(|open| {
                        Some((FrameKind::unpack(open.extra), elapsed_ns(open, now)?))
                    })
                };
                for ((kind, _), ns) in open_here() {
                    reading.measures.sums.total_ns += ns;
                    if kind == FrameKind::Piece {
                        reading.unfinished.ns += ns as i64;
                        reading.unfinished.is_open = true;
                    }
                }
                if let Some(next_mark) = &mut next_mark {
                    next_mark.readings.insert(address(counters), reading.clone());
                }

                let mut reading = self.since(mark, counters, reading, window);
                if next_mark.is_some() {
                    flushed.push(counters);
                    let is_at_rest = window != Window::WholeFlush && reading.measures.is_empty();
                    counters.at_rest.set(if is_at_rest { reading.activity } else { 0 });
                }
                let measures = &mut reading.measures;
                for ((_, earlier_ns), ns) in
                    open_here().filter(|((kind, _), _)| *kind == FrameKind::Call)
                {
                    measures.sums.calls += 1;
                    measures.durations.record((earlier_ns + ns).min(measured_ns), 1);
                }
                if threads::is_main(thread) {
                    measures.sums.main_ns = measures.sums.total_ns;
                }
                if let Some(startup) =
                    self.startup.get(&address(counters)).filter(|_| last_flush.is_none())
                {
                    measures.merge(startup);
                }
                (counters, reading)
            });
            let paths = paths.collect();

            let peers = read_traffic(thread).map(|(address, peer, traffic)| {
                if let Some(next_mark) = &mut next_mark {
                    next_mark.traffic.insert(address, traffic);
                }
                let before = mark.traffic.get(&address).copied().unwrap_or_default();
                (
                    peer,
                    PeerTraffic {
                        sent: traffic.sent.since(before.sent),
                        received: traffic.received.since(before.received),
                        blocks: traffic.blocks.since(before.blocks),
                    },
                )
            });
            threads.push(ThreadSnapshot {
                peers: peers.collect(),
                note: open.last().and_then(|call| thread.note.of(call.token)),
                paths,
                state: thread_state(thread, &open, now),
            });
        }
        // They came newest first, and the main thread's number is 0 whenever it started.
        threads.reverse();
        if let Some(main) = threads.iter().position(|thread| thread.state.number == 0) {
            threads[..=main].rotate_right(1);
        }
        count_unfinished(&mut threads);

        let samples = if last_flush.is_none() { samples::read() } else { Vec::new() };
        let snapshot = Snapshot {
            wall_ns: clock_ns.saturating_sub(mark.clock_ns),
            measured_ns,
            threads,
            samples,
            usage,
            series,
        };
        if let Some(next_mark) = next_mark {
            self.start_next_windows(window, next_mark, &flushed);
        }
        snapshot
    }

    fn start_next_windows(
        &mut self,
        window: Window,
        mark: WindowStart,
        read: &[&'static Counters],
    ) {
        for &counters in read {
            let (has_changed, extremes) = (!counters.is_at_rest(), counters.take_extremes());
            let flushed = self.flushed_extremes.entry(address(counters)).or_insert(Extremes::NONE);
            *flushed = flushed.and(extremes);
            if has_changed {
                self.own.note_passed(address(counters), extremes);
            }
        }
        if let Window::Own(id) = window {
            let start = mark.clone().after(self.own.remove(id));
            self.own.insert(id, start);
        }
        self.last_flush = Some(mark.after(self.last_flush.take()));
    }
}

fn read_usage(now: Moment) -> Option<UsageReading> {
    let mut recorded = LiteMap::new();
    for thread in threads::all().filter(|thread| thread.owner.get() != 0) {
        recorded.insert(thread.task(), thread.times(now));
    }
    meter::read(&recorded)
}

fn read_traffic(thread: &ThreadRecord) -> impl Iterator<Item = (usize, Rank, PeerTraffic)> + use<> {
    thread.peers.iter().map(|peer| {
        (
            address(peer),
            peer.peer,
            PeerTraffic {
                sent: peer.sent.get(),
                received: peer.received.get(),
                blocks: peer.blocks.get(),
            },
        )
    })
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
    ThreadState { number: threads::public_number(thread), regions: regions.collect(), call }
}
