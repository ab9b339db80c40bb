//! Budgets in ordinary tests.

use std::{path::Path, process};

use mpiscope_compare::{
    budgets::BudgetRules,
    harness::{
        Fallible, Job,
        assertions::{hold, launch},
        leave,
    },
};

use super::{benchmark::Benchmark, rank_job::serve, ranks::Threading, target::this_target};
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
pub struct Budgets(BudgetRules);

impl Budgets {
    /// Reads a budgets file. Cargo runs tests in the package's folder.
    #[track_caller]
    pub fn from_file(file: impl AsRef<Path>) -> Self {
        Self(or_fail(BudgetRules::read(file.as_ref()).map_err(Into::into)))
    }

    /// Takes the text of such a file.
    #[track_caller]
    pub fn from_toml(text: &str) -> Self {
        Self(or_fail(BudgetRules::parse(text, "budgets").map_err(Into::into)))
    }

    /// Launches the benchmark once at each of its rank counts, and holds it against the budgets.
    /// `max_instructions` takes a second launch, under valgrind.
    ///
    /// Each rank is this test program, running the calling test up to this call. So call it on
    /// the test's own thread, and don't start MPI.
    #[track_caller]
    pub fn assert_benchmark(&self, benchmark: Benchmark) {
        match or_fail(Job::given()) {
            None => {
                let launches = or_fail(launch(&self.0, &benchmark.spec, &or_fail(this_target())));
                or_fail(hold(&self.0, &launches));
            }
            Some(job) if job.benchmark == benchmark.spec.name => {
                match serve(&job, &benchmark, Threading::default()) {
                    Ok(()) => process::exit(0),
                    Err(error) => leave(&error.to_string()),
                }
            }
            // The launch is for a later call in this test.
            Some(_) => {}
        }
    }

    /// Holds a profile against the budgets: a saved run, or one from [`aggregate`](crate::aggregate).
    #[track_caller]
    pub fn assert_profile(&self, profile: &profile::Profile) {
        or_fail(hold(&self.0, std::slice::from_ref(&profile.0)));
    }
}

#[track_caller]
fn or_fail<T>(result: Fallible<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
