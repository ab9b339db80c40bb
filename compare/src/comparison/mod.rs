//! Compares the launches of two versions of a program.
//!
//! Counts and bytes are compared exactly, and instructions against the noise of several counts. Times are compared by [`statistics`](crate::launches::statistics) in which a whole
//! launch is one sample, since the calls within a launch share its luck.

mod acceptance;
mod amounts;
mod cause;
mod functions;
mod instructions;
mod launch;
mod level;
mod machine;
pub mod output;
mod pairing;
mod result;
mod times;
mod wording;

pub use acceptance::Acceptance;
pub use level::{Level, write_github_action_benchmark};
pub use pairing::{
    CompareError, CompareOptions, DEFAULT_LAUNCHES, compare, compare_launches, next_look, turns,
};
pub use result::{
    Change, Comparison, ComparisonReport, InstructionRow, InstructionTable, Outcome, Regression,
    Verdict,
};
pub use wording::uncounted_work;
