//! The exact analysis of a run's trace.
//!
//! ```text
//! files -> steps and requests -> matches -> corrected clocks -> dependencies -> waits -> causes
//!                                                                           -> replay
//! ```
//!
//! Apart from sorting, every stage takes time and memory in step with the events.

mod causes;
mod clocks;
pub mod critical_path;
mod dependencies;
mod file;
mod folder;
mod graph;
mod idle;
mod load;
mod matched;
mod matching;
mod model;
mod paths;
mod replay;
mod requests;
mod retime;
mod summary;
mod unseen;
pub mod wait_rows;
mod waits;

pub use file::RankFile;
pub use folder::TraceFolder;
pub use load::{Loader, named};
pub use matched::MatchedTrace;
pub use matching::MatchedMessage;
pub use model::{CallId, Ns, TimeRange, Trace, TracedThread};
pub use paths::{PathId, PathTable};
pub use replay::Replay;
pub use summary::summarise_traced;
pub use unseen::UnseenWaits;
pub use waits::TracedWaits;
