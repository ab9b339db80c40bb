//! The operating system's side: fork, exit, signals, threads, standard error, and the panic shield.

pub mod facts;
pub mod hooks;
pub mod masks;
mod shield;
pub mod signals;
pub mod starvation;
mod streams;
pub mod thread;

pub use shield::{locked, shielded};
pub use streams::{print, say, shown};
