//! What we know of each communicator: its members' world ranks, its name, and its number in the recorder.
//!
//! MPI uses the handles of freed communicators again, and a program may free one past our wrappers.
//! So we set an attribute on each, whose delete callback tells us when it is freed, whoever does it.
//! Members are translated only once a message needs a peer, and duplicates share the result.

#![cfg_attr(not(intercepts), allow(dead_code, unused_imports))]

mod group;
mod learning;
mod lineage;
pub mod numbers;
mod peers;
mod record;
mod table;

#[cfg(has_sessions)]
pub use self::table::start_as;
pub use self::{
    learning::{expect_duplicate, inherit, inspect, inspect_tagged},
    lineage::Descent,
    peers::{prepare_peers, with_peers, world_rank},
    record::{Communicator, CommunicatorRef},
    table::{find, find_soon, number, rename, start, states},
};
