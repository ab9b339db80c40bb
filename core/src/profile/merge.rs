//! Merges the profiles of different ranks. The result is the same in any order and grouping.

use super::{
    bin::RankBin,
    measures::merge_sizes,
    model::{Profile, SectionTag},
    node::Node,
    place::SourceLine,
    ranks::{Rank, RankSet},
    sorted::{merge_from, merge_sorted},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    #[error("one profile is of a job with {0} ranks, the other of one with {1}")]
    DifferentWorlds(u32, u32),
    #[error("both profiles hold rank {0}")]
    SameRank(Rank),
}

impl Profile {
    /// The ranks of both, if the two can be merged.
    pub(crate) fn ranks_with(&self, other: &Self) -> Result<RankSet, MergeError> {
        if self.world_size != other.world_size {
            return Err(MergeError::DifferentWorlds(self.world_size, other.world_size));
        }
        self.ranks.disjoint_union(&other.ranks).map_err(MergeError::SameRank)
    }

    /// The middle step of [`Self::merge`], given what [`Self::ranks_with`] has returned.
    pub(crate) fn add_ranks(&mut self, other: Self, ranks: RankSet) {
        if other.ranks.first() < self.ranks.first() {
            self.run = other.run;
        }
        self.ranks = ranks;
        self.expected_ranks = self.expected_ranks.max(other.expected_ranks);
        self.ended_normally &= other.ended_normally;
        self.idle_method = self.idle_method.max(other.idle_method);
        self.notes.merge(other.notes);
        self.wall.merge(&other.wall);
        self.measured.merge(&other.measured);
        self.compute.merge(&other.compute);
        merge_sorted(&mut self.bins, other.bins, |a, b| a.index.cmp(&b.index), RankBin::merge);
        merge_sorted(&mut self.flat, other.flat, |a, b| a.0.cmp(&b.0), |a, b| a.1.merge(&b.1));
        merge_sorted(&mut self.states, other.states, |a, b| a.rank.cmp(&b.rank), |_, _| {});
        merge_sorted(
            &mut self.links,
            other.links,
            |a, b| (a.from, a.to).cmp(&(b.from, b.to)),
            |a, b| {
                a.sent.add(b.sent);
                a.received.add(b.received);
            },
        );
        merge_sorted(
            &mut self.blocks,
            other.blocks,
            |a, b| (a.from, a.to).cmp(&(b.from, b.to)),
            |a, b| a.flow.add(b.flow),
        );
        for tag in other.unread_sections {
            self.note_unread(tag);
        }
        merge_trees(&mut self.nodes, other.nodes);
        self.outside.merge(other.outside);
        self.parts.merge(other.parts);
    }

    pub(crate) fn note_unread(&mut self, tag: SectionTag) {
        if let Err(place) = self.unread_sections.binary_search(&tag) {
            self.unread_sections.insert(place, tag);
        }
    }
}

/// Both lists are in preorder, and all ancestors of each one's next node are already out. So the
/// deeper node belongs to the subtree in progress, and nodes of equal depth are siblings.
fn merge_trees(into: &mut Vec<Node>, other: Vec<Node>) {
    let order = |a: &Node, b: &Node| b.depth.cmp(&a.depth).then_with(|| a.label.cmp(&b.label));
    merge_from(into, 0, other, order, Node::merge);
}

impl Node {
    fn merge(&mut self, other: Self) {
        self.known.merge(other.known);
        self.sums.add(&other.sums);
        self.durations.merge(&other.durations);
        merge_sizes(&mut self.sizes, other.sizes);
        self.total.merge(&other.total);
        self.compute.merge(&other.compute);
        self.main.merge(&other.main);
        self.own.merge(&other.own);
        SourceLine::merge(&mut self.source, other.source);
        self.parts.merge(other.parts);
        merge_sorted(&mut self.bins, other.bins, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
    }
}
