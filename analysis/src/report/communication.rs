//! The sections of the text report about communicators, and about the blocks of collectives.

use std::cmp::Reverse;

use super::parts::{Length, WorkerColumn, bytes_or_dash, on_main, share, time, time_or_dash};
use crate::{
    display::{table::Table, units},
    summary::{BlockRow, Summary},
};

/// One screen has them only if there are several.
pub(super) fn communicators(summary: &Summary, length: Length) -> String {
    let (all, most) = (&summary.communicators, length.rows(4));
    if all.len() <= usize::from(length == Length::Screen) {
        return String::new();
    }
    let workers = WorkerColumn::for_times(
        all.iter().take(most).map(|row| row.total_ns.saturating_sub(row.main_thread_ns)),
    );
    let headings = ["Communicator", "size", "share", "time", "idle", "calls", "in", "out"];
    let mut table = Table::new(1, headings.into_iter().chain(workers.heading()));
    for row in all.iter().take(most) {
        let cells = [
            row.name.clone(),
            row.size.map_or_else(|| "-".into(), |size| size.to_string()),
            share(summary, row.main_thread_ns),
            time(row.main_thread_ns),
            time_or_dash(row.idle_ns.map(|ns| on_main(ns, row.main_thread_ns, row.total_ns))),
            units::count(row.calls),
            bytes_or_dash(Some(row.bytes_in)),
            bytes_or_dash(Some(row.bytes_out)),
        ];
        table.row(
            cells.into_iter().chain(workers.cell(row.total_ns.saturating_sub(row.main_thread_ns))),
        );
    }
    length.render(&table, all.len(), most)
}

/// The pairs with the most bytes. One screen has them only from 1 MiB in all.
pub(super) fn blocks(summary: &Summary, length: Length) -> String {
    const LEAST_ON_SCREEN: f64 = (1 << 20) as f64;
    const MOST_IN_FULL: usize = 1024;
    let mut rows: Vec<&BlockRow> = summary.collective_messages.iter().collect();
    let sum = |counts: fn(&BlockRow) -> bool| {
        summary
            .collective_messages
            .iter()
            .filter(|row| counts(row))
            .map(|row| row.bytes as f64)
            .sum::<f64>()
    };
    let (all_bytes, own_bytes) = (sum(|_| true), sum(|row| row.to_self));
    if rows.is_empty() || length == Length::Screen && all_bytes < LEAST_ON_SCREEN {
        return String::new();
    }
    rows.sort_by_cached_key(|row| Reverse(u128::from(row.bytes)));
    let name = |first: u32| match summary.ranks_per_message_bin {
        1 => format!("rank {first}"),
        width => format!("ranks {first}-{}", first.saturating_add(width - 1)),
    };
    let (mut table, most) = (
        Table::new(1, ["Blocks of collectives", "blocks", "bytes", "of all"]),
        length.rows(3).min(MOST_IN_FULL),
    );
    for row in rows.iter().take(most) {
        let to = if row.to_self && summary.ranks_per_message_bin == 1 {
            "itself".into()
        } else {
            name(row.to)
        };
        let bytes = row.bytes as f64;
        table.row([
            format!("{} to {to}", name(row.from)),
            units::count(row.count.into()),
            units::bytes(bytes),
            units::percent(bytes / all_bytes),
        ]);
    }
    if own_bytes > 0.0 {
        let own = if summary.ranks_per_message_bin == 1 {
            "(all ranks to themselves)"
        } else {
            "(all within their bins)"
        };
        table.row([own, "", &units::bytes(own_bytes), &units::percent(own_bytes / all_bytes)]);
    }
    length.render(&table, rows.len(), most)
}
