//! Ranks that work longer than the others, who wait for them.

use mpiscope_core::profile::{Rank, RankSet};

use super::{
    calls::{calls_in_words, more_calls},
    finding::{Finding, FindingKind},
    gaps::Gap,
    jitter,
    job::{ByRank, JobView, LEAST_NS, NEARLY_ALL, NodeOrOutside, STALL_NS, greatest_first},
    late_work::LateWork,
    places::{self, WorkPlace},
    waits::{Claim, WaitSite, Waits},
};
use crate::{
    display::units::{self, duration},
    sort::SharedSort,
};

/// Equal work can take this much longer on one core than on the mean.
pub const DRIFT: f64 = 0.05;

pub fn find(
    job: &JobView,
    gaps: &[Gap],
    places: &mut [WorkPlace],
    waits: &mut Waits,
) -> Vec<Finding> {
    let work = all_work(job, places);
    let mut found = Vec::from_iter(slow_everywhere(job, gaps, &work, places, waits));

    // The busiest rank is the likeliest to hold up the rest, so it claims first.
    let mut suspects: Vec<usize> =
        (0..places.len()).filter(|&index| job.matters(places[index].excess_ns(), 0.0)).collect();
    suspects.sort_shared(|&index| {
        let place = &places[index];
        greatest_first((place.time.peak_rank == work.peak_rank).into(), place.excess_ns().trunc())
    });
    for index in suspects {
        found.extend(slow_in_one_place(job, gaps, index, places, waits));
    }
    found.extend(slow_in_many_places(job, gaps, &work, places, waits));
    found
}

/// Each rank's time in all places.
fn all_work(job: &JobView, places: &[WorkPlace]) -> ByRank {
    let mut bins = vec![0.0; job.profile.bins.len()];
    for place in places {
        bins.iter_mut().zip(&place.time.bins).for_each(|(sum, ns)| *sum += ns);
    }
    let work = job.by_rank(bins);
    let peak_rank = Rank(job.profile.compute.max.rank);
    let peak = places.iter().map(|place| job.value(&place.time, peak_rank)).sum();
    if peak >= work.peak { ByRank { peak, peak_rank, ..work } } else { work }
}

/// The noise in a rank's time over all places.
fn noise_ns(job: &JobView, work: &ByRank, places: &[WorkPlace]) -> f64 {
    let regions =
        places.iter().filter(|place| place.at.is_some() && place.excess_ns() > LEAST_NS / 10.0);
    let chance_ns = regions.map(|place| place.chance_ns(job).powi(2)).sum::<f64>().sqrt();
    chance_ns.clamp(LEAST_NS, STALL_NS) + job.drift_ns(DRIFT, work.mean)
}

fn slow_everywhere(
    job: &JobView,
    gaps: &[Gap],
    work: &ByRank,
    places: &mut [WorkPlace],
    waits: &mut Waits,
) -> Option<Finding> {
    const FEWEST_PLACES: usize = 3;
    let (rank, excess_ns) = (work.peak_rank, work.peak - work.mean);
    let is_slow = |place: &&WorkPlace| {
        place.is_entered_by_all(job)
            && place.excess_of(job, rank) >= 0.5 * place.time.mean * excess_ns / work.mean
    };
    let slow: Vec<&WorkPlace> = places.iter().filter(is_slow).collect();
    let sizeable = slow.iter().filter(|place| place.time.mean >= 0.02 * work.mean).count();
    let late = job.ranks_near_peak(work);
    let host = whole_host(job, &late);
    let covered_ns: f64 = slow.iter().map(|place| place.time.mean).sum();
    let is_spread = sizeable >= FEWEST_PLACES || slow.len() > 10 * FEWEST_PLACES;
    if covered_ns < NEARLY_ALL * work.mean || !(is_spread || host.is_some()) {
        return None;
    }

    let worst = slow.iter().max_by_key(|place| place.excess_of(job, rank) as u64)?.at;
    let of_rank = places.iter().filter(|place| place.time.peak_rank == rank);
    let wanted_ns = excess_ns - of_rank.map(|place| place.explained_ns).sum::<f64>();
    let claim = claim(job, waits, (rank, worst), wanted_ns, noise_ns(job, work, places))?;
    let worst_ns =
        places::position(places, worst).map_or(excess_ns, |at| places[at].excess_of(job, rank));
    let late_work = LateWork::find(job, gaps, (rank, worst), worst_ns);
    let (kind, who, why) = match host {
        Some(host) => (
            FindingKind::SlowHost,
            format!("host {host} (ranks {late}) is slow everywhere: rank {rank}"),
            "check the host",
        ),
        None => (
            FindingKind::SlowRank,
            format!("{} is slow everywhere: it", job.rank_name(rank)),
            if places
                .iter()
                .any(|place| place.at == worst && more_calls(job, place, rank).is_some())
            {
                "it makes more calls"
            } else {
                "it has more work or a slower core"
            },
        ),
    };
    let text = format!(
        "{who} computes for {} against a mean of {}, with {} of the excess in {}{}; {}; {why}, \
         and evening it out would save up to {}",
        duration(work.peak),
        duration(work.mean),
        match worst_ns / excess_ns {
            part @ ..=0.5 => format!("{:.0}%", 100.0 * part),
            _ => "most".into(),
        },
        job.path(worst) + &late_work.in_words(job),
        if host.is_some() { String::new() } else { likewise(&late, rank) },
        waits.grant(&claim).in_words(job, "it", Some(rank)),
        job.percent(claim.cost_ns),
    );
    for place in places {
        place.explained_ns = place.excess_of(job, rank).max(0.0);
    }
    Some(late_work.point(job, job.finding(kind, (Some(rank), worst), claim.cost_ns, text)))
}

/// The host whose ranks these are, if it has several and they are all here.
fn whole_host<'a>(job: &JobView<'a>, ranks: &RankSet) -> Option<&'a str> {
    let (inside, outside): (Vec<_>, Vec<_>) =
        job.profile.bins.iter().partition(|bin| ranks.contains(bin.first_rank));
    let host = inside.get(1)?.host.as_str();
    let is_whole =
        inside.iter().all(|bin| bin.host == host) && outside.iter().all(|bin| bin.host != host);
    (is_whole && !outside.is_empty()).then_some(host)
}

fn slow_in_one_place(
    job: &JobView,
    gaps: &[Gap],
    index: usize,
    places: &mut [WorkPlace],
    waits: &mut Waits,
) -> Option<Finding> {
    let place = &places[index];
    let (rank, chance_ns) = (place.time.peak_rank, place.chance_ns(job));
    if place.excess_ns() < chance_ns && jitter::explains(job, place, waits) {
        return None;
    }
    let wanted_ns = place.excess_ns() - place.explained_ns - offset_ns(job, place, places, waits);
    let noise_ns = chance_ns.min(STALL_NS) + job.drift_ns(DRIFT, place.time.mean);
    let claim = claim(job, waits, (rank, place.at), wanted_ns, noise_ns)?;
    let site = waits.grant(&claim);

    let bytes = place
        .node(job)
        .map(|node| job.figure(node, &|it| it.bytes_in as f64 + it.bytes_out as f64));
    let bytes = bytes.filter(|bytes| bytes.mean > 0.0);
    let kind = if bytes.is_some() { FindingKind::UnevenIo } else { kind_of(job, place, site) };
    let moved = bytes.map_or_else(String::new, |bytes| {
        let [own, mean] = [job.value(&bytes, rank), bytes.mean].map(units::bytes);
        format!(", for {own} of I/O against {mean}")
    });
    let late_work = LateWork::find(job, gaps, (rank, place.at), place.excess_ns());
    let others = likewise(&job.ranks_near_peak(&place.time), rank);
    let excess = match late_work.sole_gap(job) {
        Some(gap) => gap.excess_in_words(job, rank) + &others + &late_work.in_function(),
        None => format!(
            "spends {} longer than the mean in {} ({} against {}{moved}){}{}{others}",
            duration(place.excess_ns()),
            job.path(place.at),
            duration(place.time.peak),
            duration(place.time.mean),
            calls_in_words(job, place),
            late_work.in_words(job),
        ),
    };
    let text = format!(
        "{} {excess}; {}; balancing it would save up to {}",
        job.rank_name(rank),
        site.in_words(
            job,
            if kind == FindingKind::LateSender { "its late messages" } else { "it" },
            Some(rank)
        ),
        job.percent(claim.cost_ns),
    );
    let finding =
        late_work.point(job, job.finding(kind, (Some(rank), place.at), claim.cost_ns, text));
    places[index].explained_ns = places[index].excess_ns();
    Some(finding)
}

/// The part of a place's excess that its slowest rank makes up for, by doing less elsewhere without
/// waiting for it. Ranks with different tasks do so, in regions that not all of them enter.
fn offset_ns(job: &JobView, place: &WorkPlace, places: &[WorkPlace], waits: &Waits) -> f64 {
    let rank = place.time.peak_rank;
    let less_ns: f64 = places.iter().map(|other| (-other.excess_of(job, rank)).max(0.0)).sum();
    let order =
        |place: &WorkPlace| (!place.is_entered_by_all(job), place.excess_of(job, rank), place.at);
    let offset_earlier = places.iter().filter(|other| order(other) > order(place));
    let earlier_ns: f64 = offset_earlier.map(|other| other.excess_of(job, rank).max(0.0)).sum();
    (less_ns - waits.of_rank(job, rank) - earlier_ns).max(0.0)
}

fn kind_of(job: &JobView, place: &WorkPlace, site: &WaitSite) -> FindingKind {
    let bin = job.profile.traffic_width().bin_of(place.time.peak_rank);
    let (mut sent, mut received) = (0.0, 0.0);
    for link in &job.profile.links {
        sent += if link.from == bin { link.flow().bytes as f64 } else { 0.0 };
        received += if link.to == bin { link.flow().bytes as f64 } else { 0.0 };
    }
    // Ranks that do the same work and swap halos also wait in receives, but none is "the sender".
    let is_sender = sent > 2.0 * received || !place.is_entered_by_all(job);
    match site {
        WaitSite { is_spinning: true, .. } => FindingKind::BusyPolling,
        _ if is_sender && site.is_receiving(job) => FindingKind::LateSender,
        _ => FindingKind::LoadImbalance,
    }
}

/// What is left of the busiest rank's excess, in places too small for findings of their own.
fn slow_in_many_places(
    job: &JobView,
    gaps: &[Gap],
    work: &ByRank,
    places: &[WorkPlace],
    waits: &mut Waits,
) -> Option<Finding> {
    let rank = work.peak_rank;
    let small = places
        .iter()
        .filter(|place| place.explained_ns == 0.0 && !job.matters(place.excess_of(job, rank), 0.0));
    let parts: Vec<(NodeOrOutside, f64)> =
        small.map(|place| (place.at, place.excess_of(job, rank))).collect();
    let excess_ns: f64 = parts.iter().map(|&(_, ns)| ns).sum();

    let mut below = vec![0.0; job.profile.nodes.len()];
    for (node, ns) in parts.iter().filter_map(|&(at, ns)| Some((at?, ns))) {
        job.tree.ancestors(node).chain([node]).for_each(|up| below[up] += ns);
    }
    let holding = (0..below.len()).filter(|&node| below[node] >= NEARLY_ALL * excess_ns);
    let at = holding.max_by_key(|&node| job.node(node).depth);

    let wanted_ns = excess_ns.min(work.peak - work.mean);
    let claim = claim(job, waits, (rank, at), wanted_ns, noise_ns(job, work, places))?;
    let late_work = LateWork::find(job, gaps, (rank, at), excess_ns);
    let text = format!(
        "{} spends {} longer than the mean, spread over many regions{}; {}; balancing them would save up to {}",
        job.rank_name(rank),
        duration(excess_ns),
        at.map_or_else(String::new, |_| format!(" in {}", job.path(at))) + &late_work.in_words(job),
        waits.grant(&claim).in_words(job, "it", Some(rank)),
        job.percent(claim.cost_ns),
    );
    Some(
        late_work.point(
            job,
            job.finding(FindingKind::LoadImbalance, (Some(rank), at), claim.cost_ns, text),
        ),
    )
}

pub fn claim(
    job: &JobView,
    waits: &Waits,
    (rank, at): (Rank, NodeOrOutside),
    ns: f64,
    noise_ns: f64,
) -> Option<Claim> {
    let claim = waits.offer(job, (Some(rank), at), ns, |_| true)?;
    job.matters(claim.cost_ns, noise_ns).then_some(claim)
}

/// Names the other ranks that are about as late.
pub fn likewise(late: &RankSet, rank: Rank) -> String {
    let others: RankSet = late.iter().filter(|&other| other != rank).collect();
    match others.count() {
        0 => String::new(),
        1 => format!(", and rank {others} is also slow"),
        _ => format!(", and ranks {others} are also slow"),
    }
}
