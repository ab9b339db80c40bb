//! Figures by place in the code, for the measurements that split a path's time that way.

use super::{
    measures::{SizeRow, merge_sizes},
    parts::Part,
    place::Stack,
    sorted::{merge_sorted, sort_by_cost},
};
use crate::function::AnyFunction;

/// What happened at one place within a path. Lists of them ascend by stack and previous call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeRow {
    pub stack: Stack,
    /// The call after which a thread spent most of its `before_ns`. Ranks that differ in it
    /// have rows of their own.
    pub previous: Option<PreviousCall>,
    /// Kept only until the site's idle time has been estimated from them.
    pub sizes: Vec<SizeRow>,
    /// Ascending by bin index.
    pub bins: Vec<(u16, CodeSums)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PreviousCall {
    pub function: AnyFunction,
    pub stack: Stack,
}

/// A rank's or a bin's figures for one row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CodeSums {
    /// Calls or samples.
    pub count: u64,
    /// The calls' time, or the CPU time that the samples stand for.
    pub ns: u64,
    /// The part of `ns` on the main thread.
    pub main_ns: u64,
    pub idle_ns: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// The threads' time outside MPI since their previous calls.
    pub before_ns: u64,
    /// The part of `before_ns` on the main thread.
    pub main_before_ns: u64,
}

impl CodeSums {
    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.ns = self.ns.saturating_add(other.ns);
        self.main_ns = self.main_ns.saturating_add(other.main_ns);
        self.idle_ns = self.idle_ns.saturating_add(other.idle_ns);
        self.bytes_in = self.bytes_in.saturating_add(other.bytes_in);
        self.bytes_out = self.bytes_out.saturating_add(other.bytes_out);
        self.before_ns = self.before_ns.saturating_add(other.before_ns);
        self.main_before_ns = self.main_before_ns.saturating_add(other.main_before_ns);
    }
}

impl CodeRow {
    pub(super) fn key(&self) -> (&Stack, Option<(u16, &Stack)>) {
        (&self.stack, self.previous.as_ref().map(|call| (call.function.id(), &call.stack)))
    }

    /// Over all bins.
    pub fn total(&self, figure: fn(&CodeSums) -> u64) -> u128 {
        self.bins.iter().map(|(_, sums)| u128::from(figure(sums))).sum()
    }

    /// Adds the other row's figures, whatever its key.
    pub fn absorb(&mut self, other: Self) {
        merge_sizes(&mut self.sizes, other.sizes);
        merge_sorted(&mut self.bins, other.bins, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
    }

    /// Puts rows in order, and makes one of those that have the same key.
    pub fn tidy(rows: &mut Vec<Self>) {
        rows.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        rows.dedup_by(|next, kept| {
            let is_same = next.key() == kept.key();
            if is_same {
                kept.absorb(std::mem::take(next));
            }
            is_same
        });
    }

    /// Keeps the costliest rows of these lists, and books the rest to an unknown place in their own.
    /// Says whether there were too many.
    pub fn keep_costliest(lists: Vec<&mut Vec<Self>>, most: usize) -> bool {
        let cost = |row: &Self| row.total(|sums| sums.ns) + row.total(|sums| sums.before_ns);
        let mut costs: Vec<u128> = lists.iter().flat_map(|rows| rows.iter()).map(cost).collect();
        if costs.len() <= most {
            return false;
        }
        sort_by_cost(&mut costs, |&cost| cost);
        for rows in lists {
            for row in rows.iter_mut().filter(|row| cost(row) <= costs[most]) {
                (row.stack, row.previous) = (Stack::default(), None);
            }
            Self::tidy(rows);
        }
        true
    }

    /// How many rows of one kind a rank records.
    pub(crate) const MOST_RECORDED: usize = 16_384;

    /// How many its profile keeps, which bounds those of a merged one.
    pub(crate) fn most_per_rank(world_size: u32) -> usize {
        const ON_ALL_RANKS: usize = 1 << 20;
        (ON_ALL_RANKS / world_size.clamp(1, 1024) as usize).min(Self::MOST_RECORDED)
    }
}

/// A path's rows of the kind that `K` marks.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CodeRows<K>(pub Vec<CodeRow>, K);

impl<K: Default> CodeRows<K> {
    pub fn of(row: CodeRow) -> Self {
        Self(vec![row], K::default())
    }
}

impl<K: Clone + Default + PartialEq + Send + Sync + 'static> Part for CodeRows<K> {
    fn merge(&mut self, other: Self) {
        merge_sorted(&mut self.0, other.0, |a, b| a.key().cmp(&b.key()), CodeRow::absorb);
    }

    fn absorb(&mut self, other: Self) {
        // Most paths have one row, and `extend` would make room for four.
        if self.0.is_empty() { self.0 = other.0 } else { self.0.extend(other.0) }
    }

    fn tidy(&mut self) {
        CodeRow::tidy(&mut self.0);
    }

    fn needs_path(&self) -> bool {
        !self.0.is_empty()
    }
}
