//! Memory over time as a part of a profile.

use super::{figures::RankMemory, recording};
use crate::{
    measure::{
        measurement::{Measurement, Restart},
        series::{SLOTS, SlotWidth},
    },
    profile::{Checker, RankBin, Verdict, require},
    recorder::{
        Hooks,
        snapshot::{CounterRow, Extraction},
    },
    section::{Section, section_of_parts},
};

#[derive(Debug, Default)]
pub struct Resident;

impl Hooks for Resident {}

impl Measurement for Resident {
    type Reading = Option<RankMemory>;
    /// Whether it is wanted.
    type Options = bool;

    const SECTION: Option<Section> = section_of_parts!(b"RESI", Bins: Option<RankMemory>);

    fn restart(restart: Restart) {
        recording::restart(restart);
    }

    fn read(clock_ns: u64) -> Self::Reading {
        recording::read(clock_ns)
    }

    fn extract(
        reading: &Self::Reading,
        &is_wanted: &bool,
        _: &[CounterRow],
        into: &mut Extraction,
    ) {
        if is_wanted {
            into.builder.facts.memory_mut().clone_from(reading);
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        let fits = |RankMemory { width, slots, .. }: &RankMemory| {
            (SlotWidth::NARROWEST..=SlotWidth::WIDEST).contains(width) && slots.len() <= SLOTS
        };
        let fit = checker.profile.bins.iter().filter_map(RankBin::memory).all(fits);
        require(fit, "its memory over time is malformed")
    }
}

impl RankBin {
    /// `None` if it was not measured.
    pub fn memory(&self) -> Option<&RankMemory> {
        self.parts.get::<Option<RankMemory>>()?.as_ref()
    }

    pub fn memory_mut(&mut self) -> &mut Option<RankMemory> {
        self.parts.entry()
    }
}
