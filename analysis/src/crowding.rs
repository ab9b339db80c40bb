//! Finds hosts that run more ranks than they have cores for.

use std::fmt;

use litemap::LiteMap;
use mpiscope_core::profile::Profile;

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
        for bin in profile.bins.iter().filter(|bin| cores_in(&bin.cpus) > 0) {
            *hosts.entry(&bin.host).or_default().entry(&bin.cpus).or_default() += 1;
        }
        let mut groups = Vec::new();
        for (&host, ranks_by_mask) in &hosts {
            let mut all = Vec::new();
            for (mask, &ranks) in ranks_by_mask {
                all.resize(all.len().max(mask.len()), 0);
                all.iter_mut().zip(*mask).for_each(|(all, word)| *all |= word);
                groups.push(Self { host, ranks, cores: cores_in(mask) });
            }
            groups.push(Self { host, ranks: ranks_by_mask.values().sum(), cores: cores_in(&all) });
        }
        let crowded = groups.into_iter().filter(|group| group.ranks > group.cores);
        crowded.max_by_key(|group| group.ranks - group.cores)
    }
}

fn cores_in(mask: &[u64]) -> u32 {
    mask.iter().map(|word| word.count_ones()).sum()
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
