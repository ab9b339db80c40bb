//! Divides a path's own time outside MPI.

use super::{
    polls::{LoopTimes, Polls, is_poll},
    rank::{PathCounts, RankShares, off_core_ns, short_calls_ns},
    samples::Doing,
    times::{Activity::*, Times},
};
use crate::{
    file_io::waits_for_file,
    job::{Job, Path, share},
    recording::RecordingCosts,
};

/// One for each bin.
pub fn of_work(
    job: &Job,
    path: Path,
    ranks: &[RankShares],
    polls: &Polls,
    costs: &RecordingCosts,
) -> Vec<Times> {
    let (counts, loops, recording) = (
        PathCounts::of(job, path),
        loops_in(job, path, polls),
        recording_ns(job, path, polls, costs),
    );
    let (pool, on_files) = (PoolTimes::of(job, path), share_blocked_on_files(job, path));
    let has_bytes =
        path.map(|node| job.node(node).sums).is_some_and(|it| it.bytes_in + it.bytes_out > 0);
    let of_bin = |(at, self_ns): (usize, f64)| {
        let (rank, LoopTimes { chores_ns, pauses_ns, .. }) = (ranks[at], loops[at]);
        let mut times = Times::of(Working, self_ns);
        let slept_ns = if counts.asleep[at] > pauses_ns / 2.0 { pauses_ns } else { 0.0 };
        times.shift(Working, Waiting, chores_ns + slept_ns);

        // A wait has its part of the time without a core.
        let not_waiting = share(times[Working], self_ns);
        let asleep_ns = (counts.asleep[at] - slept_ns).max(0.0);
        let no_core_ns = asleep_ns * rank.woken_late
            + (counts.preempted[at] + self_ns * rank.unplaced_no_core) * not_waiting;
        let held_ns = pool.workers[at] * rank.pool_held;
        times.shift(Working, NoCore, no_core_ns.max(held_ns));

        // A thread that sleeps while its workers are busy counts as working.
        let asleep_ns = asleep_ns * (1.0 - rank.woken_late);
        let covered = match pool.wall[at] > self_ns / 2.0 {
            true => share(pool.workers[at] + held_ns, pool.main_off_core[at]),
            false => rank.covered_by_workers,
        };
        let on_core_ns = (counts.system[at] * rank.system_on_files)
            .max(counts.in_io_libraries[at] * rank.libraries_on_files);
        // Without the kernel's counts, only a region's own word tells of file I/O.
        let is_said_to_be_io = has_bytes && job.profile.bins[at].activity().is_none();
        times.shift(
            Working,
            FileIo,
            if is_said_to_be_io { self_ns } else { asleep_ns * on_files[at] + on_core_ns },
        );
        times.shift(Working, Blocked, asleep_ns * (1.0 - on_files[at]) * (1.0 - covered));

        times.shift(Working, NoCore, times[Working] * rank.beyond_cpu);

        // Our threads take the rank's core, if they have no other.
        let rest_ns = times.shift(NoCore, Profiler, self_ns * rank.profiler);
        times.shift(Working, Profiler, rest_ns + recording[at]);

        if rank.pool_cores > 1.0 && pool.wall[at] > 0.0 {
            let working_ns = pool.wall[at] * share(times[Working] + times[Profiler], self_ns);
            let busy_cores = (pool.busy[at] / working_ns.max(1.0)).max(1.0);
            times.shift(Working, IdlePool, times[Working] * (1.0 - busy_cores / rank.pool_cores));
        }
        times
    };
    job.self_ns(path).into_iter().enumerate().map(of_bin).collect()
}

fn loops_in(job: &Job, path: Path, polls: &Polls) -> Vec<LoopTimes> {
    let mut all = vec![LoopTimes::default(); job.bins()];
    for node in job.tree.children(path).map(|child| job.node(child)).filter(|node| is_poll(node)) {
        for (all, more) in all.iter_mut().zip(polls.of(job, node)) {
            all.chores_ns += more.chores_ns;
            all.pauses_ns += more.pauses_ns;
        }
    }
    all
}

/// Of the path's calls, and of the MPI calls that it makes. That of a poll which waits is a part of the wait.
fn recording_ns(job: &Job, path: Path, polls: &Polls, costs: &RecordingCosts) -> Vec<f64> {
    let mut means = vec![0.0; job.bins()];
    let calls = job.tree.children(path).filter(|&child| job.is_in_mpi(Some(child)));
    for node in path.into_iter().chain(calls).map(|index| job.node(index)) {
        let in_run = share(node.sums.run_ns() as f64, node.sums.total_ns as f64);
        let each_ns = in_run * costs.delay_of_path_ns(node) / node.sums.calls.max(1) as f64;
        let mut own = job.means(&node.bins, |sums| each_ns * sums.calls as f64);
        if is_poll(node) {
            let loops = polls.of(job, node).into_iter().zip(job.of_node(node, |it| it.main_ns));
            for (ns, (times, all_ns)) in own.iter_mut().zip(loops) {
                *ns *= 1.0 - share(times.spinning_ns, all_ns);
            }
        }
        means.iter_mut().zip(own).for_each(|(ns, own_ns)| *ns += own_ns);
    }
    means
}

fn share_blocked_on_files(job: &Job, path: Path) -> Vec<f64> {
    let (mut on_files, mut all) = (vec![0.0; job.bins()], vec![0.0; job.bins()]);
    job.profile.parts_of(path).blocked_stacks().each_stack(&mut |frames, bins| {
        job.add(&mut all, bins, |sums| sums.ns as f64);
        job.add(
            &mut on_files,
            bins,
            |sums| if waits_for_file(frames) { sums.ns as f64 } else { 0.0 },
        );
    });
    on_files.into_iter().zip(all).map(|(ns, all_ns)| share(ns, all_ns)).collect()
}

/// What all threads did for as much of a path as had its usage measured. Spinning is no work.
struct PoolTimes {
    wall: Vec<f64>,
    main_off_core: Vec<f64>,
    busy: Vec<f64>,
    workers: Vec<f64>,
}

impl PoolTimes {
    fn of(job: &Job, path: Path) -> Self {
        let parts = job.profile.parts_of(path);
        let usage = parts.usage();
        let mut pool = Self {
            wall: job.means(usage, |it| it.wall_ns as f64),
            main_off_core: job.means(usage, off_core_ns),
            busy: job.means(usage, |it| it.cpu_ns as f64),
            workers: job.means(usage, |it| it.cpu_ns.saturating_sub(it.main_cpu_ns) as f64),
        };
        if usage.is_empty() {
            return pool;
        }
        let subtract = |from: &mut [f64], less: &[f64]| {
            from.iter_mut().zip(less).for_each(|(ns, less_ns)| *ns = (*ns - less_ns).max(0.0));
        };
        // Its usage includes that of the children which were too short to have their own.
        let mut within = vec![path];
        while let Some(parent) = within.pop() {
            let stacks = job.profile.parts_of(parent).stacks();
            subtract(&mut pool.busy, &Doing::Spinning.means(job, stacks, |it| it.ns));
            subtract(
                &mut pool.workers,
                &Doing::Spinning.means(job, stacks, |it| it.ns.saturating_sub(it.main_ns)),
            );
            for child in job.tree.children(parent) {
                if job.is_in_mpi(Some(child)) {
                    let short = short_calls_ns(job, child);
                    [&mut pool.wall, &mut pool.busy]
                        .into_iter()
                        .for_each(|it| subtract(it, &short));
                } else if job.node(child).parts.usage().is_empty() {
                    within.push(Some(child));
                }
            }
        }
        pool
    }
}
