//! The efficiencies that the POP centre of excellence defines.

use mpiscope_core::profile::{Node, Profile, Spread};
use serde::Serialize;

use crate::{breakdown::spinning_ns, usage::RankCpu};

/// With u a rank's main-thread time outside MPI, and T the longest time of any rank. Each is 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Efficiency {
    /// mean(u) / T, the product of the other two.
    pub parallel: f64,
    /// mean(u) / max(u).
    pub load_balance: f64,
    /// max(u) / T.
    pub communication: f64,
    /// From a trace, max(u) over the run's time on an ideal network: what ranks lose by waiting in turn.
    pub serialisation: Option<f64>,
    /// From a trace, the time on an ideal network over T. With `serialisation`, its product is `communication`.
    pub transfer: Option<f64>,
    /// Of a run with pools of threads: their CPU time while the main threads are outside MPI, over
    /// that time once for each thread. Spinning in the pool's runtime is left out where samples show it.
    pub threads: Option<f64>,
    /// How many ranks these figures cover.
    pub ranks: u32,
}

impl Efficiency {
    fn new(compute: &Spread, longest_ns: u64) -> Option<Self> {
        let most = compute.max.value as f64;
        (most > 0.0).then(|| {
            let load_balance = (compute.mean() / most).min(1.0);
            let communication = (most / longest_ns as f64).min(1.0);
            Self {
                parallel: load_balance * communication,
                load_balance,
                communication,
                serialisation: None,
                transfer: None,
                threads: None,
                ranks: compute.ranks,
            }
        })
    }

    pub(crate) fn of_run(profile: &Profile) -> Option<Self> {
        let of_ranks = Self::new(&profile.compute, profile.measured.max.value)?;
        Some(Self { threads: of_threads(profile), ..of_ranks })
    }

    /// Over the ranks that entered the region.
    pub(crate) fn of_region(node: &Node) -> Option<Self> {
        Self::new(&node.compute, node.main.max.value)
    }
}

fn of_threads(profile: &Profile) -> Option<f64> {
    let (mut used_ns, mut offered_ns, mut has_pool) = (0.0, 0.0, false);
    for rank in RankCpu::all(profile).into_iter().flatten() {
        let (ranks, pool_ns) =
            (f64::from(rank.usage.ranks), f64::from(rank.pool()) * rank.compute_ns);
        used_ns += ranks * rank.compute_cpu_ns.min(pool_ns);
        offered_ns += ranks * pool_ns;
        has_pool |= rank.pool() > 1;
    }
    (has_pool && offered_ns > 0.0).then(|| (used_ns - spinning_ns(profile)).max(0.0) / offered_ns)
}
