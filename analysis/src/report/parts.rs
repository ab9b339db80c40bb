//! What the sections of the text report share.

use crate::{
    display::{
        table::Table,
        units::{self, plural},
    },
    summary::Summary,
};

/// How much of each table to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Length {
    /// The costliest rows, to fit one screen.
    #[default]
    Screen,
    /// All rows, with no name cut.
    Full,
}

impl Length {
    pub(super) fn rows(self, on_screen: usize) -> usize {
        if self == Self::Screen { on_screen } else { usize::MAX }
    }

    /// The table, and how many of `all` rows are not among its `shown` ones.
    pub(super) fn render(self, table: &Table, all: usize, shown: usize) -> String {
        let text = if self == Self::Screen { table.render() } else { table.render_whole() };
        match all.saturating_sub(shown) {
            0 => text,
            rest => format!("{text}({} left out)\n", plural(rest as u128, "more row")),
        }
    }
}

pub(super) fn time(ns: impl Into<u128>) -> String {
    units::duration(ns.into() as f64)
}

pub(super) fn time_or_dash(ns: Option<impl Into<u128>>) -> String {
    ns.map_or_else(|| "-".into(), time)
}

pub(super) fn share(summary: &Summary, ns: u128) -> String {
    units::percent(ns as f64 / summary.rank_time_ns.max(1) as f64)
}

/// The ranks' time that is in no path.
pub(super) fn rows_beside_paths(summary: &Summary) -> impl Iterator<Item = (&'static str, u128)> {
    let waiting = if summary.complete { "(wait in finalize)" } else { "(not seen)" };
    let rows = [
        ("(outside regions)", summary.outside_regions_ns),
        (waiting, summary.finalize_wait_ns),
        ("(paused)", summary.paused_ns),
    ];
    rows.into_iter().filter(|&(_, ns)| ns > 0)
}

/// Spells paths as people see them.
pub(super) struct DisplayPaths<'a>(rustc_hash::FxHashMap<&'a [String], &'a str>);

impl<'a> DisplayPaths<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        let renamed = summary.paths.iter().filter(|row| row.path.last() != Some(&row.display_name));
        Self(renamed.map(|row| (&row.path[..], row.display_name.as_str())).collect())
    }

    pub fn of(&self, path: &[String]) -> String {
        let step = |depth: usize| self.0.get(&path[..=depth]).copied().unwrap_or(&path[depth]);
        (0..path.len()).map(step).collect::<Vec<_>>().join("/")
    }
}

pub(super) fn present_ranks(summary: &Summary) -> u32 {
    summary.per_rank.iter().map(|row| row.ranks).sum()
}

pub(super) fn bytes_or_dash(bytes: Option<impl Into<u128>>) -> String {
    bytes.map_or_else(|| "-".into(), |bytes| units::bytes(bytes.into() as f64))
}

/// Idle time is kept for all threads together. This is the main threads' part of it.
pub(super) fn on_main(idle_ns: u128, main_ns: u128, total_ns: u128) -> u128 {
    if main_ns == total_ns {
        idle_ns
    } else {
        (idle_ns as f64 * main_ns as f64 / total_ns as f64) as u128
    }
}

/// A table's last column, which keeps the time of worker threads apart from wall time.
#[derive(Clone, Copy)]
pub(super) struct WorkerColumn(bool);

impl WorkerColumn {
    /// It is shown only if a row has such time.
    pub fn for_times(mut times: impl Iterator<Item = u128>) -> Self {
        Self(times.any(|ns| ns > 0))
    }

    pub fn is_shown(self) -> bool {
        self.0
    }

    pub fn heading(self) -> Option<&'static str> {
        self.0.then_some("workers")
    }

    pub fn cell(self, ns: u128) -> Option<String> {
        self.0.then(|| time_or_dash(Some(ns).filter(|&ns| ns > 0)))
    }
}
