//! Predicts a run's wall time under changes, by replaying its trace.

mod changes;
mod prediction;
mod selection;
mod text;

pub use changes::{Changes, Scaling};
pub use prediction::predict;
pub use text::text;
