//! Threads of our own. They are guests in the program's process, and it must not notice them.
//!
//! A new thread shares much with its creator: descriptors, signals, floating-point traps, and the
//! life of the process. `guest` starts threads that share none of these, and `heir` keeps them from
//! holding the process alive. They use pthreads, as `std::thread` may panic in an exit handler.

mod guest;
mod heir;
pub mod resident;
mod task;

#[cfg(target_os = "linux")]
pub use guest::is_unfiltered_guest;
pub use guest::{forget_guests, is_guest, resting, spawn};
pub use heir::appoint_heir_when_this_thread_ends;
#[cfg(feature = "mpi")]
pub use task::Alarm;
pub use task::{DISK_PATIENCE, Task, within};
