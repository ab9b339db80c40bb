//! How a program's time changes with the number of ranks. Serialised, a [`Study`] is the JSON.

mod report;
mod run;
mod study;

pub use run::Run;
pub use study::{ScalingMode, Study};
