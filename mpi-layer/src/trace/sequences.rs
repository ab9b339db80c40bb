//! Numbers the messages of each channel, so that ranks whose rings cover different stretches still match.

use std::{
    hash::BuildHasher,
    sync::{
        OnceLock,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
};

use mpiscope_core::measure::trace::Channel;
use rustc_hash::FxBuildHasher;

#[derive(Clone, Copy, Hash)]
pub(super) enum Direction {
    Sent,
    Received,
}

/// A channel is known by its hash, which is never 0.
#[derive(Default)]
struct Count {
    hash: AtomicU64,
    messages: AtomicU32,
}

const CHANNELS: usize = 1 << 17;
const MOST_PROBES: usize = 32;

static COUNTS: OnceLock<Vec<Count>> = OnceLock::new();

/// Says whether there was memory for it.
pub(super) fn prepare() -> bool {
    let mut counts = Vec::new();
    if COUNTS.get().is_none() && counts.try_reserve_exact(CHANNELS).is_ok() {
        counts.resize_with(CHANNELS, Count::default);
        _ = COUNTS.set(counts);
    }
    COUNTS.get().is_some()
}

/// `None` if the table is too full.
fn count_of(channel: Channel, direction: Direction) -> Option<&'static AtomicU32> {
    let (counts, hash) = (COUNTS.get()?, FxBuildHasher.hash_one((channel, direction)) | 1 << 63);
    let is_ours = |count: &&Count| match count.hash.load(Relaxed) {
        0 => count
            .hash
            .compare_exchange(0, hash, Relaxed, Relaxed)
            .map_or_else(|theirs| theirs == hash, |_| true),
        theirs => theirs == hash,
    };
    let mut places =
        (0..MOST_PROBES).map(|probe| &counts[(hash as usize).wrapping_add(probe) % CHANNELS]);
    places.find(is_ours).map(|count| &count.messages)
}

/// Counts a message, and gives its number, or 0 if the channel has no count.
pub(super) fn take(channel: Channel, direction: Direction) -> u32 {
    count_of(channel, direction).map_or(0, |count| count.fetch_add(1, Relaxed).wrapping_add(1))
}

/// The number that the next receive will get.
pub(super) fn peek(channel: Channel) -> u32 {
    count_of(channel, Direction::Received).map_or(0, |count| count.load(Relaxed).wrapping_add(1))
}
