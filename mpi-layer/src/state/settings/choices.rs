//! What can be chosen, and which values are valid.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use mpiscope_analysis::report::Format;
use mpiscope_core::measure::trace::{LEAST_RING_BYTES, MOST_RING_BYTES};
use serde::{Deserialize, Serialize};

use super::{functions::Functions, spans::SpanChoice};

/// Whether and how to profile: `MPISCOPE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mode {
    /// Record, and reduce over all ranks at `MPI_Finalize`.
    #[default]
    On,
    /// Record and write nothing.
    Off,
    /// Never communicate: each rank saves a file of its own. For jobs in which only some programs
    /// carry the profiler.
    Local,
}

/// Where the report goes: `MPISCOPE_REPORT`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Report {
    /// As text, to standard error.
    #[default]
    Stderr,
    /// As text, to standard output.
    Stdout,
    /// Nowhere. The profile is still saved.
    None,
    /// To a file whose name ends in `.txt`, `.json` or `.csv`.
    File(PathBuf),
}

/// A [`Report`] that has been checked. Paths are absolute, as the program may change its folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Destination {
    #[default]
    Stderr,
    Stdout,
    None,
    File(OsString, Format),
}

/// When ranks save files of their own while they run: `MPISCOPE_CHECKPOINT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checkpoints {
    /// As often as the run's length calls for, and as the file system can bear.
    #[default]
    Auto,
    Never,
    Every(Duration),
}

/// Whether threads are sampled: `MPISCOPE_SAMPLE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    Off,
    /// Where that takes no signal.
    Auto,
    On,
    /// Of each thread's CPU time, however long the run.
    Every(Duration),
}

impl Sampling {
    pub fn switched(on: bool) -> Self {
        if on { Self::On } else { Self::Off }
    }

    pub fn is_asked_for(self) -> bool {
        matches!(self, Self::On | Self::Every(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SamplingPlan {
    pub sampling: Sampling,
    /// Whether instructions and cycles are read with the samples: `MPISCOPE_COUNTERS`.
    pub with_counters: bool,
}

impl SamplingPlan {
    pub const OFF: Self = Self { sampling: Sampling::Off, with_counters: false };
}

/// Whether events are kept: `MPISCOPE_TRACE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tracing {
    #[default]
    Off,
    /// For all threads of a rank.
    Ring { bytes: u64 },
}

impl Tracing {
    pub fn switched(on: bool) -> Self {
        if on { Self::Ring { bytes: 64 << 20 } } else { Self::Off }
    }
}

/// What one source has chosen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    pub mode: Option<Mode>,
    pub level: Option<u8>,
    pub spans: Option<SpanChoice>,
    pub sync: Option<bool>,
    pub report: Option<Destination>,
    pub directory: Option<Option<OsString>>,
    pub checkpoints: Option<Checkpoints>,
    pub finalize_patience: Option<Duration>,
    pub functions: Option<Functions>,
    pub sites: Option<bool>,
    pub times_all_polls: Option<bool>,
    pub sampling: Option<Sampling>,
    pub counters: Option<bool>,
    pub tracing: Option<Tracing>,
    /// Warnings about values that were left out.
    pub complaints: Vec<String>,
}

impl Choices {
    /// Takes what is not chosen here, and the complaints, from `other`.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            mode: self.mode.or(other.mode),
            level: self.level.or(other.level),
            spans: self.spans.or(other.spans),
            sync: self.sync.or(other.sync),
            report: self.report.or(other.report),
            directory: self.directory.or(other.directory),
            checkpoints: self.checkpoints.or(other.checkpoints),
            finalize_patience: self.finalize_patience.or(other.finalize_patience),
            functions: self.functions.or(other.functions),
            sites: self.sites.or(other.sites),
            times_all_polls: self.times_all_polls.or(other.times_all_polls),
            sampling: self.sampling.or(other.sampling),
            counters: self.counters.or(other.counters),
            tracing: self.tracing.or(other.tracing),
            complaints: other.complaints,
        }
    }
}

pub fn absolute(path: PathBuf) -> OsString {
    std::path::absolute(&path).unwrap_or(path).into()
}

pub const LEVELS: &str = "0, 1, 2 or 3";

pub const REPORTS: &str = "stderr, stdout, none, or a file ending in .txt, .json or .csv";

pub const INTERVALS: &str = "a time of at least 1ms, such as 500ms or 30s";

pub const RING_SIZES: &str = "a size of 1MiB to 16GiB, such as 256MiB";

pub fn checked_ring(bytes: u64) -> Option<Tracing> {
    (LEAST_RING_BYTES..=MOST_RING_BYTES).contains(&bytes).then_some(Tracing::Ring { bytes })
}

pub fn checked_level(level: u8) -> Option<u8> {
    (level <= 3).then_some(level)
}

pub fn checked_interval(interval: Duration) -> Option<Duration> {
    // A century stands in for anything longer, which could overflow a deadline.
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    (interval >= Duration::from_millis(1)).then_some(interval.min(CENTURY))
}

pub fn checked_report(report: Report) -> Option<Destination> {
    Some(match report {
        Report::Stderr => Destination::Stderr,
        Report::Stdout => Destination::Stdout,
        Report::None => Destination::None,
        Report::File(path) => {
            let format = match path.extension()?.to_ascii_lowercase().to_str()? {
                "txt" => Format::Text,
                "json" => Format::Json,
                "csv" => Format::Csv,
                _ => return None,
            };
            Destination::File(absolute(path), format)
        }
    })
}
