//! Finds the durations around which a path's calls gather.

use mpiscope_core::{histogram::Histogram, profile::SizeRow};

/// Calls within this factor of a mode's middle belong to it.
const WIDTH: f64 = 1.5;

/// The mean durations of the groups that each hold `least_share` of the calls; ascending.
///
/// The shortest call would not do as a floor: ready transfers scatter well above it.
pub(super) fn of_histogram(durations: &Histogram, least_share: f64) -> Vec<f64> {
    let samples: Vec<(f64, f64)> =
        durations.samples().map(|(ns, count)| (ns as f64, count as f64)).collect();
    let least_calls = least_share * durations.count() as f64;
    let mut modes = Vec::new();
    let mut rest = &samples[..];
    while let Some(&(shortest_ns, _)) = rest.first() {
        let (mut middle_ns, mut calls, mut end) = (shortest_ns, 0.0, 0);
        // Moves a window uphill until it takes in no more calls.
        loop {
            let next_end = rest.partition_point(|&(ns, _)| ns <= middle_ns * WIDTH);
            if next_end <= end {
                break;
            }
            end = next_end;
            let window = &rest[rest.partition_point(|&(ns, _)| ns < middle_ns / WIDTH)..end];
            calls = window.iter().map(|&(_, count)| count).sum();
            middle_ns = window.iter().map(|&(ns, count)| ns * count).sum::<f64>() / calls;
        }
        if calls >= least_calls {
            modes.push(middle_ns);
        }
        rest = &rest[end..];
    }
    modes
}

/// The quickest mode, for a path whose histogram mixes several sizes.
pub(super) fn of_row(row: &SizeRow) -> f64 {
    let (mean_ns, min_ns) = (row.total_ns as f64 / row.calls as f64, row.min_ns as f64);
    if mean_ns <= min_ns * WIDTH * WIDTH {
        mean_ns.min(min_ns * WIDTH)
    } else {
        min_ns * WIDTH.sqrt()
    }
}

/// Packing is a walk through memory, whose speed changes with what else runs. So its one mode is wider.
pub(super) fn of_packed(row: &SizeRow) -> f64 {
    (row.total_ns as f64 / row.calls as f64).min(row.min_ns as f64 * WIDTH * WIDTH)
}
