//! What a budget limits.

use mpiscope_core::profile::Profile;
use serde::Serialize;

use crate::launches::{CostKind, Metric, peak_memory_bytes};

/// What a budget limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetKey {
    MaxCalls,
    MaxBytesIn,
    MaxBytesOut,
    MaxTime,
    MaxMedian,
    MaxP99,
    MaxInstructions,
    MaxMemory,
}

impl BudgetKey {
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn show(self, value: f64) -> String {
        self.metric().show(value)
    }

    pub(super) fn metric(self) -> Metric {
        self.facts().1
    }

    /// Whether this run has the figure. Under valgrind, time and memory are not the program's own.
    pub(super) fn is_measured_in(self, run: &Profile) -> bool {
        match self.metric() {
            Metric::Instructions => CostKind::of(run) == CostKind::Instructions,
            Metric::PeakMemory => peak_memory_bytes(run).is_some(),
            metric => !metric.is_time() || CostKind::of(run) == CostKind::Time,
        }
    }

    fn facts(self) -> (&'static str, Metric) {
        match self {
            Self::MaxCalls => ("max_calls", Metric::Calls),
            Self::MaxBytesIn => ("max_bytes_in", Metric::BytesIn),
            Self::MaxBytesOut => ("max_bytes_out", Metric::BytesOut),
            Self::MaxTime => ("max_time", Metric::Time),
            Self::MaxMedian => ("max_median", Metric::Median),
            Self::MaxP99 => ("max_p99", Metric::Tail),
            Self::MaxInstructions => ("max_instructions", Metric::Instructions),
            Self::MaxMemory => ("max_memory", Metric::PeakMemory),
        }
    }
}
