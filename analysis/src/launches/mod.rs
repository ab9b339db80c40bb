//! Repeated launches of one program or benchmark: what comparisons and budgets both rest on.

mod metric;
mod record;
pub mod statistics;
mod subject;

pub use metric::Metric;
pub use record::{BenchmarkRecord, IterationPlan};
pub use statistics::Design;
pub(crate) use subject::{Subject, grouped};
pub use subject::{title, titles};
