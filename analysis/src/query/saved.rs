//! Answers a query from a merged profile, as far as that still holds the detail.
//!
//! It has each path's sums for each bin of ranks, with the time split into main thread and workers,
//! but only one histogram for all of them.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_core::{
    label::Label,
    profile::{Profile, Rank, RankBin, Spread, Sums, Tree},
};
use rustc_hash::FxHashMap;

use super::{
    by_place,
    column::{Column, Measure, Statistic},
    error::QueryError,
    filter::{Filter, Threads, rank_passes, thread_passes},
    group::{CallOrigin, Grouping, RankCalls, RowId},
    key::{Key, RowKey, Thread},
    request::Query,
    rows::Rows,
    tally::{RowTally, RowTotals},
};
use crate::code::OUTSIDE_REGIONS;

#[inline]
fn not_kept(asked: impl ToString, reason: impl Into<String>) -> QueryError {
    QueryError::NotKept { asked: asked.to_string(), reason: reason.into() }
}

/// A row, and how many shares of each node it holds. A share is one bin's main or worker time.
struct GatheredRow {
    tally: RowTally,
    shares: BTreeMap<usize, usize>,
}

impl Query {
    /// Answers the query from a merged profile.
    #[doc(hidden)]
    #[inline]
    pub fn run(&self, profile: &Profile) -> Result<Rows, QueryError> {
        self.validate()?;
        let tallies = if self.keys().contains(&Key::Site) {
            check_sites(self, profile)?;
            tallies(self, &by_place::by_site(profile))?
        } else if self.keys().contains(&Key::SampledFunction) {
            check_samples(self, profile)?;
            tallies(self, &by_place::by_sampled_function(profile, Label::region(OUTSIDE_REGIONS)))?
        } else {
            tallies(self, profile)?
        };
        let rows = Rows::new(self, tallies, profile.ranks.count());
        Ok(rows.with_keys(profile.notes.keys.iter().map(|(key, (_, value))| (key, value))))
    }
}

#[inline]
fn tallies(query: &Query, profile: &Profile) -> Result<BTreeMap<RowKey, RowTally>, QueryError> {
    check_keys_and_filters(query, profile)?;
    let (tree, empty, mut grouping) =
        (profile.tree(), RowTally::empty(query), Grouping::new(query));
    let path_groups = grouping.path_groups(&tree);
    let is_split = query.tells_threads_apart();
    let threads = if is_split { &[Thread::MAIN, Thread::Workers][..] } else { &[Thread::MAIN] };
    let mut all_shares = vec![0; profile.nodes.len()];
    let mut gathered: FxHashMap<RowId, GatheredRow> = FxHashMap::default();

    for bin in &profile.bins {
        let is_chosen = bin_passes(query, profile, bin)?;
        let whole: Vec<_> = profile.nodes.iter().map(|node| sums_of(&node.bins, bin)).collect();
        let mut samples: FxHashMap<RowId, RowTotals> = FxHashMap::default();
        for &thread in threads {
            let share =
                |sums: &Option<_>| if is_split { share_of((*sums)?, thread) } else { *sums };
            let sums: Vec<_> = whole.iter().map(share).collect();
            all_shares
                .iter_mut()
                .zip(&sums)
                .for_each(|(n, sums)| *n += usize::from(sums.is_some()));
            if !is_chosen || !thread_passes(&query.filters, thread) {
                continue;
            }
            let origin = CallOrigin { thread, rank: bin.first_rank, host: &bin.host };
            let rows: Vec<_> = path_groups
                .iter()
                .map(|&path_group| Some(grouping.row(path_group?, origin)))
                .collect();
            let calls = RankCalls { tree: &tree, sums: &sums, rows: &rows };
            for (node, row) in rows.iter().enumerate() {
                let Some((row, totals)) = row.zip(calls.totals(node)) else { continue };
                if sums[node] != whole[node] {
                    check_shared_path(query, &tree, node)?;
                }
                samples.entry(row).or_default().add(totals);
                let new = || GatheredRow { tally: empty.clone(), shares: BTreeMap::new() };
                *gathered.entry(row).or_insert_with(new).shares.entry(node).or_default() += 1;
            }
        }
        for (row, totals) in samples {
            gathered.entry(row).and_modify(|row| row.tally.add(bin.first_rank, totals));
        }
    }

    let finish = |(row, GatheredRow { mut tally, shares })| {
        let is_whole = shares.iter().all(|(&node, &count)| count == all_shares[node]);
        let nodes: BTreeSet<usize> = shares.into_keys().collect();
        if let Some(column) = query.all_columns().find(|c| needs_call_histogram(*c) && !is_whole) {
            return Err(not_kept(
                column,
                "it keeps single calls only for all ranks and threads together",
            ));
        }
        nodes.iter().for_each(|&node| tally.add_durations(&profile.nodes[node].durations));
        if profile.bin_width().ranks() > 1 {
            let time = (is_whole && !query.keys().iter().any(Key::is_place))
                .then(|| exact_time(profile, &tree, &nodes))
                .flatten();
            // Workers may have time in a path on ranks where its parent has none.
            let time = time.filter(|time| tally.sum(Measure::Time) == Some(time.sum));
            check_binned_columns(query, profile, time.is_some())?;
            time.into_iter().for_each(|time| tally.replace_spread(Measure::Time, time));
        }
        Ok((grouping.key(row), tally))
    };
    gathered.into_iter().map(finish).collect()
}

#[inline]
fn check_sites(query: &Query, profile: &Profile) -> Result<(), QueryError> {
    if query.keys().contains(&Key::SampledFunction) {
        return Err(not_kept("rows by site and sampled_function", "it keeps the two apart"));
    }
    let calls = || profile.nodes.iter().filter(|node| node.label.any_function().is_some());
    if calls().next().is_some() && calls().all(|node| node.parts.sites().is_empty()) {
        return Err(not_kept("rows by site", "it was recorded without call sites"));
    }
    let missing = query.all_columns().find(|column| needs_call_histogram(*column));
    missing.map_or(Ok(()), |column| {
        Err(not_kept(column, "it keeps single calls only for all sites of a path together"))
    })
}

#[inline]
fn check_samples(query: &Query, profile: &Profile) -> Result<(), QueryError> {
    if profile.sampling().method.is_none() {
        return Err(not_kept("rows by sampled_function", "it was recorded without samples"));
    }
    let is_kept = |column: &Column| {
        matches!(column.measure, Measure::Time | Measure::SelfTime | Measure::Calls)
    };
    let missing = query.all_columns().find(|column| !is_kept(column));
    missing.map_or(Ok(()), |column| {
        Err(not_kept(column, "a sampled function has only time, self_time and calls"))
    })
}

#[inline]
fn needs_call_histogram(column: Column) -> bool {
    column.measure == Measure::Duration && column.needs_histogram()
}

#[inline]
fn sums_of(bins: &[(u16, Sums<u64>)], bin: &RankBin) -> Option<Sums<u64>> {
    let at = bins.binary_search_by_key(&bin.index, |&(index, _)| index).ok()?;
    Some(bins[at].1).filter(|sums| *sums != Sums::default())
}

/// All of `sums` if only this kind of thread has time in them, and else just its time.
/// Time before `MPI_Init` is taken to be the main thread's.
#[inline]
fn share_of(sums: Sums<u64>, thread: Thread) -> Option<Sums<u64>> {
    let Sums { main_ns, startup_ns, .. } = sums;
    let on_main_ns = main_ns.saturating_add(startup_ns);
    match (on_main_ns, sums.total_ns.saturating_sub(on_main_ns), thread == Thread::MAIN) {
        (_, 0, is_main) => is_main.then_some(sums),
        (0, _, is_main) => (!is_main).then_some(sums),
        (total_ns, _, true) => Some(Sums { total_ns, main_ns, startup_ns, ..Sums::default() }),
        (_, total_ns, false) => Some(Sums { total_ns, ..Sums::default() }),
    }
}

#[inline]
fn check_shared_path(query: &Query, tree: &Tree, node: usize) -> Result<(), QueryError> {
    let is_time = |column: &Column| matches!(column.measure, Measure::Time | Measure::SelfTime);
    query.all_columns().find(|column| !is_time(column)).map_or(Ok(()), |column| {
        let path = tree.path(node).join("/");
        Err(not_kept(
            format!("{column} by thread"),
            format!("{path:?} ran on the main thread and on workers, and only time is kept apart"),
        ))
    })
}

#[inline]
fn binned(profile: &Profile) -> String {
    format!("it keeps only sums over bins of {} neighbouring ranks", profile.bin_width().ranks())
}

#[inline]
fn check_keys_and_filters(query: &Query, profile: &Profile) -> Result<(), QueryError> {
    let is_per_rank = |key: &&Key| matches!(key, Key::Rank | Key::Host);
    if let Some(key) = query.keys().iter().find(is_per_rank)
        && profile.bin_width().ranks() > 1
    {
        return Err(not_kept(format!("rows by {}", key.name()), binned(profile)));
    }
    query.filters.iter().try_for_each(|filter| match filter.innermost().0 {
        Filter::Threads(Threads::Number(number @ 1..)) => Err(not_kept(
            format!("thread {number}"),
            "it keeps only the main thread and all workers apart",
        )),
        _ => Ok(()),
    })
}

#[inline]
fn bin_passes(query: &Query, profile: &Profile, bin: &RankBin) -> Result<bool, QueryError> {
    let width = profile.bin_width();
    let passes = rank_passes(&query.filters, bin.first_rank);
    let mut others = (bin.first_rank.0..width.first_rank(bin.index + 1).0).map(Rank);
    match others.find(|&r| rank_passes(&query.filters, r) != passes && profile.ranks.contains(r)) {
        Some(rank) => {
            Err(not_kept(format!("rank {rank} apart from {}", bin.first_rank), binned(profile)))
        }
        None => Ok(passes),
    }
}

/// The ranks' times, which a profile has at any scale for one path and for all paths of one name.
#[inline]
fn exact_time(profile: &Profile, tree: &Tree, nodes: &BTreeSet<usize>) -> Option<Spread> {
    let first = *nodes.first()?;
    if nodes.range(tree.descendants(first)).count() + 1 == nodes.len() {
        return Some(profile.nodes[first].total);
    }
    let label = &profile.nodes[first].label;
    let named = (0..profile.nodes.len()).filter(|&node| profile.nodes[node].label == *label);
    let flat = profile.flat.iter().find(|(other, _)| other == label)?;
    named.eq(nodes.iter().copied()).then_some(flat.1)
}

#[inline]
fn check_binned_columns(
    query: &Query,
    profile: &Profile,
    has_time: bool,
) -> Result<(), QueryError> {
    let is_kept = |column: &Column| match (column.statistic, column.measure) {
        (Statistic::Sum, _) | (_, Measure::Duration) => true,
        (_, measure) => measure == Measure::Time && has_time && !column.needs_histogram(),
    };
    let missing = query.all_columns().find(|column| !is_kept(column));
    missing.map_or(Ok(()), |column| Err(not_kept(column, binned(profile))))
}
