//! Repeated launches of one program or benchmark: what comparisons and budgets both rest on.

mod instructions;
mod metric;
mod record;
mod resources;
pub mod statistics;
mod stop;
mod subject;
mod time_argument;

pub use instructions::{InstructionCounts, InstructionTally, PathInstructions};
pub use metric::Metric;
pub use record::{BenchmarkRecord, IterationPlan, MachineSpeed, ProgramId};
pub use resources::{peak_memory_bytes, share_without_core};
pub use statistics::Design;
pub use stop::{GRACE, Reach, stop};
pub use subject::{CostKind, Subject, grouped, title, titles};
pub use time_argument::parse_time;
