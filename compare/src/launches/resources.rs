//! What a launch had of the machine.

use mpiscope_core::profile::Profile;

use super::subject::CostKind;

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
