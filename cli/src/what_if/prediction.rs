//! What a run would take, and what would limit it.

use anyhow::ensure;
use mpiscope_analysis::{
    display::units::duration,
    summary::{CauseRow, CriticalPathRow},
};
use serde::Serialize;

use super::changes::Changes;
use crate::trace::{
    MatchedTrace, Replay, TimeRange, TracedWaits, UnseenWaits, critical_path, wait_rows,
};

/// Serialised, this is the command's JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prediction {
    /// Of this layout. Fields may be added without raising it.
    pub version: u32,
    pub run_id: String,
    pub ranks: u32,
    pub changes: Changes,
    pub wall_ns: u64,
    /// What lies outside the covered stretch keeps its length.
    pub predicted_wall_ns: u64,
    /// The stretch that all ranks cover, from the end of `MPI_Init`.
    pub from_ns: u64,
    pub to_ns: u64,
    /// What that stretch would take.
    pub predicted_stretch_ns: u64,
    pub warnings: Vec<String>,
    /// Of the changed stretch.
    pub critical_path: Vec<CriticalPathRow>,
    pub wait_causes: Vec<CauseRow>,
}

pub fn predict(matched: &MatchedTrace, changes: Changes) -> anyhow::Result<Prediction> {
    let MatchedTrace { trace, graph, covered, .. } = matched;
    ensure!(covered.ns() > 0, "the ranks' traces have no stretch of time in common");
    let mut warnings = matched.warnings.clone();
    warnings.extend(UnseenWaits::of(matched).warning(matched));
    let mut replay = Replay::new(matched);
    warnings.extend(changes.apply(trace, &mut replay)?);
    let times = replay.run();

    let wall_ns = TimeRange { from: trace.start_ns(), to: trace.end_ns(&trace.times) }.ns();
    let changed = TimeRange { to: trace.covered(&times).to, ..*covered };
    let [from_ns, to_ns] = matched.covered_since_start();
    if covered.ns() < wall_ns - wall_ns / 100 {
        let [from, to, then] = [from_ns, to_ns, changed.ns()].map(|ns| duration(ns as f64));
        warnings.push(format!(
            "only {from} to {to} of the run is changed, as the trace covers no more; that \
             stretch would take {then}"
        ));
    }
    if (0..trace.threads.len()).any(|it| !trace.is_main(it) && !trace.threads[it].calls.is_empty())
    {
        warnings.push(
            "worker threads communicate, and the replay doesn't know when a rank's threads wait for \
             each other"
                .into(),
        );
    }
    let waits = TracedWaits::find(trace, graph, &times);
    Ok(Prediction {
        version: 1,
        run_id: trace.run_id.clone(),
        ranks: trace.world_size,
        changes,
        wall_ns,
        predicted_wall_ns: wall_ns.saturating_sub(covered.ns()) + changed.ns(),
        from_ns,
        to_ns,
        predicted_stretch_ns: changed.ns(),
        warnings,
        critical_path: critical_path::find(trace, &waits, &times, changed),
        wait_causes: wait_rows::rows(trace, &waits, &times, changed).1,
    })
}
