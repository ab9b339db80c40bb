//! Compares the launches of two versions of a program.
//!
//! Counts, bytes and instructions are compared exactly. Times are compared by [`statistics`](crate::launches::statistics) in which a whole
//! launch is one sample, since the calls within a launch share its luck.

mod alike;
mod cause;
mod counts;
mod instruction_table;
mod instructions;
mod launch;
mod level;
mod machine;
mod memory;
pub mod output;
mod pairing;
mod result;
mod times;
mod wording;

pub use instruction_table::{InstructionRow, InstructionTable};
pub use level::Level;
pub use pairing::{
    CompareError, CompareOptions, DEFAULT_LAUNCHES, compare, compare_launches, turns,
};
pub use result::{Change, Comparison, ComparisonReport, Outcome, Regression, Verdict};
