//! Finds hosts that run more ranks than they have cores for.

use std::fmt;

use litemap::LiteMap;
use mpiscope_core::{
    process::{add_cpus, count_cpus},
    profile::{Profile, RankBin},
};

use crate::display::units::plural;

/// The ranks that are worst off for cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crowding<'a> {
    host: &'a str,
    ranks: u32,
    cores: u32,
}

impl<'a> Crowding<'a> {
    /// Where ranks share bins, only the first of each is counted, so crowding can be missed.
    pub fn of(profile: &'a Profile) -> Option<Self> {
        let mut hosts: LiteMap<&str, LiteMap<&[u64], u32>> = LiteMap::new();
        for bin in profile.bins.iter().filter(|bin| count_cpus(&bin.cpus) > 0) {
            *hosts.entry(&bin.host).or_default().entry(&bin.cpus).or_default() += 1;
        }
        let mut groups = Vec::new();
        for (&host, ranks_by_mask) in &hosts {
            let mut all = Vec::new();
            for (mask, &ranks) in ranks_by_mask {
                add_cpus(&mut all, mask);
                groups.push(Self { host, ranks, cores: count_cpus(mask) });
            }
            groups.push(Self {
                host,
                ranks: ranks_by_mask.values().sum(),
                cores: count_cpus(&all),
            });
        }
        let crowded = groups.into_iter().filter(|group| group.ranks > group.cores);
        crowded.max_by_key(|group| group.ranks - group.cores)
    }
}

/// The other ranks on its host that may run on one of its CPUs.
pub(crate) fn overlapping<'a>(
    profile: &'a Profile,
    bin: &'a RankBin,
) -> impl Iterator<Item = &'a RankBin> {
    let overlaps =
        |other: &RankBin| bin.cpus.iter().zip(&other.cpus).any(|(ours, theirs)| ours & theirs != 0);
    profile
        .bins
        .iter()
        .filter(move |other| other.index != bin.index && other.host == bin.host && overlaps(other))
}

/// A rank's cores, if each is divided evenly among the ranks that may run on it.
pub(crate) fn fair_cores(profile: &Profile, bin: &RankBin) -> f64 {
    let others: Vec<&RankBin> = overlapping(profile, bin).collect();
    let has = |bin: &RankBin, cpu: usize| {
        bin.cpus.get(cpu / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1)
    };
    let own = (0..64 * bin.cpus.len()).filter(|&cpu| has(bin, cpu));
    own.map(|cpu| 1.0 / (1 + others.iter().filter(|other| has(other, cpu)).count()) as f64).sum()
}

impl fmt::Display for Crowding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = if self.host.is_empty() { "one host" } else { self.host };
        write!(
            f,
            "more ranks than cores: {} ranks share {} on {host}, so the timings are suspect",
            self.ranks,
            plural(self.cores, "core"),
        )
    }
}
