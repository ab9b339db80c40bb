//! What a message costs when both sides are ready.

use serde::{Deserialize, Serialize};

/// A message takes a latency, and a time for each byte.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    latency_ns: f64,
    ns_per_byte: f64,
}

impl Network {
    /// Assumed where nothing was measured: shared memory, or a fast interconnect.
    pub(super) const TYPICAL: Self = Self { latency_ns: 1e3, ns_per_byte: 0.1 };

    /// TCP over a busy gigabit link. Whatever is slower than this was waiting for something.
    pub(super) const SLOWEST: Self = Self { latency_ns: 100e3, ns_per_byte: 20.0 };

    /// From the one-way time of an empty message and, if one was sent, a large one's size and time.
    pub fn measured(empty_ns: u64, large: Option<(u64, u64)>) -> Self {
        let ns_per_byte = large.map_or(Self::TYPICAL.ns_per_byte, |(bytes, ns)| {
            ns.saturating_sub(empty_ns) as f64 / bytes.max(1) as f64
        });
        // Ranks that take turns on a core measure the scheduler, not the network.
        if empty_ns as f64 > Self::SLOWEST.latency_ns || ns_per_byte > Self::SLOWEST.ns_per_byte {
            return Self::TYPICAL;
        }
        Self { latency_ns: empty_ns.max(1) as f64, ns_per_byte }
    }

    pub(super) fn ns(self, bytes: f64) -> f64 {
        self.latency_ns + bytes * self.ns_per_byte
    }
}
