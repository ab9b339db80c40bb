//! Launches, statistics, comparisons, budgets and the diagnosis of a hang, for the `mpiscope` command
//! and the `bench` feature.
//!
//! Depend on the `mpiscope` crate instead: only what it re-exports is a stable API.

pub mod budgets;
pub mod comparison;
#[cfg(unix)]
pub mod harness;
pub mod launches;
pub mod page;
pub mod stuck;
