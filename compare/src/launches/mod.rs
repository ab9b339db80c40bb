//! Repeated launches of one program or benchmark: what comparisons and budgets both rest on.

mod metric;
mod record;
pub mod statistics;
mod subject;
mod time_limit;

pub use metric::{Metric, peak_memory_bytes, share_without_core};
pub use record::{
    BenchmarkRecord, InstructionCounts, InstructionTally, IterationPlan, MachineSpeed,
    PathInstructions, ProgramId,
};
pub use statistics::Design;
pub use subject::{CostKind, Subject, grouped};
pub use time_limit::{GRACE, Reach, parse_time, stop};
