//! Decides whether the peak of memory has changed.

use super::{
    launch::Sides,
    result::{Change, Verdict},
};
use crate::{
    budgets::Thresholds,
    launches::{Metric, statistics::median},
};

/// A process that does the same twice may differ by a few huge pages.
const LEAST_BYTES: f64 = (8 << 20) as f64;

/// Worse if every new launch needed more than every launch of the base, by the threshold.
pub fn compare(sides: &Sides, thresholds: Thresholds, notes: &mut Vec<String>) -> Option<Change> {
    let threshold = thresholds.of(Metric::PeakMemory)?;
    let Some(peaks) = sides.values(|launch| launch.peak_memory_bytes) else {
        if sides.base.iter().chain(&sides.new).any(|launch| launch.peak_memory_bytes.is_some()) {
            notes.push("Peak memory is not compared, as some of the runs lack it.".into());
        }
        return None;
    };
    let (base, new) = (median(&peaks[0])?, median(&peaks[1])?);
    let allowed = (threshold * base).max(LEAST_BYTES);
    let all_exceed = |upper: &[f64], lower: &[f64]| {
        upper.iter().copied().fold(f64::MAX, f64::min) - lower.iter().copied().fold(0.0, f64::max)
            > allowed
    };
    let verdict = match &peaks {
        [before, after] if all_exceed(after, before) => Verdict::Worse,
        [before, after] if all_exceed(before, after) => Verdict::Better,
        _ if new - base > allowed => Verdict::Inconclusive,
        _ => Verdict::Within,
    };
    let (metric, change) = (Metric::PeakMemory, (base > 0.0).then(|| new / base - 1.0));
    Some(Change {
        path: Vec::new(),
        metric,
        rank: None,
        base,
        new,
        change,
        interval: None,
        verdict,
    })
}
