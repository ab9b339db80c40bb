//! A profile as the breakdown and the diagnosis see it: each figure is a list with one mean for each bin of ranks.

use mpiscope_core::profile::{MAX_BINS, Node, Profile, Rank, RankSet, Sums, Tree};

use crate::{file_io::IoRoutines, usage::RankCpu};

/// A node of the call tree, or `None` for what lies outside all of them.
pub type Path = Option<usize>;

pub struct Job<'a> {
    pub profile: &'a Profile,
    pub tree: Tree<'a>,
    /// One for each bin.
    pub cpu: Vec<Option<RankCpu<'a>>>,
    pub io_routines: IoRoutines,
    /// How many are present.
    pub ranks: f64,
    pub run_ns: f64,
    /// Where each bin's index is in `profile.bins`.
    positions: Vec<Option<usize>>,
    in_mpi: Vec<bool>,
}

impl<'a> Job<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut positions = vec![None; MAX_BINS as usize];
        for (position, bin) in profile.bins.iter().enumerate() {
            positions[usize::from(bin.index)] = Some(position);
        }
        Self {
            profile,
            tree: profile.tree(),
            cpu: RankCpu::all(profile),
            io_routines: IoRoutines::of(profile),
            ranks: profile.ranks.count().into(),
            run_ns: profile.measured.max.value as f64,
            positions,
            in_mpi: profile.paths_in_mpi(),
        }
    }

    pub fn bins(&self) -> usize {
        self.profile.bins.len()
    }

    pub fn position(&self, bin: u16) -> Option<usize> {
        self.positions[usize::from(bin)]
    }

    pub fn position_of(&self, rank: Rank) -> Option<usize> {
        self.position(self.profile.bin_width().bin_of(rank))
    }

    pub fn ranks_at(&self, position: usize) -> f64 {
        self.profile.bins[position].ranks.into()
    }

    /// The share of the run for which a bin had no core.
    pub fn starved_at(&self, position: usize) -> f64 {
        f64::from(self.profile.bins[position].starved_percent) / 100.0
    }

    pub fn rank_set(&self, positions: &mut dyn Iterator<Item = usize>) -> RankSet {
        let bins = positions.map(|position| &self.profile.bins[position]);
        let ranges = bins.map(|bin| bin.first_rank.0..bin.first_rank.0.saturating_add(bin.ranks));
        RankSet::from_ranges(ranges.collect()).union(&RankSet::default())
    }

    pub fn node(&self, index: usize) -> &'a Node {
        &self.profile.nodes[index]
    }

    pub fn paths(&self) -> impl Iterator<Item = Path> + use<> {
        [None].into_iter().chain((0..self.profile.nodes.len()).map(Some))
    }

    /// Whether it is an MPI call, or lies in one.
    pub fn is_in_mpi(&self, path: Path) -> bool {
        self.in_mpi[path.map_or(0, |node| node + 1)]
    }

    /// The MPI calls that lie in no other.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &'a Node)> {
        let is_call =
            |index| self.is_in_mpi(Some(index)) && !self.is_in_mpi(self.tree.parent(index));
        self.profile.nodes.iter().enumerate().filter(move |&(index, _)| is_call(index))
    }

    /// Adds a figure of some bins to the means.
    pub fn add<T>(&self, means: &mut [f64], bins: &[(u16, T)], figure: impl Fn(&T) -> f64) {
        for (bin, sums) in bins {
            if let Some(at) = self.position(*bin) {
                means[at] += figure(sums) / self.ranks_at(at);
            }
        }
    }

    pub fn means<T>(&self, bins: &[(u16, T)], figure: impl Fn(&T) -> f64) -> Vec<f64> {
        let mut means = vec![0.0; self.bins()];
        self.add(&mut means, bins, figure);
        means
    }

    pub fn of_node(&self, node: &Node, figure: fn(&Sums<u64>) -> u64) -> Vec<f64> {
        self.means(&node.bins, |sums| figure(sums) as f64)
    }

    /// The main threads' time in the path, and in none of its children.
    pub fn self_ns(&self, path: Path) -> Vec<f64> {
        let measured = |at: usize| self.profile.bins[at].measured_ns as f64 / self.ranks_at(at);
        let mut means = match path {
            Some(node) => self.of_node(self.node(node), |sums| sums.main_ns),
            None => (0..self.bins()).map(measured).collect(),
        };
        for child in self.tree.children(path) {
            self.add(&mut means, &self.node(child).bins, |sums| -(sums.main_ns as f64));
        }
        means.iter_mut().for_each(|ns| *ns = ns.max(0.0));
        means
    }

    pub fn slots(&self) -> usize {
        self.profile.bins.iter().map(|bin| bin.series().len()).max().unwrap_or(0)
    }

    pub fn slot_ns(&self) -> f64 {
        self.profile.slot_width().ns() as f64
    }
}

/// A part over its whole, from 0 to 1.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}

pub fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// The first of the greatest.
pub fn greatest<T>(items: impl IntoIterator<Item = T>, value: impl Fn(&T) -> f64) -> Option<T> {
    let valued = items.into_iter().map(|item| (value(&item), item));
    valued.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, item)| item)
}

/// The duration that this part of the node's calls stays within.
pub fn quantile_ns(node: &Node, part: f64) -> f64 {
    let mut left = part * node.durations.count() as f64;
    let found = node.durations.samples().find(|&(_, calls)| {
        left -= calls as f64;
        left <= 0.0
    });
    found.map_or(0.0, |(ns, _)| ns as f64)
}

/// On each rank that has the node.
pub fn calls_of_a_rank(node: &Node) -> f64 {
    node.sums.calls as f64 / f64::from(node.total.ranks.max(1))
}
