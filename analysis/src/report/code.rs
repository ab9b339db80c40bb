//! The sections of the text report that point into the source.

use mpiscope_core::profile::sort_by_cost;

use super::{
    parts::{Length, OUTSIDE_REGIONS, WORKERS, names_of, rows_beside_paths, share},
    samples,
};
use crate::{
    display::{
        abbreviations::Abbreviations,
        table::{Figure, Table},
    },
    summary::{SiteRow, Summary},
};

const ON_SCREEN: usize = 5;

/// By the finest thing that was measured.
pub(super) fn where_time_goes(summary: &Summary, length: Length) -> String {
    /// With fewer, a share is little more than a guess.
    const FEWEST_SAMPLES: u128 = 30;
    let by_regions = || match summary.regions.is_empty() {
        true => work_between_calls(summary, length),
        false => self_times(summary, length),
    };
    let samples: u128 =
        summary.hot_spots.iter().filter(|spot| !spot.in_mpi).map(|spot| spot.samples).sum();
    let sections = match length {
        Length::Screen if samples >= FEWEST_SAMPLES => return samples::functions(summary, length),
        Length::Screen => return by_regions(),
        Length::Full => {
            [samples::functions(summary, length), samples::lines(summary), by_regions()]
        }
    };
    Vec::from_iter(sections.into_iter().filter(|text| !text.is_empty())).join("\n")
}

fn self_times(summary: &Summary, length: Length) -> String {
    let mut rows = Vec::new();
    for row in &summary.regions {
        rows.push((&*row.display_name, row.source.as_ref(), row.main_thread_self_ns, row.self_ns));
    }
    rows.push((OUTSIDE_REGIONS, None, summary.outside_regions_ns, summary.outside_regions_ns));
    sort_by_cost(&mut rows, |&(.., self_ns)| self_ns);
    let shown = length.first(ON_SCREEN, &rows);
    let mut table = Table::new(2, &["Self time", "source", "share", "time", WORKERS]);
    for &(name, source, main_ns, self_ns) in shown {
        table.row(name).text(&source.map(ToString::to_string).unwrap_or_default());
        table.percent(share(summary, main_ns)).time(Figure::unless_zero(main_ns));
        table.time(Figure::unless_zero(self_ns.saturating_sub(main_ns)));
    }
    length.render(table, rows.len(), shown.len())
}

fn work_between_calls(summary: &Summary, length: Length) -> String {
    let mut rows: Vec<&SiteRow> = summary.sites.iter().collect();
    sort_by_cost(&mut rows, |row| row.before_ns);
    let shown = length.first(ON_SCREEN, &rows);
    let names = site_names(shown, length);
    let mut table =
        Table::new(4, &["Work before", "at", "in", "from", "share", "time", "slowest", WORKERS]);
    for row in shown {
        let main_ns = row.main_thread_before_ns;
        start_site_row(&mut table, row, &names, length);
        table.percent(share(summary, main_ns)).time(main_ns).count(row.peaks.before_ns.rank);
        table.time(Figure::unless_zero(row.before_ns.saturating_sub(main_ns)));
    }
    let in_gaps_ns: u128 = rows.iter().map(|row| row.main_thread_before_ns).sum();
    let mut others = rows_beside_paths(summary);
    others[0] = ("(the end)", summary.outside_regions_ns.saturating_sub(in_gaps_ns));
    for (index, &(name, ns)) in others.iter().enumerate() {
        if length == Length::Full && (index == 0 || ns > 0) || ns > summary.rank_time_ns / 100 {
            table.row(name).text("").text("").text("").percent(share(summary, ns)).time(ns);
        }
    }
    length.render(table, rows.len(), shown.len())
}

pub(super) fn sites(summary: &Summary, length: Length) -> String {
    let shown: Vec<&SiteRow> = length.first(ON_SCREEN, &summary.sites).iter().collect();
    let names = site_names(&shown, length);
    let mut table =
        Table::new(4, &["Call site", "at", "in", "from", "share", "calls", "work before", WORKERS]);
    for row in &shown {
        start_site_row(&mut table, row, &names, length);
        table.percent(share(summary, row.main_thread_ns)).count(row.calls);
        table.time(row.main_thread_before_ns);
        table.time(Figure::unless_zero(row.total_ns.saturating_sub(row.main_thread_ns)));
    }
    length.render(table, summary.sites.len(), shown.len())
}

fn site_names<'a>(sites: &[&'a SiteRow], length: Length) -> Abbreviations<'a> {
    names_of(
        &mut sites.iter().flat_map(|site| [&site.place].into_iter().chain(&site.callers)),
        length,
    )
}

/// With the call, its line, its function and its callers. One screen has no room for the path, or
/// for a file's name twice.
fn start_site_row(table: &mut Table, site: &SiteRow, names: &Abbreviations, length: Length) {
    match length {
        Length::Full => table.row(&site.path.join("/")),
        Length::Screen => table.row(site.path.last().map_or("", String::as_str)),
    };
    table.text(site.place.position().as_deref().unwrap_or("(unknown)"));
    let function = site.place.function.as_deref().unwrap_or_default();
    table.text(names.of(function).unwrap_or(function));
    let (mut callers, mut callees_file) = (Vec::new(), &None);
    for caller in &site.callers {
        callers.push(match (caller.line, &caller.function) {
            _ if length == Length::Full => caller.to_string(),
            (Some(line), _) if *callees_file == caller.file => line.to_string(),
            (Some(_), _) => caller.position().unwrap_or_default(),
            (None, Some(name)) => names.of(name).unwrap_or(name).into(),
            (None, None) => caller.to_string(),
        });
        callees_file = &caller.file;
    }
    table.text(&callers.join(" < "));
}
