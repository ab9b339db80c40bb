//! Much waiting that no single region accounts for.

use mpiscope_core::profile::{Node, Rank};

use super::{
    finding::{Finding, FindingKind},
    job::{JobView, NEARLY_ALL, STALL_NS},
    places::WorkPlace,
    waits::{BRIEF_NS, Waits},
};
use crate::display::units::duration;

/// With no cause to show for it, only waiting well beyond a busy machine's counts.
const DRIFT: f64 = 0.15;

pub fn find(job: &JobView, places: &[WorkPlace], waits: &Waits) -> Option<Finding> {
    let is_long =
        |node: &Node| node.sums.idle_ns >= node.sums.calls.saturating_mul(BRIEF_NS.into());
    let sites = || waits.sites.iter().filter(|site| site.node(job).is_some_and(is_long));
    let site = sites().max_by_key(|site| site.left_ns as u64)?;

    // A rank can only be late by working.
    let unblamed = |place: &WorkPlace| place.time.mean * job.ranks - place.explained_ns;
    let most_ns = places.iter().map(unblamed).sum::<f64>() * (1.0 - 1.0 / job.ranks);
    let cost_ns = sites().map(|site| site.left_ns).sum::<f64>().min(most_ns);
    let stall_ns = (site.node(job)?.durations.max()? as f64 / job.ranks).min(STALL_NS);
    // Ranks that share cores wait for those.
    if job.is_crowded || !job.matters(cost_ns, stall_ns + job.drift_ns(DRIFT, job.run_ns)) {
        return None;
    }

    let waiting =
        format!("ranks wait a mean of {}, most of all in {}", job.cost(cost_ns), job.path(site.at));
    let (kind, cause, why) = if let Some(worst) = worst_of_many(job, places, cost_ns) {
        let why = format!(
            "for many small imbalances; in the largest, {} spends {} longer than the mean in {}",
            job.rank_name(worst.time.peak_rank),
            duration(worst.excess_ns()),
            job.path(worst.at),
        );
        (FindingKind::LoadImbalance, (Some(worst.time.peak_rank), worst.at), why)
    } else if site.is_receiving(job) {
        let sender = job.sole_rank(&site.time).and_then(|receiver| sole_sender(job, receiver));
        let why = format!(
            "for messages that {} late; no region's imbalance accounts for it, so they take turns: \
             send earlier, or do other work before receiving",
            sender
                .map_or_else(|| "are sent".into(), |rank| format!("{} sends", job.rank_name(rank))),
        );
        (FindingKind::LateSender, (sender, site.at), why)
    } else {
        let why = "and no region's imbalance accounts for it, so a different rank is late each time; \
                   regions around the work before that call would show where";
        (FindingKind::Jitter, (None, site.at), why.into())
    };
    Some(job.finding(kind, cause, cost_ns, format!("{waiting}, {why}")))
}

/// The largest of the imbalances that are too small for findings, if together they match the cost.
fn worst_of_many<'a>(
    job: &JobView,
    places: &'a [WorkPlace],
    cost_ns: f64,
) -> Option<&'a WorkPlace> {
    let small = || {
        places
            .iter()
            .filter(|place| place.explained_ns == 0.0 && !job.matters(place.excess_ns(), 0.0))
    };
    let is_match = small().map(WorkPlace::excess_ns).sum::<f64>() >= cost_ns / 2.0;
    small().max_by_key(|place| place.excess_ns() as u64).filter(|_| is_match)
}

/// The rank from which nearly all of the receiver's messages come.
fn sole_sender(job: &JobView, receiver: Rank) -> Option<Rank> {
    let width = job.profile.traffic_width();
    let links = || job.profile.links.iter().filter(|link| link.to == width.bin_of(receiver));
    let all: f64 = links().map(|link| link.flow().count as f64).sum();
    let link = links().find(|link| link.flow().count as f64 >= NEARLY_ALL * all)?;
    (width.ranks() == 1).then(|| width.first_rank(link.from))
}
