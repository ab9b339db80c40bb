//! The benchmarks of one cargo target.

use std::path::PathBuf;

use super::{benchmark::Benchmark, ranks::Threading};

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
    pub(super) benchmarks: Vec<Benchmark<'a>>,
    pub(super) budgets: Option<PathBuf>,
    pub(super) threading: Threading,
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
}
