//! Keeps a rank's profile when the job dies: checkpoints, and a last save at an early end.
//!
//! A dying thread may be anywhere: inside the allocator, or holding one of our locks. So it never
//! saves. It asks the writer's thread to, waits a bounded time, and goes on dying either way.

mod dying;
mod identity;
mod last_panic;
mod notices;
mod own_file;
mod rank_watch;
mod requests;
mod timetable;
mod writer;

pub use writer::checkpoints;
