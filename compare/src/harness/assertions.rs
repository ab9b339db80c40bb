//! Budgets in ordinary tests.

use std::thread;

use mpiscope_core::profile::Profile;

use super::{
    arguments::BenchArguments,
    counting,
    failure::Fallible,
    job::{BenchmarkSpec, Job},
    launcher::{Launcher, only_the_test},
    target::Target,
};
use crate::budgets::{BudgetKey, BudgetRules};

/// Fails on an exceeded budget, and if the runs have nothing that the budgets limit.
pub fn hold(budgets: &BudgetRules, runs: &[Profile]) -> Fallible {
    let budgets = budgets.clone().for_only(runs);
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

/// Launches the calling test as the benchmark's ranks, as often as the budgets need.
pub fn launch(
    budgets: &BudgetRules,
    benchmark: &BenchmarkSpec,
    target: &Target,
) -> Fallible<Vec<Profile>> {
    benchmark.validate()?;
    let thread = thread::current();
    let test =
        thread.name().ok_or("call this on the test's own thread, whose name is the test's")?;
    let arguments = BenchArguments::from_environment()?;
    let launcher = Launcher::new(arguments.launcher.as_deref(), target, &target.baseline_root())?;
    let only_this_test = only_the_test(test);
    let launch_all = |counts_instructions| -> Fallible<Vec<Profile>> {
        let jobs = benchmark.rank_counts(&arguments, target).into_iter().map(|ranks| Job {
            counts_instructions,
            ..Job::new(&target.name, benchmark, ranks, &arguments)
        });
        jobs.map(|job| launcher.launch(&target.program, &only_this_test, &job)).collect()
    };
    let mut launches = launch_all(false)?;
    if budgets.unmeasured(&launches).contains(&BudgetKey::MaxInstructions) {
        counting::ensure_possible(target)?;
        launches.extend(launch_all(true)?);
    }
    Ok(launches)
}
