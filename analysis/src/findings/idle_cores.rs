//! Regions that leave much of a rank's pool of threads idle.

use mpiscope_core::measure::usage::PathUsage;

use super::{
    finding::{Finding, FindingKind},
    job::{JobView, LEAST_NS, NEARLY_ALL, NodeOrOutside},
    lost_work::LostWork,
    places::{WorkPlace, position},
    waits::Waits,
};
use crate::{
    crowding::fair_cores,
    display::units::duration,
    usage::{self, RankCpu},
};

/// A region that keeps more of the cores busy than this uses its pool well enough.
const BUSY_ENOUGH: f64 = 0.75;

pub fn find(job: &JobView, places: &mut [WorkPlace], waits: &mut Waits) -> Vec<Finding> {
    let cores: Vec<f64> =
        job.cpu.iter().map(|rank| rank.map_or(0.0, |rank| usable_cores(job, &rank))).collect();
    let mut found = Vec::new();
    for (at, bins) in usage::by_place(job.profile) {
        let is_long = bins.iter().any(|(_, usage)| usage.wall_ns as f64 >= LEAST_NS);
        let is_work =
            position(places, at).is_some() && at.is_none_or(|node| !job.node(node).label.is_mpi());
        if is_long && is_work && cores.iter().any(|&cores| cores > 1.0) {
            found.extend(in_place(job, (at, bins), &cores, places, waits));
        }
    }
    found
}

/// As many as its pool could keep busy. Those that it waited for in vain are another finding.
fn usable_cores(job: &JobView, rank: &RankCpu) -> f64 {
    match f64::from(rank.pool().min(rank.usage.layout.cores)) {
        cores @ 2.0.. => cores.min(fair_cores(job.whole, rank.bin)),
        cores => cores,
    }
}

/// The time of the MPI calls in there that were too short to be measured apart.
fn short_calls_ns(job: &JobView, at: NodeOrOutside) -> Vec<f64> {
    let mut bins = vec![0.0; job.profile.bins.len()];
    let inside = at.map_or(0..job.profile.nodes.len(), |node| job.tree.descendants(node));
    for node in inside.map(|index| job.node(index)).filter(|node| node.label.is_mpi()) {
        job.add_to(&mut bins, node, &|sums| sums.main_ns as f64);
        for (position, usage) in
            node.parts.usage().iter().filter_map(|(bin, usage)| Some((job.position(*bin)?, usage)))
        {
            bins[position] -= usage.wall_ns as f64 / f64::from(job.profile.bins[position].ranks);
        }
    }
    bins
}

fn in_place(
    job: &JobView,
    (at, bins): (NodeOrOutside, &[(u16, PathUsage)]),
    cores: &[f64],
    places: &mut [WorkPlace],
    waits: &mut Waits,
) -> Option<Finding> {
    let short_calls = short_calls_ns(job, at);
    let (mut lost, mut used) = (vec![0.0; cores.len()], vec![[0.0; 3]; cores.len()]);
    for (bin, usage) in bins {
        let Some((position, Some(rank))) =
            job.position(*bin).map(|position| (position, job.cpu[position]))
        else {
            continue;
        };
        used[position] = [usage.wall_ns, usage.cpu_ns, usage.main_cpu_ns].map(|ns| {
            (ns as f64 / f64::from(rank.usage.ranks) - short_calls[position].max(0.0)).max(0.0)
        });
        let [wall_ns, cpu_ns, _] = used[position];
        let offered = cores[position].min(f64::from(rank.pool()) * (1.0 - rank.workers_starved));
        // Work that sleeps can at best be spread over the pool, like any other serial work.
        let busy =
            (cpu_ns / wall_ns.max(1.0)).max(1.0 - rank.held_up_ns / rank.compute_ns.max(1.0));
        if cores[position] >= 1.5 && busy <= BUSY_ENOUGH * offered {
            lost[position] = wall_ns * (1.0 - busy / offered);
        }
    }
    let lost = LostWork::new(job, lost)?;
    let inside = at.map_or(0..0, |node| job.tree.descendants(node));
    let is_unmeasured =
        |node: usize| inside.contains(&node) && job.node(node).parts.usage().is_empty();
    lost.explain(job, at, &|place| place == at || place.is_some_and(is_unmeasured), places, waits);

    let [wall_ns, cpu_ns, main_cpu_ns] = used[lost.position];
    let why = match cpu_ns / wall_ns {
        ..0.5 => "its threads mostly sleep there, as for I/O or a lock; overlap that with work",
        _ if main_cpu_ns >= NEARLY_ALL * cpu_ns => {
            "the main thread works alone there; give that work to the pool"
        }
        _ if main_cpu_ns >= 0.1 * cpu_ns => {
            "part of the work is serial, or it is uneven among the threads; \
            give the pool more of it, in smaller pieces"
        }
        _ => "the work is uneven among its threads; split it into more and smaller pieces",
    };
    let text = format!(
        "{} keeps {:.1} of {:.0} cores busy for {} in {}, though it has a pool of {} threads{}: {why}; \
         using all would save up to {}",
        job.rank_name(lost.time.peak_rank),
        cpu_ns / wall_ns,
        cores[lost.position],
        duration(wall_ns),
        job.path(at),
        lost.worst.pool(),
        lost.others_in_words(job),
        job.percent(lost.cost_ns),
    );
    Some(job.finding(FindingKind::IdleCores, (lost.rank(job), at), lost.cost_ns, text))
}
