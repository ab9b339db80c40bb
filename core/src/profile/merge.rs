//! Merges the profiles of different ranks. The result is the same in any order and grouping.

use super::{
    bin::RankBin,
    communicators::CommunicatorRow,
    measures::merge_sizes,
    model::{Profile, SectionTag},
    node::Node,
    ranks::Rank,
    sorted::{merge_from, merge_sorted},
    trace_cover::TraceCover,
    usage::PathUsage,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    #[error("one profile is of a job with {0} ranks, the other of one with {1}")]
    DifferentWorlds(u32, u32),
    #[error("both profiles hold rank {0}")]
    SameRank(Rank),
}

impl Profile {
    /// Adds the other ranks' measurements. On an error, `self` is unchanged.
    pub fn merge(&mut self, mut other: Self) -> Result<(), MergeError> {
        if self.world_size != other.world_size {
            return Err(MergeError::DifferentWorlds(self.world_size, other.world_size));
        }
        let ranks = self.ranks.disjoint_union(&other.ranks).map_err(MergeError::SameRank)?;
        self.widen_slots(other.slot_width);
        other.widen_slots(self.slot_width);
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
        self.peak_memory.merge(&other.peak_memory);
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
        CommunicatorRow::merge_all(&mut self.communicators, other.communicators);
        for tag in other.unread_sections {
            self.note_unread(tag);
        }
        merge_trees(&mut self.nodes, other.nodes);
        self.outside_code.merge(other.outside_code);
        PathUsage::merge_bins(&mut self.outside_usage, other.outside_usage);
        self.outside_series.merge(other.outside_series);
        self.keep_costliest_series();
        self.trace = TraceCover::merge(self.trace, other.trace);
        Ok(())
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
        self.code.merge(other.code);
        self.detail.merge(other.detail);
        merge_sorted(&mut self.bins, other.bins, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
    }
}
