//! Runs a suite: as a launched rank, in place under the user's launcher, or by launching.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use clap::Parser;
use mpiscope_analysis::{
    compare::turns,
    display::{escape::printable, units::plural},
    launches::{BenchmarkRecord, IterationPlan, Measure},
};
use mpiscope_core::profile::Profile;

use super::{
    arguments::Arguments,
    baseline::Target,
    benchmark::Benchmark,
    counting,
    failure::{FAILURE, Fallible},
    job::Job,
    launcher::Launcher,
    ranks::Ranks,
    results::Results,
    suite::Suite,
    surroundings::{self, Surroundings},
    watchdog::Watchdog,
};

const ONE_ITERATION: IterationPlan = IterationPlan { warm_up: 0, samples: 1, batch: 1 };

impl Suite<'_> {
    /// Does what the command line asks. Call it from `main`, without starting MPI or mpiscope.
    ///
    /// Return the code from `main`: 1 means a regression or an exceeded budget, and 2 bad usage or
    /// a benchmark that failed.
    #[must_use = "return it from `main`, or a regression won't fail the run"]
    pub fn run(self) -> ExitCode {
        run(&self).unwrap_or_else(|error| {
            eprintln!("error: {error}");
            ExitCode::from(FAILURE)
        })
    }
}

fn run(suite: &Suite) -> Fallible<ExitCode> {
    let mut names = BTreeSet::new();
    for benchmark in &suite.benchmarks {
        benchmark.validate()?;
        if !names.insert(&benchmark.name) {
            return Err(format!("two benchmarks are named {:?}", benchmark.name).into());
        }
    }
    if let Some(job) = Job::given()? {
        let benchmark = suite.benchmarks.iter().find(|benchmark| benchmark.name == job.benchmark);
        job.serve(
            benchmark.ok_or(format!("this program has no benchmark {:?}", job.benchmark))?,
            suite.threading,
        )?;
        return Ok(ExitCode::SUCCESS);
    }

    let arguments = Arguments::parse();
    let selected: Vec<_> =
        suite.benchmarks.iter().filter(|benchmark| arguments.selects(&benchmark.name)).collect();
    if arguments.list {
        for benchmark in &selected {
            // A closed pipe means that the reader has seen enough.
            let _ = writeln!(io::stdout(), "{}: benchmark", printable(&benchmark.name));
        }
    }
    if arguments.list || selected.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let session = Session { suite, selected, arguments: &arguments, target: &Target::current()? };
    match Surroundings::of_this_process() {
        Surroundings::ByHand => session.launch_all(),
        surroundings => session.run_in_place(&surroundings),
    }
}

/// The rank counts to launch a benchmark at.
pub fn rank_counts(benchmark: &Benchmark, arguments: &Arguments) -> BTreeSet<u32> {
    match &arguments.ranks[..] {
        _ if cfg!(not(feature = "mpi")) => [1].into(),
        [] => benchmark.ranks.iter().copied().collect(),
        asked => asked.iter().copied().collect(),
    }
}

struct Session<'a> {
    suite: &'a Suite<'a>,
    selected: Vec<&'a Benchmark<'a>>,
    arguments: &'a Arguments,
    target: &'a Target,
}

impl<'a> Session<'a> {
    fn results(&self) -> Fallible<Results<'a>> {
        Results::open(self.suite, &self.selected, self.arguments, self.target)
    }

    /// A baseline's plan goes before the benchmark's own, or their counts could not be compared.
    fn job(&self, benchmark: &Benchmark, ranks: u32, saved: Option<IterationPlan>) -> Job {
        let job = Job::new(&self.target.name, benchmark, ranks, self.arguments);
        let quick = self.arguments.is_quick_pass().then_some(ONE_ITERATION);
        Job { plan: quick.or(saved).or(job.plan), ..job }
    }

    fn launch_all(&self) -> Fallible<ExitCode> {
        if self.arguments.measure() == Measure::Instructions {
            counting::ensure_possible()?;
        }
        let mut results = self.results()?;
        let launcher = Launcher::new(self.arguments.launcher.as_deref(), &results.root)?;
        for benchmark in &self.selected {
            for ranks in rank_counts(benchmark, self.arguments) {
                let job = self.job(benchmark, ranks, results.saved_plan(&benchmark.name, ranks));
                self.launch_in_turn(job, &launcher, &mut results)?;
            }
        }
        results.conclude()
    }

    /// All launches of one benchmark at one rank count, of this program and of the baseline's.
    fn launch_in_turn(&self, mut job: Job, launcher: &Launcher, results: &mut Results) -> Fallible {
        let is_once = self.arguments.is_quick_pass() || job.counts_instructions;
        let rounds = if is_once { 1 } else { self.arguments.launches };
        let kept = results.gate.as_mut().map(|gate| gate.program_to_launch(&job)).transpose()?;
        let mut programs = [kept.flatten(), Some(self.target.program.clone())];
        let mut sides: [Vec<Profile>; 2] = Default::default();
        for round in 0..rounds {
            self.show_progress(&job, round, rounds);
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
        }
        self.show_progress(&job, rounds, rounds);
        results.add(&job, sides)
    }

    /// What can't be done as a rank of a job of this size.
    fn ensure_possible_in_place(&self, size: u32) -> Fallible {
        let Arguments { alternate, ranks, launcher, .. } = self.arguments;
        let flag = match self.arguments.measure() {
            Measure::Instructions => "--instructions",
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

    /// One launch of every benchmark, at the job's size. Only rank 0 reads and writes files.
    fn run_in_place(&self, surroundings: &Surroundings) -> Fallible<ExitCode> {
        let watchdog = Watchdog::start(self.arguments.timeout, false)?;
        watchdog.watch("the wait for the job's other ranks".into(), 0);
        let ranks = Ranks::start(self.suite.threading)?;
        if let (Surroundings::Task(environment), 1) = (surroundings, ranks.size()) {
            drop(ranks);
            match surroundings::start_again_by_hand(environment)? {}
        }
        let open = || self.ensure_possible_in_place(ranks.size()).and_then(|()| self.results());
        let mut results = (ranks.rank() == 0).then(open).transpose();
        for benchmark in &self.selected {
            let own = results.as_ref().ok().and_then(Option::as_ref);
            let plan = own.and_then(|results| results.saved_plan(&benchmark.name, ranks.size()));
            let IterationPlan { warm_up, samples, batch } =
                plan.unwrap_or(IterationPlan { warm_up: 0, samples: 0, batch: 0 });
            let agreed = ranks.greatest(&[results.is_err().into(), warm_up, samples, batch]);
            let [0, warm_up, samples, batch] = agreed[..] else { break };
            let job = self.job(
                benchmark,
                ranks.size(),
                (samples > 0).then_some(IterationPlan { warm_up, samples, batch }),
            );
            let profile = job.perform(benchmark, &ranks, &watchdog, None);
            if let (Ok(Some(own)), Some(profile)) = (&mut results, profile)
                && let Err(error) = own.add_in_place(&job, profile)
            {
                results = Err(error);
            }
        }
        drop(ranks);
        drop(watchdog);
        results?.map_or(Ok(ExitCode::SUCCESS), Results::conclude)
    }

    /// A terminal gets one line that counts up, and a log one line for each benchmark.
    fn show_progress(&self, job: &Job, done: u32, rounds: u32) {
        if self.arguments.quiet || self.arguments.is_quick_pass() {
            return;
        }
        let title = job.title();
        let title = printable(&title);
        match io::stderr().is_terminal() {
            true if done == rounds => eprint!("\r\x1b[K"),
            true => eprint!("\r\x1b[K{title}: launch {} of {rounds} ", done + 1),
            false if done == 0 => eprintln!("Benchmarking {title}"),
            false => {}
        }
    }
}
