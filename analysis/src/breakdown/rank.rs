//! What the kernel's counts for a whole rank say of its paths.
//!
//! A path knows how long its thread was asleep or in the kernel, but not why. The rank's totals bound
//! the reasons: its time in the queue for a core, and what its reads and writes can have taken.

use mpiscope_core::{
    function::FunctionClass,
    measure::{activity::KernelTimes, usage::PathUsage},
    profile::RankBin,
};

use super::samples::Doing;
use crate::{
    crowding::fair_cores,
    job::{Job, Path, most, share},
    tuning::{FAULT_NS, FILE_BYTE_NS, FILE_CALL_NS, TEXT_BYTE_NS},
};

/// What was measured of one path outside MPI. Each list has the means of the bins.
pub struct PathCounts {
    pub preempted: Vec<f64>,
    pub asleep: Vec<f64>,
    /// In the kernel, beyond what page faults and MPI explain.
    pub system: Vec<f64>,
    /// In the libraries and routines that read and write, by samples.
    pub in_io_libraries: Vec<f64>,
}

impl PathCounts {
    pub fn of(job: &Job, path: Path) -> Self {
        let parts = job.profile.parts_of(path);
        let means = |figure: fn(&KernelTimes) -> f64| job.means(parts.kernel_times(), figure);
        let mut system = means(|it| it.system_ns as f64 - it.faults as f64 * FAULT_NS);
        // A reading that follows short calls also has their time in the kernel.
        for call in job.tree.children(path).filter(|_| !parts.kernel_times().is_empty()) {
            let class = job.node(call).label.function().map(|function| function.class());
            for (at, short_ns) in class.iter().flat_map(|_| short_calls_ns(job, call)).enumerate() {
                let counts_sockets =
                    job.profile.bins[at].activity().is_some_and(|it| it.counts_sockets);
                if class == Some(FunctionClass::Io) || counts_sockets {
                    system[at] -= short_ns;
                }
            }
        }
        system.iter_mut().for_each(|ns| *ns = ns.max(0.0));
        Self {
            preempted: means(|it| it.preempted_ns as f64),
            asleep: match job.profile.bins[0].activity() {
                Some(_) => means(|it| it.asleep_ns as f64),
                None => job.means(parts.usage(), off_core_ns),
            },
            system,
            in_io_libraries: Doing::FileIo.means(job, parts.stacks(), |sums| sums.main_ns),
        }
    }
}

pub fn off_core_ns(usage: &PathUsage) -> f64 {
    usage.wall_ns.saturating_sub(usage.main_cpu_ns) as f64
}

/// The time of a node's calls that were too short to have their usage measured apart.
pub fn short_calls_ns(job: &Job, node: usize) -> Vec<f64> {
    let mut means = job.of_node(job.node(node), |sums| sums.main_ns);
    job.add(&mut means, job.node(node).parts.usage(), |usage| -(usage.wall_ns as f64));
    means.iter().map(|ns| ns.max(0.0)).collect()
}

/// The most CPU time that a rank's reads and writes explain.
fn on_files_ns(bin: &RankBin, each_byte_ns: f64) -> f64 {
    let files = bin.activity().and_then(|activity| activity.files).unwrap_or_default();
    let calls_ns = (files.reads as f64 + files.writes as f64) * FILE_CALL_NS;
    (calls_ns + (files.bytes_read as f64 + files.bytes_written as f64) * each_byte_ns)
        / f64::from(bin.ranks)
}

/// Each is a part of some time of any of the rank's paths.
#[derive(Clone, Copy, Default)]
pub struct RankShares {
    /// Of its time asleep: what it has waited for a core after waking.
    pub woken_late: f64,
    /// Of all its time: the waits for a core that no path has.
    pub unplaced_no_core: f64,
    /// Of what would count as its work: that which it has had no CPU time for.
    pub beyond_cpu: f64,
    /// Of its time in the kernel, and of that in the libraries that read and write.
    pub system_on_files: f64,
    pub libraries_on_files: f64,
    /// Of its time asleep: what its workers were busy for.
    pub covered_by_workers: f64,
    /// Of its workers' CPU time: how much longer the rank took as they waited for cores.
    pub pool_held: f64,
    /// Of all its time: our readings and threads.
    pub profiler: f64,
    /// Not a part: the cores that its pool could keep busy. Those that it waited for in vain are not among them.
    pub pool_cores: f64,
}

impl RankShares {
    /// One for each bin.
    pub fn all(job: &Job) -> Vec<Self> {
        let mut sums = vec![[0.0; 4]; job.bins()];
        for path in job.paths() {
            let off_core = job.means(job.profile.parts_of(path).usage(), off_core_ns);
            sums.iter_mut().zip(off_core).for_each(|(sums, ns)| sums[0] += ns);
            if !job.is_in_mpi(path) {
                let PathCounts { asleep, system, in_io_libraries, .. } = PathCounts::of(job, path);
                for (at, sums) in sums.iter_mut().enumerate() {
                    *sums = [
                        sums[0],
                        sums[1] + asleep[at],
                        sums[2] + system[at],
                        sums[3] + in_io_libraries[at],
                    ];
                }
            }
        }
        // A rank may format what another one writes, or parse what another one has read.
        let most_text_ns = most(job.profile.bins.iter().map(|bin| on_files_ns(bin, TEXT_BYTE_NS)));
        sums.into_iter()
            .enumerate()
            .map(|(at, sums)| Self::of(job, at, sums, most_text_ns))
            .collect()
    }

    /// Its time off its core includes MPI, and the other three don't.
    fn of(
        job: &Job,
        at: usize,
        [off_core_ns, asleep_ns, system_ns, libraries_ns]: [f64; 4],
        most_text_ns: f64,
    ) -> Self {
        let (bin, mean) = (&job.profile.bins[at], |sum: u64| sum as f64 / job.ranks_at(at));
        let shares = Self {
            system_on_files: share(on_files_ns(bin, FILE_BYTE_NS), system_ns),
            libraries_on_files: share(most_text_ns, libraries_ns),
            ..Self::default()
        };
        let Some(rank) = job.cpu[at] else { return shares };
        let (preempted_ns, all_asleep_ns) = bin.activity().map_or((0.0, off_core_ns), |it| {
            (mean(it.total.preempted_ns), mean(it.total.asleep_ns))
        });
        let queued_ns = mean(rank.usage.descheduled.unwrap_or_default().main_ns) - preempted_ns;
        // MPI hardly sleeps, so a wait in it that has given its core up once has mostly queued for one.
        let yielded_ns = bin.activity().map_or(0.0, |_| (all_asleep_ns - asleep_ns).max(0.0));
        let workers_ns = mean(rank.usage.workers_cpu_ns);
        let cores = match f64::from(rank.pool().min(rank.usage.layout.cores)) {
            cores @ 2.0.. => cores.min(fair_cores(job.profile, bin)),
            cores => cores,
        };
        Self {
            woken_late: share(queued_ns - yielded_ns, all_asleep_ns - yielded_ns),
            unplaced_no_core: share(queued_ns - all_asleep_ns, mean(bin.measured_ns)),
            covered_by_workers: share(workers_ns, asleep_ns),
            pool_held: rank.pool_held_ns / workers_ns.max(1.0),
            profiler: share(mean(rank.usage.profiler_ns), mean(bin.measured_ns)),
            pool_cores: cores.min(f64::from(rank.pool()) * (1.0 - rank.workers_starved)),
            ..shares
        }
    }
}
