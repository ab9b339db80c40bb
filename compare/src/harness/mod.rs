//! The half of the benchmark harness that needs neither MPI nor the recorder.
//!
//! A benchmark target runs twice over. Started by cargo, it is a [`BenchSession`], which launches the
//! target again on several ranks and judges the profiles that come back. Started as a rank, it finds
//! a [`Job`] among its arguments, and `mpiscope::bench` performs that.

mod arguments;
pub mod assertions;
mod baseline;
pub mod counting;
mod failure;
mod job;
mod launcher;
mod reference;
mod results;
mod rounds;
mod session;
pub mod surroundings;
mod target;
mod test_job;
mod watchdog;

pub use arguments::BenchArguments;
pub use failure::{FAILURE, Fallible};
pub use job::{BenchmarkSpec, Job};
pub use reference::ReferenceWork;
pub use results::Results;
pub use session::BenchSession;
pub use target::Target;
pub use test_job::{RankNote, TestJob};
pub use watchdog::{Watchdog, leave};
