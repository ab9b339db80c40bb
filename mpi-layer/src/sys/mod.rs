//! The operating system's side: fork, exit, signals, threads, standard error, and the panic shield.

pub mod facts;
pub mod fork;
pub mod hooks;
#[cfg(feature = "mpi")]
pub mod imports;
pub mod launcher;
pub mod masks;
pub mod modules;
pub mod next;
mod shield;
pub mod signals;

pub mod streams;
pub mod thread;
#[cfg(intercepts)]
pub mod unwind;

#[cfg(feature = "mpi")]
pub use shield::locked_soon;
pub use shield::{locked, locked_within, shielded};
pub use streams::{say, shown};
