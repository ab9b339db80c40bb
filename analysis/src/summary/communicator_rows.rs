//! The rows about communicators, and about the blocks of collectives.

use mpiscope_core::{
    measure::communicators,
    profile::{Blocks, Profile, sort_by_cost},
};
use serde::Serialize;

/// The point-to-point and collective calls on one communicator, summed over ranks and threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CommunicatorRow {
    /// The program's, or else its `origin`.
    pub name: String,
    /// How it was made, such as `MPI_COMM_WORLD/split1@2`.
    pub origin: String,
    /// Of both groups, for an intercommunicator. `None` for the row of those beyond the bound.
    pub size: Option<u32>,
    /// Those that complete its requests included.
    pub calls: u128,
    /// Their time.
    pub total_ns: u128,
    /// The part of `total_ns` on main threads.
    pub main_thread_ns: u128,
    /// The part of `total_ns` spent waiting for a partner that had not arrived.
    pub idle_ns: Option<u128>,
    /// Received.
    pub bytes_in: u128,
    /// Sent.
    pub bytes_out: u128,
}

/// The blocks that `v`, `w` and neighbourhood collectives have moved from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlockRow {
    /// The sender's world rank, or the first of its bin.
    pub from: u32,
    /// The receiver's.
    pub to: u32,
    /// Those that were not empty.
    pub count: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Whether they stayed on their rank, or within their bin.
    pub to_self: bool,
}

pub(super) fn communicator_rows(profile: &Profile) -> Vec<CommunicatorRow> {
    let row = |communicators::CommunicatorRow { facts, knows_idle, sums }: &_| CommunicatorRow {
        name: facts.name().into(),
        origin: facts.origin.clone(),
        size: Some(facts.size).filter(|&size| size > 0),
        calls: sums.calls,
        total_ns: sums.total_ns,
        main_thread_ns: sums.main_ns,
        idle_ns: knows_idle.then_some(sums.idle_ns),
        bytes_in: sums.bytes_in,
        bytes_out: sums.bytes_out,
    };
    let mut rows: Vec<_> = profile.communicators().iter().map(row).collect();
    sort_by_cost(&mut rows, |row| row.total_ns);
    rows
}

pub(super) fn block_rows(profile: &Profile) -> Vec<BlockRow> {
    let width = profile.traffic_width();
    let row = |&Blocks { from, to, flow }: &_| BlockRow {
        from: width.first_rank(from).0,
        to: width.first_rank(to).0,
        count: flow.count,
        bytes: flow.bytes,
        to_self: from == to,
    };
    profile.blocks.iter().map(row).collect()
}
