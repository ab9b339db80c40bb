//! The operating system's side: fork, exit, signals, threads, standard error, and our own panics.

pub mod addresses;
#[cfg(sees_departures)]
pub mod departures;
pub mod facts;
pub mod fork;
#[cfg(any(feature = "mpi", feature = "bench"))]
pub mod got;
pub mod hooks;
mod host_clock;
#[cfg(feature = "mpi")]
pub mod inheritance;
pub mod launcher;
pub mod masks;
pub mod modules;
pub mod next;
pub mod pages;
#[cfg(all(feature = "mpi", wraps_libc))]
pub mod sanitizer;
mod shield;
pub mod signals;
pub mod streams;
pub mod thread;
#[cfg(any(intercepts, target_os = "linux"))]
pub mod unwind;

pub use host_clock::monotonic_ns;
pub use mpiscope_core::lock::{BRIEFLY, locked, locked_within};
pub use shield::{catch_panic, panic_text, shielded};
pub use streams::{say, shown};
