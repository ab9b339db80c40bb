//! How much each figure may grow.

use super::values::Allowance;
use crate::launches::Metric;

/// How much each figure of one path may grow, and whether a rule for that path said so.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds(pub(super) [(Allowance, bool); 7]);

impl Default for Thresholds {
    fn default() -> Self {
        let fractions = [0.05, 0.05, 0.5, 0.0, 0.0, 0.01, 0.1];
        Self(fractions.map(|fraction| (Allowance(Some(fraction)), false)))
    }
}

impl Thresholds {
    /// As a fraction; `None` if the figure is not to be compared.
    pub fn of(&self, metric: Metric) -> Option<f64> {
        self.slot(metric).0.0
    }

    pub fn names_path(&self, metric: Metric) -> bool {
        self.slot(metric).1
    }

    fn slot(&self, metric: Metric) -> (Allowance, bool) {
        let [time, median, tail, calls, bytes, instructions, memory] = self.0;
        match metric {
            Metric::Time => time,
            Metric::Median | Metric::Min => median,
            Metric::Tail => tail,
            Metric::Calls => calls,
            Metric::BytesIn | Metric::BytesOut => bytes,
            Metric::Instructions | Metric::AllInstructions => instructions,
            Metric::PeakMemory => memory,
        }
    }
}
