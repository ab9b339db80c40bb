//! The payload of version 1: the postcard form of [`Profile`]. Nothing here may ever change.
//!
//! postcard saves no names, so a type that converts as a whole is a tuple or an array.

use std::ops::Range;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Profile<'a> {
    pub run: RunInfo,
    pub world_size: u32,
    pub expected_ranks: u32,
    pub ranks: RankRanges,
    pub ended_normally: bool,
    pub idle_method: IdleMethod,
    /// The text, the first rank that raised it, and how many did.
    pub warnings: Vec<(String, u32, u32)>,
    /// The key, the rank that set it, and the value.
    pub keys: Vec<(String, u32, String)>,
    pub wall: Spread,
    pub measured: Spread,
    pub compute: Spread,
    pub bins: Vec<RankBin>,
    #[serde(borrow)]
    pub nodes: Vec<Node<'a>>,
    pub flat: Vec<(Label, Spread)>,
    /// The bins from and to, and the count and bytes as sent and as received.
    pub links: Vec<(u16, u16, [u64; 2], [u64; 2])>,
    pub states: Vec<RankState>,
}

pub type RankRanges = Vec<Range<u32>>;

/// The ranks, their sum and sum of squares, and the least and greatest value with its rank.
pub type Spread = (u32, u128, u128, (u64, u32), (u64, u32));

/// Calls; total, main-thread, start-up and idle ns; bytes in and out; times that it came last.
pub type Sums<N> = [N; 8];

#[derive(Deserialize)]
pub struct RunInfo {
    pub id: String,
    pub started_unix_ms: u64,
    pub program: String,
    pub arguments: Vec<String>,
    pub mpi_library: Option<String>,
    pub clock: String,
    pub build: Option<String>,
    pub job_id: Option<String>,
    pub profiler_version: String,
    pub level: u8,
    pub event_cost_ns: u32,
    pub init_ns: Option<u64>,
}

#[derive(Deserialize)]
pub enum IdleMethod {
    Estimated,
    Synchronised,
}

#[derive(Deserialize)]
pub struct RankBin {
    pub index: u16,
    pub ranks: u32,
    pub first_rank: u32,
    pub host: String,
    pub cpus: Vec<u64>,
    pub starved_percent: u8,
    pub threads: u32,
    pub wall_ns: u64,
    pub measured_ns: u64,
    pub mpi_ns: u64,
}

#[derive(Deserialize)]
pub enum Label {
    /// The name and the origin.
    Region(String, String),
    Function(u16),
    PhaseBarrier(String),
    Overflow,
}

#[derive(Deserialize)]
pub struct Node<'a> {
    pub depth: u16,
    pub label: Label,
    /// Whether bytes in, bytes out and idle time were measured.
    pub known: [bool; 3],
    pub sums: Sums<u128>,
    /// The exact extremes, and hdrhistogram's V2 encoding.
    #[serde(borrow)]
    pub durations: (u64, u64, &'a [u8]),
    /// The class, messages, calls, bytes, total ns and least ns.
    pub sizes: Vec<(u8, u64, u64, u128, u128, u64)>,
    pub total: Spread,
    pub main: Spread,
    pub compute: Spread,
    pub own: Spread,
    pub bins: Vec<(u16, Sums<u64>)>,
}

#[derive(Deserialize)]
pub struct RankState {
    pub rank: u32,
    pub ending: Ending,
    pub detail: String,
    pub process_id: u32,
    pub saved_unix_ms: u64,
    pub checkpoint_ms: Option<u64>,
    pub quiet_ns: u64,
    pub threads: Vec<ThreadState>,
    /// The ID, the members, and the collectives entered.
    pub communicators: Vec<(u64, RankRanges, u64)>,
}

#[derive(Deserialize)]
pub enum Ending {
    Finished,
    Checkpoint,
    WaitingInFinalize,
    Panic,
    Abort,
    Exit,
    Terminated,
}

#[derive(Deserialize)]
pub struct ThreadState {
    pub number: u32,
    /// Each with its elapsed ns.
    pub regions: Vec<(Label, u64)>,
    pub call: Option<OpenCall>,
}

#[derive(Deserialize)]
pub struct OpenCall {
    pub function: u16,
    pub elapsed_ns: u64,
    pub communicator: Option<u64>,
    pub peer: Option<u32>,
    pub tag: Option<i32>,
    pub sequence: Option<u64>,
}
