//! Whether a late rank makes more calls of a region than the others, or slower ones.

use mpiscope_core::profile::Rank;

use super::{job::JobView, places::WorkPlace};

const NOTABLY: f64 = 1.05;

/// A rank's calls of a region and the mean of the other ranks that make any.
fn calls_against_others(job: &JobView, place: &WorkPlace, rank: Rank) -> Option<(f64, f64)> {
    let node = place.node(job).filter(|node| node.total.ranks > 1)?;
    // Where ranks share bins, one rank's count is not known.
    (job.profile.bin_width().ranks() == 1).then_some(())?;
    let own = job.value(&job.figure(node, &|sums| sums.calls as f64), rank);
    Some((own, (node.sums.calls as f64 - own) / f64::from(node.total.ranks - 1)))
}

/// How many times as long as the other ranks that enter the region this one takes.
fn time_against_others(job: &JobView, place: &WorkPlace, rank: Rank) -> Option<f64> {
    let own_ns = job.value(&place.time, rank);
    Some(
        own_ns * f64::from(place.node(job)?.total.ranks - 1)
            / (place.time.mean * job.ranks - own_ns),
    )
}

/// Its calls and the others', if its extra calls make up at least half of what it takes longer.
pub fn more_calls(job: &JobView, place: &WorkPlace, rank: Rank) -> Option<(f64, f64)> {
    let (own, others) =
        calls_against_others(job, place, rank).filter(|&(own, others)| own >= NOTABLY * others)?;
    ((own / others).powi(2) >= time_against_others(job, place, rank)?).then_some((own, others))
}

/// Whether the slowest rank makes more calls, or slower ones. Nothing for a region that is entered once.
pub fn calls_in_words(job: &JobView, place: &WorkPlace) -> String {
    let rank = place.time.peak_rank;
    let with_slower_calls = calls_against_others(job, place, rank).filter(|&(own, others)| {
        own >= 2.0 && time_against_others(job, place, rank) >= Some(NOTABLY * own / others)
    });
    match (more_calls(job, place, rank), with_slower_calls) {
        (Some((own, others)), _) => {
            format!(", as it makes {own:.0} calls where the others make {others:.0}")
        }
        (None, Some((own, others))) if own <= others => {
            ", as its calls are slower, not more".into()
        }
        (None, Some((own, others))) => format!(
            ", mostly as its calls are slower, though it makes {own:.0} where the others make {others:.0}"
        ),
        (None, None) => String::new(),
    }
}
