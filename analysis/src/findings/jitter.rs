//! Regions whose slow calls hold up the others, though no rank is slow on the whole.

use super::{
    finding::{Finding, FindingKind},
    job::{JobView, STALL_NS, greatest_first},
    places::WorkPlace,
    waits::{Claim, WaitSite, Waits},
};
use crate::{
    display::units::{self, duration},
    sort::SharedSort,
};

/// The share of a run that a busy machine's own jitter can take.
const DRIFT: f64 = 0.1;

/// The slowest calls of a region that P ranks enter: one in P, so one for each round of calls.
struct Tail {
    calls: u64,
    slow_ns: f64,
    /// The mean of the other calls.
    usual_ns: f64,
    longest_ns: f64,
    /// What the run loses if each of them falls into a different round.
    worst_cost_ns: f64,
}

impl Tail {
    fn of(job: &JobView, place: &WorkPlace) -> Option<Self> {
        let node = place.node(job)?;
        let (ranks, all_calls) = (u64::from(node.total.ranks), node.durations.count());
        let is_on_main = node.sums.main_ns >= node.sums.total_ns / 10 * 9;
        if ranks < 2 || all_calls < 2 * ranks || !is_on_main {
            return None;
        }
        let calls = all_calls / ranks;
        let (mut quick_calls, mut quick_ns, mut all_ns) = (0, 0.0, 0.0);
        for (ns, count) in node.durations.samples() {
            let quick = count.min(all_calls - calls - quick_calls);
            quick_calls += quick;
            quick_ns += ns as f64 * quick as f64;
            all_ns += ns as f64 * count as f64;
        }
        let slow_ns = (all_ns - quick_ns) / calls as f64;
        let usual_ns = quick_ns / quick_calls as f64;
        let worst_cost_ns = (slow_ns - all_ns / all_calls as f64) * calls as f64;

        // Durations include children, so the tail must not be one of waiting in them.
        let mpi_ns = node.main.mean() - node.compute.mean();
        let is_own = node.label.is_mpi() || mpi_ns <= worst_cost_ns / 2.0;
        let longest_ns = node.durations.max()? as f64;
        let worst_cost_ns = worst_cost_ns.min(place.time.mean * job.ranks) - place.explained_ns;
        (is_own && slow_ns >= 1.4 * usual_ns && job.matters(worst_cost_ns, 0.0)).then_some(Self {
            calls,
            slow_ns,
            usual_ns,
            longest_ns,
            worst_cost_ns,
        })
    }

    /// Calls that are slow on all ranks at once, like a multigrid's finest level, leave no waits of
    /// their length. Random ones cost over half of the worst.
    fn offer(&self, job: &JobView, place: &WorkPlace, waits: &Waits) -> Option<Claim> {
        let is_long_enough = |site: &WaitSite| {
            let longest_ns = site.node(job).and_then(|node| node.durations.max()).unwrap_or(0);
            site.is_spinning || longest_ns as f64 >= (self.slow_ns - self.usual_ns) / 2.0
        };
        let claim = waits.offer(job, (None, place.at), self.worst_cost_ns, is_long_enough)?;
        (claim.cost_ns >= 0.4 * self.worst_cost_ns).then_some(claim)
    }
}

/// Whether the place has a tail, and there is waiting to match it.
pub fn explains(job: &JobView, place: &WorkPlace, waits: &Waits) -> bool {
    Tail::of(job, place).is_some_and(|tail| tail.offer(job, place, waits).is_some())
}

pub fn find(job: &JobView, places: &[WorkPlace], waits: &mut Waits) -> Vec<Finding> {
    let tails: Vec<(&WorkPlace, Tail)> =
        places.iter().filter_map(|place| Some((place, Tail::of(job, place)?))).collect();
    let is_inherited = |(place, tail): &(&WorkPlace, Tail)| {
        let inside = place.at.map_or(0..0, |node| job.tree.descendants(node));
        tails.iter().any(|(other, theirs)| {
            other.at.is_some_and(|node| inside.contains(&node))
                && theirs.worst_cost_ns >= tail.worst_cost_ns / 2.0
        })
    };
    let mut suspects: Vec<_> = tails.iter().filter(|suspect| !is_inherited(suspect)).collect();
    // First the tail that accounts for most of the waiting, and leaves least of itself over.
    suspects.sort_shared(|(place, tail)| {
        let cost_ns = tail.offer(job, place, waits).map_or(0.0, |claim| claim.cost_ns);
        greatest_first(0, (cost_ns * cost_ns / tail.worst_cost_ns).trunc())
    });
    suspects.into_iter().filter_map(|(place, tail)| finding(job, place, tail, waits)).collect()
}

fn finding(job: &JobView, place: &WorkPlace, tail: &Tail, waits: &mut Waits) -> Option<Finding> {
    let stall_ns = (tail.longest_ns - tail.usual_ns).min(STALL_NS);
    // Losing its core now and then gives any region a tail.
    let starved_ns = job.starved * place.time.mean;
    let noise_ns = stall_ns
        + starved_ns
        + job.drift_ns(DRIFT, job.run_ns - tail.worst_cost_ns.min(job.run_ns));
    let claim =
        tail.offer(job, place, waits).filter(|claim| job.matters(claim.cost_ns, noise_ns))?;

    let is_one_rank = place.excess_ns() - place.explained_ns >= 0.7 * claim.cost_ns;
    let rank = is_one_rank.then_some(place.time.peak_rank);
    let text = format!(
        "{} has a heavy tail, {}: its slowest {} calls take {} on average and up to {}, the rest {}; {}; \
         without this jitter the run would be up to {} shorter",
        job.path(place.at),
        rank.map_or_else(
            || "on a different rank each time".into(),
            |rank| format!("mostly on {}", job.rank_name(rank))
        ),
        units::count(tail.calls.into()),
        duration(tail.slow_ns),
        duration(tail.longest_ns),
        duration(tail.usual_ns),
        waits.grant(&claim).in_words(job, "the slow calls", rank),
        job.percent(claim.cost_ns),
    );
    Some(job.finding(FindingKind::Jitter, (rank, place.at), claim.cost_ns, text))
}
