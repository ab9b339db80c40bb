//! The figures that are compared and budgeted.

use mpiscope_analysis::display::units;
use mpiscope_core::profile::Profile;
use serde::Serialize;

use super::subject::CostKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The slowest rank's total.
    Time,
    /// Of single calls, or of a benchmark's samples.
    Median,
    /// A benchmark's quickest sample. A neighbour on a shared core can slow most samples of a
    /// launch by a third, but seldom all of them.
    Min,
    /// The 99th percentile of single calls.
    #[serde(rename = "p99")]
    Tail,
    Calls,
    BytesIn,
    BytesOut,
    /// The busiest rank's, or one rank's.
    Instructions,
    /// Summed over ranks.
    AllInstructions,
    /// The greatest resident size of any rank.
    PeakMemory,
}

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Median => "median",
            Self::Min => "min",
            Self::Tail => "p99",
            Self::Calls => "calls",
            Self::BytesIn => "bytes in",
            Self::BytesOut => "bytes out",
            Self::Instructions => "instructions",
            Self::AllInstructions => "all instructions",
            Self::PeakMemory => "peak memory",
        }
    }

    /// A value of this figure, with its unit. Times are rounded. Counts are not, or a change of one
    /// would not show.
    pub fn show(self, value: f64) -> String {
        let exact = || match format!("{value:.4}").trim_end_matches('0').trim_end_matches('.') {
            "0" if value > 0.0 => format!("{value:.1e}"),
            digits => digits.to_owned(),
        };
        match self {
            Self::Calls => exact(),
            Self::BytesIn | Self::BytesOut => format!("{} B", exact()),
            Self::Instructions | Self::AllInstructions => format!("{value:.0}"),
            Self::PeakMemory => units::bytes(value),
            _ => units::duration(value),
        }
    }

    /// By what fraction it may grow where no rule says.
    pub fn usual_threshold(self) -> f64 {
        match self {
            Self::Time | Self::Median | Self::Min => 0.05,
            Self::Tail => 0.5,
            Self::Calls | Self::BytesIn | Self::BytesOut => 0.0,
            Self::Instructions | Self::AllInstructions => 0.01,
            Self::PeakMemory => 0.1,
        }
    }

    pub fn is_cost(self) -> bool {
        self.is_time() || self.is_instructions()
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::Median | Self::Min | Self::Tail)
    }

    pub fn is_instructions(self) -> bool {
        matches!(self, Self::Instructions | Self::AllInstructions)
    }
}

/// The greatest of any rank. `None` for a file from before it was measured, and under valgrind,
/// whose own memory it would be.
pub fn peak_memory_bytes(run: &Profile) -> Option<f64> {
    let is_known = run.peak_memory().ranks > 0 && CostKind::of(run) == CostKind::Time;
    is_known.then_some(run.peak_memory().max.value as f64)
}

/// The part of the run in which the main thread could run but had no core, on the rank worst off.
pub fn share_without_core(run: &Profile) -> f64 {
    f64::from(run.bins.iter().map(|bin| bin.starved_percent).max().unwrap_or(0)) / 100.0
}
