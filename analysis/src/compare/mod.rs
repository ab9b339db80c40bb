//! Compares the launches of two versions of a program.
//!
//! Counts and bytes are compared exactly. Times are compared by [`statistics`](crate::launches::statistics) in which a whole
//! launch is one sample, since the calls within a launch share its luck.

mod alike;
mod cause;
mod counts;
mod launch;
pub mod output;
mod pairing;
mod result;
mod times;
mod wording;

pub use pairing::{CompareError, DEFAULT_LAUNCHES, Options, compare, turns};
pub use result::{Change, Comparison, Outcome, Regression, Report, Verdict};
