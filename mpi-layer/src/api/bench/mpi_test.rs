//! What `#[mpi_test]` expands to. Started by the test runner it launches the ranks, and started as a
//! rank it runs the test's body.

use std::{
    fmt::Debug,
    panic::{self, AssertUnwindSafe},
    process,
    sync::Arc,
    time::Duration,
};

use mpiscope_compare::{
    harness::{Fallible, RankNote, TestJob, Watchdog, leave},
    launches::parse_time,
};

use super::{
    ranks::{Ranks, Threading},
    target::this_target,
};
use crate::{
    api::control::{reset, resume},
    sys::panic_text,
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(500);

/// A rank ends itself this long after its time limit, in case the test runner was killed.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(30);

/// What a test's body may return.
#[diagnostic::on_unimplemented(message = "an MPI test returns `()` or a `Result`, not `{Self}`")]
pub trait TestResult {
    fn failure(self) -> Option<String>;
}

impl TestResult for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl<T: TestResult, E: Debug> TestResult for Result<T, E> {
    fn failure(self) -> Option<String> {
        self.map_or_else(|error| Some(format!("{error:?}")), T::failure)
    }
}

#[cfg(feature = "mpi")]
pub fn test_world() -> mpi::topology::SimpleCommunicator {
    mpi::topology::SimpleCommunicator::world()
}

#[cfg(not(feature = "mpi"))]
pub fn test_world() -> crate::api::comm::Comm<'static> {
    crate::api::comm::Comm::world()
}

#[derive(Debug)]
pub struct MpiTest<'a> {
    /// As libtest has it.
    name: String,
    ranks: &'a [u32],
    timeout: Option<&'a str>,
    threading: Threading,
}

impl<'a> MpiTest<'a> {
    pub fn new(module: &str, function: &str, ranks: &'a [u32]) -> Self {
        let steps = Vec::from_iter(module.split("::").skip(1).chain([function]));
        Self { name: steps.join("::"), ranks, timeout: None, threading: Threading::default() }
    }

    pub fn timeout(self, timeout: &'a str) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    #[cfg(feature = "mpi")]
    pub fn threading(self, level: mpi::Threading) -> Self {
        Self { threading: Threading(Some(level)), ..self }
    }

    #[track_caller]
    pub fn run<R: TestResult>(self, body: impl FnOnce() -> R) {
        let launched = match TestJob::given() {
            Ok(Some(job)) => match self.serve(job, || body().failure()) {
                Ok(()) => process::exit(0),
                Err(error) => leave(&error.to_string()),
            },
            Ok(None) => self.launch(),
            Err(error) => Err(error),
        };
        if let Err(error) = launched {
            panic!("{error}");
        }
    }

    fn launch(&self) -> Fallible {
        if self.ranks.is_empty() || self.ranks.contains(&0) {
            return Err("an MPI test needs at least one rank".into());
        }
        let parse = |text| parse_time(text).map_err(|why| format!("timeout = {text:?}: {why}"));
        let (timeout, target) = (self.timeout.map(parse).transpose()?, this_target()?);
        let counts = if cfg!(feature = "mpi") { self.ranks } else { &[1] };
        counts.iter().try_for_each(|&ranks| TestJob::launch(&self.name, ranks, timeout, &target))
    }

    /// The whole life of a rank. One that fails must not wait for the others in `MPI_Finalize`.
    fn serve(&self, job: TestJob, body: impl FnOnce() -> Option<String>) -> Fallible {
        let _watchdog = Watchdog::start(job.timeout + ORPHAN_PATIENCE, false)?;
        let profiler = Ranks::profiler(false)
            .directory(job.checkpoint_folder())
            .checkpoint(CHECKPOINT_INTERVAL);
        let ranks = Ranks::start(self.threading, profiler)?;
        ranks.ensure_size(job.ranks, &self.name)?;
        let (rank, job) = (ranks.rank(), Arc::new(job));
        note_panics(job.clone(), rank);
        reset();
        resume();
        let failure = match panic::catch_unwind(AssertUnwindSafe(body)) {
            Ok(returned) => {
                returned.map(|error| format!("rank {rank} returned an error: {error}\n"))
            }
            Err(_) if job.noted(rank, RankNote::Panic).is_some() => Some(String::new()),
            // The test has replaced the hook, or gone round it.
            Err(payload) => Some(format!("rank {rank} panicked: {}\n", panic_text(&*payload))),
        };
        if let Some(text) = failure {
            job.note(rank, RankNote::Failure, &text);
            leave(&format!("{} failed on rank {rank}", self.name));
        }
        drop(ranks);
        job.note(rank, RankNote::Pass, "");
        Ok(())
    }
}

/// At once, as the unwinding may never end.
fn note_panics(job: Arc<TestJob>, rank: u32) {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
        let text = format!("rank {rank} panicked{place}:\n{}\n", panic_text(panic.payload()));
        job.note(rank, RankNote::Panic, &text);
        earlier(panic);
    }));
}
