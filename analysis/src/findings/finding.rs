//! What a finding says.

use serde::Serialize;

use crate::code::{Place, Source};

/// The shape of a [`Finding`]: one rank or all, one moment or many, steady or growing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// One rank takes longer than the others in some place.
    LoadImbalance,
    /// Ranks wait for messages that are sent late, by one rank or as they take turns.
    LateSender,
    /// One rank takes longer in all of its regions.
    SlowRank,
    /// The ranks of one host do.
    SlowHost,
    /// Some steps take one rank far longer than the rest, on the same rank or on a different one each time.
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
    /// The time for each step grows through the run. If it does on all ranks, `cost_ns` is 0.
    Slowdown,
    /// One long event, in a place that is otherwise passed quickly.
    Stall,
    /// All ranks read or write for long.
    SharedIo,
    /// All ranks sleep, or wait in the kernel, for long.
    Blocking,
    /// MPI takes long to pack or move data, in a way that can be avoided.
    SlowTransfer,
    /// A rank's memory grows steadily up to the end. `cost_ns` is 0.
    GrowingMemory,
}

/// What the culprit of a [`Finding`] does, however the others wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A rank computes longer than others of its role.
    Work,
    /// One rank or all read or write files, standard output included.
    FileIo,
    /// A thread sleeps, or waits in the kernel for something else.
    Blocked,
    /// A thread could run, but has no core.
    NoCore,
    /// Ranks with equal work take turns.
    Pipeline,
    /// MPI packs or moves data, or pays for very many messages.
    Transfer,
    /// A pool's threads spin or sleep.
    Spinning,
    /// A rank's memory is uneven, or keeps growing.
    Memory,
    /// Recording costs too much.
    Profiler,
}

/// A cause of lost time.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its shape.
    pub kind: FindingKind,
    /// Why the time goes.
    pub cause: Cause,
    /// The rank that causes it, if it is one rank; the worst, if a few do.
    pub rank: Option<u32>,
    /// Where it is caused; empty for code outside all regions.
    pub path: Vec<String>,
    /// Where the region of `path` is annotated.
    pub source: Option<Source>,
    /// The MPI call that ends the late work, or the costliest site of the call that `path` ends in.
    pub site: Option<Place>,
    /// The user's function that has most of the loss, with its hottest line or its call.
    pub hot_spot: Option<Place>,
    /// When it begins, counted from the start of the run. `None` for one that is drawn from totals.
    pub from_ns: Option<u64>,
    /// When it ends.
    pub to_ns: Option<u64>,
    /// The most wall time that its cure could save.
    pub cost_ns: u64,
    /// The arguments of the `mpiscope what-if` that predicts just that. Empty unless a trace has been replayed for it.
    pub what_if: Vec<String>,
    /// Who does what, and where, in one sentence.
    pub headline: String,
    /// The figures behind it.
    pub evidence: String,
    /// What to try.
    pub advice: String,
    /// Those three together.
    pub text: String,
}
