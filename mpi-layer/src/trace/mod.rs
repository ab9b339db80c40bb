//! The trace of `MPISCOPE_TRACE`: its start, what MPI calls add to it, the ranks' clocks, and its file.
//! The recorder itself writes the starts and ends of regions and calls.

#[cfg(feature = "mpi")]
mod alignment;
#[cfg(feature = "mpi")]
mod calls;
mod clocks;
mod file;
#[cfg(intercepts)]
pub mod sequences;
mod switch;

#[cfg(feature = "mpi")]
pub use alignment::align_clocks;
#[cfg(feature = "mpi")]
pub use calls::Tracer;
#[cfg(intercepts)]
pub use calls::{member_of, next_post};
pub use file::TraceFile;
pub use switch::{end, follow};
