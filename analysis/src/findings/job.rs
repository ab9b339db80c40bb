//! The run as findings see it: figures by rank, what counts as noise, and words for both.

use std::cmp::Reverse;

use mpiscope_core::profile::{
    CodeRow, CodeSums, MAX_BINS, Node, Profile, Rank, RankSet, Spread, Sums, Tree,
};

use super::finding::{Finding, FindingKind};
use crate::{
    code::{Place, Source, grouped},
    crowding::Crowding,
    display::units,
    usage::RankCpu,
};

/// No finding costs less than this share of the run,
const LEAST_SHARE: f64 = 0.05;
/// or less than this, which a scheduler can take from any run.
pub const LEAST_NS: f64 = 10e6;
/// A busy machine can stall a rank for this long.
pub const STALL_NS: f64 = 50e6;
/// A rank that lacks a core for this much of the run is sharing it.
const CROWDED_PERCENT: u8 = 10;
/// Part of a whole that may be spoken of as the whole.
pub const NEARLY_ALL: f64 = 0.8;

/// A node of the call tree, or `None` for what lies outside all of them.
pub type NodeOrOutside = Option<usize>;

/// Sorts by descending `class`, and within one by descending `ns`.
pub fn greatest_first(class: usize, ns: f64) -> Reverse<u128> {
    // Floats that aren't negative are in the order of their bits.
    Reverse((class as u128) << u64::BITS | u128::from(ns.max(0.0).abs().to_bits()))
}

pub struct JobView<'a> {
    pub profile: &'a Profile,
    /// That of the whole job, if `profile` has one group of it.
    pub whole: &'a Profile,
    pub tree: Tree<'a>,
    /// One for each of `profile.bins`.
    pub cpu: Vec<Option<RankCpu<'a>>>,
    /// How many are present.
    pub ranks: f64,
    pub run_ns: f64,
    /// Whether ranks share cores, with each other or with other programs.
    pub is_crowded: bool,
    /// The greatest share of the run for which a rank had no core.
    pub starved: f64,
    /// Where each bin's index is in `profile.bins`.
    positions: Vec<Option<usize>>,
}

/// One figure for every rank, with 0 for those that don't have it.
#[derive(Clone, Debug)]
pub struct ByRank {
    /// The mean of each of `profile.bins`.
    pub bins: Vec<f64>,
    pub mean: f64,
    pub peak: f64,
    pub peak_rank: Rank,
}

impl ByRank {
    /// Where ranks share bins, a bin's mean would hide a single slow rank.
    pub fn with_exact_peak(self, spread: &Spread) -> Self {
        Self { peak: spread.max.value as f64, peak_rank: Rank(spread.max.rank), ..self }
    }
}

impl<'a> JobView<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut positions = vec![None; MAX_BINS as usize];
        for (position, bin) in profile.bins.iter().enumerate() {
            positions[usize::from(bin.index)] = Some(position);
        }
        let starved_percent = profile.bins.iter().map(|bin| bin.starved_percent).max().unwrap_or(0);
        Self {
            profile,
            whole: profile,
            cpu: RankCpu::all(profile),
            tree: profile.tree(),
            ranks: profile.ranks.count().into(),
            run_ns: profile.measured.max.value as f64,
            is_crowded: starved_percent >= CROWDED_PERCENT || Crowding::of(profile).is_some(),
            starved: f64::from(starved_percent) / 100.0,
            positions,
        }
    }

    /// The view of one group of this job's ranks.
    pub fn narrowed_to(&self, part: &'a Profile) -> Self {
        Self { whole: self.whole, is_crowded: self.is_crowded, ..Self::new(part) }
    }

    pub fn is_one_group(&self) -> bool {
        self.profile.bins.len() < self.whole.bins.len()
    }

    /// Where a bin's index is in `profile.bins`.
    pub fn position(&self, bin: u16) -> Option<usize> {
        self.positions[usize::from(bin)]
    }

    pub fn node(&self, index: usize) -> &'a Node {
        &self.profile.nodes[index]
    }

    /// All nodes but those inside an MPI operation, whose time belongs to that.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &'a Node)> {
        let is_inside_mpi =
            |index| self.tree.ancestors(index).any(|up| self.node(up).label.is_mpi());
        self.profile.nodes.iter().enumerate().filter(move |&(index, _)| !is_inside_mpi(index))
    }

    /// Adds a figure of the node to the means of the bins.
    pub fn add_to(&self, bins: &mut [f64], node: &Node, figure: &dyn Fn(&Sums<u64>) -> f64) {
        for (bin, sums) in &node.bins {
            if let Some(at) = self.positions[usize::from(*bin)] {
                bins[at] += figure(sums) / f64::from(self.profile.bins[at].ranks);
            }
        }
    }

    /// A figure of some call sites or samples together.
    pub fn code_figure<'r>(
        &self,
        rows: impl IntoIterator<Item = &'r CodeRow>,
        figure: fn(&CodeSums) -> u64,
    ) -> ByRank {
        let mut bins = vec![0.0; self.profile.bins.len()];
        for (bin, sums) in rows.into_iter().flat_map(|row| &row.bins) {
            if let Some(at) = self.positions[usize::from(*bin)] {
                bins[at] += figure(sums) as f64 / f64::from(self.profile.bins[at].ranks);
            }
        }
        self.by_rank(bins)
    }

    pub fn figure(&self, node: &Node, figure: &dyn Fn(&Sums<u64>) -> f64) -> ByRank {
        let mut bins = vec![0.0; self.profile.bins.len()];
        self.add_to(&mut bins, node, figure);
        self.by_rank(bins)
    }

    pub fn by_rank(&self, mut bins: Vec<f64>) -> ByRank {
        let (mut sum, mut peak, mut peak_rank) = (0.0, 0.0, Rank::default());
        for (value, bin) in bins.iter_mut().zip(&self.profile.bins) {
            *value = value.max(0.0);
            sum += *value * f64::from(bin.ranks);
            if *value > peak {
                (peak, peak_rank) = (*value, bin.first_rank);
            }
        }
        ByRank { bins, mean: sum / self.ranks, peak, peak_rank }
    }

    /// Exact for the peak, and otherwise the mean of the rank's bin.
    pub fn value(&self, figure: &ByRank, rank: Rank) -> f64 {
        if rank == figure.peak_rank {
            return figure.peak;
        }
        let position = self.positions[usize::from(self.profile.bin_width().bin_of(rank))];
        position.map_or(0.0, |at| figure.bins[at])
    }

    /// The rank that has nearly all of the figure, if one does.
    pub fn sole_rank(&self, figure: &ByRank) -> Option<Rank> {
        let is_sole = figure.peak > 0.0 && figure.peak >= NEARLY_ALL * figure.mean * self.ranks;
        is_sole.then_some(figure.peak_rank)
    }

    /// The peak's rank, and those that are at least half as far above the mean.
    pub fn ranks_near_peak(&self, figure: &ByRank) -> RankSet {
        let near = figure.mean.midpoint(figure.peak);
        let bins = self.profile.bins.iter().zip(&figure.bins).filter(|&(_, &value)| value >= near);
        // One slow rank can lift a small bin's mean this far, so such a bin's others don't count.
        let of_peak = self.profile.bin_width().bin_of(figure.peak_rank);
        let ranks = bins
            .filter(|&(bin, &value)| bin.index != of_peak || value >= near.midpoint(figure.peak))
            .flat_map(|(bin, _)| bin.first_rank.0..bin.first_rank.0.saturating_add(bin.ranks));
        ranks.map(Rank).chain([figure.peak_rank]).collect()
    }

    /// Whether a cost is worth a finding, given how much of it may be noise.
    pub fn matters(&self, cost_ns: f64, noise_ns: f64) -> bool {
        cost_ns >= LEAST_NS.max(LEAST_SHARE * self.run_ns + noise_ns)
    }

    /// A share of `ns` that a busy machine can add by itself. It evens out over a long run, unless
    /// the ranks share cores.
    pub fn drift_ns(&self, share: f64, ns: f64) -> f64 {
        const EVENS_OUT_NS: f64 = 5e9;
        if self.is_crowded { 2.0 * share * ns } else { share * ns.min(EVENS_OUT_NS) }
    }

    /// Such as `solve/MPI_Allreduce at cg.rs:88`.
    pub fn path(&self, at: NodeOrOutside) -> String {
        self.path_without(at, None)
    }

    /// As [`Self::path`], with a call's site chosen by the waiting of the other ranks.
    pub fn path_without(&self, at: NodeOrOutside, late: Option<Rank>) -> String {
        let Some(node) = at else { return "code outside all regions".into() };
        let source = self.node(node).source.as_ref().map(ToString::to_string);
        let site = || {
            self.main_site(node, late).map(|site| match site.file {
                Some(_) => site.position().unwrap_or_default(),
                None => site.briefly(),
            })
        };
        self.tree.display_path(node)
            + &source.or_else(site).map_or_else(String::new, |place| format!(" at {place}"))
    }

    /// The site that has most of a call's waiting, or else of its time.
    fn main_site(&self, node: usize, late: Option<Rank>) -> Option<Place> {
        let sites = grouped(self.node(node).parts.sites());
        let of_others = |rows: &[CodeRow], figure| {
            let time = self.code_figure(rows, figure);
            (time.mean - late.map_or(0.0, |rank| self.value(&time, rank) / self.ranks)) as u64
        };
        Place::innermost(
            sites
                .max_by_key(|site| {
                    (of_others(site.0, |sums| sums.idle_ns), of_others(site.0, |sums| sums.ns))
                })?
                .stack(),
        )
    }

    /// Such as `rank 3 (node07)`.
    pub fn rank_name(&self, rank: Rank) -> String {
        match self.profile.host_of(rank).filter(|host| !host.is_empty()) {
            Some(host) => format!("rank {rank} ({host})"),
            None => format!("rank {rank}"),
        }
    }

    /// As a share of the run.
    pub fn percent(&self, ns: f64) -> String {
        format!("{:.0}%", 100.0 * (ns / self.run_ns).min(1.0))
    }

    /// Such as `2.10 s (31% of the run)`.
    pub fn cost(&self, ns: f64) -> String {
        format!("{} ({} of the run)", units::duration(ns), self.percent(ns))
    }

    pub fn finding(
        &self,
        kind: FindingKind,
        (rank, at): (Option<Rank>, NodeOrOutside),
        cost_ns: f64,
        text: String,
    ) -> Finding {
        let path = at.map(|node| self.tree.path(node)).unwrap_or_default();
        let cost_ns = cost_ns.min(self.run_ns) as u64;
        let source = at.and_then(|node| self.node(node).source.as_ref()).map(Source::of);
        let site = at.and_then(|node| self.main_site(node, None));
        Finding {
            kind,
            rank: rank.map(|rank| rank.0),
            path,
            source,
            site,
            hot_spot: None,
            from_ns: None,
            to_ns: None,
            cost_ns,
            text,
        }
    }
}
