//! The figures that are compared and budgeted.

use mpiscope_analysis::display::units;
use serde::Serialize;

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

    /// A value of this figure, with its unit.
    pub fn show(self, value: f64) -> String {
        value_in_words(self, value)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::Median | Self::Min | Self::Tail)
    }

    pub fn is_instructions(self) -> bool {
        matches!(self, Self::Instructions | Self::AllInstructions)
    }
}

/// Times are rounded. Counts are not, or a change of one would not show.
fn value_in_words(metric: Metric, value: f64) -> String {
    let exact = || match format!("{value:.4}").trim_end_matches('0').trim_end_matches('.') {
        "0" if value > 0.0 => format!("{value:.1e}"),
        digits => digits.to_owned(),
    };
    match metric {
        Metric::Calls => exact(),
        Metric::BytesIn | Metric::BytesOut => format!("{} B", exact()),
        Metric::Instructions | Metric::AllInstructions => format!("{value:.0}"),
        Metric::PeakMemory => units::bytes(value),
        _ => units::duration(value),
    }
}
