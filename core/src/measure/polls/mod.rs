//! Polls in a tight loop, which are all counted and only sometimes timed.

mod profile;
mod timing;

pub use timing::Polls;
