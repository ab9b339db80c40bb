//! One row of the table of ranks.

use super::{parts::Parts, ranks::Rank};

/// The whole-run figures of one rank, or summed over neighbouring ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RankBin {
    pub index: u16,
    /// How many of its ranks are present.
    pub ranks: u32,
    /// The lowest of them, which `host` and `cpus` describe.
    pub first_rank: Rank,
    pub host: String,
    /// The CPUs that the rank may run on, as a bit set. Empty if unknown.
    pub cpus: Vec<u64>,
    /// The share of the run in which a main thread could run but had no core: the bin's highest.
    pub starved_percent: u8,
    /// Threads that recorded, counting those that ran one after another as one.
    pub threads: u32,
    pub wall_ns: u64,
    pub measured_ns: u64,
    /// The main thread's measured time inside MPI.
    pub mpi_ns: u64,
    pub parts: Parts,
}

impl RankBin {
    pub(super) fn merge(&mut self, mut other: Self) {
        if other.first_rank < self.first_rank {
            std::mem::swap(self, &mut other);
        }
        self.ranks = self.ranks.saturating_add(other.ranks);
        self.starved_percent = self.starved_percent.max(other.starved_percent);
        self.threads = self.threads.saturating_add(other.threads);
        self.wall_ns = self.wall_ns.saturating_add(other.wall_ns);
        self.measured_ns = self.measured_ns.saturating_add(other.measured_ns);
        self.mpi_ns = self.mpi_ns.saturating_add(other.mpi_ns);
        self.parts.merge(other.parts);
    }

    /// The main threads' measured time outside MPI.
    pub fn compute_ns(&self) -> u64 {
        self.measured_ns.saturating_sub(self.mpi_ns)
    }
}
