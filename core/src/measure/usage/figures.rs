//! The figures of usage in a profile.

use crate::{
    profile::{Part, Rank, Spread, merge_sorted},
    section::{field_order, variant_codes},
};

/// The threads of one rank that have rows of their own, at most.
pub(super) const THREAD_ROWS: usize = 512;

/// What one rank used, or neighbouring ones together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The ranks that the sums cover.
    pub ranks: u32,
    /// Of all threads.
    pub cpu_ns: u64,
    /// `None` where the kernel keeps no count of it.
    pub descheduled: Option<Descheduled>,
    /// The part of `cpu_ns` on the program's threads other than the main one.
    pub workers_cpu_ns: u64,
    /// What it took to measure all this, and the CPU time of the profiler's threads.
    pub profiler_ns: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    /// The most resident memory that a process has had since it began: the bin's highest.
    pub peak_memory_bytes: Option<u64>,
    /// Of the lowest rank.
    pub layout: ThreadLayout,
}

/// Time spent runnable without a core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descheduled {
    pub main_ns: u64,
    /// Summed over the program's other threads.
    pub workers_ns: u64,
}

/// One rank's threads, and the cores that they have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadLayout {
    pub rank: Rank,
    /// How many it may use, by its threads' affinity and a container's quota.
    pub cores: u32,
    pub host_cores: u32,
    /// How many threads share its work at a time: 1 without a pool.
    pub pool: u32,
    /// The main thread, and then the others by descending CPU time.
    pub threads: Vec<ThreadUsage>,
}

/// Whose a thread is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadRole {
    /// The one that started MPI.
    Main,
    /// Any other of the program's.
    #[default]
    Worker,
    /// It began during `MPI_Init`.
    Mpi,
    /// One of mpiscope's.
    Profiler,
    /// The threads that ended before they were seen, together.
    Unseen,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadUsage {
    pub name: String,
    pub role: ThreadRole,
    /// More than 1 for the threads beyond the bound on rows, and 0 for those that were not seen.
    pub threads: u32,
    pub cpu_ns: u64,
    pub descheduled_ns: Option<u64>,
    /// With the MPI calls in them.
    pub regions_ns: u64,
    pub mpi_ns: u64,
}

/// What a process used while its main thread was in a path, and in no child that was measured apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathUsage {
    /// How much of the path's time was measured.
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// The part of `cpu_ns` on the main thread.
    pub main_cpu_ns: u64,
    /// How far the process's peak memory rose.
    pub grown_bytes: u64,
}

/// The recording of a path beyond what its calls would cost as plain regions, which is the unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExtraRecording {
    pub on_main: u64,
    pub on_workers: u64,
    /// How often a thread took it up as a caller's context, or as a span that runs in pieces.
    pub entries: u64,
}

fn add_each<const N: usize>(pairs: [(&mut u64, u64); N]) {
    pairs.into_iter().for_each(|(sum, more)| *sum = sum.saturating_add(more));
}

impl Usage {
    fn merge(&mut self, other: Self) {
        self.ranks = self.ranks.saturating_add(other.ranks);
        add_each([
            (&mut self.cpu_ns, other.cpu_ns),
            (&mut self.workers_cpu_ns, other.workers_cpu_ns),
            (&mut self.profiler_ns, other.profiler_ns),
            (&mut self.minor_faults, other.minor_faults),
            (&mut self.major_faults, other.major_faults),
        ]);
        self.descheduled = self.descheduled.zip(other.descheduled).map(|(mut ours, theirs)| {
            add_each([
                (&mut ours.main_ns, theirs.main_ns),
                (&mut ours.workers_ns, theirs.workers_ns),
            ]);
            ours
        });
        self.peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
        if other.layout.rank < self.layout.rank {
            self.layout = other.layout;
        }
    }
}

impl Descheduled {
    pub fn all_ns(self) -> u64 {
        self.main_ns.saturating_add(self.workers_ns)
    }
}

impl ThreadUsage {
    /// The row of the threads that have none of their own.
    pub fn others() -> Self {
        Self { name: "(other threads)".into(), ..Self::default() }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.threads = self.threads.saturating_add(other.threads);
        add_each([
            (&mut self.cpu_ns, other.cpu_ns),
            (&mut self.regions_ns, other.regions_ns),
            (&mut self.mpi_ns, other.mpi_ns),
        ]);
        if let Some(ns) = other.descheduled_ns {
            add_each([(self.descheduled_ns.get_or_insert(0), ns)]);
        }
    }
}

impl PathUsage {
    pub fn add(&mut self, other: &Self) {
        add_each([
            (&mut self.wall_ns, other.wall_ns),
            (&mut self.cpu_ns, other.cpu_ns),
            (&mut self.main_cpu_ns, other.main_cpu_ns),
            (&mut self.grown_bytes, other.grown_bytes),
        ]);
    }

    pub fn busy_cores(&self) -> f64 {
        self.cpu_ns as f64 / self.wall_ns.max(1) as f64
    }
}

impl Part for Option<Usage> {
    fn merge(&mut self, other: Self) {
        match (self, other) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (ours @ None, theirs) => *ours = theirs,
            (Some(_), None) => {}
        }
    }
}

impl Part for Vec<(u16, PathUsage)> {
    fn merge(&mut self, other: Self) {
        merge_sorted(self, other, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
    }
}

/// Each rank's, in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PeakMemory(pub Spread);

impl Part for PeakMemory {
    fn merge(&mut self, other: Self) {
        self.0.merge(&other.0);
    }
}

impl Part for ExtraRecording {
    fn merge(&mut self, other: Self) {
        add_each([
            (&mut self.on_main, other.on_main),
            (&mut self.on_workers, other.on_workers),
            (&mut self.entries, other.entries),
        ]);
    }
}

field_order! {
    PeakMemory { 0 },
    Usage {
        ranks cpu_ns descheduled workers_cpu_ns profiler_ns minor_faults major_faults peak_memory_bytes
        layout
    },
    Descheduled { main_ns workers_ns },
    ThreadLayout { rank cores host_cores pool threads },
    ThreadUsage { name role threads cpu_ns descheduled_ns regions_ns mpi_ns },
    PathUsage { wall_ns cpu_ns main_cpu_ns grown_bytes },
    ExtraRecording { on_main on_workers entries },
}

variant_codes! {
    ThreadRole { Main = 0, Worker = 1, Mpi = 2, Profiler = 3, Unseen = 4 }
}
