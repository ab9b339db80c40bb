//! The benchmarks of one cargo target.

use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

use mpiscope_compare::{
    harness::{
        BenchArguments, BenchSession, FAILURE, Fallible, Job, Results, Watchdog,
        surroundings::{self, Surroundings},
    },
    launches::IterationPlan,
};

use super::{
    benchmark::Benchmark,
    rank_job::{perform, serve},
    ranks::{Ranks, Threading},
    target::this_target,
};

/// The benchmarks of one cargo target.
///
/// ```
/// use mpiscope::bench::{Benchmark, Suite};
///
/// let suite = Suite::new()
///     .bench(Benchmark::new("root", |bencher| bencher.iter(|| 2f64.sqrt())))
///     .budgets("benches/budgets.toml");
/// ```
#[derive(Debug, Default)]
#[must_use = "a suite does nothing until it is run"]
pub struct Suite<'a> {
    benchmarks: Vec<Benchmark<'a>>,
    budgets: Option<PathBuf>,
    threading: Threading,
}

impl<'a> Suite<'a> {
    /// A suite without benchmarks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a benchmark, whose name must be unique in the suite.
    pub fn bench(mut self, benchmark: Benchmark<'a>) -> Self {
        self.benchmarks.push(benchmark);
        self
    }

    /// The TOML file of thresholds and budgets. Cargo runs benchmarks in the package's folder.
    pub fn budgets(self, file: impl Into<PathBuf>) -> Self {
        Self { budgets: Some(file.into()), ..self }
    }

    /// The level that MPI is started with; `Funneled` by default.
    #[cfg(feature = "mpi")]
    pub fn threading(self, level: mpi::Threading) -> Self {
        Self { threading: Threading(Some(level)), ..self }
    }

    /// Does what the command line asks. Call it from `main`, without starting MPI or mpiscope.
    ///
    /// Return the code from `main`: 1 means a regression or an exceeded budget, and 2 bad usage, a
    /// benchmark that failed, or a baseline with nothing to compare.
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
        benchmark.spec.validate()?;
        if !names.insert(&benchmark.spec.name) {
            return Err(format!("two benchmarks are named {:?}", benchmark.spec.name).into());
        }
    }
    if let Some(job) = Job::given()? {
        let benchmark =
            suite.benchmarks.iter().find(|benchmark| benchmark.spec.name == job.benchmark);
        serve(
            &job,
            benchmark.ok_or(format!("this program has no benchmark {:?}", job.benchmark))?,
            suite.threading,
        )?;
        return Ok(ExitCode::SUCCESS);
    }

    let session = BenchSession {
        benchmarks: suite.benchmarks.iter().map(|benchmark| &benchmark.spec).collect(),
        budgets: suite.budgets.as_deref(),
        arguments: &BenchArguments::from_command_line(),
        target: &this_target()?,
    };
    if session.arguments.list {
        session.list();
        return Ok(ExitCode::SUCCESS);
    }
    if session.selected().is_empty() {
        session.say_that_none_is_selected();
        return Ok(ExitCode::SUCCESS);
    }
    match Surroundings::of_this_process(session.target) {
        Surroundings::ByHand => session.launch_all(),
        surroundings => run_in_place(suite, &session, &surroundings),
    }
}

/// One launch of every benchmark, at the job's size. Only rank 0 reads and writes files.
fn run_in_place(
    suite: &Suite,
    session: &BenchSession,
    surroundings: &Surroundings,
) -> Fallible<ExitCode> {
    let watchdog = Watchdog::start(session.arguments.timeout, false)?;
    watchdog.watch("the wait for the job's other ranks".into(), 0);
    let ranks = Ranks::start(suite.threading, Ranks::profiler(false))?;
    if let (Surroundings::Task(environment), 1) = (surroundings, ranks.size()) {
        drop(ranks);
        match surroundings::start_again_by_hand(environment)? {}
    }
    let open = || session.ensure_possible_in_place(ranks.size()).and_then(|()| session.results());
    let mut results = (ranks.rank() == 0).then(open).transpose();
    for benchmark in suite.benchmarks.iter().filter(|one| session.arguments.selects(&one.spec.name))
    {
        let own = results.as_ref().ok().and_then(Option::as_ref);
        let plan = own.and_then(|results| results.saved_plan(&benchmark.spec.name, ranks.size()));
        let IterationPlan { warm_up, samples, batch } =
            plan.unwrap_or(IterationPlan { warm_up: 0, samples: 0, batch: 0 });
        let agreed = ranks.greatest(&[results.is_err().into(), warm_up, samples, batch]);
        let [0, warm_up, samples, batch] = agreed[..] else { break };
        let job = session.job(
            &benchmark.spec,
            ranks.size(),
            (samples > 0).then_some(IterationPlan { warm_up, samples, batch }),
        );
        let profile = perform(&job, benchmark, &ranks, &watchdog, None);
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
