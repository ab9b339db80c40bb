//! Explains a hang from what the ranks were doing when they last saved.

mod cycle;
mod diagnosis;
mod job;
mod last_calls;
mod text;

pub use diagnosis::{Diagnosis, Mismatch, Verdict, diagnose};
pub use job::Job;
pub use last_calls::{Extent, last_calls};
pub use text::text;
