//! The waiting that was seen, from which causes claim their costs.

use mpiscope_core::{
    function::{FunctionClass, Role},
    histogram::QuantileScratch,
    profile::{Node, Rank},
};

use super::{
    job::{ByRank, JobView, NodeOrOutside, greatest_first},
    places::{WorkPlace, position},
};
use crate::{display::units, sort::SharedSort};

/// A call that neither waits nor moves much is over within this time.
pub const BRIEF_NS: u64 = 20_000;

/// Calls of one path on one rank, from which on their number can be the trouble.
pub const MANY_CALLS: u128 = 1000;

/// The part of a rank's time without a core, from which on its long polls are taken to have yielded.
const LEAST_STARVED: f64 = 0.05;

/// A call in which ranks wait, or the end of the run for `None`.
pub struct WaitSite {
    pub at: NodeOrOutside,
    pub time: ByRank,
    /// The part of the mean that no cause has claimed.
    pub left_ns: f64,
    pub is_spinning: bool,
}

pub struct Waits {
    pub sites: Vec<WaitSite>,
}

/// The waiting that a cause could claim.
pub struct Claim {
    pub cost_ns: f64,
    /// Sites and their parts, the likeliest first. Never empty.
    parts: Vec<(usize, f64)>,
}

impl Waits {
    /// The time of a loop around a poll is waiting too, so it moves out of `places`.
    pub fn new(job: &JobView, places: &mut [WorkPlace]) -> Self {
        let mut sites = Vec::new();
        let mut add = |at, time: ByRank, is_spinning| {
            sites.push(WaitSite { at, left_ns: time.mean, time, is_spinning });
        };
        for (index, node) in job.nodes().filter(|(_, node)| node.label.is_mpi()) {
            if is_spinning(node) {
                let parent = position(places, job.tree.parent(index)).map(|at| &mut places[at]);
                add(Some(index), spinning(job, node, parent), true);
            } else if position(places, Some(index)).is_none() {
                add(Some(index), blocked(job, node), false);
            }
        }
        // Ranks of a run that broke off were saved at different moments.
        if job.profile.ended_normally {
            let wall_ns = job.profile.wall.max.value as f64;
            let early = job.profile.bins.iter().map(|bin| {
                let mean = |ns: u64| ns as f64 / f64::from(bin.ranks);
                (wall_ns - mean(bin.wall_ns)).min(job.run_ns - mean(bin.measured_ns))
            });
            add(None, job.by_rank(early.collect()), false);
        }
        // What all ranks of a group wait outside it, they wait for another group.
        for site in sites.iter_mut().filter(|_| job.is_one_group()) {
            if site.node(job).is_some_and(|node| node.parts.leaves_group()) {
                let calling = site.time.bins.iter().copied().filter(|&ns| ns > 0.0);
                let common_ns = calling.reduce(f64::min).unwrap_or(0.0);
                site.time = job.by_rank(site.time.bins.iter().map(|ns| ns - common_ns).collect());
                site.left_ns = site.time.mean;
            }
        }
        sites.retain(|site| site.left_ns > 0.0);
        Self { sites }
    }

    pub fn of_rank(&self, job: &JobView, rank: Rank) -> f64 {
        self.sites.iter().map(|site| job.value(&site.time, rank)).sum()
    }

    /// Up to `wanted_ns` of what ranks other than the cause's waited, in the sites that `fits`.
    pub fn offer(
        &self,
        job: &JobView,
        (rank, at): (Option<Rank>, NodeOrOutside),
        wanted_ns: f64,
        fits: impl Fn(&WaitSite) -> bool,
    ) -> Option<Claim> {
        let around: Vec<usize> = at.into_iter().chain(ancestors(job, at)).collect();
        let mut offers = Vec::new();
        for (index, site) in self.sites.iter().enumerate().filter(|(_, site)| fits(site)) {
            let own_ns = rank.map_or(0.0, |rank| job.value(&site.time, rank));
            let free_ns = site.left_ns.min(site.time.mean - own_ns / job.ranks);
            // The likeliest site is one nearby, in which the others wait much longer than the cause.
            let lead_ns = free_ns.min(site.time.mean - own_ns);
            let shared_steps = ancestors(job, site.at).filter(|up| around.contains(up)).count();
            let nearness = if lead_ns >= wanted_ns / 2.0 { shared_steps + 1 } else { 0 };
            if free_ns > 0.0 {
                offers.push((nearness, lead_ns.max(0.0) + free_ns, index, free_ns));
            }
        }
        offers.sort_shared(|&(nearness, ns, ..)| greatest_first(nearness, ns));

        let mut claim = Claim { cost_ns: 0.0, parts: Vec::new() };
        for (_, _, index, free_ns) in offers {
            let part_ns = free_ns.min(wanted_ns - claim.cost_ns);
            if part_ns > 0.0 {
                claim.cost_ns += part_ns;
                claim.parts.push((index, part_ns));
            }
        }
        (!claim.parts.is_empty()).then_some(claim)
    }

    /// Takes the claim's waiting, and returns its likeliest site.
    pub fn grant(&mut self, claim: &Claim) -> &WaitSite {
        for &(index, part_ns) in &claim.parts {
            self.sites[index].left_ns -= part_ns;
        }
        &self.sites[claim.parts[0].0]
    }
}

fn ancestors(job: &JobView, at: NodeOrOutside) -> impl Iterator<Item = usize> {
    at.into_iter().flat_map(|node| job.tree.ancestors(node))
}

fn is_spinning(node: &Node) -> bool {
    node.label.function().is_some_and(|function| function.role() == Role::Polling)
        && node.sums.calls >= MANY_CALLS * u128::from(node.total.ranks)
        && QuantileScratch::default()
            .quantiles(&node.durations, [0.5])
            .is_some_and(|[median_ns]| median_ns <= BRIEF_NS)
}

/// The polls' time and that of the loop around them, which is taken to be as long again, with ours.
fn spinning(job: &JobView, polls: &Node, parent: Option<&mut WorkPlace>) -> ByRank {
    let mut time = job.figure(polls, &|sums| sums.main_ns as f64).bins;
    if let Some(parent) = parent {
        let recording_ns = f64::from(job.profile.run.event_cost_ns);
        let looping = job.figure(polls, &|sums| {
            let on_main = sums.main_ns as f64 / sums.total_ns.max(1) as f64;
            sums.main_ns as f64 + on_main * sums.calls as f64 * recording_ns
        });
        let mut work = parent.time.bins.clone();
        for ((time, work), looping) in time.iter_mut().zip(&mut work).zip(looping.bins) {
            let moved = looping.min(*work);
            (*time, *work) = (*time + moved, *work - moved);
        }
        parent.time = job.by_rank(work);
    }
    job.by_rank(time)
}

/// The idle time of the main threads. Without an estimate, as much as could have been waiting.
fn blocked(job: &JobView, node: &Node) -> ByRank {
    let function = node.label.function();
    let is_pairwise = function.is_some_and(|it| it.class() == FunctionClass::PointToPoint);
    if node.known.idle {
        job.figure(node, &|sums| {
            sums.idle_ns as f64 * sums.main_ns as f64 / sums.total_ns.max(1) as f64
        })
    } else if is_pairwise {
        // Where cores are short, a poll that yields lasts a whole time slice, and is no spin.
        let can_idle = function.map(|it| it.role()).is_some_and(|role| {
            role.can_idle() || role == Role::Polling && job.starved >= LEAST_STARVED
        });
        job.figure(node, &|sums| if can_idle { sums.main_ns as f64 } else { 0.0 })
    } else {
        // Fences, collective I/O and the like take as long on every rank, but for the waiting.
        let time = job.figure(node, &|sums| sums.main_ns as f64).bins;
        job.by_rank(time.iter().map(|ns| ns - node.main.min.value as f64).collect())
    }
}

impl WaitSite {
    pub fn node<'a>(&self, job: &JobView<'a>) -> Option<&'a Node> {
        self.at.map(|index| job.node(index))
    }

    /// Whether ranks wait here for messages, rather than for a collective or to send.
    pub fn is_receiving(&self, job: &JobView) -> bool {
        self.node(job).is_some_and(|node| {
            node.label.function().is_some_and(|it| it.class() == FunctionClass::PointToPoint)
                && (node.sums.bytes_out == 0 || node.sums.bytes_in > 0)
        })
    }

    /// Such as `the others wait for it in solve/MPI_Allreduce`, for `whom` = `it`.
    /// The line is that of the longest waits of all but the `late` rank.
    pub fn in_words(&self, job: &JobView, whom: &str, late: Option<Rank>) -> String {
        let who = job
            .sole_rank(&self.time)
            .map_or_else(|| "the others wait".into(), |rank| format!("rank {rank} waits"));
        let how = match self.node(job) {
            None => "at the end of the run".into(),
            Some(node) if self.is_spinning => {
                format!(
                    "by busy polling in {} ({} calls)",
                    job.path(self.at),
                    units::count(node.sums.calls)
                )
            }
            Some(_) => format!("in {}", job.path_without(self.at, late)),
        };
        format!("{who} for {whom} {how}")
    }
}
