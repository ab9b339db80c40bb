//! The sections of the text report that point into the source.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::parts::{Length, WorkerColumn, rows_beside_paths, share, time, time_or_dash};
use crate::{
    code::Place,
    display::{functions::BriefNames, table::Table, units},
    summary::{HotSpotRow, SiteRow, Summary},
};

const ON_SCREEN: usize = 5;

/// By the finest thing that was measured.
pub(super) fn where_time_goes(summary: &Summary, length: Length) -> String {
    if !summary.hot_spots.is_empty() {
        hot_spots(summary, length)
    } else if !summary.regions.is_empty() {
        self_times(summary, length)
    } else if !summary.sites.is_empty() {
        work_between_calls(summary, length)
    } else {
        String::new()
    }
}

/// On one screen a row is a function, with its hottest line. In full it is a line.
fn hot_spots(summary: &Summary, length: Length) -> String {
    struct Row<'a> {
        hottest: &'a HotSpotRow,
        cpu_ns: u128,
        samples: u128,
    }
    let (mut rows, mut positions) = (Vec::<Row>::new(), FxHashMap::default());
    for spot in &summary.hot_spots {
        let place = &spot.place;
        let line = (length == Length::Full).then_some((place.line, &place.address));
        let position = *positions.entry((place.function_key(), line)).or_insert(rows.len());
        if position == rows.len() {
            rows.push(Row { hottest: spot, cpu_ns: 0, samples: 0 });
        }
        rows[position].cpu_ns += spot.cpu_ns;
        rows[position].samples += spot.samples;
    }
    rows.sort_by_cached_key(|row| Reverse(row.cpu_ns));
    let (all_ns, most) = (rows.iter().map(|row| row.cpu_ns).sum::<u128>().max(1), length.rows(8));
    let line_heading = if length == Length::Full { "line" } else { "hottest line" };
    let names = names_of(rows.iter().take(most).map(|row| &row.hottest.place), length);
    let mut table = Table::new(2, ["Hot spot", line_heading, "of CPU", "CPU time", "samples"]);
    for Row { hottest: HotSpotRow { place, .. }, cpu_ns, samples } in rows.iter().take(most) {
        table.row([
            place.function.as_deref().map_or_else(|| "(no name)".into(), |name| names.of(name)),
            place.position().unwrap_or_default(),
            units::percent(*cpu_ns as f64 / all_ns as f64),
            time(*cpu_ns),
            units::count(*samples),
        ]);
    }
    length.render(&table, rows.len(), most)
}

fn self_times(summary: &Summary, length: Length) -> String {
    let regions = summary.regions.iter().map(|row| {
        let source = row.source.as_ref().map(ToString::to_string).unwrap_or_default();
        (row.display_name.as_str(), source, row.main_thread_self_ns, row.self_ns)
    });
    let outside_ns = summary.outside_regions_ns;
    let mut rows: Vec<_> =
        regions.chain([("(outside regions)", String::new(), outside_ns, outside_ns)]).collect();
    rows.sort_by_cached_key(|&(.., self_ns)| Reverse(self_ns));
    let most = length.rows(ON_SCREEN);
    let workers = WorkerColumn::for_times(
        rows.iter().take(most).map(|(.., main_ns, self_ns)| self_ns.saturating_sub(*main_ns)),
    );
    let mut table = Table::new(
        2,
        ["Self time", "source", "share", "time"].into_iter().chain(workers.heading()),
    );
    for (name, source, main_ns, self_ns) in rows.iter().take(most) {
        let cells = [
            name.to_string(),
            source.clone(),
            share(summary, *main_ns),
            time_or_dash(Some(*main_ns).filter(|&ns| ns > 0)),
        ];
        table.row(cells.into_iter().chain(workers.cell(self_ns.saturating_sub(*main_ns))));
    }
    length.render(&table, rows.len(), most)
}

fn work_between_calls(summary: &Summary, length: Length) -> String {
    let mut rows: Vec<&SiteRow> = summary.sites.iter().collect();
    rows.sort_by_cached_key(|row| Reverse(row.before_ns));
    let most = length.rows(ON_SCREEN);
    let names = names_of(rows.iter().take(most).flat_map(|row| places(row)), length);
    let workers = WorkerColumn::for_times(rows.iter().take(most).map(|row| before_on_workers(row)));
    let mut table = Table::new(
        4,
        ["Work before", "at", "in", "from", "share", "time", "slowest"]
            .into_iter()
            .chain(workers.heading()),
    );
    for row in rows.iter().take(most) {
        let figures = [
            share(summary, row.main_thread_before_ns),
            time(row.main_thread_before_ns),
            row.peaks.before_ns.rank.to_string(),
        ];
        table.row(
            whereabouts(row, &names, length)
                .into_iter()
                .chain(figures)
                .chain(workers.cell(before_on_workers(row))),
        );
    }
    let in_gaps_ns: u128 = rows.iter().map(|row| row.main_thread_before_ns).sum();
    let after_ns = summary.outside_regions_ns.saturating_sub(in_gaps_ns);
    let others = rows_beside_paths(summary).skip(usize::from(summary.outside_regions_ns > 0));
    for (name, ns) in [("(the end)", after_ns)].into_iter().chain(others) {
        if length == Length::Full || ns > summary.rank_time_ns / 100 {
            table.row([name, "", "", "", &share(summary, ns), &time(ns)]);
        }
    }
    length.render(&table, rows.len(), most)
}

pub(super) fn sites(summary: &Summary, length: Length) -> String {
    if summary.sites.is_empty() {
        return String::new();
    }
    let most = length.rows(ON_SCREEN);
    let names = names_of(summary.sites.iter().take(most).flat_map(places), length);
    let on_workers = |row: &SiteRow| row.total_ns.saturating_sub(row.main_thread_ns);
    let workers = WorkerColumn::for_times(summary.sites.iter().take(most).map(on_workers));
    let mut table = Table::new(
        4,
        ["Call site", "at", "in", "from", "share", "calls", "work before"]
            .into_iter()
            .chain(workers.heading()),
    );
    for row in summary.sites.iter().take(most) {
        let figures = [
            share(summary, row.main_thread_ns),
            units::count(row.calls),
            time(row.main_thread_before_ns),
        ];
        table.row(
            whereabouts(row, &names, length)
                .into_iter()
                .chain(figures)
                .chain(workers.cell(on_workers(row))),
        );
    }
    length.render(&table, summary.sites.len(), most)
}

fn before_on_workers(site: &SiteRow) -> u128 {
    site.before_ns.saturating_sub(site.main_thread_before_ns)
}

fn places(site: &SiteRow) -> impl Iterator<Item = &Place> {
    [&site.place].into_iter().chain(&site.callers)
}

/// In full, no name is made brief.
fn names_of<'a>(places: impl Iterator<Item = &'a Place>, length: Length) -> BriefNames<'a> {
    BriefNames::new(
        places.filter_map(|place| place.function.as_deref()).filter(|_| length == Length::Screen),
    )
}

/// The call, its line, its function and its callers. One screen has no room for the path, or
/// for a file's name twice.
fn whereabouts(site: &SiteRow, names: &BriefNames, length: Length) -> [String; 4] {
    let (function, position) =
        (site.place.function.as_deref().map(|name| names.of(name)), site.place.position());
    let position = position.unwrap_or_else(|| "(unknown)".into());
    if length == Length::Full {
        let callers: Vec<String> = site.callers.iter().map(ToString::to_string).collect();
        return [site.path.join("/"), position, function.unwrap_or_default(), callers.join(" < ")];
    }
    let mut callees_file = None;
    let callers = site.callers.iter().map(|caller| {
        match (caller.line, std::mem::replace(&mut callees_file, caller.file.as_ref())) {
            (Some(line), file) if file == caller.file.as_ref() => line.to_string(),
            (Some(_), _) => caller.position().unwrap_or_default(),
            (None, _) => {
                caller.function.as_deref().map_or_else(|| caller.to_string(), |name| names.of(name))
            }
        }
    });
    [
        site.path.last().cloned().unwrap_or_default(),
        position,
        function.unwrap_or_default(),
        callers.collect::<Vec<_>>().join(" < "),
    ]
}
