//! The sections of the text report about the run over time.

use super::parts::{DisplayPaths, Length, present_ranks, time};
use crate::{
    display::{
        table::{Table, paragraph},
        units,
    },
    summary::{PathOverTime, Series, Summary},
};

/// The most characters of a line of bars.
const COLUMNS: usize = 32;

/// Each bar stands for some slots, and is as high as the share of them that these ranks have spent.
fn bars(series: &Series, wall_ns: u64, figures: &[u64], ranks: u32) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let step = figures.len().div_ceil(COLUMNS).max(1);
    let share = |(column, slots): (usize, &[u64])| {
        let width_ns = series.slot_ns as f64 * step as f64;
        let within_run_ns = (wall_ns as f64 - column as f64 * width_ns).clamp(1.0, width_ns);
        slots.iter().map(|&ns| ns as f64).sum::<f64>() / within_run_ns
    };
    let bar = |share: f64| BARS[((share / f64::from(ranks) * 8.0).round() as usize).min(8)];
    figures.chunks(step).enumerate().map(share).map(bar).collect()
}

/// One screen has it only if a finding has a moment, and then only with that finding's path.
pub(super) fn series(summary: &Summary, names: &DisplayPaths, length: Length) -> String {
    let Some(series) = &summary.series else { return String::new() };
    let dated = || summary.findings.iter().filter(|finding| finding.from_ns.is_some());
    if length == Length::Screen && dated().next().is_none() {
        return String::new();
    }
    let heading = format!("share of the time, from 0 to {}", time(summary.wall_ns));
    let mut table = Table::new(2, ["Over time", &heading]);
    let is_shown = |row: &&PathOverTime| {
        length == Length::Full || dated().any(|finding| finding.path == row.path)
    };
    for row in series.paths.iter().filter(is_shown) {
        let name =
            if row.path.is_empty() { "(outside regions)".into() } else { names.of(&row.path) };
        table.row([name, bars(series, summary.wall_ns, &row.max_ns, 1)]);
    }
    let has_rank = dated().any(|finding| finding.rank.is_some());
    let is_few = series.ranks.len() <= 4 && has_rank;
    for (over_time, row) in series.ranks.iter().zip(&summary.per_rank) {
        if length == Length::Full || is_few || dated().any(|finding| finding.rank == Some(row.rank))
        {
            let name = match row.ranks {
                1 => format!("rank {} outside MPI", row.rank),
                ranks => format!("{ranks} ranks from {} outside MPI", row.rank),
            };
            table.row([name, bars(series, summary.wall_ns, &over_time.compute_ns, row.ranks)]);
        }
    }
    length.render(&table, 0, 0)
}

pub(super) fn saved_trace(summary: &Summary) -> String {
    let Some(trace) = summary.saved_trace else { return String::new() };
    let who = match present_ranks(summary) {
        all if trace.ranks >= all => "all ranks cover".into(),
        all => format!("{} of {all} ranks have saved one, and cover", trace.ranks),
    };
    let [ring, needed] =
        [trace.ring_bytes, trace.needed_bytes].map(|bytes| units::bytes(bytes as f64));
    let stretch = match (trace.from_ns, trace.to_ns) {
        (0, _) => "the whole run".into(),
        (from_ns, to_ns) if from_ns >= to_ns => "no stretch together".into(),
        (from_ns, to_ns) => format!("{} to {}", time(from_ns), time(to_ns)),
    };
    let advice = if trace.from_ns == 0 {
        String::new()
    } else {
        format!("; a ring of {ring} was full, and the whole run needs {needed}")
    };
    paragraph("Trace: ", &format!("{who} {stretch}{advice}"))
}
