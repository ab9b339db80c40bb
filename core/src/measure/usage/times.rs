//! A thread's time in regions and in MPI, from the recorder's counters.

use super::figures::ThreadUsage;
use crate::recorder::{
    CallPath,
    pauses::Moment,
    thread::{ThreadRecord, elapsed_ns},
};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ThreadTimes {
    /// With the MPI calls in them.
    regions_ns: u64,
    mpi_ns: u64,
}

impl ThreadTimes {
    /// Of all calls that have ever ended on this record, whichever thread had it.
    pub fn booked(record: &ThreadRecord) -> Self {
        let mut times = Self { regions_ns: record.adopted_ns.get(), mpi_ns: 0 };
        for counters in record.counters.iter() {
            times.add(counters.path, counters.total_ns.get(), counters.path.is_outermost());
        }
        times
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            regions_ns: self.regions_ns.saturating_sub(earlier.regions_ns),
            mpi_ns: self.mpi_ns.saturating_sub(earlier.mpi_ns),
        }
    }

    pub fn with_open_calls(mut self, record: &ThreadRecord, now: Moment) -> Self {
        for (depth, open) in record.open_calls().enumerate() {
            self.add(open.node.path, elapsed_ns(&open, now).unwrap_or(0), depth == 0);
        }
        self
    }

    pub fn add_to(self, usage: &mut ThreadUsage) {
        usage.regions_ns += self.regions_ns;
        usage.mpi_ns += self.mpi_ns;
    }

    fn add(&mut self, path: &CallPath, ns: u64, is_outermost: bool) {
        match path.label.is_mpi() {
            true if path.parent.is_some_and(|parent| !parent.within_mpi) => self.mpi_ns += ns,
            false if is_outermost => self.regions_ns += ns,
            _ => {}
        }
    }
}
