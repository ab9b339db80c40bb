//! A profile as a whole.

use std::fmt;

use super::{
    bin::RankBin,
    live::RankState,
    node::Node,
    parts::Parts,
    ranks::{BinWidth, Blocks, Link, Rank, RankSet, Spread},
    run::{IdleMethod, Notes, RunInfo, Warning},
    tree::Tree,
};
use crate::label::Label;

/// The measurements of some or all ranks of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// As the lowest rank present saw it.
    pub run: RunInfo,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// The ranks that this profile should cover: the world, or the communicator of a flush.
    pub expected_ranks: u32,
    pub ranks: RankSet,
    /// Whether every rank present reached its end, or the flush, normally.
    pub ended_normally: bool,
    pub idle_method: IdleMethod,
    pub notes: Notes,
    /// From the end of `MPI_Init` to the moment of the profile.
    pub wall: Spread,
    /// The wall time that was recorded: less what was paused, reset or flushed before.
    pub measured: Spread,
    /// The main thread's measured time outside MPI.
    pub compute: Spread,
    /// Ascending by index.
    pub bins: Vec<RankBin>,
    /// The call tree in preorder, siblings ascending by label.
    pub nodes: Vec<Node>,
    /// What was measured outside all paths.
    pub outside: Parts,
    /// What was measured of the run as a whole.
    pub parts: Parts,
    /// Each label's total time over all paths, recursion counted once. Ascending by label.
    pub flat: Vec<(Label, Spread)>,
    /// Point-to-point traffic between bins of ranks, ascending by sender and receiver.
    pub links: Vec<Link>,
    /// The traffic of the collectives whose blocks differ by peer, in the order of `links`.
    pub blocks: Vec<Blocks>,
    /// What ranks were doing when they saved a file of their own. Empty after a reduce.
    pub states: Vec<RankState>,
    /// What a newer mpiscope had saved beside all this, ascending. It is not saved again.
    pub unread_sections: Vec<SectionTag>,
}

/// Names a section of a saved profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SectionTag(pub [u8; 4]);

impl fmt::Display for SectionTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl Profile {
    pub fn bin_width(&self) -> BinWidth {
        BinWidth::for_world(self.world_size)
    }

    /// The bins of `links`, which are wider than the others above 1,024 ranks.
    pub fn traffic_width(&self) -> BinWidth {
        BinWidth::for_traffic(self.world_size)
    }

    /// The bin that holds this rank, if any of its ranks is present.
    pub fn bin_of(&self, rank: Rank) -> Option<&RankBin> {
        let index = self.bin_width().bin_of(rank);
        self.bins.binary_search_by_key(&index, |bin| bin.index).ok().map(|at| &self.bins[at])
    }

    /// The rank's host. Where ranks share bins, it is known only for the first of each.
    pub fn host_of(&self, rank: Rank) -> Option<&str> {
        self.bin_of(rank).filter(|bin| bin.first_rank == rank).map(|bin| bin.host.as_str())
    }

    /// The denominator of every share: the longest measured time, once for each rank.
    pub fn rank_time_ns(&self) -> u128 {
        u128::from(self.measured.max.value) * u128::from(self.measured.ranks)
    }

    /// The ranks of the world that should be here and aren't.
    pub fn missing_ranks(&self) -> RankSet {
        match self.expected_ranks == self.world_size {
            true => self.ranks.complement(self.world_size),
            false => RankSet::default(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.ended_normally && self.ranks.count() >= self.expected_ranks
    }

    /// Adds a warning about the profile as a whole.
    pub fn warn(&mut self, text: String) {
        let first_rank = self.ranks.first().unwrap_or_default();
        self.notes.warnings.insert(text, Warning { first_rank, ranks: self.ranks.count() });
    }

    /// Those outside all paths, and then each node's.
    pub fn path_parts(&self) -> impl Iterator<Item = &Parts> {
        [&self.outside].into_iter().chain(self.nodes.iter().map(|node| &node.parts))
    }

    pub fn path_parts_mut(&mut self) -> impl Iterator<Item = &mut Parts> {
        [&mut self.outside].into_iter().chain(self.nodes.iter_mut().map(|node| &mut node.parts))
    }

    /// Whether each path is an MPI call or lies in one, in the order of [`Self::path_parts`].
    pub fn paths_in_mpi(&self) -> Vec<bool> {
        let mut call_depth = None;
        let of_nodes = self.nodes.iter().map(|node| {
            call_depth = call_depth.filter(|&depth| depth < node.depth);
            call_depth = call_depth.or(node.label.is_mpi().then_some(node.depth));
            call_depth.is_some()
        });
        [false].into_iter().chain(of_nodes).collect()
    }

    /// A node's, or for `None` those outside all paths.
    pub fn parts_of(&self, node: Option<usize>) -> &Parts {
        node.map_or(&self.outside, |node| &self.nodes[node].parts)
    }

    pub fn tree(&self) -> Tree<'_> {
        Tree::new(&self.nodes)
    }
}
