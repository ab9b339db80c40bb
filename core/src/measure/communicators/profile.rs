//! Books calls by communicator, and makes the parts of a profile from them.

use super::figures::{
    CommunicatorFacts, CommunicatorRow, CommunicatorShare, HomeGroup, LeavesGroup,
    MERGED_COMMUNICATORS,
};
use crate::{
    function::MpiFunction,
    limits::NAME_BYTES,
    measure::measurement::{COMMUNICATOR, Measurement},
    profile::{
        Checker, CommunicatorId, Measures, NodeRef, Part, Parts, Profile, RankBin, RankBuilder,
        Verdict, is_ascending, merge_sorted, require, sizes_fit, sums_fit,
    },
    recorder::{
        CallTree, Counters, Hooks,
        snapshot::{CounterRow, Extraction},
    },
    section::{Section, section_of_parts},
};

/// Those that one rank tells apart.
pub const RECORDED_COMMUNICATORS: usize = 256;

/// The caller's number for a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CommunicatorNumber(pub u16);

impl CommunicatorNumber {
    /// For a call that could have had a communicator, and has none.
    pub const NONE: Self = Self(u16::MAX);

    /// That of the calls that are booked on these counters.
    fn of(counters: &Counters) -> Self {
        counters.attributes.get(COMMUNICATOR).map_or(Self::NONE, |number| Self(number as u16))
    }

    /// This thread's counters for such calls as go to `counters`, on this communicator.
    #[inline]
    pub fn counters(self, tree: &CallTree, counters: &'static Counters) -> &'static Counters {
        tree.counters_by(counters, COMMUNICATOR, self.0.into())
    }
}

#[derive(Debug, Default)]
pub struct Communicators;

impl Hooks for Communicators {}

/// A rank's calls other than polls, with each communicator's size. They decide its group.
#[derive(Clone, Debug, Default, PartialEq)]
struct CallCounts(Vec<(CommunicatorId, u32, u64)>);

impl Part for CallCounts {
    fn merge(&mut self, other: Self) {
        merge_sorted(&mut self.0, other.0, |a, b| a.0.cmp(&b.0), |a, b| a.2 += b.2);
    }
}

impl RankBuilder {
    /// Says that these calls of `function`, which the node has or will get, were on this communicator.
    pub fn add_on_communicator(
        &mut self,
        node: NodeRef,
        function: MpiFunction,
        facts: &CommunicatorFacts,
        measures: &Measures,
    ) {
        let (Measures { known, sums, sizes, .. }, id, size) = (measures, facts.id, facts.size);
        let row =
            CommunicatorRow { facts: facts.clone(), knows_idle: known.idle, sums: sums.widen() };
        self.run_parts.entry::<Vec<CommunicatorRow>>().merge(vec![row]);
        let calls = if function.is_polling() { 0 } else { sums.calls };
        self.run_parts.entry::<CallCounts>().merge(CallCounts(vec![(id, size, calls)]));
        let share = CommunicatorShare { id, size, total_ns: sums.total_ns, sizes: sizes.clone() };
        self.parts(node).communicators_mut().merge(vec![share]);
    }
}

impl Measurement for Communicators {
    type Reading = ();
    /// By their numbers.
    type Options = Vec<CommunicatorFacts>;

    const SECTION: Option<Section> = section_of_parts!(
        b"COMM",
        Run: Vec<CommunicatorRow>,
        Bins: Option<HomeGroup>,
        Nodes: Vec<CommunicatorShare>,
        Nodes: LeavesGroup,
    );

    fn extract((): &(), known: &Self::Options, rows: &[CounterRow], into: &mut Extraction) {
        for row in rows {
            if let Some(facts) = known.get(usize::from(CommunicatorNumber::of(row.counters).0))
                && let Some(function) = row.counters.path.label.function()
                && let Some(node) = row.placement.node()
            {
                into.builder.add_on_communicator(node, function, facts, &row.reading.measures);
            }
        }
    }

    fn finish(profile: &mut Profile) {
        let CallCounts(calls) = std::mem::take(profile.parts.entry());
        let Some(group) = HomeGroup::of(&calls, profile.world_size) else { return };
        *profile.bins[0].group_mut() = Some(group);
        for parts in profile.path_parts_mut() {
            let time = |is_home: bool| -> u128 {
                let shares =
                    parts.communicators().iter().filter(|share| (share.id == group.id) == is_home);
                shares.map(|share| u128::from(share.total_ns)).sum()
            };
            if time(false) > time(true) {
                *parts.leaves_group_mut() = true;
            }
        }
    }

    fn check(&mut Checker { profile, .. }: &mut Checker) -> Verdict {
        let rows = profile.communicators();
        let fits = |CommunicatorRow { facts, sums, .. }: &CommunicatorRow| {
            sums_fit(sums) && facts.origin.len().max(facts.name().len()) <= NAME_BYTES
        };
        let shares_fit = |shares: &[CommunicatorShare]| {
            is_ascending(shares, |share| share.id)
                && shares.iter().all(|share| sizes_fit(&share.sizes))
        };
        require(
            rows.len() <= MERGED_COMMUNICATORS + 1
                && rows.is_sorted_by(|a, b| a.order(b).is_lt())
                && rows.iter().all(fits)
                && profile.path_parts().map(Parts::communicators).all(shares_fit),
            "its communicators are malformed",
        )
    }
}

impl Parts {
    /// Ascending by ID.
    pub fn communicators(&self) -> &[CommunicatorShare] {
        self.list()
    }

    pub fn communicators_mut(&mut self) -> &mut Vec<CommunicatorShare> {
        self.entry()
    }

    /// Whether some rank spends most of this call's time on other communicators than its group's.
    pub fn leaves_group(&self) -> bool {
        self.get::<LeavesGroup>().is_some_and(|leaves| leaves.0)
    }

    pub fn leaves_group_mut(&mut self) -> &mut bool {
        &mut self.entry::<LeavesGroup>().0
    }
}

impl RankBin {
    /// That of its lowest rank.
    pub fn group(&self) -> Option<HomeGroup> {
        *self.parts.get()?
    }

    pub fn group_mut(&mut self) -> &mut Option<HomeGroup> {
        self.parts.entry()
    }
}

impl Profile {
    /// The largest first.
    pub fn communicators(&self) -> &[CommunicatorRow] {
        self.parts.list()
    }

    pub fn communicators_mut(&mut self) -> &mut Vec<CommunicatorRow> {
        self.parts.entry()
    }
}
