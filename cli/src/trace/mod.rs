//! The exact analysis of a run's trace.
//!
//! ```text
//! files -> steps and requests -> matches -> corrected clocks -> dependencies -> waits -> causes
//!                                                                           -> replay
//! ```
//!
//! Apart from sorting, every stage takes time and memory in step with the events.

pub mod causes;
mod clocks;
pub mod critical_path;
mod dependencies;
mod files;
mod graph;
mod load;
mod matched;
mod matching;
mod model;
mod paths;
mod replay;
mod summary;
mod waits;

pub use files::{RankFile, TraceFolder};
pub use load::{Loader, named};
pub use matched::{MatchedTrace, UnseenWaits};
pub use matching::MatchedMessage;
pub use model::{CallId, Ns, TimeRange, Trace, TracedThread};
pub use paths::{PathId, PathTable};
pub use replay::Replay;
pub use summary::summarise_traced;
pub use waits::TracedWaits;
