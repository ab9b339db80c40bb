//! Numbers the messages of each channel, which is a communicator, a peer and a tag.
//!
//! The ranks' ring buffers keep different stretches of the run, so sends and receives can't be paired
//! by their order in the trace. But MPI delivers a channel's messages in order, so both ends arrive at
//! the same number for each. The counts are in a lock-free hash table of fixed size.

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
pub enum ChannelEnd {
    Sent,
    Received,
}

/// A channel is known by its hash, which is never 0.
#[derive(Default)]
struct ChannelCount {
    hash: AtomicU64,
    messages: AtomicU32,
}

const CHANNELS: usize = 1 << 17;
const MOST_PROBES: usize = 32;

static COUNTS: OnceLock<Vec<ChannelCount>> = OnceLock::new();

/// Says whether there was memory for it.
pub(super) fn prepare() -> bool {
    let mut counts = Vec::new();
    if COUNTS.get().is_none() && counts.try_reserve_exact(CHANNELS).is_ok() {
        counts.resize_with(CHANNELS, ChannelCount::default);
        _ = COUNTS.set(counts);
    }
    COUNTS.get().is_some()
}

/// `None` if the table is too full.
fn count_of(channel: Channel, end: ChannelEnd) -> Option<&'static AtomicU32> {
    let (counts, hash) = (COUNTS.get()?, FxBuildHasher.hash_one((channel, end)) | 1 << 63);
    let is_ours = |count: &&ChannelCount| match count.hash.load(Relaxed) {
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
pub fn take(channel: Channel, end: ChannelEnd) -> u32 {
    count_of(channel, end).map_or(0, |count| count.fetch_add(1, Relaxed).wrapping_add(1))
}

/// The number that the next receive will get.
pub fn peek(channel: Channel) -> u32 {
    count_of(channel, ChannelEnd::Received).map_or(0, |count| count.load(Relaxed).wrapping_add(1))
}
