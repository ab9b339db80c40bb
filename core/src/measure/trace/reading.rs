//! Starts and stops the trace, and reads it for its file.

use std::{
    io::{self, Write},
    sync::{Mutex, MutexGuard, atomic::Ordering::Relaxed},
};

use super::{
    cursor::{HAS_LEFT_OUT_THREADS, Trace},
    event::Event,
    extent::TraceExtent,
    file::{BLOCK_WORDS, BlockHeader, TracePath, TraceThread},
    ring::Ring,
};
use crate::{
    clock::Clock,
    lock::locked,
    measure::measurement::{Measurement, Restart},
    recorder::{
        paths, pauses,
        thread::{ThreadRecord, registry},
    },
    section::{Section, section_of_parts},
};

/// Where the run and its profile begin. Times are on the clock.
#[derive(Clone, Debug)]
struct Origin {
    start_ns: u64,
    last_reset_ns: u64,
    /// By the number of a record, the ID of the path that it was in at the start.
    first_paths: Vec<u32>,
}

fn origin() -> MutexGuard<'static, Origin> {
    static ORIGIN: Mutex<Origin> =
        Mutex::new(Origin { start_ns: 0, last_reset_ns: 0, first_paths: Vec::new() });
    locked(&ORIGIN)
}

impl Measurement for Trace {
    type Reading = ();
    type Options = ();

    const SECTION: Option<Section> = section_of_parts!(b"TRAC", Run: Option<TraceExtent>);

    fn restart(Restart { run_start_ns, clock_ns, .. }: Restart) {
        let mut origin = origin();
        if origin.start_ns != run_start_ns {
            origin.first_paths = registry::all().map(|thread| thread.path().id).collect();
            origin.first_paths.reverse();
        }
        (origin.start_ns, origin.last_reset_ns) = (run_start_ns, clock_ns);
    }
}

/// Times are on the clock.
#[derive(Debug)]
pub struct TraceReading {
    ring: &'static Ring,
    first_paths: Vec<u32>,
    pub start_ns: u64,
    pub counted_from_ns: u64,
    pub has_pauses: bool,
    /// Whether there were more threads than the ring has blocks.
    pub has_left_out_threads: bool,
}

/// `None` if there has been no trace. Threads may go on writing.
pub fn read_trace() -> Option<TraceReading> {
    let (ring, origin, clock_ns) = (Ring::get()?, origin().clone(), Clock::get().now_ns());
    let recorded_ns = pauses::at(clock_ns).ns.saturating_sub(pauses::floor());
    Some(TraceReading {
        ring,
        first_paths: origin.first_paths,
        start_ns: origin.start_ns,
        counted_from_ns: origin.last_reset_ns,
        has_pauses: recorded_ns < clock_ns.saturating_sub(origin.last_reset_ns),
        has_left_out_threads: HAS_LEFT_OUT_THREADS.load(Relaxed),
    })
}

fn events(mut words: &[u64]) -> impl Iterator<Item = (Event, &[u64])> {
    std::iter::from_fn(move || {
        let from_here = words;
        let (event, rest) = Event::decode(words)?;
        words = rest;
        Some((event, from_here))
    })
}

impl TraceReading {
    pub fn paths(&self) -> Vec<TracePath> {
        let saved = |path: &paths::CallPath| TracePath {
            parent: path.parent.map_or(0, |parent| parent.id),
            label: path.label.clone(),
        };
        paths::all().into_iter().map(saved).collect()
    }

    pub fn threads(&self) -> Vec<TraceThread> {
        let saved = |thread: &ThreadRecord| TraceThread {
            number: thread.number,
            name: (thread.owner.get() != 0)
                .then(|| thread.task().name())
                .flatten()
                .unwrap_or_default(),
            blocks: thread.trace_blocks.get(),
            first_path: self.first_paths.get(thread.number as usize).copied().unwrap_or(0),
        };
        let workers = registry::all()
            .filter(|thread| !registry::is_main(thread) && thread.trace_blocks.get() > 0);
        let mut all: Vec<TraceThread> = workers.chain(registry::main()).map(saved).collect();
        all.reverse();
        all
    }

    pub fn extent(&self, end_ns: u64) -> TraceExtent {
        let main = registry::main().map(|main| main.number);
        let of_main = self
            .ring
            .newest_first()
            .filter_map(|block| Some((block.name()?, block)))
            .filter(|(name, _)| Some(name.thread) == main);
        let oldest = of_main.min_by_key(|(name, _)| name.index).filter(|(name, _)| name.index > 0);
        let from_ns = oldest.and_then(|(_, block)| {
            events(block.copy(&mut [0; BLOCK_WORDS])?.1).find_map(|(event, _)| event.ns())
        });
        TraceExtent {
            ranks: 1,
            from_ns: from_ns.unwrap_or(0).saturating_sub(self.start_ns),
            to_ns: end_ns.saturating_sub(self.start_ns),
            ring_bytes: self.ring.bytes(),
            needed_bytes: self.ring.needed_bytes(),
        }
    }

    pub fn write_blocks(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut copy = [0; BLOCK_WORDS];
        for block in self.ring.newest_first() {
            let Some((name, mut words)) = block.copy(&mut copy) else { continue };
            if events(words).find_map(|(event, _)| event.ns()) < Some(self.start_ns) {
                let first_in_run =
                    events(words).find(|(event, _)| event.ns() >= Some(self.start_ns));
                let has_times = events(words).any(|(event, _)| event.ns().is_some());
                words = first_in_run.map_or(if has_times { &[] } else { words }, |(_, rest)| rest);
            }
            BlockHeader::write(name.thread, name.index, words, out)?;
        }
        Ok(())
    }
}
