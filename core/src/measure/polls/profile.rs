//! Tells a profile which of its times are estimates.

use super::timing::Polls;
use crate::{
    measure::measurement::Measurement,
    profile::{Part, Parts},
    recorder::snapshot::{CounterRow, Extraction},
    section::{Section, field_order, section_of_parts},
};

#[derive(Clone, Debug, Default, PartialEq)]
struct UntimedPolls(u64);

field_order!(UntimedPolls { 0 });

impl Part for UntimedPolls {
    fn merge(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl Measurement for Polls {
    type Reading = ();
    type Options = ();

    const SECTION: Option<Section> = section_of_parts!(b"POLL", Nodes: UntimedPolls);

    fn extract((): &(), (): &(), rows: &[CounterRow], into: &mut Extraction) {
        for row in rows {
            into.builder.add_part(row.placement, UntimedPolls(row.reading.batched_calls));
        }
    }
}

impl Parts {
    /// Calls that were counted and not timed. If there are any, the path's times are estimates.
    pub fn untimed_polls(&self) -> u64 {
        self.get::<UntimedPolls>().map_or(0, |polls| polls.0)
    }

    pub fn untimed_polls_mut(&mut self) -> &mut u64 {
        &mut self.entry::<UntimedPolls>().0
    }
}
