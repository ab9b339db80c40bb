//! Where the main threads' time went, by kind.

use serde::Serialize;

use crate::{
    breakdown::{Accounts, Activity, Times},
    job::{Path, greatest},
};

/// Some time of the main threads, by what they did. The parts add up to it exactly, but their borders are
/// estimates. A part that was not measured is `None`, and its time is in `working_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Breakdown {
    /// Running the program's code, or asleep while its pool does.
    pub working_ns: u128,
    /// Reading and writing files or standard output, through MPI or not.
    pub file_io_ns: Option<u128>,
    /// Asleep, or waiting in the kernel for something else.
    pub blocked_ns: Option<u128>,
    /// Able to run, but without a core.
    pub no_core_ns: Option<u128>,
    /// For another rank: in a call, in a loop of polls, or at the end of the run.
    pub waiting_ns: u128,
    /// In MPI, packing and moving data.
    pub transfer_ns: u128,
    /// In mpiscope's own work.
    pub profiler_ns: u128,
}

impl Breakdown {
    /// `times` add up to `total_ns` but for rounding.
    pub(super) fn new(accounts: &Accounts, times: Times, total_ns: u128) -> Self {
        use Activity::*;
        let transfers = Activity::ALL.into_iter().filter(|activity| activity.is_transfer());
        let mut left_ns = total_ns;
        let mut parts = [
            times[Working] + times[IdlePool],
            times[FileIo],
            times[Blocked],
            times[NoCore],
            times[Waiting],
            transfers.map(|activity| times[activity]).sum(),
            times[Profiler],
        ]
        .map(|ns| {
            let ns = (ns as u128).min(left_ns);
            left_ns -= ns;
            ns
        });
        parts[greatest(0..parts.len(), |&at| parts[at] as f64).unwrap_or(0)] += left_ns;
        let [working_ns, file_io_ns, blocked_ns, no_core_ns, waiting_ns, transfer_ns, profiler_ns] =
            parts;
        let bin = &accounts.job.profile.bins[0];
        let known = |ns: u128, is_measured: bool| (is_measured || ns > 0).then_some(ns);
        Self {
            working_ns,
            file_io_ns: known(file_io_ns, bin.activity().is_some_and(|it| it.files.is_some())),
            blocked_ns: known(blocked_ns, bin.usage().is_some()),
            no_core_ns: known(no_core_ns, bin.usage().is_some()),
            waiting_ns,
            transfer_ns,
            profiler_ns,
        }
    }

    fn of_bins(accounts: &Accounts, means: &[Times], total_ns: u128) -> Self {
        let mut all = Times::default();
        means
            .iter()
            .enumerate()
            .for_each(|(at, times)| all += times.scaled(accounts.job.ranks_at(at)));
        Self::new(accounts, all, total_ns)
    }

    pub(super) fn of_run(accounts: &Accounts, finalize_wait_ns: u128) -> Self {
        let means = Vec::from_iter((0..accounts.job.bins()).map(|at| accounts.of_bin(at)));
        Self::of_bins(accounts, &means, accounts.job.profile.measured.sum)
            .and_waiting(finalize_wait_ns)
    }

    pub(super) fn of_bin(accounts: &Accounts, at: usize) -> Self {
        let (ranks, measured_ns) =
            (accounts.job.ranks_at(at), accounts.job.profile.bins[at].measured_ns);
        Self::new(accounts, accounts.of_bin(at).scaled(ranks), measured_ns.into())
            .and_waiting((accounts.finalize_wait_ns(at) * ranks).round() as u128)
    }

    pub(super) fn of_path(accounts: &Accounts, path: Path, self_ns: u128) -> Self {
        Self::of_bins(accounts, &accounts.of_path(path), self_ns)
    }

    fn and_waiting(self, ns: u128) -> Self {
        Self { waiting_ns: self.waiting_ns.saturating_add(ns), ..self }
    }

    /// Each part with its name, in the order of the fields.
    pub(crate) fn parts(&self) -> [(&'static str, Option<u128>); 7] {
        [
            (
                if self.blocked_ns.is_some() { "working" } else { "outside MPI" },
                Some(self.working_ns),
            ),
            ("file I/O", self.file_io_ns),
            ("blocked", self.blocked_ns),
            ("without a core", self.no_core_ns),
            ("waiting", Some(self.waiting_ns)),
            ("transfer", Some(self.transfer_ns)),
            ("profiler", Some(self.profiler_ns)),
        ]
    }
}

/// A [`Breakdown`] with one entry for each slot, where a part that was not measured is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are those of `Breakdown`")]
pub struct BreakdownOverTime {
    pub working_ns: Vec<u64>,
    pub file_io_ns: Vec<u64>,
    pub blocked_ns: Vec<u64>,
    pub no_core_ns: Vec<u64>,
    pub waiting_ns: Vec<u64>,
    pub transfer_ns: Vec<u64>,
    pub profiler_ns: Vec<u64>,
}

impl BreakdownOverTime {
    pub(super) fn of_bin(accounts: &Accounts, at: usize) -> Self {
        let mut lists = [(); 7].map(|()| vec![0; accounts.job.slots()]);
        let series = accounts.job.profile.bins[at].series();
        for (slot, (times, exact)) in accounts.over_time(at).into_iter().zip(series).enumerate() {
            let total_ns = exact.compute_ns.saturating_add(exact.mpi_ns).into();
            let parts =
                Breakdown::new(accounts, times.scaled(accounts.job.ranks_at(at)), total_ns).parts();
            lists
                .iter_mut()
                .zip(parts)
                .for_each(|(list, (_, ns))| list[slot] = ns.unwrap_or(0) as u64);
        }
        let [working_ns, file_io_ns, blocked_ns, no_core_ns, waiting_ns, transfer_ns, profiler_ns] =
            lists;
        Self {
            working_ns,
            file_io_ns,
            blocked_ns,
            no_core_ns,
            waiting_ns,
            transfer_ns,
            profiler_ns,
        }
    }
}
