//! One call path of a profile.

use super::{
    measures::{KnownFigures, SizeRow, Sums},
    parts::Parts,
    place::SourceLine,
    ranks::Spread,
};
use crate::{histogram::Histogram, label::Label};

/// One call path.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// 0 for a path of one step.
    pub depth: u16,
    pub label: Label,
    pub known: KnownFigures,
    pub sums: Sums<u128>,
    /// Of single calls.
    pub durations: Histogram,
    /// Ascending by class.
    pub sizes: Vec<SizeRow>,
    /// Each rank's `total_ns`.
    pub total: Spread,
    /// Each rank's `main_ns`.
    pub main: Spread,
    /// Each rank's main-thread time in this path and outside MPI.
    pub compute: Spread,
    /// Each rank's main-thread time in this path and in none of its children.
    pub own: Spread,
    /// The sums of each bin that has this path, ascending by bin index.
    pub bins: Vec<(u16, Sums<u64>)>,
    /// Of a region's annotation or span; the first, if several have this path.
    pub source: Option<SourceLine>,
    pub parts: Parts,
}

impl Node {
    /// One in which nothing was measured.
    pub fn new(depth: u16, label: Label) -> Self {
        let (known, sums, durations, sizes, bins, source, parts) = Default::default();
        let [total, main, compute, own] = Default::default();
        Self {
            depth,
            label,
            known,
            sums,
            durations,
            sizes,
            total,
            main,
            compute,
            own,
            bins,
            source,
            parts,
        }
    }
}
