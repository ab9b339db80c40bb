//! The report for a terminal.

use std::cmp::Reverse;

use mpiscope_core::profile::{IdleMethod, Rank, RankSet};

use super::{
    code, communication, machine,
    next_step::next_steps,
    over_time,
    parts::{
        DisplayPaths, Length, WorkerColumn, bytes_or_dash, on_main, present_ranks, share, time,
        time_or_dash,
    },
    screen::{Screen, Section, SpareTable},
    traced,
    tree::{call_tree, has_tree, is_partial},
};
use crate::{
    display::{
        table::{Table, paragraph, shorten},
        units::{self, plural},
    },
    findings::FindingKind,
    summary::{Direction, Summary},
};

/// It starts with what is wrong, where, and what to do next. On one screen, the tables then give
/// way until it fits, as a terminal would otherwise scroll that start out of sight.
pub fn text(summary: &Summary, length: Length) -> String {
    const TREE_ROWS: usize = 20;
    const FEWEST_TREE_ROWS: usize = 8;
    let names = DisplayPaths::new(summary);
    let mut tree_rows = length.rows(TREE_ROWS);
    let mut screen = sections(summary, &names, length, tree_rows);
    if length == Length::Screen {
        screen.leave_out_spare_tables();
        let excess = screen.excess_lines();
        if excess > 0 && has_tree(summary) {
            tree_rows = tree_rows.min(summary.paths.len());
            tree_rows = tree_rows.saturating_sub(excess + 1).max(FEWEST_TREE_ROWS);
            screen = sections(summary, &names, length, tree_rows);
            screen.leave_out_spare_tables();
        }
    }
    screen.render()
}

fn sections(summary: &Summary, names: &DisplayPaths, length: Length, tree_rows: usize) -> Screen {
    use FindingKind::{CrowdedCores, IdleCores, UnevenMemory};
    let [critical_path, wait_causes, traced_waits] = traced::sections(summary, names, length);
    let is_about_machine = (summary.findings.iter())
        .any(|finding| matches!(finding.kind, IdleCores | CrowdedCores | UnevenMemory));
    let is_synchronised = summary.paths.iter().any(|row| row.last_to_arrive.is_some());
    let next = next_steps(summary, names);
    Screen::new([
        Section::needed(overview(summary, names)),
        Section::needed(summary.warnings.iter().map(|it| paragraph("warning: ", it)).collect()),
        Section::needed(
            findings(summary) + &next.iter().map(|it| paragraph("next: ", it)).collect::<String>(),
        ),
        Section::needed(over_time::series(summary, names, length)),
        Section::needed(critical_path),
        Section::needed(wait_causes),
        Section::needed(code::where_time_goes(summary, length)),
        Section::needed(functions(summary, length)),
        Section::spare(SpareTable::CallSites, code::sites(summary, length))
            .needed_if(!has_tree(summary)),
        Section::needed(call_tree(summary, length, tree_rows)),
        Section::spare(SpareTable::Cores, machine::regions(summary, names, length))
            .needed_if(is_about_machine),
        Section::spare(SpareTable::Threads, machine::threads(summary, length))
            .needed_if(is_about_machine),
        Section::needed(machine::ranks(summary, length)),
        Section::spare(SpareTable::Waiting, waiting(summary, names, length))
            .needed_if(is_synchronised),
        Section::needed(traced_waits),
        Section::spare(SpareTable::Communicators, communication::communicators(summary, length)),
        Section::spare(SpareTable::Blocks, communication::blocks(summary, length)),
        Section::needed(io(summary, names, length)),
        Section::needed(legend(summary)),
    ])
}

fn overview(summary: &Summary, names: &DisplayPaths) -> String {
    let mut text = paragraph(
        "mpiscope: ",
        &format!(
            "{}, {} on {}, wall time {}, MPI {}, profiler about {}",
            shorten(&summary.run.program, 40),
            plural(summary.ranks, "rank"),
            plural(summary.run.hosts.len() as u128, "host"),
            time(summary.wall_ns),
            share(summary, summary.mpi_ns),
            share(summary, summary.overhead_wall_ns),
        ),
    );
    if let Some(efficiency) = summary.efficiency.filter(|_| summary.ranks > 1) {
        let [parallel, balance, communication] =
            [efficiency.parallel, efficiency.load_balance, efficiency.communication]
                .map(units::percent);
        let of_some = if efficiency.ranks < summary.ranks {
            format!(", of only {} of the {} ranks", efficiency.ranks, summary.ranks)
        } else {
            String::new()
        };
        text += &paragraph(
            "Parallel efficiency ",
            &format!(
                "{parallel} = load balance {balance} x communication {communication}{of_some}"
            ),
        );
    }
    text += &traced::factors(summary);
    text += &machine::headlines(summary, names);
    text += &over_time::saved_trace(summary);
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
    match numbered
        .chain(summary.caveats.iter().map(|caveat| paragraph("note: ", caveat)))
        .collect::<String>()
    {
        list if list.is_empty() => {
            "No findings: no cause of lost time is large enough to name.\n".into()
        }
        list => format!("Findings\n{list}"),
    }
}

fn functions(summary: &Summary, length: Length) -> String {
    let most = length.rows(8);
    if summary.functions.is_empty() {
        return String::new();
    }
    let workers = WorkerColumn::for_times(
        summary.functions.iter().take(most).map(|row| row.worker_threads_ns),
    );
    let headings =
        ["MPI function", "share", "time", "idle", "calls", "in", "out", "p50", "p99", "max"];
    let mut table = Table::new(1, headings.into_iter().chain(workers.heading()));
    for row in summary.functions.iter().take(most) {
        let figures = &row.figures;
        let wall_ns = figures.total_ns.saturating_sub(row.worker_threads_ns);
        let cells = [
            format!("{}{}", row.name, if figures.is_estimated { " ~" } else { "" }),
            share(summary, figures.main_thread_ns),
            time(wall_ns),
            time_or_dash(figures.idle_ns.map(|ns| on_main(ns, wall_ns, figures.total_ns))),
            units::count(figures.calls),
            bytes_or_dash(figures.bytes_in),
            bytes_or_dash(figures.bytes_out),
            time_or_dash(figures.p50_ns),
            time_or_dash(figures.p99_ns),
            time_or_dash(figures.max_ns),
        ];
        table.row(cells.into_iter().chain(workers.cell(row.worker_threads_ns)));
    }
    length.render(&table, summary.functions.len(), most)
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
    let workers = WorkerColumn::for_times(rows.iter().map(|row| row.worker_threads_ns));
    let headings = ["I/O", "", "bytes", "mean", "max", "bandwidth"];
    let mut table = Table::new(2, headings.into_iter().chain(workers.heading()));
    for row in going(Direction::Read).chain(going(Direction::Write)) {
        let wall = |text: String| if row.worker_threads_ns == 0 { text } else { "-".into() };
        let cells = [
            names.of(&row.path),
            if row.direction == Direction::Read { "read" } else { "write" }.into(),
            units::bytes(row.bytes as f64),
            wall(time(row.rank_mean_ns)),
            wall(time(row.rank_max_ns)),
            wall(row.bytes_per_s.map_or_else(|| "-".into(), units::rate)),
        ];
        table.row(cells.into_iter().chain(workers.cell(row.worker_threads_ns)));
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
    let is_synchronised = summary.idle_method == IdleMethod::Synchronised
        || rows.iter().any(|(row, _)| row.last_to_arrive.is_some());
    let headings = ["Waiting in", "idle", "of its time", "most often last", "times"];
    let most = length.rows(3);
    let workers =
        WorkerColumn::for_times(rows.iter().take(most).map(|(row, _)| row.worker_threads_ns));
    let headings = &headings[..if is_synchronised { 5 } else { 3 }];
    let mut table = Table::new(1, headings.iter().copied().chain(workers.heading()));
    for &(row, idle_ns) in rows.iter().take(most) {
        let total_ns = row.figures.total_ns;
        let wall_ns = on_main(idle_ns, total_ns.saturating_sub(row.worker_threads_ns), total_ns);
        let mut cells = vec![
            names.of(&row.path),
            time(wall_ns),
            units::percent(idle_ns as f64 / total_ns.max(1) as f64),
        ];
        if let Some(last) = row.last_to_arrive {
            cells.extend([
                format!("rank {}", last.rank),
                format!("{} of {}", last.times, last.calls),
            ]);
        }
        cells.resize(headings.len(), String::new());
        table.row(cells.into_iter().chain(workers.cell(idle_ns.saturating_sub(wall_ns))));
    }
    length.render(&table, rows.len(), most)
}

fn legend(summary: &Summary) -> String {
    let present = present_ranks(summary);
    let recorded = if summary.measured_ns == summary.wall_ns { "" } else { " that were recorded" };
    let mut text = format!(
        "Shares are of {} x {}{recorded}.",
        plural(present, "rank"),
        time(summary.measured_ns)
    );
    if has_tree(summary) {
        text += " Times in the tree are over the ranks' totals; compute is the mean time outside MPI, and a region's \
            slowest rank is the one that computes longest.";
    }
    if summary.idle_method == IdleMethod::Synchronised {
        text += " Idle time in blocking collectives is measured by a barrier before each, which perturbs the run; \
                 other idle time is an estimate.";
    } else if summary.idle_method == IdleMethod::Traced {
        text += " Idle time is measured from the trace.";
    } else if summary.functions.iter().any(|row| row.figures.idle_ns.is_some()) {
        text += " Idle time is an estimate.";
    }
    if summary.paths.iter().any(|row| row.worker_threads_ns > 0) {
        text +=
            " Workers is thread time; all other times are wall time, of each rank's main thread.";
    }
    if has_tree(summary) && summary.paths.iter().any(|row| is_partial(summary, row)) {
        text += " + Only some ranks enter it, and its figures are theirs.";
    }
    if summary.functions.iter().any(|row| row.figures.is_estimated) {
        text += " ~ Its times are estimates, as only some polls of a tight loop are timed; MPISCOPE_POLLS=all times each.";
    }
    if summary.paths.iter().any(|row| row.startup_ns > 0) {
        text += " ^ Includes time before MPI_Init, which shares leave out.";
    }
    paragraph("", &text)
}
