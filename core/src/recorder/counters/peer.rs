//! What one thread counts for one other rank.

use crate::{
    profile::{Flow, Rank},
    recorder::shared::Counter,
};

#[derive(Debug, Default)]
pub(crate) struct FlowCounter {
    count: Counter,
    bytes: Counter,
}

impl FlowCounter {
    #[inline]
    pub fn add(&self, bytes: u64) {
        self.count.add(1);
        self.bytes.add(bytes);
    }

    fn get(&self) -> Flow {
        Flow { count: self.count.get(), bytes: self.bytes.get() }
    }
}

/// One thread's traffic with one other rank.
#[derive(Debug, Default)]
pub(crate) struct PeerCounters {
    pub peer: Rank,
    pub sent: FlowCounter,
    pub received: FlowCounter,
    /// Those of collectives that came from it.
    pub blocks: FlowCounter,
}

/// A reading of [`PeerCounters`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PeerTraffic {
    pub sent: Flow,
    pub received: Flow,
    pub blocks: Flow,
}

impl PeerCounters {
    pub fn read(&self) -> PeerTraffic {
        PeerTraffic {
            sent: self.sent.get(),
            received: self.received.get(),
            blocks: self.blocks.get(),
        }
    }
}

impl PeerTraffic {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            sent: self.sent.since(earlier.sent),
            received: self.received.since(earlier.received),
            blocks: self.blocks.since(earlier.blocks),
        }
    }
}
