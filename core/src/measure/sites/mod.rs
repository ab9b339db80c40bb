//! Call sites: the line that made each MPI call, and the time before it.
//!
//! Each site of a path gets a number, which is an attribute of the path's counters. The rows
//! are saved in the format's section of code.

mod fingerprint;
mod numbers;
mod recording;

pub use fingerprint::{CallingInstruction, KnownSite, LiveStack, StackWord, UnwoundStack};
pub(crate) use numbers::stacks;
pub use recording::{Sites, latest_call};
