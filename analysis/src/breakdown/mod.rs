//! One account of all the main threads' time, by rank, path and slot.
//!
//! A path's time is exact. It starts as work outside MPI and as transfer inside, and each thing that was
//! measured moves a part of it to another [`Activity`]. So the parts are estimates, but always add up.

mod accounts;
mod calls;
mod polls;
mod rank;
mod samples;
mod times;
mod work;

pub(crate) use accounts::Accounts;
pub(crate) use calls::open_ns;
pub(crate) use polls::is_poll;
pub(crate) use samples::{Doing, spinning_ns};
pub(crate) use times::{Activity, Times};
