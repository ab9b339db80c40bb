//! Makes a finding of a row of the table and its shape.

use super::{
    late_rank, machine,
    names::{Words, percent},
    shared,
};
use crate::{
    blame::{Blame, Role, Site},
    findings::{
        finding::{Finding, FindingKind},
        shape::Shape,
    },
    job::most,
    tuning::MOST,
};

pub fn of_loss(role: &Role, row: &Blame, shape: &Shape) -> Finding {
    let job = role.job;
    let Words { mut headline, mut evidence, mut advice } = match (shape.kind, &row.late) {
        (FindingKind::CrowdedCores, _) => machine::crowded_cores(role, row, shape),
        (FindingKind::IdleCores, _) => machine::idle_cores(role, row, shape),
        (FindingKind::ShortRegion, _) => machine::recording(role, row),
        (_, Some(late)) => late_rank::words(role, row, shape, late),
        (_, None) => shared::words(role, row, shape),
    };
    if let Some(group) = &role.group {
        headline = format!("within {group}, {headline}");
        let own_ns = most(role.pick(&role.accounts.outside_mpi).iter().map(|times| times.total()));
        if own_ns < MOST * job.profile.compute.max.value as f64 {
            evidence.push("Another group takes longer, so only this one would gain.".into());
        }
    }
    let cost_ns = shape.cost_ns.min(job.run_ns);
    advice += &format!(" That would save up to {} of the run.", percent(cost_ns / job.run_ns));
    let function =
        row.places.iter().find(|place| place.path == shape.path).and_then(|it| it.function.clone());
    let in_run = |ns: f64| (ns as u64).min(job.profile.wall.max.value);
    Finding {
        rank: shape.rank.map(|rank| rank.0),
        site: row.site.filter(|_| shape.kind != FindingKind::CrowdedCores).and_then(Site::place),
        hot_spot: function,
        from_ns: shape.moment_ns.as_ref().map(|moment| in_run(moment.start)),
        to_ns: shape.moment_ns.as_ref().map(|moment| in_run(moment.end)),
        cost_ns: cost_ns as u64,
        ..Words { headline, evidence, advice }.into_finding(
            job,
            shape.kind,
            shape.cause,
            shape.path,
        )
    }
}
