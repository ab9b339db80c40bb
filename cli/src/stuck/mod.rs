//! Explains a hang from what the ranks were doing when they last saved.

mod diagnosis;
mod job;
mod last_calls;
mod text;

pub use diagnosis::{HangDiagnosis, HangVerdict, Mismatch, diagnose};
pub use job::JobState;
pub use last_calls::{Extent, last_calls};
pub use text::text;
