//! The little that a study keeps of each profile.

use std::collections::BTreeMap;

use mpiscope_analysis::{efficiency::Efficiency, summary::summarise};
use mpiscope_core::profile::{Profile, RunInfo};

use crate::self_time;

#[derive(Debug)]
pub struct Run {
    pub(super) info: RunInfo,
    pub(super) ranks: u32,
    /// The wall time, less what was paused or reset. Never 0.
    pub(super) time_ns: u64,
    pub(super) mean_compute_ns: f64,
    pub(super) efficiency: Option<Efficiency>,
    pub(super) warnings: Vec<String>,
    /// The slowest rank's, since a mean over all ranks would make serial work seem to scale.
    pub(super) self_ns: BTreeMap<Vec<String>, u64>,
}

impl Run {
    /// `None` for a run that recorded no time.
    pub fn of(profile: &Profile) -> Option<Self> {
        let (tree, summary) = (profile.tree(), summarise(profile));
        let outside = self_time::outside_regions(profile, &tree).into_iter().zip(&profile.bins);
        let outside_ns = outside.map(|((_, ns), bin)| ns / u64::from(bin.ranks)).max()?;
        let paths =
            profile.nodes.iter().enumerate().map(|(at, node)| (tree.path(at), node.own.max.value));
        Some(Self {
            info: profile.run.clone(),
            ranks: profile.ranks.count(),
            time_ns: Some(profile.measured.max.value).filter(|&ns| ns > 0)?,
            mean_compute_ns: profile.compute.mean(),
            efficiency: summary.efficiency,
            warnings: summary.warnings,
            self_ns: paths.chain([(Vec::new(), outside_ns)]).filter(|&(_, ns)| ns > 0).collect(),
        })
    }

    pub fn program(&self) -> &str {
        &self.info.program
    }
}
