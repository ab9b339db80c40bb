//! Starts profiling, with settings from the program.

use std::{fmt::Debug, path::PathBuf, time::Duration};

use super::guard::Guard;
use crate::{
    lifecycle::{self, Request},
    spans::{self, Layer, removed},
    state::{
        session,
        settings::{
            Functions,
            choices::{
                Checkpoints, Choices, INTERVALS, LEVELS, Mode, REPORTS, RING_SIZES, Report,
                Sampling, Tracing, absolute, checked_interval, checked_level, checked_report,
                checked_ring,
            },
            spans::{DIRECTIVES, SpanChoice},
        },
        switches,
    },
};

/// Settings for [`init`](Self::init) or [`layer`](Self::layer). [`builder()`](crate::builder) makes one.
///
/// A variable in the environment wins over its method, so a run can be changed without a build.
/// Rank 0's settings hold for all ranks from `MPI_Init` on. After that, [`mode`](Self::mode),
/// [`level`](Self::level), [`sync`](Self::sync) and [`trace`](Self::trace) are ignored with a warning, as is a bad value.
///
/// ```standalone_crate
/// use std::time::Duration;
///
/// let _profile = mpiscope::builder()
///     .report(mpiscope::Report::None)
///     .no_directory()
///     .checkpoint(Duration::from_secs(30))
///     .init();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing starts until `init` or `layer` is called"]
pub struct Builder(Choices);

impl Builder {
    /// Whether and how to profile: `MPISCOPE`.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.0.mode = Some(mode);
        self
    }

    /// The highest region level to record, 0 to 3: `MPISCOPE_LEVEL`.
    pub fn level(mut self, level: u8) -> Self {
        self.0.level = self.checked("level", level, checked_level, LEVELS);
        self
    }

    /// Which spans of other crates are recorded, in the syntax of tracing-subscriber's `Targets`:
    /// `MPISCOPE_SPANS`. The default is `info`. Annotations and spans with an `mpi_id` always count.
    ///
    /// ```standalone_crate
    /// let _profile = mpiscope::builder().spans("info,my_solver=debug,hyper=off").init();
    /// ```
    pub fn spans(mut self, directives: &str) -> Self {
        self.0.spans = self.checked("spans", directives, SpanChoice::parse, DIRECTIVES);
        self
    }

    /// Measures idle time in blocking collectives, with a barrier before each: `MPISCOPE_SYNC`.
    pub fn sync(mut self, on: bool) -> Self {
        self.0.sync = Some(on);
        self
    }

    /// Where the report goes: `MPISCOPE_REPORT`.
    pub fn report(mut self, report: Report) -> Self {
        self.0.report = self.checked("report", report, checked_report, REPORTS);
        self
    }

    /// The folder for saved profiles: `MPISCOPE_DIR`.
    pub fn directory(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.directory = Some(Some(absolute(path.into())));
        self
    }

    /// Saves no profile: `MPISCOPE_DIR=none`.
    pub fn no_directory(mut self) -> Self {
        self.0.directory = Some(None);
        self
    }

    /// How often each rank saves its profile while it runs: `MPISCOPE_CHECKPOINT`.
    pub fn checkpoint(mut self, interval: Duration) -> Self {
        self.0.checkpoints = self
            .checked("checkpoint", interval, checked_interval, INTERVALS)
            .map(Checkpoints::Every);
        self
    }

    /// Saves checkpoints as the length and size of the run call for, which is the default:
    /// `MPISCOPE_CHECKPOINT=auto`.
    pub fn auto_checkpoints(mut self) -> Self {
        self.0.checkpoints = Some(Checkpoints::Auto);
        self
    }

    /// Saves no checkpoints, and nothing on a signal: `MPISCOPE_CHECKPOINT=never`.
    pub fn no_checkpoints(mut self) -> Self {
        self.0.checkpoints = Some(Checkpoints::Never);
        self
    }

    /// How long a rank waits for the others in `MPI_Finalize` before it saves its own profile and
    /// says so: `MPISCOPE_FINALIZE_WAIT`.
    pub fn finalize_wait(mut self, patience: Duration) -> Self {
        self.0.finalize_patience =
            self.checked("finalize_wait", patience, checked_interval, INTERVALS);
        self
    }

    /// Which MPI functions are timed: `MPISCOPE_FUNCTIONS`.
    pub fn functions(mut self, functions: Functions) -> Self {
        self.0.functions = Some(functions);
        self
    }

    /// Books each MPI call to the place in the code that made it, which is the default:
    /// `MPISCOPE_SITES`.
    pub fn sites(mut self, on: bool) -> Self {
        self.0.sites = Some(on);
        self
    }

    /// Times every poll, where by default only some of a tight loop are: `MPISCOPE_POLLS`.
    pub fn time_all_polls(mut self, on: bool) -> Self {
        self.0.times_all_polls = Some(on);
        self
    }

    /// Samples every thread's call stack, by a signal if need be, or doesn't sample: `MPISCOPE_SAMPLE`.
    /// By default, stacks are sampled where that takes no signal.
    pub fn sample(mut self, on: bool) -> Self {
        self.0.sampling = Some(Sampling::switched(on));
        self
    }

    /// Samples each thread after this much of its CPU time: `MPISCOPE_SAMPLE=10ms`.
    pub fn sample_every(mut self, interval: Duration) -> Self {
        self.0.sampling = self
            .checked("sample_every", interval, checked_interval, INTERVALS)
            .map(Sampling::Every);
        self
    }

    /// Reads instructions and cycles with the samples: `MPISCOPE_COUNTERS`.
    pub fn counters(mut self, on: bool) -> Self {
        self.0.counters = Some(on);
        self
    }

    /// Keeps the newest 64 MiB of each rank's events, for exact waits and a timeline: `MPISCOPE_TRACE`.
    pub fn trace(mut self, on: bool) -> Self {
        self.0.tracing = Some(Tracing::switched(on));
        self
    }

    /// Keeps this many bytes of each rank's newest events: `MPISCOPE_TRACE=256MiB`.
    pub fn trace_buffer(mut self, bytes: u64) -> Self {
        self.0.tracing = self.checked("trace_buffer", bytes, checked_ring, RING_SIZES);
        self
    }

    /// As [`init()`](crate::init), with these settings.
    pub fn init(self) -> Guard {
        let (guard, request) = Guard::request(self.0);
        if cfg!(feature = "off") {
            return guard;
        }
        // Installed under `MPISCOPE=off` too: rank 0 may yet overrule that.
        if spans::install_standalone_subscriber() {
            removed::expect_spans();
        } else if request != Request::Joins && !removed::are_spans_expected() {
            session::lock().warn(
                "regions are missing: `mpiscope::init()` found a tracing subscriber in place; \
                 add `mpiscope::layer()` to that one instead",
            );
        }
        guard
    }

    /// As [`layer()`](crate::layer), with these settings.
    #[must_use = "add the layer to a subscriber"]
    pub fn layer(self) -> Layer {
        lifecycle::request_profile(self.0);
        removed::expect_spans();
        // Adding the layer, or reloading it, has tracing ask again. A reload may hold a lock now.
        switches::skip_refresh_of_interest();
        Layer::new()
    }

    fn checked<T: Clone + Debug, U>(
        &mut self,
        method: &str,
        value: T,
        check: fn(T) -> Option<U>,
        expected: &str,
    ) -> Option<U> {
        let checked = check(value.clone());
        if checked.is_none() {
            self.0.complaints.push(format!(
                "the builder's `{method}({value:?})` is ignored: expected {expected}"
            ));
        }
        checked
    }
}
