//! Launches the benchmarks that the command line selects.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
};

use mpiscope_analysis::display::{escape::printable, units::plural};
use mpiscope_core::profile::Profile;

use super::{
    arguments::BenchArguments,
    counting,
    failure::Fallible,
    job::{BenchmarkSpec, Job},
    launcher::Launcher,
    results::Results,
    rounds::Rounds,
    target::Target,
};
use crate::{
    comparison::turns,
    launches::{BenchmarkRecord, CostKind, IterationPlan},
};

const ONE_ITERATION: IterationPlan = IterationPlan { warm_up: 0, samples: 1, batch: 1 };

pub struct BenchSession<'a> {
    /// All of the suite's.
    pub benchmarks: Vec<&'a BenchmarkSpec>,
    /// The suite's file of budgets.
    pub budgets: Option<&'a Path>,
    pub arguments: &'a BenchArguments,
    pub target: &'a Target,
}

impl<'a> BenchSession<'a> {
    pub fn selected(&self) -> Vec<&'a BenchmarkSpec> {
        self.benchmarks.iter().copied().filter(|one| self.arguments.selects(&one.name)).collect()
    }

    pub fn list(&self) {
        for benchmark in self.selected() {
            // A closed pipe means that the reader has seen enough.
            let _ = writeln!(io::stdout(), "{}: benchmark", printable(&benchmark.name));
        }
    }

    /// It passes, as cargo hands one filter to all targets.
    pub fn say_that_none_is_selected(&self) {
        if let Some(filters) = self.arguments.filters_in_words() {
            let all = plural(self.benchmarks.len() as u64, "benchmark");
            let target = printable(&self.target.name);
            eprintln!(
                "note: the filter {filters} matches nothing among the {all} of {target}; --list names them"
            );
        }
    }

    pub fn results(&self) -> Fallible<Results<'a>> {
        let names = self.benchmarks.iter().map(|one| one.name.as_str()).collect();
        Results::open(names, self.budgets, self.arguments, self.target)
    }

    /// A baseline's plan goes before the benchmark's own, or their counts could not be compared.
    pub fn job(&self, benchmark: &BenchmarkSpec, ranks: u32, saved: Option<IterationPlan>) -> Job {
        let job = Job::new(&self.target.name, benchmark, ranks, self.arguments);
        let quick = self.arguments.is_quick_pass().then_some(ONE_ITERATION);
        Job { plan: quick.or(saved).or(job.plan), ..job }
    }

    pub fn launch_all(&self) -> Fallible<ExitCode> {
        if self.arguments.measure() == CostKind::Instructions {
            counting::ensure_possible(self.target)?;
        }
        let mut results = self.results()?;
        let launcher =
            Launcher::new(self.arguments.launcher.as_deref(), self.target, &results.root)?;
        for benchmark in self.selected() {
            for ranks in benchmark.rank_counts(self.arguments, self.target) {
                let job = self.job(benchmark, ranks, results.saved_plan(&benchmark.name, ranks));
                self.launch_in_turn(job, &launcher, &mut results)?;
            }
        }
        results.conclude()
    }

    /// All launches of one benchmark at one rank count, of this program and of the baseline's.
    fn launch_in_turn(&self, mut job: Job, launcher: &Launcher, results: &mut Results) -> Fallible {
        let mut rounds = Rounds::start(self.arguments);
        let kept = results.gate.as_mut().map(|gate| gate.program_to_launch(&job)).transpose()?;
        let mut programs = [kept.flatten(), Some(self.target.program.clone())];
        let mut sides: [Vec<Profile>; 2] = Default::default();
        for round in 0.. {
            self.show_progress(&job, Some(round));
            job.round = round.into();
            for side in turns(round) {
                let Some(program) = &programs[side] else { continue };
                match (launcher.launch(program, &[], &job), &mut results.gate) {
                    (Ok(profile), _) => {
                        job.plan = BenchmarkRecord::read(&profile).map(|record| record.plan);
                        sides[side].push(profile);
                    }
                    (Err(error), Some(gate)) if side == 0 => {
                        let obstacle = format!("the baseline's program can't run: {error}");
                        gate.do_without_program(&job, &obstacle)?;
                        (programs[0], sides[0]) = (None, Vec::new());
                    }
                    (Err(error), _) => return Err(error),
                }
            }
            if round == 0 {
                results.ensure_alike(&job, &sides[1])?;
            }
            if rounds.are_done(&job, &sides, results) {
                break;
            }
        }
        if let [Some(base), Some(new)] = &programs
            && results.preview(&job, &sides).is_some_and(|it| it.is_slower_for_no_known_cause())
            && let Some(sampled) = launch_with_samples(&job, [base, new], launcher)
        {
            results.sampled.insert(job.title(), sampled);
        }
        self.show_progress(&job, None);
        results.add(&job, sides)
    }

    /// What can't be done as a rank of a job of this size.
    pub fn ensure_possible_in_place(&self, size: u32) -> Fallible {
        let BenchArguments { alternate, ranks, launcher, .. } = self.arguments;
        let flag = match self.arguments.measure() {
            CostKind::Instructions => "--instructions",
            _ if *alternate => "--alternate",
            _ if !ranks.is_empty() && !ranks.contains(&size) => "--ranks",
            _ => {
                if launcher.is_some() || ranks.len() > 1 {
                    eprintln!(
                        "note: this is a job of {} already, so nothing is launched",
                        plural(size, "rank")
                    );
                }
                return Ok(());
            }
        };
        Err(format!(
            "{flag} needs to start the launcher itself, but this process is part of a job of {} \
             already. Run it without a launcher, and name that with --launcher",
            plural(size, "rank")
        )
        .into())
    }

    /// A terminal gets one line that counts up, and a log one line for each benchmark. The round is
    /// `None` after the last.
    fn show_progress(&self, job: &Job, round: Option<u32>) {
        if self.arguments.quiet || self.arguments.is_quick_pass() {
            return;
        }
        let title = job.title();
        let title = printable(&title);
        let launches = self.arguments.launches();
        match (io::stderr().is_terminal(), round) {
            (true, None) => eprint!("\r\x1b[K"),
            (true, Some(done)) if done < launches && !job.counts_instructions => {
                eprint!("\r\x1b[K{title}: launch {} of {launches} ", done + 1)
            }
            (true, Some(done)) => eprint!("\r\x1b[K{title}: launch {} ", done + 1),
            (false, Some(0)) => eprintln!("Benchmarking {title}"),
            (false, _) => {}
        }
    }
}

/// A few longer launches of both programs, to find the function behind a slowdown. The verdict stands
/// if they fail.
fn launch_with_samples(
    job: &Job,
    programs: [&Path; 2],
    launcher: &Launcher,
) -> Option<[Vec<Profile>; 2]> {
    const ROUNDS: u32 = 4;
    const TIMES_AS_LONG: u64 = 3;
    let longer =
        |plan: IterationPlan| IterationPlan { samples: TIMES_AS_LONG * plan.samples, ..plan };
    let job = Job { plan: job.plan.map(longer), samples_stacks: true, ..job.clone() };
    let mut sides: [Vec<Profile>; 2] = Default::default();
    for side in (0..ROUNDS).flat_map(turns) {
        sides[side].push(launcher.launch(programs[side], &[], &job).ok()?);
    }
    Some(sides)
}
