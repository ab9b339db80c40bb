//! What one thread counts, for a path and for a peer.

mod attributes;
mod buckets;
mod path;
mod peer;
mod reading;
mod sizes;

pub(crate) use attributes::{Attribute, AttributeValues};
pub use path::{Counters, DataLayout, Overhead};
pub(crate) use peer::{PeerCounters, PeerTraffic};
pub(crate) use reading::{CounterReading, Extremes, UnfinishedCalls};
