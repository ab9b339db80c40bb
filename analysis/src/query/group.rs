//! Decides which row a call belongs to, and adds up a rank's calls without counting any twice.

use std::iter;

use mpiscope_core::{
    label::Label,
    profile::{Node, Rank, Sums, Tree},
};
use rustc_hash::FxHashMap;

use super::{
    column::Measure,
    filter::path_passes,
    key::{Key, KeyValue, RowKey, Thread},
    request::Query,
    tally::RowTotals,
};
use crate::code::with_callers;

/// Where calls were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CallOrigin<'a> {
    pub thread: Thread,
    pub rank: Rank,
    pub host: &'a str,
}

/// A row that is cheap to copy and hash: a saved profile may have a million paths times ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RowId<'a> {
    path_group: PathGroup,
    origin: CallOrigin<'a>,
}

/// Stands for the values of those keys that depend on the path alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PathGroup(usize);

pub(super) struct Grouping<'q> {
    query: &'q Query,
    path_groups: FxHashMap<RowKey, PathGroup>,
    group_values: Vec<RowKey>,
}

impl<'q> Grouping<'q> {
    #[inline]
    pub fn new(query: &'q Query) -> Self {
        Self { query, path_groups: FxHashMap::default(), group_values: Vec::new() }
    }

    /// Each node's group, or `None` where the query leaves it out.
    #[inline]
    pub fn path_groups(&mut self, tree: &Tree) -> Vec<Option<PathGroup>> {
        let mut path: Vec<&Label> = Vec::new();
        let mut path_groups = Vec::with_capacity(tree.nodes.len());
        for node in tree.nodes {
            path.truncate(node.depth.into());
            path.push(&node.label);
            path_groups.push(self.path_group(&path, node));
        }
        path_groups
    }

    #[inline]
    fn path_group(&mut self, path: &[&Label], node: &Node) -> Option<PathGroup> {
        let last = &node.label;
        if !path_passes(&self.query.filters, path) {
            return None;
        }
        let mut values = RowKey::new();
        for key in self.query.keys() {
            values.push(match key {
                Key::Path => KeyValue::Path(path.iter().copied().cloned().collect()),
                Key::Name => KeyValue::Name(last.clone()),
                Key::Function => KeyValue::Function(last.function()?),
                Key::Class => KeyValue::Class(last.function()?.class()),
                Key::Site | Key::SampledFunction => {
                    KeyValue::Place(with_callers(&node.parts.sites().first()?.stack))
                }
                Key::Thread | Key::Rank | Key::Host => continue,
            });
        }
        Some(*self.path_groups.entry(values).or_insert_with_key(|values| {
            self.group_values.push(values.clone());
            PathGroup(self.group_values.len() - 1)
        }))
    }

    /// Blanks the parts of `origin` that the query doesn't group by.
    #[inline]
    pub fn row<'a>(&self, path_group: PathGroup, origin: CallOrigin<'a>) -> RowId<'a> {
        let has = |key| self.query.keys().contains(&key);
        let origin = CallOrigin {
            thread: if has(Key::Thread) { origin.thread } else { Thread::MAIN },
            rank: if has(Key::Rank) { origin.rank } else { Rank(0) },
            host: if has(Key::Host) { origin.host } else { "" },
        };
        RowId { path_group, origin }
    }

    #[inline]
    pub fn key(&self, RowId { path_group, origin }: RowId) -> RowKey {
        let mut of_group = self.group_values[path_group.0].iter().cloned();
        let value = |key: &Key| match key {
            Key::Thread => Some(KeyValue::Thread(origin.thread)),
            Key::Rank => Some(KeyValue::Rank(origin.rank)),
            Key::Host => Some(KeyValue::Host(origin.host.into())),
            _ => of_group.next(),
        };
        self.query.keys().iter().filter_map(value).collect()
    }
}

/// The calls of one rank, on one thread or on all.
pub(super) struct RankCalls<'a> {
    pub tree: &'a Tree<'a>,
    /// For each node; `None` where it wasn't visited.
    pub sums: &'a [Option<Sums<u64>>],
    /// For each node; `None` where it is left out.
    pub rows: &'a [Option<RowId<'a>>],
}

impl RankCalls<'_> {
    /// What a node adds to its row, which is nothing that an ancestor in that row already holds.
    #[inline]
    pub fn totals(&self, node: usize) -> Option<RowTotals> {
        let (sums, row) = (self.sums[node]?, self.rows[node]?);
        let (label, known) = (&self.tree.nodes[node].label, self.tree.nodes[node].known);
        let outer = || {
            let in_row = self.tree.ancestors(node).filter(|&outer| self.rows[outer] == Some(row));
            in_row.filter_map(|outer| Some((&self.tree.nodes[outer].label, self.sums[outer]?)))
        };
        // A region's bytes are those of the calls inside it, but each level of a recursion has its own.
        let bytes = |is_known: bool, of: fn(&Sums<u64>) -> u64| {
            let is_held = outer().any(|(outer, sums)| outer != label && of(&sums) > 0);
            (is_known && !is_held).then(|| of(&sums))
        };
        let run_ns = |node: usize| {
            self.sums[node].map_or(0, |sums| sums.total_ns.saturating_sub(sums.startup_ns))
        };
        let with_children = || iter::once(node).chain(self.tree.children(Some(node)));
        Some(RowTotals(Measure::ALL.map(|measure| match measure {
            // Nested calls count again, for the mean duration.
            Measure::Duration => Some(sums.total_ns),
            Measure::Time => outer().all(|(_, outer)| outer.total_ns == 0).then_some(sums.total_ns),
            Measure::SelfTime => with_children().map(run_ns).reduce(u64::saturating_sub),
            Measure::IdleTime => known.idle.then_some(sums.idle_ns),
            Measure::Calls => Some(sums.calls),
            Measure::BytesIn => bytes(known.bytes_in, |sums| sums.bytes_in),
            Measure::BytesOut => bytes(known.bytes_out, |sums| sums.bytes_out),
        })))
    }
}
