//! All the series of a profile, which have one width and a bound.

use super::{
    model::Profile,
    series::{PathSeries, PathSlot, RankSlot, SlotWidth},
};
use crate::limits::MERGED_SERIES_PATHS;

impl Profile {
    pub fn has_series(&self) -> bool {
        self.bins.iter().any(|bin| !bin.series.is_empty())
    }

    /// That outside all paths, and then each node's.
    pub fn path_series(&self) -> impl Iterator<Item = &PathSeries> {
        [&self.outside_series].into_iter().chain(self.nodes.iter().map(|node| &node.detail.series))
    }

    /// Extremes over ranks stay exact only if all ranks have one width before they merge.
    pub fn widen_slots(&mut self, wider: SlotWidth) {
        let width = self.slot_width;
        if wider > width {
            self.slot_width = wider;
            self.bins.iter_mut().for_each(|bin| width.widen(wider, &mut bin.series, RankSlot::add));
            let of_nodes = self.nodes.iter_mut().map(|node| &mut node.detail.series);
            for series in of_nodes.chain([&mut self.outside_series]) {
                width.widen(wider, &mut series.slots, PathSlot::add);
            }
        }
    }

    pub(super) fn keep_costliest_series(&mut self) {
        let with_series =
            || (0..self.nodes.len()).filter(|&at| self.nodes[at].detail.series.ranks > 0);
        if with_series().count() > MERGED_SERIES_PATHS {
            let cost = |at: usize| (self.nodes[at].detail.series.total_ns(), at as u64);
            let mut by_cost: Vec<(u64, u64)> = with_series().map(cost).collect();
            by_cost.sort_unstable();
            for &(_, at) in by_cost.iter().rev().skip(MERGED_SERIES_PATHS) {
                self.nodes[at as usize].detail.series = PathSeries::default();
            }
        }
    }
}
