//! What the sections of the text report share.

pub use crate::code::OUTSIDE_REGIONS;
use crate::{
    code::Place,
    display::{
        abbreviations::Abbreviations,
        functions::briefest,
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

    /// The rows that are shown.
    pub(super) fn first<T>(self, on_screen: usize, rows: &[T]) -> &[T] {
        &rows[..self.rows(on_screen).min(rows.len())]
    }

    /// Nothing if `all` is 0, and otherwise as [`Self::render_even_if_empty`].
    pub(super) fn render(self, table: Table, all: usize, shown: usize) -> String {
        if all == 0 { String::new() } else { self.render_even_if_empty(table, all, shown) }
    }

    /// The table, and how many of `all` rows are not among its `shown` ones.
    pub(super) fn render_even_if_empty(self, mut table: Table, all: usize, shown: usize) -> String {
        table.drop_last_column_if_empty(WORKERS);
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

/// The fraction of all the ranks' time.
pub(super) fn share(summary: &Summary, ns: u128) -> f64 {
    ns as f64 / summary.rank_time_ns.max(1) as f64
}

/// The heading of a last column that keeps the time of worker threads apart from wall time.
pub(super) const WORKERS: &str = "workers";

/// The ranks' time that is in no path. A row of 0 is not shown.
pub(super) fn rows_beside_paths(summary: &Summary) -> [(&'static str, u128); 3] {
    let waiting = if summary.complete { "(wait in finalize)" } else { "(not seen)" };
    [
        (OUTSIDE_REGIONS, summary.outside_regions_ns),
        (waiting, summary.finalize_wait_ns),
        ("(paused)", summary.paused_ns),
    ]
}

/// Spells paths as people see them.
pub(super) struct DisplayPaths<'a>(rustc_hash::FxHashMap<&'a [String], &'a str>);

impl<'a> DisplayPaths<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        let mut renamed = rustc_hash::FxHashMap::default();
        for row in summary.paths.iter().filter(|row| row.path.last() != Some(&row.display_name)) {
            renamed.entry(&row.path[..]).or_insert(row.display_name.as_str());
        }
        Self(renamed)
    }

    pub fn of(&self, path: &[String]) -> String {
        if path.is_empty() {
            return OUTSIDE_REGIONS.into();
        }
        let step = |depth: usize| self.0.get(&path[..=depth]).copied().unwrap_or(&path[depth]);
        (0..path.len()).map(step).collect::<Vec<_>>().join("/")
    }
}

pub(super) fn present_ranks(summary: &Summary) -> u32 {
    summary.per_rank.iter().map(|row| row.ranks).sum()
}

/// Idle time is kept for all threads together. This is the main threads' part of it.
pub(super) fn on_main(idle_ns: u128, main_ns: u128, total_ns: u128) -> u128 {
    if main_ns == total_ns {
        idle_ns
    } else {
        (idle_ns as f64 * main_ns as f64 / total_ns as f64) as u128
    }
}

/// In full, no name is made brief.
pub(super) fn names_of<'a>(
    places: &mut dyn Iterator<Item = &'a Place>,
    length: Length,
) -> Abbreviations<'a> {
    let names = places.filter_map(|place| place.function.as_deref());
    Abbreviations::new(&mut names.filter(|_| length == Length::Screen), &briefest)
}
