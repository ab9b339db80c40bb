//! The two queries of a flush: each rank makes partial rows, which merge on their way up a tree.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_core::profile::{Profile, Rank};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    column::Measure,
    error::QueryError,
    filter::{rank_passes, thread_passes},
    group::{CallOrigin, Grouping, RankCalls, RowId},
    key::{Key, RowKey, Thread},
    request::Query,
    rows::{Rows, ordered},
    tally::{RowTally, RowTotals},
};

/// A local and a cross query, with their defaults filled in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FlushPlan {
    local: Query,
    cross: Query,
}

/// The cross query's rows over some of the ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartialRows {
    ranks: u32,
    rows: BTreeMap<RowKey, RowTally>,
}

impl PartialRows {
    #[inline]
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }
}

impl FlushPlan {
    /// A query without keys takes the other's, and a cross query without columns the local one's.
    #[inline]
    pub fn new(local: &Query, cross: &Query) -> Result<Self, QueryError> {
        let (mut local, mut cross) = (local.clone(), cross.clone());
        local.keys = local.keys.or_else(|| cross.keys.clone());
        cross.keys = cross.keys.or_else(|| local.keys.clone());
        if cross.columns.is_empty() {
            cross.columns = local.columns.clone();
        }
        local.validate()?;
        cross.validate()?;
        if local.keys().iter().chain(cross.keys()).any(Key::is_place) {
            return Err(QueryError::Invalid("a flush can't group by site or sampled function, as ranks know only addresses; query the profile that `aggregate` gives".into()));
        }
        Ok(Self { local, cross })
    }

    /// Whether [`Self::partial`] needs a profile of each thread. If not, one of all, as thread 0.
    #[inline]
    pub fn tells_threads_apart(&self) -> bool {
        self.local.tells_threads_apart() || self.cross.tells_threads_apart()
    }

    /// Whether those profiles need their idle times estimated.
    #[inline]
    pub fn needs_idle_time(&self) -> bool {
        let mut columns = self.local.all_columns().chain(self.cross.all_columns());
        columns.any(|column| column.measure == Measure::IdleTime)
    }

    /// One rank's rows, from the one-rank profiles of its threads, each with its number.
    #[inline]
    pub fn partial(&self, rank: Rank, host: &str, threads: &[(u32, Profile)]) -> PartialRows {
        let source = RankThreads { rank, host, threads };
        let kept = self.local.limit.map(|_| {
            let rows = source.rows(&self.local, &self.local, None);
            ordered(&self.local, rows).into_iter().map(|(key, _)| key).collect()
        });
        let rows = source.rows(&self.local, &self.cross, kept.as_ref());
        self.pruned(PartialRows { ranks: 1, rows })
    }

    /// Merges the rows of different ranks. The result is the same in any order and grouping.
    #[inline]
    pub fn merge(&self, mut left: PartialRows, right: PartialRows) -> PartialRows {
        left.ranks = left.ranks.saturating_add(right.ranks);
        for (key, theirs) in right.rows {
            left.rows.entry(key).and_modify(|ours| ours.merge(&theirs)).or_insert(theirs);
        }
        self.pruned(left)
    }

    #[inline]
    pub fn finish(&self, all: PartialRows) -> Rows {
        Rows::new(&self.cross, all.rows, all.ranks)
    }

    /// A single rank's row is already final, so one beyond the limit need not travel.
    #[inline]
    fn pruned(&self, mut partial: PartialRows) -> PartialRows {
        let is_over = self.cross.limit.is_some_and(|limit| partial.rows.len() > limit);
        if is_over && self.cross.keys().contains(&Key::Rank) {
            partial.rows = ordered(&self.cross, partial.rows).into_iter().collect();
        }
        partial
    }
}

struct RankThreads<'a> {
    rank: Rank,
    host: &'a str,
    threads: &'a [(u32, Profile)],
}

impl RankThreads<'_> {
    /// The rows of `cross`, with one value for each row of `local` that is among `kept`.
    ///
    /// Both queries run on the call tree, as only there can nested calls be told from others.
    #[inline]
    fn rows(
        &self,
        local: &Query,
        cross: &Query,
        kept: Option<&BTreeSet<RowKey>>,
    ) -> BTreeMap<RowKey, RowTally> {
        let filters = [local.filters.as_slice(), &cross.filters].concat();
        let (mut local_groups, mut cross_groups) = (Grouping::new(local), Grouping::new(cross));
        let empty = RowTally::empty(cross);
        let mut tallies: FxHashMap<RowId, RowTally> = FxHashMap::default();
        let mut samples: FxHashMap<(RowId, RowId), RowTotals> = FxHashMap::default();

        for (number, profile) in self.threads {
            let origin =
                CallOrigin { thread: Thread::Number(*number), rank: self.rank, host: self.host };
            if !rank_passes(&filters, origin.rank) || !thread_passes(&filters, origin.thread) {
                continue;
            }
            let tree = profile.tree();
            let path_groups =
                local_groups.path_groups(&tree).into_iter().zip(cross_groups.path_groups(&tree));
            let pairs: Vec<_> = path_groups
                .map(|(local, cross)| {
                    let local = local_groups.row(local?, origin);
                    let is_kept = kept.is_none_or(|kept| kept.contains(&local_groups.key(local)));
                    is_kept.then_some((local, cross_groups.row(cross?, origin)))
                })
                .collect();
            let rows: Vec<_> = pairs.iter().map(|pair| pair.map(|(_, cross)| cross)).collect();
            let sums = profile.nodes.iter().map(|node| node.bins.first().map(|bin| bin.1));
            // A worker's tree also holds the empty steps that lead to its calls.
            let sums: Vec<_> = sums.map(|sums| sums.filter(|s| *s != Default::default())).collect();
            let calls = RankCalls { tree: &tree, sums: &sums, rows: &rows };

            for (index, node) in profile.nodes.iter().enumerate() {
                let Some((pair, totals)) = pairs[index].zip(calls.totals(index)) else { continue };
                samples.entry(pair).or_default().add(totals);
                let tally = tallies.entry(pair.1).or_insert_with(|| empty.clone());
                tally.add_durations(&node.durations);
            }
        }

        for ((_, row), totals) in samples {
            tallies.entry(row).and_modify(|tally| tally.add(self.rank, totals));
        }
        tallies.into_iter().map(|(row, tally)| (cross_groups.key(row), tally)).collect()
    }
}
