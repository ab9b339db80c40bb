//! One thread's place in the ring of trace events.

use std::{
    cell::Cell,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{
    ring::{Block, BlockName, Ring},
    thread_record::ThreadRecord,
};
use crate::trace::Event;

static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// Whether some thread has found no block.
pub(super) static HAS_LEFT_OUT_THREADS: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_tracing() -> bool {
    IS_TRACING.load(Relaxed)
}

pub(super) fn set_tracing(on: bool) {
    IS_TRACING.store(on, Relaxed);
}

#[derive(Debug, Default)]
pub struct TraceCursor {
    block: Cell<Option<&'static Block>>,
    is_left_out: Cell<bool>,
    /// Where in the block the last poll's `Leave` ends.
    poll_end: Cell<Option<usize>>,
}

impl TraceCursor {
    /// Says whether the block had room. It calls no other code.
    #[inline(always)]
    pub(super) fn try_write(&self, event: Event) -> bool {
        self.block.get().is_some_and(|block| block.append(&event.encode()))
    }

    #[inline(always)]
    pub(super) fn write(&self, record: &ThreadRecord, event: Event) {
        if !self.try_write(event) {
            self.write_to_new_block(record, &event.encode());
        }
    }

    #[cold]
    #[inline(never)]
    fn write_to_new_block(&self, record: &ThreadRecord, words: &[u64]) {
        let Some(ring) = Ring::get().filter(|_| !self.is_left_out.get()) else { return };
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
                self.leave_out();
            }
        }
    }

    pub(super) fn leave_out(&self) {
        self.is_left_out.set(true);
    }

    /// To be called when a poll has just been left.
    pub fn end_poll(&self) {
        self.poll_end.set(self.block.get().map(Block::used));
    }

    /// To be called when a poll has just been entered. It becomes part of the one before, if that was
    /// the same, has just ended, and found nothing. A polling loop would else fill the ring in a second.
    pub fn join_polls(&self) {
        const LONGEST_GAP_NS: u64 = 3_000;
        if let Some((block, end)) = self.block.get().zip(self.poll_end.take())
            && let Some([earlier, _, _, left_ns, this, entered_ns]) = block.last_words()
            && block.used() == end + 2
            && earlier == this
            && entered_ns.wrapping_sub(left_ns) <= LONGEST_GAP_NS
        {
            block.take_back(4);
        }
    }
}
