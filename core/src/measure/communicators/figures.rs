//! The figures of communicators in a profile.

use std::cmp::{Ordering, Reverse};

use crate::{
    profile::{CommunicatorId, Part, SizeRow, Sums, merge_sizes, merge_sorted},
    section::field_order,
};

/// Those that a merged profile tells apart.
pub(super) const MERGED_COMMUNICATORS: usize = 1024;

/// What all members know of a communicator without a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommunicatorFacts {
    pub id: CommunicatorId,
    /// Of both groups, for an intercommunicator.
    pub size: u32,
    /// How it was made, such as `MPI_COMM_WORLD/split1@2`.
    pub origin: String,
    /// The program's. If the members differ, the first in the alphabet.
    pub given_name: Option<String>,
}

/// The calls on one communicator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommunicatorRow {
    pub facts: CommunicatorFacts,
    pub knows_idle: bool,
    pub sums: Sums<u128>,
}

/// One communicator's part of a path's calls. It is kept until their idle time has been estimated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommunicatorShare {
    pub id: CommunicatorId,
    pub size: u32,
    pub total_ns: u64,
    pub sizes: Vec<SizeRow>,
}

/// The communicator that a rank calls most, of those that hold a part of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HomeGroup {
    pub id: CommunicatorId,
    /// On it, polls apart.
    pub calls: u64,
    /// On all other communicators of several ranks, polls apart.
    pub other_calls: u64,
}

impl CommunicatorFacts {
    /// Stands for all that are beyond a bound, or that were never learnt.
    pub fn others() -> Self {
        let origin = "(other communicators)".into();
        Self { id: CommunicatorId::OTHERS, size: 0, origin, given_name: None }
    }

    pub fn name(&self) -> &str {
        self.given_name.as_ref().unwrap_or(&self.origin)
    }
}

impl CommunicatorRow {
    pub fn new(facts: CommunicatorFacts) -> Self {
        Self { facts, knows_idle: false, sums: Sums::default() }
    }

    /// The largest first, so the row of the others is the last.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        let key = |row: &Self| (Reverse(row.facts.size), row.facts.id);
        key(self).cmp(&key(other))
    }

    fn add(&mut self, other: &Self) {
        self.knows_idle |= other.knows_idle;
        self.sums.add(&other.sums);
    }
}

impl Part for Vec<CommunicatorRow> {
    /// Which rows are kept depends only on their order, so any grouping of merges gives the same.
    fn merge(&mut self, other: Self) {
        merge_sorted(self, other, CommunicatorRow::order, |ours, theirs| {
            ours.add(&theirs);
            let names = ours.facts.given_name.take().into_iter().chain(theirs.facts.given_name);
            ours.facts.given_name = names.min();
        });
        if self.len() > MERGED_COMMUNICATORS {
            let mut others = CommunicatorRow::new(CommunicatorFacts::others());
            self.drain(MERGED_COMMUNICATORS..).for_each(|row| others.add(&row));
            self.push(others);
        }
    }
}

impl Part for Vec<CommunicatorShare> {
    fn merge(&mut self, other: Self) {
        merge_sorted(
            self,
            other,
            |a, b| a.id.cmp(&b.id),
            |ours, theirs| {
                ours.total_ns = ours.total_ns.saturating_add(theirs.total_ns);
                merge_sizes(&mut ours.sizes, theirs.sizes);
            },
        );
    }
}

impl HomeGroup {
    /// `calls` has each communicator's ID, size and calls.
    pub(super) fn of(calls: &[(CommunicatorId, u32, u64)], world_size: u32) -> Option<Self> {
        let shared = || calls.iter().filter(|&&(_, size, _)| size != 1);
        let partial = shared().filter(|(_, size, _)| (2..world_size).contains(size));
        let &(id, _, calls) = partial.max_by_key(|&&(id, _, calls)| (calls, id))?;
        let all_calls = shared().fold(0_u64, |sum, &(.., calls)| sum.saturating_add(calls));
        Some(Self { id, calls, other_calls: all_calls - calls })
    }
}

impl Part for Option<HomeGroup> {
    /// A bin has that of its lowest rank.
    fn merge(&mut self, _: Self) {}
}

/// Whether some rank spends most of a call's time on other communicators than its group's.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct LeavesGroup(pub bool);

impl Part for LeavesGroup {
    fn merge(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

field_order! {
    CommunicatorFacts { id size origin given_name },
    CommunicatorRow { facts knows_idle sums },
    CommunicatorShare { id size total_ns sizes },
    HomeGroup { id calls other_calls },
    LeavesGroup { 0 },
}
