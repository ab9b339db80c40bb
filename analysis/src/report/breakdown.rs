//! The sections of the text report that say where the time went, by kind.

use mpiscope_core::profile::sort_by_cost;

use super::parts::{DisplayPaths, Length, share};
use crate::{
    display::table::{Table, paragraph},
    summary::{Breakdown, Summary},
};

pub(super) fn headline(summary: &Summary) -> String {
    let parts = main_parts(summary);
    if parts.is_empty() { parts } else { paragraph("Time: ", &parts) }
}

/// The parts of the breakdown that round to 1% or more, the largest first.
pub fn main_parts(summary: &Summary) -> String {
    let mut parts = summary.breakdown.parts().map(|(name, ns)| (name, ns.unwrap_or(0)));
    sort_by_cost(&mut parts, |&(_, ns)| ns);
    let percents = parts.into_iter().map(|(name, ns)| (name, (100.0 * share(summary, ns)).round()));
    let shown = percents.filter(|&(_, percent)| percent > 0.0);
    Vec::from_iter(shown.map(|(name, percent)| format!("{percent}% {name}"))).join(", ")
}

/// By rank and by path. One screen has neither.
pub(super) fn tables(summary: &Summary, names: &DisplayPaths, length: Length) -> String {
    if length == Length::Screen {
        return String::new();
    }
    let new_table = |first: &str, more: &[&str]| {
        Table::new(
            1,
            &[&[first], &summary.breakdown.parts().map(|(name, _)| name)[..], more].concat(),
        )
    };
    let add = |table: &mut Table, breakdown: &Breakdown, ranks: u32| {
        breakdown
            .parts()
            .iter()
            .for_each(|(_, ns)| _ = table.time(ns.map(|ns| ns / u128::from(ranks))));
    };
    let mut ranks = new_table("Time of rank", &["reads", "read", "writes", "written"]);
    for row in &summary.per_rank {
        add(ranks.row(&row.rank.to_string()), &row.breakdown, row.ranks);
        let means = row.file_io.map(|it| [it.reads, it.bytes_read, it.writes, it.bytes_written]);
        let mean = |at: usize| means.map(|sums| sums[at] / u64::from(row.ranks));
        ranks.count(mean(0)).bytes(mean(1)).count(mean(2)).bytes(mean(3));
    }
    let mut paths = new_table("Self time of path", &[]);
    let mut rows = Vec::from_iter(summary.paths.iter().filter(|row| row.main_thread_self_ns > 0));
    sort_by_cost(&mut rows, |row| row.main_thread_self_ns);
    rows.iter().for_each(|row| add(paths.row(&names.of(&row.path)), &row.breakdown, 1));
    ranks.render_whole()
        + &if rows.is_empty() { String::new() } else { format!("\n{}", paths.render_whole()) }
}
