//! Counts a benchmark's instructions under valgrind's callgrind.

mod dumps;
mod functions;
mod totals;
mod valgrind;

pub use totals::add_up;
pub use valgrind::{Callgrind, ensure_possible, kernel_threads, rerun_under_valgrind};
