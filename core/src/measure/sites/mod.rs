//! Call sites: the line that made each MPI call, and the time before it.
//!
//! Each site of a path gets a number, which is an attribute of the path's counters.

mod fingerprint;
mod numbers;
mod recording;
mod rows;

pub use fingerprint::{LiveStack, StackWord, UnwoundStack};
pub use recording::Sites;
