//! Keeps a rank's profile when the job dies: checkpoints, and a last save at an early end. The same
//! thread answers whoever asks what the job is doing.
//!
//! A dying thread may be anywhere: inside the allocator, or holding one of our locks. So it never
//! saves. It asks the writer's thread to, waits a bounded time, and goes on dying either way.

mod answering;
mod dying;
mod identity;
mod last_panic;
mod notices;
mod own_file;
#[cfg(feature = "mpi")]
mod panic_watch;
mod rank_watch;
mod requests;
mod timetable;
mod whereabouts;
mod writer;

#[cfg(feature = "mpi")]
pub use panic_watch::PanicWatch;
pub use writer::checkpoints;
