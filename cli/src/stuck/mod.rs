//! Explains a hang from what the ranks were doing when they last saved.

mod diagnosis;
mod job;
mod last_calls;
mod stacks;
mod text;

pub use diagnosis::{HangDiagnosis, HangVerdict, Mismatch, diagnose};
pub use job::{JobState, blocking_call};
pub use last_calls::{Extent, last_calls};
pub use stacks::stacks;
pub use text::text;
