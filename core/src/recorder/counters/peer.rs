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

/// A reading of [`PeerCounters`]: what was sent, what was received, and the blocks.
pub(crate) type PeerTraffic = [Flow; 3];

impl PeerCounters {
    pub fn read(&self) -> PeerTraffic {
        let flows = [&self.sent, &self.received, &self.blocks];
        flows.map(|flow| Flow { count: flow.count.get(), bytes: flow.bytes.get() })
    }
}
