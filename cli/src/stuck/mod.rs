//! Explains a hang from what the ranks were doing when they last saved.

mod cycle;
mod diagnosis;
mod job;
mod text;

pub use diagnosis::{Diagnosis, Mismatch, Verdict, diagnose};
pub use job::Job;
pub use text::text;
