//! Times a routine on all ranks.

use std::{
    fmt,
    hint::black_box,
    time::{Duration, Instant},
};

use mpiscope_compare::{
    harness::{
        Fallible, Job, ReferenceWork, Watchdog,
        counting::{self, Callgrind, ChildWork},
    },
    launches::{BenchmarkRecord, IterationPlan, statistics},
};
use mpiscope_core::profile::Profile;

use super::ranks::Ranks;
use crate::{
    api::control::{pause, reset, resume},
    spans::callgrind,
};

const FEWEST_SAMPLES: u64 = 5;

/// For a routine that the optimiser removed, and that takes no time however often it runs.
const MOST_WARM_UP: u64 = 1 << 32;

/// Unless a benchmark names its number, as many iterations are counted as fit this time before
/// callgrind counts, which then takes some ten times as long.
const TIME_TO_COUNT: Duration = Duration::from_millis(500);
const MOST_COUNTED: u64 = 10;

/// What a benchmark's body gets on each rank. Only what it passes to [`Self::iter`] or
/// [`Self::iter_with_setup`] is timed and profiled.
///
/// ```
/// mpiscope::bench::Benchmark::new("share", |bencher| {
///     let rows = (bencher.rank()..1000).step_by(bencher.ranks() as usize);
///     bencher.iter(|| rows.clone().sum::<u32>());
/// });
/// ```
pub struct Bencher<'a> {
    pub(super) job: &'a Job,
    pub(super) ranks: &'a Ranks,
    pub(super) watchdog: &'a Watchdog,
    /// If instructions are counted in place of time.
    pub(super) callgrind: Option<&'a Callgrind>,
    /// Once a routine has been timed. Only rank 0 gets a profile.
    pub(super) measured: Option<Fallible<Option<Profile>>>,
}

impl Bencher<'_> {
    /// This rank, from 0.
    pub fn rank(&self) -> u32 {
        self.ranks.rank()
    }

    /// How many ranks run the benchmark.
    pub fn ranks(&self) -> u32 {
        self.ranks.size()
    }

    /// `MPI_COMM_WORLD`. The harness itself never communicates on it.
    #[cfg(feature = "mpi")]
    pub fn world(&self) -> mpi::topology::SimpleCommunicator {
        mpi::topology::SimpleCommunicator::world()
    }

    /// Times `routine`. All ranks run it equally often, so it may communicate.
    ///
    /// # Panics
    /// If the benchmark has timed a routine already.
    pub fn iter<T>(&mut self, mut routine: impl FnMut() -> T) {
        self.iter_with_setup(|| (), |()| drop(black_box(routine())));
    }

    /// Times `routine` on a fresh input each iteration. Neither `setup`, which may communicate
    /// too, nor the dropping of the routine's result is timed.
    ///
    /// # Panics
    /// If the benchmark has timed a routine already.
    pub fn iter_with_setup<I, T>(
        &mut self,
        mut setup: impl FnMut() -> I,
        mut routine: impl FnMut(I) -> T,
    ) {
        assert!(
            self.measured.is_none(),
            "a benchmark times one routine: add another for the second"
        );
        // Recording is on, so that the recorder too is warm by the first sample.
        resume();
        let plan = self.warm_up(&mut |iterations| {
            for _ in 0..iterations {
                black_box(routine(black_box(setup())));
                self.watchdog.feed();
            }
        });
        pause();
        if let Some(callgrind) = self.callgrind {
            reset();
            self.measured = Some(self.count(callgrind, plan, &mut setup, &mut routine));
            return;
        }

        let mut reference = ReferenceWork::default();
        reference.measure(&|| self.ranks.barrier());
        reset();
        let mut elapsed_ns = Vec::new();
        let (mut inputs, mut outputs) = (Vec::new(), Vec::with_capacity(plan.batch as usize));
        for _ in 0..plan.samples {
            inputs.extend((0..plan.batch).map(|_| setup()));
            self.ranks.barrier();
            resume();
            let start = Instant::now();
            outputs.extend(inputs.drain(..).map(|input| black_box(routine(black_box(input)))));
            let elapsed = start.elapsed();
            pause();
            elapsed_ns.push(nanoseconds(elapsed));
            outputs.clear();
            self.watchdog.feed();
        }
        reference.measure(&|| self.ranks.barrier());
        let speed = reference.speed(&|own| self.ranks.greatest(own));
        let mut measured = self.profile(plan, &elapsed_ns, plan.batch);
        measured.iter_mut().flatten().for_each(|profile| speed.write(profile));
        self.measured = Some(measured);
    }

    /// The closures are `dyn`, so that this copy of their calls can't change how the timed one is inlined.
    fn count<I, T>(
        &self,
        under: &Callgrind,
        plan: IterationPlan,
        setup: &mut dyn FnMut() -> I,
        routine: &mut dyn FnMut(I) -> T,
    ) -> Fallible<Option<Profile>> {
        let (mut elapsed_ns, mut child_process) = (Vec::new(), None);
        callgrind::start();
        for _ in 0..plan.iterations() {
            let (input, children) = (setup(), ChildWork::read());
            resume();
            let start = Instant::now();
            let output = callgrind::count(|| black_box(black_box(&mut *routine)(input)));
            elapsed_ns.push(nanoseconds(start.elapsed()));
            pause();
            child_process = child_process.or_else(|| children.child_at_work());
            output
                .ok_or("an error handler has jumped out of MPI, so instructions went uncounted")?;
            self.watchdog.feed();
        }
        let mut own = under.read_counts(callgrind::stop(), plan.iterations())?;
        own.child_process = child_process;
        let own = postcard::to_stdvec(&own)?;
        self.watchdog.feed();
        let mut profile = self.profile(plan, &elapsed_ns, 1)?;
        let all = self.ranks.gather(own);
        if let Some(profile) = &mut profile {
            let all = all.iter().map(|counts| postcard::from_bytes(counts));
            let all = all.collect::<Result<Vec<_>, _>>()?;
            counting::add_up(&all, profile, self.job.round).write(profile);
        }
        Ok(profile)
    }

    /// Collective. Rank 0 gets the profile, with the slowest rank's times for one iteration.
    fn profile(
        &self,
        plan: IterationPlan,
        elapsed_ns: &[u64],
        batch: u64,
    ) -> Fallible<Option<Profile>> {
        let slowest_ns = self.ranks.greatest(elapsed_ns);
        let samples_ns: Vec<f64> = slowest_ns.iter().map(|&ns| ns as f64 / batch as f64).collect();
        Ok(self.ranks.profile()?.and_then(|mut profile| {
            let record = BenchmarkRecord {
                target: self.job.target.clone(),
                name: self.job.benchmark.clone(),
                plan,
                median_ns: statistics::median(&samples_ns)?,
                mean_ns: statistics::mean(&samples_ns),
                min_ns: samples_ns.into_iter().reduce(f64::min)?,
            };
            record.write(&mut profile);
            Some(profile)
        }))
    }

    /// Every decision rests on the slowest rank's clock, so all ranks come to the same plan.
    fn warm_up(&self, run: &mut dyn FnMut(u64)) -> IterationPlan {
        if let Some(plan) = self.job.plan {
            run(plan.warm_up);
            return plan;
        }
        let slowest_ns = |work: &mut dyn FnMut()| {
            let start = Instant::now();
            work();
            self.ranks.greatest(&[nanoseconds(start.elapsed())])[0].max(1) as f64
        };
        if self.callgrind.is_some() {
            // The first iteration also pays for valgrind's translation of the code.
            let [_, iteration_ns] = [(); 2].map(|()| slowest_ns(&mut || run(1)));
            let samples = (TIME_TO_COUNT.as_nanos() as f64 / iteration_ns) as u64;
            return IterationPlan { warm_up: 2, samples: samples.clamp(1, MOST_COUNTED), batch: 1 };
        }
        let measurement_ns = self.job.measurement.as_nanos() as f64;
        let (mut warm_up, mut spent_ns, mut iteration_ns) = (0, 0.0, f64::INFINITY);
        self.ranks.barrier();
        while spent_ns < measurement_ns / 5.0 && warm_up < MOST_WARM_UP {
            let iterations = warm_up / 2 + 1;
            let round_ns = slowest_ns(&mut || run(iterations));
            iteration_ns = iteration_ns.min(round_ns / iterations as f64);
            (warm_up, spent_ns) = (warm_up + iterations, spent_ns + round_ns);
        }
        // With more ranks than cores, a barrier can take longer than a sample.
        let barriers = [(); 3].map(|()| slowest_ns(&mut || self.ranks.barrier()));
        let barrier_ns = barriers.into_iter().fold(f64::INFINITY, f64::min);
        let samples = ((measurement_ns / (iteration_ns + barrier_ns)) as u64)
            .clamp(FEWEST_SAMPLES, IterationPlan::MOST_SAMPLES);
        let batch = (measurement_ns / samples as f64 / iteration_ns).round() as u64;
        IterationPlan { warm_up, samples, batch: batch.clamp(1, MOST_WARM_UP / samples) }
    }
}

impl fmt::Debug for Bencher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bencher").field("benchmark", &self.job.benchmark).finish_non_exhaustive()
    }
}

pub fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
