//! What programs call. Each item works the same without MPI, on one rank.

mod all_reduce;
pub mod assert;
#[cfg(feature = "bench")]
pub mod bench;
mod builder;
mod comm;
mod control;
mod flush;
mod flush_callers;
mod flush_error;
mod flush_steps;
mod flush_window;
mod guard;
mod keys;
mod profile;
mod universe;

pub use all_reduce::AllReduce;
pub use builder::Builder;
pub use comm::{AsComm, Comm, barrier_over};
pub use control::{pause, reset, resume};
pub use flush::{Flush, aggregate, collective_flush};
pub use flush_error::FlushError;
pub use flush_window::FlushWindow;
pub use guard::Guard;
pub use keys::set_key;
pub use profile::{OpenError, Profile};
pub use universe::Universe;
