//! Imbalance that the totals of regions hide: one rank is late for one call, and another for the next.
//!
//! Findings go by regions first, so these claim only the waiting that is left.

use super::{
    finding::{Finding, FindingKind},
    gaps::Gap,
    imbalance::{DRIFT, claim, likewise},
    job::{JobView, LEAST_NS, greatest_first},
    late_work::LateWork,
    waits::Waits,
};
use crate::sort::SharedSort;

/// Adds to the findings so far. One that already points at the same gap grows instead.
pub fn find(job: &JobView, gaps: &[Gap], waits: &mut Waits, found: &mut Vec<Finding>) {
    let excess_ns = |gap: &Gap| gap.time.peak - gap.time.mean;
    // The time before a poll is that of the loop around it.
    let is_work = |gap: &Gap| {
        !job.node(gap.call(job, gap.time.peak_rank))
            .label
            .function()
            .is_some_and(|function| function.is_polling())
    };
    let mut suspects: Vec<&Gap> = gaps
        .iter()
        .filter(|gap| gap.is_common && is_work(gap) && job.matters(excess_ns(gap), 0.0))
        .collect();
    suspects.sort_shared(|gap| greatest_first(0, excess_ns(gap)));
    let compute = job.profile.bins.iter().map(|bin| bin.compute_ns() as f64 / f64::from(bin.ranks));
    let compute = job.by_rank(compute.collect());
    for gap in suspects {
        let (rank, call) = (gap.time.peak_rank, gap.call(job, gap.time.peak_rank));
        let at = job.tree.parent(call);
        let earlier =
            found.iter().filter(|finding| finding.rank.is_none_or(|blamed| blamed == rank.0));
        let blamed_ns: f64 = earlier.map(|finding| finding.cost_ns as f64).sum();
        // A rank that does less elsewhere, and doesn't wait for that, only works in another order.
        let less_ns = excess_ns(gap) - (job.value(&compute, rank) - compute.mean);
        let wanted_ns = excess_ns(gap) - blamed_ns - (less_ns - waits.of_rank(job, rank)).max(0.0);
        let noise_ns = LEAST_NS + job.drift_ns(DRIFT, gap.time.mean);
        let Some(claim) = claim(job, waits, (rank, Some(call)), wanted_ns, noise_ns) else {
            continue;
        };

        let path = at.map(|node| job.tree.path(node)).unwrap_or_default();
        let is_same = |finding: &Finding| {
            finding.rank == Some(rank.0)
                && finding.site == gap.site(job, rank)
                && finding.path == path
        };
        let cost_ns = claim.cost_ns
            + found.iter().position(is_same).map_or(0.0, |same| found.remove(same).cost_ns as f64);
        let late_work = LateWork::find(job, std::slice::from_ref(gap), (rank, at), excess_ns(gap));
        let text = format!(
            "{} {}{}{}; {}; balancing it would save up to {}",
            job.rank_name(rank),
            gap.excess_in_words(job, rank),
            likewise(&job.ranks_near_peak(&gap.time), rank),
            late_work.in_function(),
            waits.grant(&claim).in_words(job, "it", Some(rank)),
            job.percent(cost_ns),
        );
        found.push(
            late_work.point(
                job,
                job.finding(FindingKind::LoadImbalance, (Some(rank), at), cost_ns, text),
            ),
        );
    }
}
