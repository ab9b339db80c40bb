//! Polls in a tight loop, which are all counted and only sometimes timed.

mod estimates;
mod profile;
mod timing;

pub use estimates::Polls;
