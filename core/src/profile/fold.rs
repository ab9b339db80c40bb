//! Folds regions into `[overflow]`, as the recorder does at its limits. The MPI calls in them keep
//! their rows, so all totals stay right.

use super::{
    builder::{NodeRef, RankBuilder},
    measures::Measures,
    model::Profile,
    parts::Part,
    place::SourceLine,
};
use crate::label::Label;

/// What has become of a path.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    Kept(NodeRef),
    /// It is a part of this overflow entry.
    Folded(NodeRef),
    /// This overflow entry already holds its time.
    WithinFolded(NodeRef),
    /// An MPI call right below an overflow entry.
    FoldedCall(NodeRef),
    /// Such a call already holds its time.
    WithinCall,
}

impl Placement {
    pub const ROOT: Self = Self::Kept(NodeRef::ROOT);

    /// The node that gets what happened in the path itself.
    pub fn node(self) -> Option<NodeRef> {
        use Placement::*;
        match self {
            Kept(node) | Folded(node) | WithinFolded(node) | FoldedCall(node) => Some(node),
            WithinCall => None,
        }
    }
}

impl RankBuilder {
    pub fn place(&mut self, parent: Placement, label: &Label, is_kept: bool) -> Placement {
        use Placement::*;
        match parent {
            Kept(parent) if is_kept || label.is_mpi() => Kept(self.child(parent, label)),
            Kept(parent) => Folded(self.child(parent, &Label::Overflow)),
            Folded(entry) | WithinFolded(entry) if label.is_mpi() => {
                FoldedCall(self.child(entry, label))
            }
            Folded(entry) | WithinFolded(entry) => WithinFolded(entry),
            FoldedCall(_) | WithinCall => WithinCall,
        }
    }

    pub fn add(&mut self, placement: Placement, measures: &[&Measures]) {
        use Placement::*;
        if let Kept(node) | Folded(node) | FoldedCall(node) = placement {
            self.measures(node).merge_all(measures);
        }
    }

    pub fn add_source(&mut self, placement: Placement, source: Option<SourceLine>) {
        if let Placement::Kept(node) = placement {
            SourceLine::merge(&mut self.draft(node).source, source);
        }
    }

    pub fn add_part<T: Part>(&mut self, placement: Placement, part: T) {
        if let Some(node) = placement.node().filter(|_| part != T::default()) {
            self.parts(node).entry::<T>().absorb(part);
        }
    }
}

impl Profile {
    /// Folds the regions that are not kept, by their index. It does nothing to a profile of several
    /// ranks, whose figures over ranks could not be added up.
    pub(super) fn fold(&mut self, is_kept: &[bool]) {
        let Some(rank) = self.ranks.first().filter(|_| self.ranks.count() == 1) else { return };
        let mut builder = RankBuilder::new(rank, self.world_size, 0);
        let mut open = Vec::new();
        for (node, &is_kept) in std::mem::take(&mut self.nodes).into_iter().zip(is_kept) {
            open.truncate(node.depth.into());
            let placement =
                builder.place(*open.last().unwrap_or(&Placement::ROOT), &node.label, is_kept);
            open.push(placement);
            let sums = node.bins.first().map(|&(_, sums)| sums).unwrap_or_default();
            let (known, durations, sizes) = (node.known, node.durations, node.sizes);
            builder.add(placement, &[&Measures { known, sums, durations, sizes }]);
            builder.add_source(placement, node.source);
            if let Some(target) = placement.node() {
                builder.parts(target).absorb(node.parts);
            }
        }
        Profile { nodes: self.nodes, flat: self.flat, .. } = builder.assemble();
    }
}
