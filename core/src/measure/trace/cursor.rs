//! One thread's place in the ring buffer, where it writes its events.

use std::{
    cell::Cell,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{
    event::{Event, PathNumber, SiteNumber},
    ring::{Block, BlockName, Ring},
};
use crate::{
    clock::Clock,
    function::MpiFunction,
    measure::{measurement::SITE, polls::CHORE_NS},
    recorder::{CallTree, Counters, Hooks, thread::ThreadRecord},
};

static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// Whether some thread has found no block.
pub(super) static HAS_LEFT_OUT_THREADS: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_tracing() -> bool {
    IS_TRACING.load(Relaxed)
}

/// Says whether there was memory for a ring. What comes before the run's start is not saved.
pub fn start_trace(ring_bytes: u64) -> bool {
    let has_ring = Ring::make(ring_bytes).is_some();
    IS_TRACING.store(has_ring, Relaxed);
    has_ring
}

pub fn stop_trace() {
    IS_TRACING.store(false, Relaxed);
}

#[derive(Debug, Default)]
pub struct Trace {
    block: Cell<Option<&'static Block>>,
    is_left_out: Cell<bool>,
    /// Where in the block the last poll's `Leave` ends.
    poll_end: Cell<Option<usize>>,
    /// The clock and the thread's CPU clock, as last read at a poll.
    readings: Cell<Option<(u64, u64)>>,
}

impl Hooks for Trace {
    #[inline(always)]
    fn entered(&self, tree: &CallTree, counters: &Counters, clock_ns: u64) {
        if is_tracing() {
            self.write_enter(tree, counters, clock_ns);
        }
    }

    #[inline(always)]
    fn try_entered(&self, counters: &Counters, clock_ns: u64) -> bool {
        !is_tracing() || self.try_append(entering(counters, clock_ns))
    }

    #[inline(always)]
    fn left(&self, tree: &CallTree, clock_ns: u64) {
        if is_tracing() {
            self.write_leave(tree, clock_ns);
        }
    }

    fn ran_untimed(&self, tree: &CallTree, counters: &Counters, clock_ns: Range<u64>) {
        if is_tracing() {
            self.write_enter(tree, counters, clock_ns.start);
            self.join_polls(tree);
            self.write_leave(tree, clock_ns.end);
            self.end_poll();
        }
    }
}

#[inline]
fn entering(counters: &Counters, ns: u64) -> Event {
    let site = SiteNumber(counters.attributes.get(SITE).map_or(0, |index| index as u16 + 1));
    Event::Enter { path: PathNumber(counters.path.id), site, ns }
}

impl Trace {
    /// For an event that tells what the call that has just ended did.
    #[inline(never)]
    pub fn write(&self, tree: &CallTree, event: Event) {
        self.append(tree, event);
    }

    /// Begins a call that has no frame, and so is only in the trace. [`Self::end_untimed`] ends it.
    pub fn begin_untimed(&self, tree: &CallTree, function: MpiFunction) {
        self.write(
            tree,
            Event::EnterUntimed { function: function.id(), ns: Clock::get().now_ns() },
        );
    }

    pub fn end_untimed(&self, tree: &CallTree) {
        self.write_leave(tree, Clock::get().now_ns());
    }

    #[inline(never)]
    fn write_enter(&self, tree: &CallTree, counters: &Counters, ns: u64) {
        self.append(tree, entering(counters, ns));
    }

    #[inline(never)]
    fn write_leave(&self, tree: &CallTree, ns: u64) {
        self.append(tree, Event::Leave { to: PathNumber(tree.path().id), ns });
    }

    /// Says whether the block had room. It calls no other code.
    #[inline(always)]
    fn try_append(&self, event: Event) -> bool {
        self.block.get().is_some_and(|block| block.append(&event.encode()))
    }

    #[inline(always)]
    fn append(&self, tree: &CallTree, event: Event) {
        if !self.try_append(event) {
            self.append_to_new_block(tree.record, &event.encode());
        }
    }

    #[cold]
    #[inline(never)]
    fn append_to_new_block(&self, record: &ThreadRecord, words: &[u64]) {
        let is_wanted = !self.is_left_out.get() && record.number != ThreadRecord::UNLISTED;
        let Some(ring) = Ring::get().filter(|_| is_wanted) else { return };
        self.block.get().inspect(|full| full.release());
        self.poll_end.set(None);
        self.block
            .set(ring.take(BlockName { thread: record.number, index: record.trace_blocks.get() }));
        match self.block.get() {
            Some(block) => {
                record.trace_blocks.add(1);
                block.append(words);
            }
            None => {
                HAS_LEFT_OUT_THREADS.store(true, Relaxed);
                self.is_left_out.set(true);
            }
        }
    }

    /// To be called when a poll has just been left.
    pub fn end_poll(&self) {
        self.poll_end.set(self.block.get().map(Block::used));
    }

    /// To be called when a poll has just been entered. It becomes part of the one before, if that was
    /// the same, has just ended, and found nothing. A polling loop would else fill the ring in a second.
    pub fn join_polls(&self, tree: &CallTree) {
        /// Reading the CPU clock takes a system call.
        const READING_EVERY_NS: u64 = 200_000;
        let Some((block, [this, entered_ns])) =
            self.block.get().and_then(|block| Some((block, block.last_words()?)))
        else {
            return;
        };
        let follows_poll = self.poll_end.take().is_some_and(|end| block.used() == end + 2);
        match block.last_words().filter(|_| follows_poll) {
            Some([_, _, _, left_ns, _, _]) if entered_ns.saturating_sub(left_ns) > CHORE_NS => {
                let off_core_ns = self.read_time_off_core(tree);
                if off_core_ns > (entered_ns - left_ns) / 2 {
                    self.append(tree, Event::Rested);
                }
            }
            Some([earlier, ..]) if earlier == this => block.take_back(4),
            _ => {}
        }
        if self.readings.get().is_none_or(|(read_ns, _)| entered_ns > read_ns + READING_EVERY_NS) {
            self.read_time_off_core(tree);
        }
    }

    /// How long the thread has slept or lacked a core since the last reading.
    #[cold]
    fn read_time_off_core(&self, tree: &CallTree) -> u64 {
        let now = tree.record.task().cpu_ns().map(|cpu_ns| (Clock::get().now_ns(), cpu_ns));
        let Some((then, now)) = self.readings.replace(now).zip(now) else { return 0 };
        now.0.saturating_sub(then.0).saturating_sub(now.1.saturating_sub(then.1))
    }
}
