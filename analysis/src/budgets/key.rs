//! What a budget limits.

use serde::Serialize;

use crate::launches::Metric;

/// What a budget limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetKey {
    MaxCalls,
    MaxBytesIn,
    MaxBytesOut,
    MaxTime,
    MaxMedian,
    MaxP99,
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

    fn facts(self) -> (&'static str, Metric) {
        match self {
            Self::MaxCalls => ("max_calls", Metric::Calls),
            Self::MaxBytesIn => ("max_bytes_in", Metric::BytesIn),
            Self::MaxBytesOut => ("max_bytes_out", Metric::BytesOut),
            Self::MaxTime => ("max_time", Metric::Time),
            Self::MaxMedian => ("max_median", Metric::Median),
            Self::MaxP99 => ("max_p99", Metric::Tail),
        }
    }
}
