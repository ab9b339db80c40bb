//! Explains a hang from what the ranks were doing when they last saved.

mod diagnosis;
mod job;
mod text;

pub use diagnosis::{HangDiagnosis, HangVerdict, Mismatch, diagnose};
pub use job::{JobState, blocking_call};
pub use text::text;
