//! The operating system's side: fork, exit, signals, threads, standard error, and our own panics.

pub mod facts;
pub mod fork;
#[cfg(feature = "mpi")]
pub mod got;
pub mod hooks;
pub mod launcher;
pub mod masks;
pub mod modules;
pub mod next;
mod panics;
pub mod signals;

pub mod streams;
pub mod thread;
#[cfg(intercepts)]
pub mod unwind;

pub use mpiscope_core::lock::{BRIEFLY, locked, locked_within};
pub use panics::{catch_panic, panic_text};
pub use streams::{say, shown};
