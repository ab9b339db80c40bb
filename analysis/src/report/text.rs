//! The report for a terminal.

use std::cmp::Reverse;

use mpiscope_core::profile::{IdleMethod, Rank, RankSet};

use super::{
    code,
    parts::{DisplayPaths, Length, rows_beside_paths, share, time, time_or_dash},
};
use crate::{
    display::{
        table::{Table, paragraph, shorten},
        units::{self, plural},
    },
    summary::{Direction, PathKind, PathRow, Summary},
};

pub fn text(summary: &Summary, length: Length) -> String {
    let names = DisplayPaths::new(summary);
    let sections = [
        overview(summary),
        summary.warnings.iter().map(|warning| paragraph("warning: ", warning)).collect(),
        findings(summary),
        code::where_time_goes(summary, length),
        functions(summary, length),
        code::sites(summary, length),
        call_tree(summary, length),
        waiting(summary, &names, length),
        io(summary, &names, length),
        legend(summary),
        summary.hints.iter().map(|hint| paragraph("hint: ", hint)).collect(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn overview(summary: &Summary) -> String {
    let mut text = paragraph(
        "mpiscope: ",
        &format!(
            "{}, {} on {}, wall time {}, MPI {}, profiler about {}",
            shorten(&summary.run.program, 40),
            plural(summary.ranks, "rank"),
            plural(summary.run.hosts.len() as u128, "host"),
            time(summary.wall_ns),
            share(summary, summary.mpi_ns),
            share(summary, summary.overhead_ns),
        ),
    );
    if let Some(efficiency) = summary.efficiency.filter(|_| summary.ranks > 1) {
        let [parallel, balance, communication] =
            [efficiency.parallel, efficiency.load_balance, efficiency.communication]
                .map(units::percent);
        text += &format!(
            "Parallel efficiency {parallel} = load balance {balance} x communication {communication}\n"
        );
    }
    if !summary.complete {
        let missing: RankSet = summary.missing_ranks.iter().copied().map(Rank).collect();
        let detail =
            if missing.is_empty() { String::new() } else { format!("; missing ranks: {missing}") };
        text += &paragraph(
            "INCOMPLETE: ",
            &format!("the run did not end normally, or is still going{detail}"),
        );
    }
    text
}

fn findings(summary: &Summary) -> String {
    let numbered = (1..)
        .zip(&summary.findings)
        .map(|(number, finding)| paragraph(&format!("{number}. "), &finding.text));
    match numbered.collect::<String>() {
        list if list.is_empty() => list,
        list => format!("Findings\n{list}"),
    }
}

fn functions(summary: &Summary, length: Length) -> String {
    let most = length.rows(8);
    if summary.functions.is_empty() {
        return String::new();
    }
    let mut table = Table::new(
        1,
        ["MPI function", "share", "time", "idle", "calls", "in", "out", "p50", "p99", "max"],
    );
    let bytes =
        |bytes: Option<u128>| bytes.map_or_else(|| "-".into(), |bytes| units::bytes(bytes as f64));
    for row in summary.functions.iter().take(most) {
        let figures = &row.figures;
        table.row([
            row.name.into(),
            share(summary, figures.main_thread_ns),
            time(figures.total_ns),
            time_or_dash(figures.idle_ns),
            units::count(figures.calls),
            bytes(figures.bytes_in),
            bytes(figures.bytes_out),
            time_or_dash(figures.p50_ns),
            time_or_dash(figures.p99_ns),
            time_or_dash(figures.max_ns),
        ]);
    }
    length.render(&table, summary.functions.len(), most)
}

/// Without regions, the tree only repeats the table of functions. Sites take its place.
fn has_tree(summary: &Summary) -> bool {
    !summary.regions.is_empty() || summary.sites.is_empty() && summary.hot_spots.is_empty()
}

/// The costliest paths with their ancestors, in the tree's order.
fn costliest(paths: &[PathRow], most: usize) -> Vec<&PathRow> {
    // A worker's region can outweigh its parent, so each path weighs as much as anything in it.
    let mut weights: Vec<u128> = paths.iter().map(|row| row.figures.total_ns).collect();
    let mut ancestors: Vec<usize> = Vec::new();
    for (index, row) in paths.iter().enumerate() {
        ancestors.truncate(row.path.len() - 1);
        ancestors
            .iter()
            .for_each(|&ancestor| weights[ancestor] = weights[ancestor].max(row.figures.total_ns));
        ancestors.push(index);
    }
    let mut chosen: Vec<usize> = (0..paths.len()).collect();
    chosen.sort_by_cached_key(|&index| Reverse(weights[index]));
    let mut is_shown = vec![false; paths.len()];
    chosen.iter().take(most).for_each(|&index| is_shown[index] = true);
    paths.iter().zip(is_shown).filter_map(|(row, is_shown)| is_shown.then_some(row)).collect()
}

fn call_tree(summary: &Summary, length: Length) -> String {
    const DEEPEST_INDENT: usize = 8;
    if !has_tree(summary) {
        return String::new();
    }
    let most = length.rows(20);
    let headings = [
        "Call tree",
        "share",
        "self",
        "calls",
        "min",
        "mean",
        "max",
        "slowest",
        "compute",
        "balance",
    ];
    let mut table = Table::new(1, headings);
    for row in costliest(&summary.paths, most) {
        let (figures, depth) = (&row.figures, row.path.len() - 1);
        let indent = match depth {
            0..=DEEPEST_INDENT => "  ".repeat(depth),
            _ => format!("{depth:>width$} ", width = 2 * DEEPEST_INDENT - 1),
        };
        let marks = [(row.worker_threads_ns, " *"), (row.startup_ns, " ^")]
            .map(|(ns, mark)| if ns > 0 { mark } else { "" });
        let on_main = |text: String| if figures.main_thread_ns > 0 { text } else { "-".into() };
        let of_region = |text: String| {
            if matches!(row.kind, PathKind::Mpi | PathKind::Barrier) {
                String::new()
            } else {
                on_main(text)
            }
        };
        table.row([
            format!("{indent}{}{}", row.display_name, marks.concat()),
            on_main(share(summary, figures.main_thread_ns)),
            on_main(share(summary, row.main_thread_self_ns)),
            units::count(figures.calls),
            time(figures.rank_min_ns),
            time(figures.rank_mean_ns),
            time(figures.rank_max_ns),
            figures.slowest_rank.to_string(),
            of_region(time(row.compute_ns / u128::from(figures.ranks.max(1)))),
            of_region(
                row.efficiency
                    .map_or_else(|| "-".into(), |of| format!("{:.0}%", 100.0 * of.load_balance)),
            ),
        ]);
    }
    for (name, ns) in rows_beside_paths(summary) {
        table.row([name.into(), share(summary, ns), share(summary, ns)]);
    }
    length.render(&table, summary.paths.len(), most)
}

fn io(summary: &Summary, names: &DisplayPaths, length: Length) -> String {
    let most = length.rows(8);
    if summary.io.is_empty() {
        return String::new();
    }
    let mut rows: Vec<_> = summary.io.iter().collect();
    rows.sort_by_cached_key(|row| Reverse(u128::from(row.rank_max_ns)));
    rows.truncate(most);
    let going = |direction| rows.iter().filter(move |row| row.direction == direction);
    let mut table = Table::new(2, ["I/O", "", "bytes", "mean", "max", "bandwidth"]);
    for row in going(Direction::Read).chain(going(Direction::Write)) {
        table.row([
            names.of(&row.path),
            if row.direction == Direction::Read { "read" } else { "write" }.into(),
            units::bytes(row.bytes as f64),
            time(row.rank_mean_ns),
            time(row.rank_max_ns),
            row.bytes_per_s.map_or_else(|| "-".into(), units::rate),
        ]);
    }
    length.render(&table, summary.io.len(), most)
}

/// The paths with idle time. On one screen, only those where it is 1% of the run, or was measured.
fn waiting(summary: &Summary, names: &DisplayPaths, length: Length) -> String {
    let least_ns = if length == Length::Screen { summary.rank_time_ns / 100 } else { 0 };
    let with_idle = summary.paths.iter().filter_map(|row| Some((row, row.figures.idle_ns?)));
    let mut rows: Vec<_> =
        with_idle.filter(|(row, ns)| *ns > least_ns || row.last_to_arrive.is_some()).collect();
    if rows.is_empty() {
        return String::new();
    }
    rows.sort_by_cached_key(|&(_, idle_ns)| Reverse(idle_ns));
    let is_synchronised = summary.idle_method == IdleMethod::Synchronised;
    let headings = ["Waiting in", "idle", "of its time", "most often last", "times"];
    let mut table = Table::new(1, &headings[..if is_synchronised { 5 } else { 3 }]);
    let most = length.rows(3);
    for &(row, idle_ns) in rows.iter().take(most) {
        let of_its_time = units::percent(idle_ns as f64 / row.figures.total_ns.max(1) as f64);
        let last = row.last_to_arrive.filter(|_| is_synchronised).map(|last| {
            [format!("rank {}", last.rank), format!("{} of {}", last.times, last.calls)]
        });
        table.row(
            [names.of(&row.path), time(idle_ns), of_its_time]
                .into_iter()
                .chain(last.into_iter().flatten()),
        );
    }
    length.render(&table, rows.len(), most)
}

fn legend(summary: &Summary) -> String {
    let present = summary.ranks.saturating_sub(summary.missing_ranks.len() as u32);
    let recorded = if summary.measured_ns == summary.wall_ns { "" } else { " that were recorded" };
    let mut text = format!(
        "Shares are of {} x {}{recorded}.",
        plural(present, "rank"),
        time(summary.measured_ns)
    );
    if has_tree(summary) {
        text += " Min, mean and max in the tree are over the ranks' totals; compute is the mean time outside MPI.";
    }
    if !summary.sites.is_empty() {
        text += " Before is the time outside MPI since the thread's previous call.";
    }
    if summary.idle_method == IdleMethod::Synchronised {
        text += " Idle time in blocking collectives is measured by a barrier before each, which perturbs the run; \
                 other idle time is an estimate.";
    } else if summary.functions.iter().any(|row| row.figures.idle_ns.is_some()) {
        text += " Idle time is an estimate.";
    }
    if summary.paths.iter().any(|row| row.worker_threads_ns > 0) {
        text += " * Includes thread time of workers; shares and efficiency cover only each rank's main thread.";
    }
    if summary.paths.iter().any(|row| row.startup_ns > 0) {
        text += " ^ Includes time before MPI_Init, which shares leave out.";
    }
    paragraph("", &text)
}
