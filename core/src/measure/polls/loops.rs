//! What a main thread does between one fruitless poll and the next, which tells waiting from work.

use super::timing::may_go_untimed;
use crate::{
    measure::measurement::Measurement,
    profile::{Checker, Part, Parts, Verdict, merge_sorted, require},
    recorder::{
        Hooks,
        snapshot::{CounterRow, Extraction},
    },
    section::{Section, field_order, section_of_parts},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PollLoop {
    /// The brief stretches between polls.
    pub chores_ns: u64,
    /// The polls that followed those.
    pub spinning_ns: u64,
    /// The longer stretches, which may be sleeps or real work.
    pub pauses_ns: u64,
}

field_order!(PollLoop { chores_ns spinning_ns pauses_ns });

impl Part for Vec<(u16, PollLoop)> {
    fn merge(&mut self, other: Self) {
        let add = |(_, ours): &mut (u16, PollLoop), (_, theirs): (u16, PollLoop)| {
            ours.chores_ns = ours.chores_ns.saturating_add(theirs.chores_ns);
            ours.spinning_ns = ours.spinning_ns.saturating_add(theirs.spinning_ns);
            ours.pauses_ns = ours.pauses_ns.saturating_add(theirs.pauses_ns);
        };
        merge_sorted(self, other, |a, b| a.0.cmp(&b.0), add);
    }
}

#[derive(Debug, Default)]
pub struct PollLoops;

impl Hooks for PollLoops {}

impl Measurement for PollLoops {
    type Reading = ();
    type Options = ();

    const SECTION: Option<Section> = section_of_parts!(b"LOOP", Nodes: Vec<(u16, PollLoop)>);

    fn extract((): &(), (): &(), rows: &[CounterRow], into: &mut Extraction) {
        let is_poll =
            |row: &CounterRow| row.counters.path.label.function().is_some_and(may_go_untimed);
        for row in rows.iter().filter(|row| row.is_main && is_poll(row)) {
            let [chores_ns, spinning_ns, pauses_ns] = row.reading.repeats;
            let own = (into.builder.bin(), PollLoop { chores_ns, spinning_ns, pauses_ns });
            into.builder.add_part(row.placement, vec![own]);
        }
    }

    fn check(checker: &mut Checker) -> Verdict {
        let fit = checker.profile.path_parts().all(|parts| checker.bins_fit(parts.poll_loops()));
        require(fit, "its loops of polls are malformed")
    }
}

impl Parts {
    /// Of a poll, ascending by bin index. Empty if they were not measured.
    pub fn poll_loops(&self) -> &[(u16, PollLoop)] {
        self.list()
    }

    pub fn poll_loops_mut(&mut self) -> &mut Vec<(u16, PollLoop)> {
        self.entry()
    }
}
