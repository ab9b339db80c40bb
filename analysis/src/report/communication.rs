//! The sections of the text report about communicators, and about the blocks of collectives.

use mpiscope_core::profile::sort_by_cost;

use super::parts::{Length, WORKERS, on_main, share};
use crate::{
    display::table::{Figure, Table},
    summary::{BlockRow, Summary},
};

/// One screen has them only if there are several.
pub(super) fn communicators(summary: &Summary, length: Length) -> String {
    let (all, most) = (&summary.communicators, length.rows(4));
    if all.len() <= usize::from(length == Length::Screen) {
        return String::new();
    }
    let headings = ["Communicator", "size", "share", "time", "idle", "calls", "in", "out", WORKERS];
    let mut table = Table::new(1, &headings);
    for row in all.iter().take(most) {
        let main_ns = row.main_thread_ns;
        table.row(&row.name).count(row.size).percent(share(summary, main_ns)).time(main_ns);
        table.time(row.idle_ns.map(|ns| on_main(ns, main_ns, row.total_ns)));
        table.count(row.calls).bytes(row.bytes_in).bytes(row.bytes_out);
        table.time(Figure::unless_zero(row.total_ns.saturating_sub(main_ns)));
    }
    length.render(table, all.len(), most)
}

/// The pairs with the most bytes. One screen has them only from 1 MiB in all.
pub(super) fn blocks(summary: &Summary, length: Length) -> String {
    const LEAST_ON_SCREEN: u128 = 1 << 20;
    const MOST_IN_FULL: usize = 1024;
    let mut rows: Vec<&BlockRow> = summary.collective_messages.iter().collect();
    let all_bytes: u128 = rows.iter().map(|row| u128::from(row.bytes)).sum();
    let own_bytes: u128 =
        rows.iter().filter(|row| row.to_self).map(|row| u128::from(row.bytes)).sum();
    if length == Length::Screen && all_bytes < LEAST_ON_SCREEN {
        return String::new();
    }
    sort_by_cost(&mut rows, |row| u128::from(row.bytes));
    let name = |first: u32| match summary.ranks_per_message_bin {
        1 => format!("rank {first}"),
        width => format!("ranks {first}-{}", first.saturating_add(width - 1)),
    };
    let (mut table, most) = (
        Table::new(1, &["Blocks of collectives", "blocks", "bytes", "of all"]),
        length.rows(3).min(MOST_IN_FULL),
    );
    for row in rows.iter().take(most) {
        let to = if row.to_self && summary.ranks_per_message_bin == 1 {
            "itself".into()
        } else {
            name(row.to)
        };
        table.row(&format!("{} to {to}", name(row.from))).count(row.count).bytes(row.bytes);
        table.percent(row.bytes as f64 / all_bytes as f64);
    }
    if own_bytes > 0 {
        let own = if summary.ranks_per_message_bin == 1 {
            "(all ranks to themselves)"
        } else {
            "(all within their bins)"
        };
        table.row(own).text("").bytes(own_bytes).percent(own_bytes as f64 / all_bytes as f64);
    }
    length.render(table, rows.len(), most)
}
