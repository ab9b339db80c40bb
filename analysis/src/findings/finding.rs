//! What a finding says.

use serde::Serialize;

use crate::code::{Place, Source};

/// What kind of trouble a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// One rank computes longer than the others in a region.
    LoadImbalance,
    /// Ranks wait for messages that are sent late.
    LateSender,
    /// One rank takes longer in all of its regions.
    SlowRank,
    /// The ranks of one host do.
    SlowHost,
    /// Some calls of a region take far longer than the rest, or a different rank is late each time.
    Jitter,
    /// The time goes into the fixed cost of very many small messages.
    TinyMessages,
    /// Ranks spin on a call such as `MPI_Test`. The cause is the rank that they spin for, if known.
    BusyPolling,
    /// One rank reads or writes more, or for longer, than the others.
    UnevenIo,
    /// A region is so short that measuring it distorts the run.
    ShortRegion,
    /// A rank has a pool of threads, and a region leaves much of it idle.
    IdleCores,
    /// Threads wait for a core: they are bound to too few, ranks overlap, or another program takes it.
    CrowdedCores,
    /// One rank needs far more memory than the rest. It costs no time, so `cost_ns` is 0.
    UnevenMemory,
    /// One rank is late for a stretch of the run, and then another. The rank is that of the costliest stretch.
    MovingImbalance,
    /// A region's own time for each call grows through the run.
    Slowdown,
    /// One long event, in a place that is otherwise passed quickly.
    Stall,
}

/// A cause of lost time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of trouble it is.
    pub kind: FindingKind,
    /// The rank that causes it, if it is one rank; the worst, if a few do.
    pub rank: Option<u32>,
    /// Where it is caused; empty for code outside all regions.
    pub path: Vec<String>,
    /// Where the region of `path` is annotated.
    pub source: Option<Source>,
    /// The MPI call that ends the late work, or the costliest site of the call that `path` ends in.
    pub site: Option<Place>,
    /// With sampling, the function that holds most of the late rank's excess, and its hottest line.
    pub hot_spot: Option<Place>,
    /// When it begins, counted from the start of the run. `None` for one that is drawn from totals.
    pub from_ns: Option<u64>,
    /// When it ends.
    pub to_ns: Option<u64>,
    /// The wall time that mending it could save.
    pub cost_ns: u64,
    /// The finding in words, with its evidence.
    pub text: String,
}
