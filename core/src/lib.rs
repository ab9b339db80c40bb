//! What runs while a profiled program runs, and what is saved. It knows neither MPI nor tracing.
//!
//! Depend on the `mpiscope` crate instead: only what it re-exports is a stable API.
//!
//! Data flows from the [`recorder`] into a one-rank [`profile::Profile`], and profiles merge.
//! [`mod@format`] turns one into bytes, and [`store`] keeps those on disk.

pub mod clock;
pub mod format;
pub mod function;
pub mod histogram;
pub mod label;
pub mod limits;
pub mod memory;
pub mod process;
pub mod profile;
pub mod recorder;
pub mod reduction;
pub mod store;
pub mod trace;
