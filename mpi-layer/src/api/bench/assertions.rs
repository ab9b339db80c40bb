//! Budgets in ordinary tests.

use std::{path::Path, process, thread};

use mpiscope_analysis::budgets::{self, BudgetKey};
use mpiscope_core::profile::Profile;

use super::{
    arguments::Arguments,
    baseline::Target,
    benchmark::Benchmark,
    counting,
    failure::{FAILURE, Fallible},
    job::Job,
    launcher::Launcher,
    ranks::Threading,
    session::rank_counts,
    watchdog::leave,
};
use crate::api::profile;

/// Absolute budgets, to assert in a `#[test]`. Every method panics where a test should fail: on an
/// exceeded budget, a faulty rule, or a path that matches nothing.
///
/// ```
/// use mpiscope::bench::{Benchmark, Budgets};
///
/// let budgets = Budgets::from_toml("[[budget]]\npath = 'assemble'\nmax_calls = 1");
/// let step = Benchmark::new("step", |bencher| bencher.iter(|| drop(mpiscope::scope!("assemble"))));
/// # let in_a_test = || {
/// budgets.assert_benchmark(step.ranks([2]).iterations(20));
/// # };
/// ```
#[derive(Clone, Debug)]
pub struct Budgets(budgets::Budgets);

impl Budgets {
    /// Reads a budgets file. Cargo runs tests in the package's folder.
    #[track_caller]
    pub fn from_file(file: impl AsRef<Path>) -> Self {
        Self(or_fail(budgets::Budgets::read(file.as_ref()).map_err(Into::into)))
    }

    /// Takes the text of such a file.
    #[track_caller]
    pub fn from_toml(text: &str) -> Self {
        Self(or_fail(budgets::Budgets::parse(text, "budgets").map_err(Into::into)))
    }

    /// Launches the benchmark once at each of its rank counts, and holds it against the budgets.
    /// `max_instructions` takes a second launch, under valgrind.
    ///
    /// Each rank is this test program, running the calling test up to this call. So call it on
    /// the test's own thread, and don't start MPI.
    #[track_caller]
    pub fn assert_benchmark(&self, benchmark: Benchmark) {
        match or_fail(Job::given()) {
            None => or_fail(self.launch(&benchmark).and_then(|launches| self.hold(&launches))),
            Some(job) if job.benchmark == benchmark.name => {
                match job.serve(&benchmark, Threading::default()) {
                    Ok(()) => process::exit(0),
                    Err(error) => leave(FAILURE, &error.to_string()),
                }
            }
            // The launch is for a later call in this test.
            Some(_) => {}
        }
    }

    /// Holds a profile against the budgets: a saved run, or one from [`aggregate`](crate::aggregate).
    #[track_caller]
    pub fn assert_profile(&self, profile: &profile::Profile) {
        or_fail(self.hold(std::slice::from_ref(&profile.0)));
    }

    fn hold(&self, runs: &[Profile]) -> Fallible {
        let budgets = self.0.clone().for_only(runs);
        let checked = budgets.check(runs)?;
        if let Some(key) = budgets.unmeasured(runs).first() {
            return Err(format!("{} limits what this run has not measured", key.name()).into());
        }
        if checked.is_empty() {
            return Err("no [[budget]] applies, so nothing was asserted".into());
        }
        let exceeded = checked.iter().filter(|budget| budget.exceeded);
        let exceeded: String = exceeded.map(|budget| format!("\n  {budget}")).collect();
        if exceeded.is_empty() { Ok(()) } else { Err(format!("over budget:{exceeded}").into()) }
    }

    fn launch(&self, benchmark: &Benchmark) -> Fallible<Vec<Profile>> {
        benchmark.validate()?;
        let thread = thread::current();
        let test =
            thread.name().ok_or("call this on the test's own thread, whose name is the test's")?;
        let (arguments, target) = (Arguments::from_environment()?, Target::current()?);
        let launcher = Launcher::new(arguments.launcher.as_deref(), &target.baseline_root())?;
        let only_this_test = [test, "--exact", "--include-ignored", "--nocapture", "--quiet"];
        let launch_all = |counts_instructions| -> Fallible<Vec<Profile>> {
            let jobs = rank_counts(benchmark, &arguments).into_iter().map(|ranks| Job {
                counts_instructions,
                ..Job::new(&target.name, benchmark, ranks, &arguments)
            });
            jobs.map(|job| launcher.launch(&target.program, &only_this_test, &job)).collect()
        };
        let mut launches = launch_all(false)?;
        if self.0.unmeasured(&launches).contains(&BudgetKey::MaxInstructions) {
            counting::ensure_possible()?;
            launches.extend(launch_all(true)?);
        }
        Ok(launches)
    }
}

#[track_caller]
fn or_fail<T>(result: Fallible<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
