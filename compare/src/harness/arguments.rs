//! The command line of a benchmark target.

use std::{path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum, value_parser};

use crate::{
    comparison::{Acceptance, DEFAULT_LAUNCHES, output},
    launches::{CostKind, parse_time},
};

const DEFAULT_MAX_TIME: Duration = Duration::from_secs(120);

/// MPI benchmarks. Exit codes: 0 fine or inconclusive, 1 a regression, 2 bad usage, a failure or
/// nothing to compare
#[derive(Debug, Parser)]
#[command(args_override_self = true)]
pub struct BenchArguments {
    /// Run only the benchmarks whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Filters must equal the name
    #[arg(long)]
    exact: bool,
    /// Leave out the benchmarks whose names contain this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// List the benchmarks, and run none
    #[arg(long)]
    pub list: bool,
    /// Run one iteration of each, as `cargo test` does
    #[arg(long)]
    test: bool,
    /// Save the results and this program under NAME [default: base, unless --baseline is given]
    #[arg(short, long, value_name = "NAME")]
    pub save_baseline: Option<String>,
    /// Compare with the baseline NAME, and fail on a regression
    #[arg(short, long, value_name = "NAME")]
    pub baseline: Option<String>,
    /// Fail unless the baseline's program can be launched in turn with this one, as it is by default
    #[arg(long, requires = "baseline", conflicts_with = "append")]
    pub alternate: bool,
    /// Compare with the baseline's saved results, and don't launch its program
    #[arg(long, requires = "baseline", conflicts_with = "alternate")]
    pub no_alternate: bool,
    /// Count the instructions outside MPI under valgrind, and measure no time
    #[arg(long, conflicts_with = "append")]
    instructions: bool,
    /// Add to the launches saved under NAME, and don't replace them
    #[arg(long, requires = "save_baseline")]
    pub append: bool,
    /// Where baselines are kept [default: mpiscope in cargo's target folder]
    #[arg(long, value_name = "FOLDER")]
    pub baseline_dir: Option<PathBuf>,
    /// Compare with an unlike baseline, such as one of a debug build
    #[arg(long)]
    pub force: bool,
    /// A TOML file of thresholds and budgets, in place of the suite's
    #[arg(long, value_name = "FILE")]
    pub budgets: Option<PathBuf>,
    /// Rank counts, in place of each benchmark's own
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    pub ranks: Vec<u32>,
    /// How often to launch each benchmark for its time [default: 15, and more until --max-time]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    launches: Option<u32>,
    /// Go on launching while a benchmark's time is inconclusive, for this long [default: 2min, unless --launches is given]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    max_time: Option<Duration>,
    #[command(flatten)]
    pub acceptance: Acceptance,
    /// How long to measure in each launch
    #[arg(long, value_name = "TIME", default_value = "200ms", value_parser = parse_time)]
    pub measurement_time: Duration,
    /// Stop a benchmark whose launch, set-up or iteration takes longer
    #[arg(long, value_name = "TIME", env = "MPISCOPE_BENCH_TIMEOUT", default_value = "60s", value_parser = parse_time)]
    pub timeout: Duration,
    /// The command that starts ranks. `-n RANKS` is added, unless it holds {ranks} [default: mpirun]
    #[arg(long, value_name = "COMMAND", env = "MPISCOPE_LAUNCHER")]
    pub launcher: Option<String>,
    /// Of the results on stdout
    #[arg(long, default_value = "text")]
    format: BenchFormat,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    from_cargo: FromCargo,
}

/// What cargo and test runners pass to every target.
#[derive(Debug, clap::Args)]
struct FromCargo {
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(long, hide = true)]
    ignored: bool,
    #[arg(long, hide = true, aliases = ["no-capture", "show-output", "include-ignored"])]
    nocapture: bool,
    #[arg(long, hide = true, aliases = ["color", "logfile"])]
    test_threads: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum BenchFormat {
    #[value(aliases = ["terse", "pretty"])]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    /// This run's figures, for that action's tool customSmallerIsBetter
    GithubActionBenchmark,
}

impl BenchArguments {
    /// Ends the process on bad usage.
    pub fn from_command_line() -> Self {
        Self::parse()
    }

    /// What holds where there is no command line of ours, as in a `#[test]`.
    pub fn from_environment() -> Result<Self, clap::Error> {
        Self::try_parse_from(["test"])
    }

    pub fn is_quick_pass(&self) -> bool {
        self.test || !self.from_cargo.bench
    }

    pub fn selects(&self, name: &str) -> bool {
        let matches =
            |filter: &String| if self.exact { name == filter } else { name.contains(filter) };
        let is_wanted = self.filters.is_empty() || self.filters.iter().any(matches);
        is_wanted && !self.skip.iter().any(matches) && !self.from_cargo.ignored
    }

    /// For a run that has selected nothing. `None` if no filter is the reason.
    pub fn filters_in_words(&self) -> Option<String> {
        let skipped = self.skip.iter().map(|name| format!("--skip {name:?}"));
        let words =
            Vec::from_iter(self.filters.iter().map(|name| format!("{name:?}")).chain(skipped));
        (!words.is_empty() && !self.from_cargo.ignored).then(|| words.join(" "))
    }

    /// The fewest that are timed.
    pub fn launches(&self) -> u32 {
        self.launches.unwrap_or(DEFAULT_LAUNCHES)
    }

    /// `None` if the number of launches is fixed.
    pub fn max_time(&self) -> Option<Duration> {
        self.max_time.or(self.launches.is_none().then_some(DEFAULT_MAX_TIME))
    }

    pub fn measure(&self) -> CostKind {
        if self.instructions { CostKind::Instructions } else { CostKind::Time }
    }

    /// Whether stdout is kept for a document.
    pub fn writes_document(&self) -> bool {
        self.format != BenchFormat::Text
    }

    /// Stdout then holds this run's figures, and the report goes to stderr.
    pub fn feeds_tracker(&self) -> bool {
        self.format == BenchFormat::GithubActionBenchmark
    }

    /// Of the report.
    pub fn format(&self) -> output::ComparisonFormat {
        match self.format {
            BenchFormat::Text | BenchFormat::GithubActionBenchmark => {
                output::ComparisonFormat::Text
            }
            BenchFormat::Json => output::ComparisonFormat::Json,
            BenchFormat::Markdown => output::ComparisonFormat::Markdown,
            BenchFormat::Html => output::ComparisonFormat::Html,
        }
    }
}
