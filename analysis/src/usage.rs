//! What follows from the ranks' CPU times: how their threads did outside MPI, and how long they lacked a core.

use mpiscope_core::{
    measure::usage::{PathUsage, ThreadRole, Usage},
    profile::{MAX_BINS, Profile, RankBin, Tree},
};

/// The mean of a bin's ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RankCpu<'a> {
    pub bin: &'a RankBin,
    pub usage: &'a Usage,
    /// The main thread's time outside MPI, and the program's CPU time in that.
    pub compute_ns: f64,
    pub compute_cpu_ns: f64,
    /// How much of `compute_ns` went into its workers' waiting for cores.
    pub pool_held_ns: f64,
    /// The share of the time in which its workers could run that they had no core.
    pub workers_starved: f64,
}

impl<'a> RankCpu<'a> {
    /// One for each of the profile's bins.
    pub fn all(profile: &'a Profile) -> Vec<Option<Self>> {
        let mut in_mpi = vec![PathUsage::default(); MAX_BINS as usize];
        let tree = profile.tree();
        let is_mpi = |index: usize| tree.nodes[index].label.is_mpi();
        for index in (0..tree.nodes.len())
            .filter(|&index| is_mpi(index) || tree.ancestors(index).any(is_mpi))
        {
            tree.nodes[index]
                .parts
                .usage()
                .iter()
                .for_each(|(bin, usage)| in_mpi[usize::from(*bin)].add(usage));
        }
        profile.bins.iter().map(|bin| Self::new(bin, in_mpi[usize::from(bin.index)])).collect()
    }

    /// `in_mpi` is of the calls that were long enough to measure. The others kept one core busy.
    fn new(bin: &'a RankBin, in_mpi: PathUsage) -> Option<Self> {
        let usage = bin.usage()?;
        let mean = |ns: u64| ns as f64 / f64::from(usage.ranks);
        let [compute_ns, mpi_ns] =
            [bin.compute_ns(), bin.mpi_ns].map(|ns| ns as f64 / f64::from(bin.ranks));
        let short_mpi_ns = (mpi_ns - mean(in_mpi.wall_ns)).max(0.0);
        // Threads that ended unseen are taken to have waited as the others did.
        let unseen = usage.layout.threads.iter().filter(|it| it.role == ThreadRole::Unseen);
        let seen_ns = mean(usage.workers_cpu_ns) - unseen.map(|it| it.cpu_ns as f64).sum::<f64>();
        let queued_ns = mean(usage.descheduled.unwrap_or_default().workers_ns);
        let workers_starved = queued_ns / (queued_ns + seen_ns.max(0.0)).max(1.0);
        let queued_ns = queued_ns * (mean(usage.workers_cpu_ns) / seen_ns.max(1.0)).max(1.0);
        // A pool's threads wait side by side, and its work ends when theirs does.
        let pool_held_ns =
            (queued_ns / f64::from(usage.layout.pool.max(1))).min(workers_starved * compute_ns);
        Some(Self {
            bin,
            usage,
            compute_ns,
            compute_cpu_ns: (mean(usage.cpu_ns.saturating_sub(in_mpi.cpu_ns)) - short_mpi_ns)
                .max(0.0),
            pool_held_ns,
            workers_starved,
        })
    }

    pub fn pool(&self) -> u32 {
        self.usage.layout.pool.max(1)
    }
}

/// Each node's usage with that of its descendants, over all bins.
pub(crate) fn with_descendants(tree: &Tree) -> Vec<PathUsage> {
    let mut all = vec![PathUsage::default(); tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        node.parts.usage().iter().for_each(|(_, usage)| all[index].add(usage));
        if let Some(parent) = tree.parent(index) {
            let whole = all[index];
            all[parent].add(&whole);
        }
    }
    all
}

/// Each node, and `None` for what lies outside them all, with its own usage in each bin.
pub(crate) fn by_place(
    profile: &Profile,
) -> impl Iterator<Item = (Option<usize>, &[(u16, PathUsage)])> {
    let nodes =
        profile.nodes.iter().enumerate().map(|(index, node)| (Some(index), node.parts.usage()));
    [(None, profile.outside.usage())].into_iter().chain(nodes)
}
