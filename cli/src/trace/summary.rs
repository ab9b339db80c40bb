//! A run's summary, with what its trace adds.

use mpiscope_analysis::{
    display::units::duration,
    summary::{Summary, TraceRow, summarise},
};
use mpiscope_core::profile::{IdleMethod, Profile};

use super::{
    critical_path, idle, matched::MatchedTrace, model::TimeRange, replay::Replay,
    unseen::UnseenWaits, wait_rows, waits::TracedWaits,
};

/// If the trace covers the profile, its waits become the profile's idle times, and so the findings'.
pub fn summarise_traced(profile: &mut Profile, matched: &MatchedTrace) -> Summary {
    let MatchedTrace { trace, graph, covered, correction, .. } = matched;
    let (ideal_ns, covers_profile) = (ideal_ns(matched), idle::covers(matched, profile));
    let (waits, unseen) = (TracedWaits::find(trace, graph, &trace.times), UnseenWaits::of(matched));
    if covers_profile {
        idle::replace(profile, matched, &waits, &unseen);
    }
    let mut summary = summarise(profile);
    summary.critical_path = critical_path::find(trace, &waits, &trace.times, *covered);
    (summary.waits, summary.wait_causes) = wait_rows::rows(trace, &waits, &trace.times, *covered);

    let communication = match summary.efficiency.filter(|_| covers_profile) {
        Some(efficiency) => efficiency.communication,
        None => most_compute_ns(matched) as f64 / covered.ns() as f64,
    };
    // The ideal run can't be shorter than its busiest rank, but the two come from different counts.
    let factors = (communication > 0.0).then(|| {
        let transfer = (ideal_ns as f64 / covered.ns() as f64).max(communication).min(1.0);
        ((communication / transfer).min(1.0), transfer)
    });
    let (serialisation, transfer) = factors.unzip();
    let [from_ns, to_ns] = matched.covered_since_start();
    summary.warnings.extend(matched.warnings.iter().cloned().chain(unseen.warning(matched)));
    if covers_profile {
        summary.idle_method = IdleMethod::Traced;
        if let Some(efficiency) = &mut summary.efficiency {
            (efficiency.serialisation, efficiency.transfer) = (serialisation, transfer);
        }
    } else {
        summary.warnings.push(of_coverage(matched));
    }
    summary.trace = Some(TraceRow {
        ranks: trace.ranks.len() as u32,
        events: trace.events,
        from_ns,
        to_ns,
        covers_profile,
        serialisation,
        transfer,
        corrected_calls: correction.calls,
        clock_correction_ns: correction.most_ns,
    });
    summary
}

/// The covered stretch's length on an ideal network.
fn ideal_ns(matched: &MatchedTrace) -> u64 {
    let mut replay = Replay::new(matched);
    replay.use_ideal_network();
    TimeRange { to: matched.trace.covered(&replay.run()).to, ..matched.covered }.ns()
}

/// The most time that a main thread spent outside MPI in the covered stretch.
fn most_compute_ns(MatchedTrace { trace, covered, .. }: &MatchedTrace) -> u64 {
    let is_compute = |&step: &usize| !trace.paths.label(trace.step_paths[step]).is_mpi();
    let of_rank = |rank| {
        let steps = trace.main_thread(rank).timed_steps().filter(is_compute);
        steps.map(|step| covered.of_step(&trace.times, step)).sum()
    };
    trace.ranks.iter().map(of_rank).max().unwrap_or(0)
}

fn of_coverage(matched: &MatchedTrace) -> String {
    let [from, to] = matched.covered_since_start().map(|ns| duration(ns as f64));
    if matched.covered.ns() == 0 {
        return "the ranks' traces have no stretch of time in common".into();
    }
    let pauses = match matched.trace.ranks.iter().any(|rank| rank.has_pauses) {
        true => ", pauses included",
        false => "",
    };
    format!(
        "the critical path and the traced waits are for {from} to {to} of the run{pauses}; idle \
         times and findings are the profile's own"
    )
}
