//! The call tree of the text report.

use std::cmp::Reverse;

use super::parts::{Length, WorkerColumn, present_ranks, rows_beside_paths, share, time};
use crate::{
    display::{table::Table, units},
    summary::{PathKind, PathRow, Summary},
};

/// Without regions, the tree only repeats the table of functions. Sites take its place.
pub(super) fn has_tree(summary: &Summary) -> bool {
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

/// Whether it is a region that only some of the ranks entered.
pub(super) fn is_partial(summary: &Summary, row: &PathRow) -> bool {
    row.kind == PathKind::Region && row.figures.ranks < present_ranks(summary)
}

/// The least, mean and greatest wall time of a rank, and the rank that is to blame for the greatest.
fn wall_times(row: &PathRow) -> Option<([u64; 3], u32)> {
    let figures = &row.figures;
    let busiest = row.main_thread.and_then(|main| main.busiest_rank);
    match row.main_thread {
        // These have the time before `MPI_Init` too.
        _ if row.worker_threads_ns == 0 => Some((
            [figures.rank_min_ns, figures.rank_mean_ns, figures.rank_max_ns],
            busiest.unwrap_or(figures.slowest_rank),
        )),
        main => main.map(|main| {
            ([main.min_ns, main.mean_ns, main.max_ns], busiest.unwrap_or(main.longest_rank))
        }),
    }
}

/// With at most `most` paths.
pub(super) fn call_tree(summary: &Summary, length: Length, most: usize) -> String {
    const DEEPEST_INDENT: usize = 8;
    if !has_tree(summary) {
        return String::new();
    }
    let rows = costliest(&summary.paths, most);
    let workers = WorkerColumn::for_times(rows.iter().map(|row| row.worker_threads_ns));
    // One screen has no room for both.
    let first_time = usize::from(workers.is_shown() && length == Length::Screen);
    let headings = [
        &["Call tree", "share", "self", "calls"][..],
        &["min", "mean", "max"][first_time..],
        &["slowest", "compute", "balance"],
    ];
    let mut table = Table::new(1, headings.concat().into_iter().chain(workers.heading()));
    for row in rows {
        let (figures, depth) = (&row.figures, row.path.len() - 1);
        let indent = match depth {
            0..=DEEPEST_INDENT => "  ".repeat(depth),
            _ => format!("{depth:>width$} ", width = 2 * DEEPEST_INDENT - 1),
        };
        let marks = [
            (is_partial(summary, row), " +"),
            (row.startup_ns > 0, " ^"),
            (figures.is_estimated, " ~"),
        ]
        .map(|(has, mark)| if has { mark } else { "" });
        let on_main = |text: String| if figures.main_thread_ns > 0 { text } else { "-".into() };
        let of_region = |text: String| {
            if matches!(row.kind, PathKind::Mpi | PathKind::Barrier) {
                String::new()
            } else {
                on_main(text)
            }
        };
        let mut cells = vec![
            format!("{indent}{}{}", row.display_name, marks.concat()),
            on_main(share(summary, figures.main_thread_ns)),
            on_main(share(summary, row.main_thread_self_ns)),
            units::count(figures.calls),
        ];
        match wall_times(row) {
            Some((times, slowest)) => cells
                .extend(times[first_time..].iter().copied().map(time).chain([slowest.to_string()])),
            None => cells.resize(cells.len() + 4 - first_time, "-".into()),
        }
        let ranks = u128::from(figures.ranks.max(1));
        cells.push(of_region(time(row.compute_ns / ranks)));
        cells.push(of_region(
            row.efficiency
                .map_or_else(|| "-".into(), |of| format!("{:.0}%", 100.0 * of.load_balance)),
        ));
        cells.extend(workers.cell(row.worker_threads_ns / ranks));
        table.row(cells);
    }
    for (name, ns) in rows_beside_paths(summary) {
        table.row([name.into(), share(summary, ns), share(summary, ns)]);
    }
    length.render(&table, summary.paths.len(), most)
}
