//! A rank's resident memory over time, and the room that its host or container has left.
//!
//! Each look takes a file of `/proc`, so the profiler's own threads make them as they wake anyway.

mod kernel;
mod profile;
mod recording;

pub use profile::{MemoryLimit, MemorySlot, RankMemory, Resident, Room};
pub use recording::look_if_due;
