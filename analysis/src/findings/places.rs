//! Where the main threads work: in each region apart from its children, in I/O, and outside both.

use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    profile::{Node, Rank},
};

use super::job::{ByRank, JobView, LEAST_NS, NodeOrOutside};

pub struct WorkPlace {
    pub at: NodeOrOutside,
    pub time: ByRank,
    /// How far above the mean a finding has already accounted for.
    pub explained_ns: f64,
}

/// The places of the run, ascending by `at`.
pub fn all(job: &JobView) -> Vec<WorkPlace> {
    let own = |at: NodeOrOutside, mut bins: Vec<f64>| {
        for child in job.tree.children(at) {
            job.add_to(&mut bins, job.node(child), &|sums| -(sums.main_ns as f64));
        }
        WorkPlace { at, time: job.by_rank(bins), explained_ns: 0.0 }
    };
    let is_work =
        |node: &Node| !node.label.is_mpi() || node.label.function().is_some_and(is_lone_io);
    let mut places = Vec::new();
    for (index, node) in job.nodes().filter(|(_, node)| is_work(node) && node.sums.main_ns > 0) {
        let place = own(Some(index), job.figure(node, &|sums| sums.main_ns as f64).bins);
        places.push(WorkPlace { time: place.time.with_exact_peak(&node.own), ..place });
    }

    let measured = job.profile.bins.iter().map(|bin| bin.measured_ns as f64 / f64::from(bin.ranks));
    let mut outside = own(None, measured.collect());
    // No extreme is kept of this time, but the busiest rank's follows from its other figures.
    let busiest = job.profile.compute.max;
    let regions =
        places.iter().filter(|place| !place.node(job).is_some_and(|node| node.label.is_mpi()));
    let in_regions_ns: f64 = regions.map(|place| job.value(&place.time, Rank(busiest.rank))).sum();
    let rest_ns = busiest.value as f64 - in_regions_ns;
    if rest_ns > outside.time.peak {
        (outside.time.peak, outside.time.peak_rank) = (rest_ns, Rank(busiest.rank));
    }
    places.insert(0, outside);
    places
}

pub fn position(places: &[WorkPlace], at: NodeOrOutside) -> Option<usize> {
    places.binary_search_by_key(&at, |place| place.at).ok()
}

/// Whether it reads or writes with other ranks, so that it may be waiting for them.
pub fn is_collective_io(function: MpiFunction) -> bool {
    let name = function.name();
    function.class() == FunctionClass::Io && (name.contains("_all") || name.contains("_ordered"))
}

fn is_lone_io(function: MpiFunction) -> bool {
    let moves_data = ["read", "write"].iter().any(|verb| function.name().contains(verb));
    function.class() == FunctionClass::Io && moves_data && !is_collective_io(function)
}

impl WorkPlace {
    pub fn node<'a>(&self, job: &JobView<'a>) -> Option<&'a Node> {
        self.at.map(|index| job.node(index))
    }

    /// How far the slowest rank is above the mean.
    pub fn excess_ns(&self) -> f64 {
        self.time.peak - self.time.mean
    }

    /// How far this rank is above the mean; negative if below.
    pub fn excess_of(&self, job: &JobView, rank: Rank) -> f64 {
        job.value(&self.time, rank) - self.time.mean
    }

    pub fn is_entered_by_all(&self, job: &JobView) -> bool {
        self.node(job).is_none_or(|node| f64::from(node.main.ranks) >= job.ranks)
    }

    /// The excess that a rank can get by chance, if the calls vary alike on every rank: two standard
    /// deviations of a rank's total less the mean. A few stalls never exceed it.
    pub fn chance_ns(&self, job: &JobView) -> f64 {
        const FEWEST_CALLS: u128 = 4;
        let has_enough =
            |node: &&Node| node.sums.calls >= FEWEST_CALLS * u128::from(node.total.ranks);
        let Some(node) = self.node(job).filter(has_enough) else { return LEAST_NS };
        let mean_ns = node.sums.total_ns as f64 / node.sums.calls as f64;
        let squares = |ns: f64, calls: u64| (ns - mean_ns).powi(2) * calls as f64;
        let all: f64 = node.durations.samples().map(|(ns, calls)| squares(ns as f64, calls)).sum();
        let bins = node.bins.iter().map(|(_, sums)| sums).filter(|sums| sums.calls > 0);
        let between_ranks: f64 =
            bins.map(|sums| squares(sums.total_ns as f64 / sums.calls as f64, sums.calls)).sum();
        2.0 * ((all - between_ranks).max(0.0) / job.ranks * (1.0 - 1.0 / job.ranks)).sqrt()
    }
}
