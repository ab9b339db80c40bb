//! A rank's resident memory over time, and the room that its host or container has left.
//!
//! Each look takes a file of `/proc`, so the profiler's own threads make them as they wake anyway.

mod figures;
mod kernel;
mod profile;
mod recording;

pub use figures::{MemoryLimit, MemorySlot, RankMemory, Room};
pub use profile::Resident;
pub use recording::look_if_due;
