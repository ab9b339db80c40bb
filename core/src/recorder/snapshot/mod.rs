//! Reads all threads' counters while they run. No writer ever waits for this.
//!
//! Counters only grow, so a reset or a flush stores a reading, and later ones subtract it.
//!
//! A snapshot never counts a call twice, but its count and its sum may differ by the calls that
//! were made while it read.

mod extract;
mod read;
mod window;

pub use extract::{CounterRow, Extraction};
pub use read::{CallSnapshot, ThreadSnapshot, main_thread_mpi_ns, progress, snapshot_bytes};
pub(crate) use window::Windows;
pub use window::{Window, align_window, close_window};
