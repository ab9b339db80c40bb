//! Starts and stops the trace, and reads it for its file.

use std::{
    io::{self, Write},
    sync::atomic::Ordering::Relaxed,
};

use super::{
    paths,
    ring::Ring,
    snapshot,
    thread_record::ThreadRecord,
    threads,
    trace_cursor::{HAS_LEFT_OUT_THREADS, set_tracing},
};
use crate::{
    profile::TraceCover,
    trace::{BLOCK_WORDS, BlockHeader, Event, TracePath, TraceThread},
};

/// Says whether there was memory for a ring. What comes before the run's start is not saved.
pub fn start_trace(ring_bytes: u64) -> bool {
    let has_ring = Ring::make(ring_bytes).is_some();
    set_tracing(has_ring);
    has_ring
}

pub fn stop_trace() {
    set_tracing(false);
}

/// Times are on the clock.
#[derive(Debug)]
pub struct TraceReading {
    ring: &'static Ring,
    pub start_ns: u64,
    pub counted_from_ns: u64,
    pub has_pauses: bool,
    /// Whether there were more threads than the ring has blocks.
    pub has_left_out_threads: bool,
}

/// `None` if there has been no trace. Threads may go on writing.
pub fn read_trace() -> Option<TraceReading> {
    let (ring, (start_ns, counted_from_ns, has_pauses)) =
        (Ring::get()?, snapshot::counted_stretch());
    let has_left_out_threads = HAS_LEFT_OUT_THREADS.load(Relaxed);
    Some(TraceReading { ring, start_ns, counted_from_ns, has_pauses, has_left_out_threads })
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
            first_path: thread.path_at_start.get() as u32,
        };
        let workers = threads::all()
            .filter(|thread| !threads::is_main(thread) && thread.trace_blocks.get() > 0);
        let mut all: Vec<TraceThread> = workers.chain(threads::main_record()).map(saved).collect();
        all.reverse();
        all
    }

    pub fn cover(&self, end_ns: u64) -> TraceCover {
        let main = threads::main_record().map(|main| main.number);
        let of_main = self
            .ring
            .newest_first()
            .filter_map(|block| Some((block.name()?, block)))
            .filter(|(name, _)| Some(name.thread) == main);
        let oldest = of_main.min_by_key(|(name, _)| name.index).filter(|(name, _)| name.index > 0);
        let from_ns = oldest.and_then(|(_, block)| {
            events(block.copy(&mut [0; BLOCK_WORDS])?.1).find_map(|(event, _)| event.ns())
        });
        TraceCover {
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
