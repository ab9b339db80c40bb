//! What runs while a profiled program runs, and what is saved. It knows neither MPI nor tracing.
//!
//! Depend on the `mpiscope` crate instead: only what it re-exports is a stable API.
//!
//! The [`recorder`] keeps a call tree for each thread, and a [`profile::Profile`] holds what one
//! rank or many have recorded. Neither knows the measurements in [`measure`], which build on both.
//! [`run`] puts them together for a live process. [`mod@format`] turns a profile into bytes, and
//! [`store`] keeps those on disk.

mod atomic;
pub mod clock;
pub mod format;
pub mod function;
pub mod histogram;
pub mod label;
pub mod limits;
pub mod lock;
pub mod measure;
pub mod memory;
pub mod process;
pub mod profile;
pub mod recorder;
pub mod reduction;
pub mod request;
pub mod run;
mod section;
pub mod store;
