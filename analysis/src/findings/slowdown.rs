//! A region whose calls take longer and longer.

use std::ops::Range;

use super::{
    finding::{Finding, FindingKind},
    job::{JobView, STALL_NS},
    places::WorkPlace,
    timeline::Timeline,
    waits::Waits,
};
use crate::display::units::duration;

/// The calls are compared in this many parts, of about as many each.
const PARTS: usize = 8;
/// A shared machine changes its own speed by less than this.
const LEAST_GROWTH: f64 = 1.8;

pub fn find(
    job: &JobView,
    places: &mut [WorkPlace],
    waits: &mut Waits,
    earlier: &[Finding],
) -> Vec<Finding> {
    let is_new = |place: &WorkPlace| {
        let path = place.at.map(|node| job.tree.path(node)).unwrap_or_default();
        !earlier.iter().any(|finding| finding.path == path && finding.kind == FindingKind::Stall)
    };
    let suspects =
        places.iter_mut().filter(|place| job.matters(place.time.peak, STALL_NS) && is_new(place));
    suspects.filter_map(|place| in_place(job, place, waits)).collect()
}

/// `None` if the calls are too few, or lie in too few slots.
fn parts(timeline: &Timeline) -> Option<Vec<Range<usize>>> {
    let all = timeline.rounds_in(0..timeline.slots.len());
    let (mut parts, mut start, mut so_far) =
        (Vec::new(), timeline.rounds.iter().position(|&rounds| rounds > 0.0)?, 0.0);
    for (slot, rounds) in timeline.rounds.iter().enumerate().filter(|(_, rounds)| **rounds > 0.0) {
        so_far += rounds;
        if so_far >= all * (parts.len() + 1) as f64 / PARTS as f64 - 1e-6 {
            parts.push(start..slot + 1);
            start = slot + 1;
        }
    }
    (parts.len() >= PARTS - 2 && all >= 2.0 * PARTS as f64).then_some(parts)
}

/// Two parts at each end must agree, so that neither a quick start nor a slow end passes for growth.
fn grows(each_ns: &[f64]) -> bool {
    let [first_ns, second_ns, .., next_to_last_ns, last_ns] = each_ns[..] else { return false };
    each_ns.is_sorted_by(|earlier, later| *later >= 0.8 * earlier)
        && last_ns >= LEAST_GROWTH * first_ns
        && next_to_last_ns >= LEAST_GROWTH.sqrt() * second_ns
}

fn in_place(job: &JobView, place: &mut WorkPlace, waits: &mut Waits) -> Option<Finding> {
    let timeline = Timeline::of(job, place.at)?;
    let parts = parts(&timeline)?;
    let mean_ns = |slots: Range<usize>| timeline.sum(slots, |slot| slot.sum_ns as f64) / job.ranks;
    let peak = |slots: Range<usize>| timeline.sum(slots, |slot| slot.max_ns as f64);
    let each = |ns: &dyn Fn(Range<usize>) -> f64| -> Vec<f64> {
        parts.iter().map(|part| ns(part.clone()) / timeline.rounds_in(part.clone())).collect()
    };
    let each_ns = each(&mean_ns);
    let (first_ns, last_ns) = (*each_ns.first()?, *each_ns.last()?);
    let (last, all) = (parts.last()?.clone(), parts.first()?.start..parts.last()?.end);
    let mut cost_ns = (mean_ns(all.clone()) - first_ns * timeline.rounds_in(all.clone())).max(0.0);

    let leader = place.time.peak_rank;
    let is_uneven = |part: Range<usize>| peak(part.clone()) / mean_ns(part);
    let leads = timeline
        .sum(last.clone(), |slot| if slot.max_rank == leader { slot.max_ns as f64 } else { 0.0 })
        >= 0.8 * peak(last.clone());
    let rank =
        (leads && is_uneven(last.clone()) >= 1.2 * is_uneven(parts[0].clone())).then_some(leader);
    // The growth of one rank among many hardly moves the mean.
    let is_growing = grows(&each_ns) || rank.is_some() && grows(&each(&peak));
    let grown_ns = match rank {
        Some(_) => peak(all.clone()) - each(&peak)[0] * timeline.rounds_in(all.clone()),
        None => cost_ns,
    };
    (is_growing && job.matters(grown_ns, STALL_NS + job.starved * place.time.mean)).then_some(())?;

    // Where one rank does the growing, the others' waiting has the same cause.
    let (mut who, mut each) = (String::new(), [first_ns, last_ns]);
    if let Some(rank) = rank {
        each = [&parts[0], &last].map(|part| peak(part.clone()) / timeline.rounds_in(part.clone()));
        who = format!(" on {}", job.rank_name(rank));
        if let Some(claim) =
            waits.offer(job, (Some(rank), place.at), place.excess_ns() - place.explained_ns, |_| {
                true
            })
        {
            waits.grant(&claim);
            (cost_ns, place.explained_ns) = (cost_ns + claim.cost_ns, place.excess_ns());
        }
    }
    let when = timeline.stretch(job, all);
    let text = format!(
        "{} slows down{who} as the run goes on: {}, its own time {} grows from {} to {} ({:.1} times); \
         look for data that grows or fragments; at its first pace the run would be {} shorter",
        job.path(place.at),
        when.in_words(),
        if timeline.recurs { "for each call" } else { "between calls" },
        duration(each[0]),
        duration(each[1]),
        each[1] / each[0].max(1.0),
        job.percent(cost_ns),
    );
    Some(when.date(job.finding(FindingKind::Slowdown, (rank, place.at), cost_ns, text)))
}
