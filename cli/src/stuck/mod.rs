//! Explains a hang: the diagnosis that tests share, each rank's stacks, and its last calls from a trace.

mod last_calls;
mod stacks;

pub use last_calls::{Extent, last_calls};
pub use mpiscope_compare::stuck::{HangDiagnosis, HangVerdict, JobState, Mismatch, diagnose, text};
pub use stacks::stacks;
