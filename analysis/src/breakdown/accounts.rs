//! The breakdown of a job. Only the ranks' totals are kept, as that of all paths would outweigh the profile.

use mpiscope_core::measure::activity::KernelTimes;

use super::{
    calls::of_call,
    polls::Polls,
    rank::RankShares,
    samples::Doing,
    times::{Activity, Times},
    work::of_work,
};
use crate::{
    job::{Job, Path, share},
    recording::{RecordingCosts, TotalCost},
};

/// Each list has the means of the bins.
pub struct Accounts<'a> {
    pub job: Job<'a>,
    pub outside_mpi: Vec<Times>,
    pub inside_mpi: Vec<Times>,
    pub costs: RecordingCosts<'a>,
    /// The part of all collectives' blocks that stay on their rank.
    pub to_self: f64,
    ranks: Vec<RankShares>,
    polls: Polls,
}

impl<'a> Accounts<'a> {
    pub fn new(job: Job<'a>) -> Self {
        let bytes = |only_own: bool| {
            let blocks = job.profile.blocks.iter().filter(|it| !only_own || it.from == it.to);
            blocks.map(|it| it.flow.bytes as f64).sum()
        };
        // Ranks that share an end of the matrix can't be told from one rank.
        let is_known = job.ranks > 1.0 && job.profile.traffic_width().ranks() == 1;
        let mut accounts = Self {
            outside_mpi: Vec::new(),
            inside_mpi: Vec::new(),
            costs: RecordingCosts::new(job.profile),
            to_self: if is_known { share(bytes(true), bytes(false)) } else { 0.0 },
            ranks: RankShares::all(&job),
            polls: Polls::new(&job),
            job,
        };
        accounts.add_up();
        // The readings place short calls only as samples do, so they may miss time off the core.
        for (at, rank) in accounts.job.cpu.iter().enumerate() {
            let Some(usage) = rank.map(|it| it.usage).filter(|it| it.cpu_ns > 0) else { continue };
            let cpu_ns = usage.cpu_ns as f64 / f64::from(usage.ranks);
            let working_ns = accounts.outside_mpi[at][Activity::Working];
            accounts.ranks[at].beyond_cpu = share(working_ns - cpu_ns, working_ns);
        }
        if accounts.ranks.iter().any(|rank| rank.beyond_cpu > 0.0) {
            accounts.add_up();
        }
        accounts
    }

    fn add_up(&mut self) {
        let mut totals = [(); 2].map(|()| vec![Times::default(); self.job.bins()]);
        for path in self.job.paths() {
            let totals = &mut totals[usize::from(self.job.is_in_mpi(path))];
            totals.iter_mut().zip(self.of_path(path)).for_each(|(total, times)| *total += times);
        }
        [self.outside_mpi, self.inside_mpi] = totals;
    }

    /// Of its self time.
    pub fn of_path(&self, path: Path) -> Vec<Times> {
        let job = &self.job;
        let Some(node) = path.filter(|_| job.is_in_mpi(path)) else {
            return of_work(job, path, &self.ranks, &self.polls, &self.costs);
        };
        // What lies in an operation is divided as that is.
        let call = job.tree.ancestors(node).take_while(|&up| job.is_in_mpi(Some(up))).last();
        let whole = of_call(job, call.unwrap_or(node), &self.polls, self.to_self);
        let own = |(times, self_ns): (Times, f64)| times.scaled(share(self_ns, times.total()));
        whole.into_iter().zip(job.self_ns(path)).map(own).collect()
    }

    /// From a bin's end to the last rank's.
    pub fn finalize_wait_ns(&self, at: usize) -> f64 {
        let (profile, bin) = (self.job.profile, &self.job.profile.bins[at]);
        let mean = |ns: u64| ns as f64 / self.job.ranks_at(at);
        let early_ns = profile.wall.max.value as f64 - mean(bin.wall_ns);
        early_ns.min(self.job.run_ns - mean(bin.measured_ns)).max(0.0)
    }

    pub fn profilers_cost(&self) -> TotalCost {
        let job = &self.job;
        let in_loops = job.calls().filter(|(_, node)| !node.parts.poll_loops().is_empty());
        let in_waits = in_loops.map(|(_, node)| {
            let loops = self.polls.of(job, node).into_iter().enumerate();
            let waiting_ns = loops.map(|(at, it)| it.spinning_ns * job.ranks_at(at)).sum();
            self.costs.delay_of_path_ns(node) * share(waiting_ns, node.sums.main_ns as f64)
        });
        self.costs.total(in_waits.sum())
    }

    /// Without the wait in finalize.
    pub fn of_bin(&self, at: usize) -> Times {
        let mut times = self.outside_mpi[at];
        times += self.inside_mpi[at];
        times
    }

    /// The time in calls that the user's I/O routines make, other than MPI-IO. It goes with that I/O.
    pub fn in_mpi_for_io_ns(&self) -> Vec<f64> {
        let (job, mut all) = (&self.job, vec![0.0; self.job.bins()]);
        for (call, node) in job.calls() {
            let for_io = Doing::FileIo.means(job, node.parts.stacks(), |sums| sums.main_ns);
            if for_io.iter().any(|&ns| ns > 0.0) {
                for (at, times) in self.of_path(Some(call)).into_iter().enumerate() {
                    all[at] += for_io[at].min(times.total() - times[Activity::FileIo]);
                }
            }
        }
        all
    }

    /// The chores between the polls of a path, as far as they are waiting.
    pub fn chores_ns(&self, poll: usize) -> Vec<f64> {
        let (node, parent) = (self.job.node(poll), self.of_path(self.job.tree.parent(poll)));
        let loops = self.polls.of(&self.job, node).into_iter().zip(parent);
        loops
            .map(|(own, parent)| (own.chores_ns + own.pauses_ns).min(parent[Activity::Waiting]))
            .collect()
    }

    /// A bin's totals, spread over the slots by what was measured in each.
    pub fn over_time(&self, at: usize) -> Vec<Times> {
        use Activity::*;
        let (bin, ranks) = (&self.job.profile.bins[at], self.job.ranks_at(at));
        let mut kernel = bin.activity().map(|it| it.over_time.clone()).unwrap_or_default();
        kernel.widen(self.job.profile.slot_width());
        let is_known = kernel.width == self.job.profile.slot_width();
        let (series, late) = (bin.series(), self.ranks[at].woken_late);
        let of_kernel = |weight: &dyn Fn(KernelTimes) -> f64| -> Vec<f64> {
            kernel.slots.iter().filter(|_| is_known).map(|&slot| weight(slot)).collect()
        };
        let compute: Vec<f64> = series.iter().map(|slot| slot.compute_ns as f64).collect();
        let (outside, inside) = (self.outside_mpi[at], self.inside_mpi[at]);
        let on_files = share(outside[FileIo], outside[FileIo] + outside[Blocked]);
        let mut slots: Vec<Times> =
            compute.iter().map(|ns| Times::of(Working, ns / ranks)).collect();
        for (activity, weights) in [
            (Waiting, series.iter().map(|slot| slot.mpi_ns as f64).collect()),
            (NoCore, of_kernel(&|it| it.preempted_ns as f64 + it.asleep_ns as f64 * late)),
            (FileIo, of_kernel(&|it| it.system_ns as f64 + it.asleep_ns as f64 * on_files)),
            (Blocked, of_kernel(&|it| it.asleep_ns as f64)),
            (Profiler, Vec::new()),
            (IdlePool, Vec::new()),
        ] {
            let weights = if weights.iter().any(|&it| it > 0.0) { &weights } else { &compute };
            let all: f64 = weights.iter().sum();
            for (slot, &weight) in slots.iter_mut().zip(weights) {
                slot.shift(Working, activity, outside[activity] * share(weight, all));
            }
        }
        for (times, slot) in slots.iter_mut().zip(series) {
            let mpi_ns = slot.mpi_ns as f64 / ranks;
            *times += if inside.total() > 0.0 {
                inside.scaled(mpi_ns / inside.total())
            } else {
                Times::of(Moving, mpi_ns)
            };
        }
        slots
    }
}
