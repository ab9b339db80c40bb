//! A rank's ring buffer of trace events. Each thread fills a block of its own, and then takes the oldest that
//! no thread holds. So threads need no lock, and the newest events are kept whichever threads have them.

use std::sync::{
    OnceLock,
    atomic::{
        AtomicBool, AtomicU32, AtomicU64, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::file::BLOCK_WORDS;

/// Over 200 threads can each hold a block of the least.
pub const LEAST_RING_BYTES: u64 = 1_000_000;
pub const MOST_RING_BYTES: u64 = 16 << 30;

#[derive(Debug)]
pub(super) struct Block {
    used: AtomicUsize,
    /// One more than its index among its thread's blocks, or 0 while it is nobody's.
    stamp: AtomicU64,
    thread: AtomicU32,
    is_held: AtomicBool,
    words: [AtomicU64; BLOCK_WORDS],
}

/// Whose a block is, and which of that thread's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockName {
    pub thread: u32,
    pub index: u64,
}

#[derive(Debug)]
pub(super) struct Ring {
    blocks: Vec<Block>,
    /// How many blocks have been taken or passed over.
    turns: AtomicUsize,
}

static RING: OnceLock<Ring> = OnceLock::new();

/// All of it is resident. It is 0 without a trace.
pub fn ring_bytes() -> u64 {
    Ring::get().map_or(0, Ring::bytes)
}

impl Ring {
    /// A process has one, of the size first asked for. All its pages are touched here, so that none
    /// faults in a region. `None` if there is no memory for it.
    pub fn make(bytes: u64) -> Option<&'static Self> {
        if RING.get().is_none() {
            let (count, mut blocks) =
                (usize::try_from(bytes).ok()? / size_of::<Block>(), Vec::new());
            blocks.try_reserve_exact(count).ok()?;
            blocks.resize_with(count, Block::empty);
            _ = RING.set(Self { blocks, turns: AtomicUsize::new(0) });
        }
        RING.get()
    }

    pub fn get() -> Option<&'static Self> {
        RING.get()
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.blocks[..]) as u64
    }

    /// The size that would have held all events so far.
    pub fn needed_bytes(&self) -> u64 {
        self.turns.load(Relaxed) as u64 * size_of::<Block>() as u64
    }

    /// `None` if threads hold them all.
    pub fn take(&self, name: BlockName) -> Option<&Block> {
        let next = |_| &self.blocks[self.turns.fetch_add(1, Relaxed) % self.blocks.len()];
        let block =
            (0..self.blocks.len()).map(next).find(|block| !block.is_held.swap(true, Acquire))?;
        block.stamp.store(0, Release);
        block.used.store(0, Release);
        block.thread.store(name.thread, Release);
        block.stamp.store(name.index + 1, Release);
        Some(block)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &Block> {
        let (newer, older) = self.blocks.split_at(self.turns.load(Relaxed) % self.blocks.len());
        newer.iter().rev().chain(older.iter().rev())
    }
}

impl Block {
    fn empty() -> Self {
        Self {
            used: AtomicUsize::new(0),
            stamp: AtomicU64::new(0),
            thread: AtomicU32::new(0),
            is_held: AtomicBool::new(false),
            words: [const { AtomicU64::new(0) }; BLOCK_WORDS],
        }
    }

    /// Only the thread that holds the block may change it. Says whether there was room.
    #[inline(always)]
    pub fn append(&self, words: &[u64]) -> bool {
        let used = self.used();
        let Some(places) = self.words.get(used..used + words.len()) else { return false };
        places.iter().zip(words).for_each(|(place, &word)| place.store(word, Release));
        self.used.store(used + words.len(), Release);
        true
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// `None` if it has fewer.
    pub fn last_words<const N: usize>(&self) -> Option<[u64; N]> {
        Some(self.words[..self.used()].last_chunk()?.each_ref().map(|word| word.load(Relaxed)))
    }

    pub fn take_back(&self, words: usize) {
        self.used.store(self.used() - words, Release);
    }

    pub fn release(&self) {
        self.is_held.store(false, Release);
    }

    pub fn name(&self) -> Option<BlockName> {
        let index = self.stamp.load(Acquire).checked_sub(1)?;
        Some(BlockName { thread: self.thread.load(Acquire), index })
    }

    /// For any thread. `None` if it is nobody's, or was taken anew meanwhile.
    pub fn copy<'a>(&self, into: &'a mut [u64; BLOCK_WORDS]) -> Option<(BlockName, &'a [u64])> {
        let (name, used) = (self.name()?, self.used.load(Acquire));
        into.iter_mut()
            .zip(&self.words[..used])
            .for_each(|(copy, word)| *copy = word.load(Acquire));
        (self.name() == Some(name)).then_some((name, &into[..used]))
    }
}
