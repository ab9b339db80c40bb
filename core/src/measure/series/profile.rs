//! All the series of a profile, which have one width and a bound.

use super::{
    follower::{self, RankSeries},
    slots::{PathSeries, PathSlot, RankSlot, SLOTS, SlotWidth},
};
use crate::{
    measure::measurement::{Measurement, Restart},
    profile::{Checker, Parts, Profile, RankBin, RankBuilder, Verdict, require, sort_by_cost},
    recorder::{
        Hooks,
        snapshot::{CounterRow, Extraction},
    },
    section::{Section, section_of_parts},
};

/// The paths whose series a merged profile keeps.
const MERGED_PATHS: usize = 256;

#[derive(Debug, Default)]
pub struct Series;

impl Hooks for Series {}

impl Measurement for Series {
    type Reading = Option<RankSeries>;
    /// Whether it is wanted.
    type Options = bool;

    const SECTION: Option<Section> = section_of_parts!(
        b"SERI",
        Run: SlotWidth,
        Outside: PathSeries,
        Bins: Vec<RankSlot>,
        Nodes: PathSeries,
    );

    fn merged(profile: &mut Profile) {
        let of_nodes = profile.nodes.iter_mut().rev().filter_map(|node| node.parts.get_mut());
        let mut all: Vec<&mut PathSeries> = of_nodes.collect();
        all.retain(|series| series.ranks > 0);
        if all.len() > MERGED_PATHS {
            sort_by_cost(&mut all, |series| series.total_ns().into());
            all.into_iter().skip(MERGED_PATHS).for_each(|series| *series = PathSeries::default());
        }
    }

    fn restart(restart: Restart) {
        follower::start(restart.main, restart.run_start_ns);
    }

    fn catch_up(clock_ns: u64) -> u64 {
        follower::advance_if_due(clock_ns)
    }

    fn read(clock_ns: u64) -> Self::Reading {
        follower::read(clock_ns)
    }

    fn extract(
        reading: &Self::Reading,
        &is_wanted: &bool,
        _: &[CounterRow],
        into: &mut Extraction,
    ) {
        let Some(series) = reading.as_ref().filter(|_| is_wanted) else { return };
        into.builder.set_series(series.width, series.rank.clone());
        let rank = into.builder.rank;
        for row in &series.paths {
            let slots = row.slots.iter().map(|time| PathSlot::of(rank, time.calls, time.ns));
            into.add_to_path(row.path, PathSeries { ranks: 1, slots: slots.collect() });
        }
    }

    fn check(&mut Checker { profile, .. }: &mut Checker) -> Verdict {
        let slot_fits =
            |slot: &PathSlot| slot.min_ns <= slot.max_ns && slot.max_rank.0 < profile.world_size;
        let fits = |series: &PathSeries| {
            series.slots.len() <= if series.ranks == 0 { 0 } else { SLOTS }
                && series.ranks <= profile.ranks.count()
                && series.slots.iter().all(slot_fits)
        };
        require(
            (SlotWidth::NARROWEST..=SlotWidth::WIDEST).contains(&profile.slot_width())
                && profile.bins.iter().all(|bin| bin.series().len() <= SLOTS)
                && profile.path_parts().map(Parts::series).all(fits),
            "its time series is malformed",
        )
    }
}

impl Parts {
    /// The main threads' self time in this path.
    pub fn series(&self) -> &PathSeries {
        static NONE: PathSeries = PathSeries { ranks: 0, slots: Vec::new() };
        self.get().unwrap_or(&NONE)
    }

    pub fn series_mut(&mut self) -> &mut PathSeries {
        self.entry()
    }
}

impl RankBin {
    /// By slot. Empty if it was not measured.
    pub fn series(&self) -> &[RankSlot] {
        self.parts.list()
    }

    pub fn series_mut(&mut self) -> &mut Vec<RankSlot> {
        self.parts.entry()
    }
}

impl RankBuilder {
    pub fn set_series(&mut self, width: SlotWidth, slots: Vec<RankSlot>) {
        *self.run_parts.entry() = width;
        *self.facts.series_mut() = slots;
    }
}

impl Profile {
    /// That of all its series.
    pub fn slot_width(&self) -> SlotWidth {
        self.parts.get().copied().unwrap_or_default()
    }

    /// Extremes over ranks stay exact only if all ranks have one width before they merge.
    pub fn widen_slots(&mut self, wider: SlotWidth) {
        let width = self.slot_width();
        if wider > width {
            *self.parts.entry() = wider;
            for slots in self.bins.iter_mut().filter_map(|bin| bin.parts.get_mut()) {
                width.widen(wider, slots, RankSlot::add);
            }
            for series in self.path_parts_mut().filter_map(Parts::get_mut::<PathSeries>) {
                width.widen(wider, &mut series.slots, PathSlot::add);
            }
        }
    }
}
