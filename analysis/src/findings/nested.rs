//! Makes one finding of a rank that is late both in a region and in one inside it.

use std::cmp::Reverse;

use super::{
    finding::{Finding, FindingKind},
    job::JobView,
};
use crate::sort::SharedSort;

/// The costlier one stays, and takes the other's cost.
pub fn join(job: &JobView, found: &mut Vec<Finding>) {
    found.sort_shared(|finding| Reverse(u128::from(finding.cost_ns)));
    let mut kept: Vec<(Finding, Vec<String>)> = Vec::new();
    for finding in found.drain(..) {
        match kept.iter_mut().find(|(larger, _)| have_one_cause(larger, &finding)) {
            Some((larger, also_in)) => {
                larger.cost_ns += finding.cost_ns;
                also_in.push(job.path(job.tree.find(&finding.path)));
            }
            None => kept.push((finding, Vec::new())),
        }
    }
    found.extend(kept.into_iter().map(|(mut finding, also_in)| {
        if !also_in.is_empty() {
            let all = job.percent(finding.cost_ns as f64);
            finding.text +=
                &format!(", or {all} with {}, where it is late too", also_in.join(" and "));
        }
        finding
    }));
}

fn have_one_cause(first: &Finding, second: &Finding) -> bool {
    use FindingKind::{BusyPolling, Jitter, LateSender, LoadImbalance};
    let is_late_rank = |finding: &Finding| {
        matches!(finding.kind, LoadImbalance | LateSender | BusyPolling | Jitter)
            && finding.rank.is_some()
            && !finding.path.is_empty()
    };
    let is_nested = first.path.len() != second.path.len()
        && first.path.iter().zip(&second.path).all(|(a, b)| a == b);
    is_late_rank(first) && is_late_rank(second) && first.rank == second.rank && is_nested
}
