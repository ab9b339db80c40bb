//! Performs a job as one of its ranks.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mpiscope_compare::harness::{
    Fallible, Job, Watchdog,
    counting::{self, Callgrind},
    leave,
};
use mpiscope_core::{profile::Profile, store};

use super::{
    bencher::Bencher,
    benchmark::Benchmark,
    ranks::{Ranks, Threading},
    target::this_target,
};

/// The whole life of a launched rank.
pub fn serve(job: &Job, benchmark: &Benchmark, threading: Threading) -> Fallible {
    let mut callgrind = Callgrind::around_this_process().filter(|_| job.counts_instructions);
    if job.counts_instructions && callgrind.is_none() {
        return counting::rerun_under_valgrind(&this_target()?, job.round);
    }
    if job.round > 0 {
        crate::spans::events::consider_loss_told();
    }
    let programs_threads = counting::kernel_threads();
    let watchdog = Watchdog::start(job.timeout, true)?;
    let ranks = Ranks::start(threading, Ranks::profiler(job.samples_stacks))?;
    if let Some(callgrind) = &mut callgrind {
        let _ = crabgrind::valgrind::monitor_command(c"v.info scheduler");
        callgrind.leave_out(&(&counting::kernel_threads() - &programs_threads))?;
    }
    ranks.ensure_size(job.ranks, &job.title())?;
    if let Some(profile) = perform(job, benchmark, &ranks, &watchdog, callgrind.as_ref()) {
        store::write(&job.result, &profile)
            .map_err(|error| format!("{}: {error}", job.result.display()))?;
    }
    Ok(())
}

/// Collective. Rank 0 gets the profile. A failure ends the process, which makes the launcher
/// end the others: returning would leave them waiting for this rank.
pub fn perform(
    job: &Job,
    benchmark: &Benchmark,
    ranks: &Ranks,
    watchdog: &Watchdog,
    callgrind: Option<&Callgrind>,
) -> Option<Profile> {
    watchdog.watch(job.title(), ranks.rank());
    let mut bencher = Bencher { job, ranks, watchdog, callgrind, measured: None };
    if catch_unwind(AssertUnwindSafe(|| (benchmark.body)(&mut bencher))).is_err() {
        leave(&format!("{} panicked on rank {}", job.title(), ranks.rank()));
    }
    let Some(measured) = bencher.measured else {
        leave(&format!("{} never called `iter` on rank {}", job.title(), ranks.rank()));
    };
    measured.unwrap_or_else(|error| leave(&error.to_string()))
}
