//! What a launched program is asked to do, and the doing of it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    time::Duration,
};

use mpiscope_analysis::launches::{BenchmarkRecord, IterationPlan, Measure, statistics};
use mpiscope_core::{profile::Profile, store};
use serde::{Deserialize, Serialize};

use super::{
    arguments::Arguments,
    bencher::{Bencher, Measured},
    benchmark::Benchmark,
    counting::{self, Callgrind},
    failure::{FAILURE, Fallible},
    ranks::{Ranks, Threading},
    watchdog::{Watchdog, leave},
};

/// A job travels as an argument, since launchers don't all forward the environment. To libtest it
/// is a filter that matches no test.
const PREFIX: &str = "mpiscope-job=";

/// A baseline's program gets its jobs from later releases, so fields may only be added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub target: String,
    pub benchmark: String,
    pub ranks: u32,
    /// `None` leaves it to the ranks, who then fill `measurement`.
    pub plan: Option<IterationPlan>,
    pub measurement: Duration,
    pub timeout: Duration,
    /// Where rank 0 saves the profile.
    pub result: PathBuf,
    #[serde(default)]
    pub counts_instructions: bool,
}

impl Job {
    pub fn new(target: &str, benchmark: &Benchmark, ranks: u32, arguments: &Arguments) -> Self {
        Self {
            target: target.into(),
            benchmark: benchmark.name.clone(),
            ranks,
            plan: benchmark.iterations.map(super::bencher::plan_of),
            measurement: arguments.measurement_time,
            timeout: arguments.timeout,
            result: PathBuf::new(),
            counts_instructions: arguments.measure() == Measure::Instructions,
        }
    }

    /// The job that this process was launched for, if any.
    pub fn given() -> Fallible<Option<Self>> {
        let mut arguments = std::env::args_os();
        let job = arguments
            .find_map(|argument| Some(argument.to_str()?.strip_prefix(PREFIX)?.to_owned()));
        let job = job.map(|json| serde_json::from_str(&json)).transpose();
        Ok(job.map_err(|error| format!("the launcher changed its program's arguments: {error}"))?)
    }

    pub fn to_argument(&self) -> Fallible<String> {
        Ok(format!("{PREFIX}{}", serde_json::to_string(self)?))
    }

    pub fn title(&self) -> String {
        let measure = if self.counts_instructions { Measure::Instructions } else { Measure::Time };
        measure.title(&self.benchmark, self.ranks)
    }

    /// The whole life of a launched rank.
    pub fn serve(&self, benchmark: &Benchmark, threading: Threading) -> Fallible {
        let mut callgrind = Callgrind::around_this_process().filter(|_| self.counts_instructions);
        if self.counts_instructions && callgrind.is_none() {
            return counting::rerun_under_valgrind();
        }
        let programs_threads = counting::kernel_threads();
        let watchdog = Watchdog::start(self.timeout, true)?;
        let ranks = Ranks::start(threading)?;
        if let Some(callgrind) = &mut callgrind {
            callgrind.leave_out(&(&counting::kernel_threads() - &programs_threads))?;
        }
        if ranks.size() != self.ranks {
            return Err(format!(
                "{} found itself in a job of {}. Does the launcher belong to the MPI that it was built with? See --launcher",
                self.title(),
                ranks.size()
            )
            .into());
        }
        if let Some(profile) = self.perform(benchmark, &ranks, &watchdog, callgrind.as_ref()) {
            store::write(&self.result, &profile)
                .map_err(|error| format!("{}: {error}", self.result.display()))?;
        }
        Ok(())
    }

    /// Collective. Rank 0 gets the profile. A failure ends the process, which makes the launcher
    /// end the others: returning would leave them waiting for this rank.
    pub fn perform(
        &self,
        benchmark: &Benchmark,
        ranks: &Ranks,
        watchdog: &Watchdog,
        callgrind: Option<&Callgrind>,
    ) -> Option<Profile> {
        watchdog.watch(self.title(), ranks.rank());
        let mut bencher =
            Bencher::new(&self.benchmark, self.plan, self.measurement, ranks, watchdog, callgrind);
        if catch_unwind(AssertUnwindSafe(|| (benchmark.body)(&mut bencher))).is_err() {
            leave(FAILURE, &format!("{} panicked on rank {}", self.title(), ranks.rank()));
        }
        let Some(measured) = bencher.finish() else {
            leave(
                FAILURE,
                &format!("{} never called `iter` on rank {}", self.title(), ranks.rank()),
            );
        };
        let Measured { plan, samples_ns, speed, profile } =
            measured.unwrap_or_else(|error| leave(FAILURE, &error.to_string()));
        let record = BenchmarkRecord {
            target: self.target.clone(),
            name: self.benchmark.clone(),
            plan,
            median_ns: statistics::median(&samples_ns)?,
            mean_ns: statistics::mean(&samples_ns),
            min_ns: samples_ns.into_iter().reduce(f64::min)?,
        };
        let mut profile = profile?;
        record.write(&mut profile);
        speed.into_iter().for_each(|speed| speed.write(&mut profile));
        Some(profile)
    }
}
