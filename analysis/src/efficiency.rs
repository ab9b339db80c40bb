//! The efficiencies that the POP centre of excellence defines.

use mpiscope_core::profile::{Node, Profile, Spread};
use serde::Serialize;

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
}

impl Efficiency {
    fn new(compute: &Spread, longest_ns: u64) -> Option<Self> {
        let most = compute.max.value as f64;
        (most > 0.0).then(|| {
            let load_balance = (compute.mean() / most).min(1.0);
            let communication = (most / longest_ns as f64).min(1.0);
            Self { parallel: load_balance * communication, load_balance, communication }
        })
    }

    pub(crate) fn of_run(profile: &Profile) -> Option<Self> {
        Self::new(&profile.compute, profile.measured.max.value)
    }

    /// Over the ranks that entered the region.
    pub(crate) fn of_region(node: &Node) -> Option<Self> {
        Self::new(&node.compute, node.main.max.value)
    }
}
