//! Counts a benchmark's instructions under valgrind's callgrind.

mod children;
mod dumps;
mod functions;
mod totals;
mod valgrind;

pub use children::ChildWork;
pub use dumps::{Mark, RegionNumber};
pub use totals::add_up;
pub use valgrind::{
    Callgrind, INSTALL_VALGRIND, ensure_possible, kernel_threads, rerun_under_valgrind,
    seed_of_this_process,
};
