//! Estimates idle time: what a call took beyond the same transfer with both sides ready.
//!
//! A rank that always waits never sees a ready transfer, but the rank that it waits for does. So
//! ranks first pool their usual durations in a [`TransferBaseline`], and then each estimates its own calls.
//! A model of the [`Network`] tells which of those durations can be a whole transfer and no more.

mod baseline;
mod modes;
mod network;
mod parts;

pub use baseline::TransferBaseline;
pub use network::Network;
