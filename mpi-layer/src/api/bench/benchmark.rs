//! One benchmark.

use std::fmt;

use mpiscope_compare::harness::BenchmarkSpec;

use super::bencher::Bencher;

/// A named routine, and the rank counts to run it at.
///
/// ```
/// use mpiscope::bench::Benchmark;
///
/// let sort = Benchmark::new("sort", |bencher| {
///     bencher.iter_with_setup(|| vec![3, 1, 2], |mut values| values.sort());
/// });
/// let sort = sort.ranks([1, 8]).iterations(100);
/// ```
pub struct Benchmark<'a> {
    pub(super) spec: BenchmarkSpec,
    pub(super) body: Box<dyn Fn(&mut Bencher) + 'a>,
}

impl<'a> Benchmark<'a> {
    /// `body` runs on every rank. It does its set-up, and calls [`Bencher::iter`] once.
    pub fn new(name: impl Into<String>, body: impl Fn(&mut Bencher) + 'a) -> Self {
        let spec = BenchmarkSpec { name: name.into(), ranks: vec![2], iterations: None };
        Self { spec, body: Box::new(body) }
    }

    /// The rank counts to launch it at; 2 by default. A build without MPI runs one rank.
    #[must_use]
    pub fn ranks(mut self, ranks: impl IntoIterator<Item = u32>) -> Self {
        self.spec.ranks = ranks.into_iter().collect();
        self
    }

    /// Times exactly this many iterations in each launch, after a tenth as many to warm up.
    /// By default, the number is chosen to fill `--measurement-time`.
    #[must_use]
    pub fn iterations(mut self, iterations: u64) -> Self {
        self.spec.iterations = Some(iterations);
        self
    }
}

impl fmt::Debug for Benchmark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Benchmark");
        fields
            .field("name", &self.spec.name)
            .field("ranks", &self.spec.ranks)
            .finish_non_exhaustive()
    }
}
