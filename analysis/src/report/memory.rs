//! The sections of the text report about memory over time.

use mpiscope_core::profile::sort_by_cost;

use super::parts::Length;
use crate::{
    display::{bars::bar, table::Table},
    findings::FindingKind,
    summary::Summary,
};

/// One screen has it only beside a finding.
pub(super) fn over_time(summary: &Summary, length: Length) -> String {
    const COLUMNS: usize = 32;
    let grows = summary.findings.iter().any(|it| it.kind == FindingKind::GrowingMemory);
    let ranks = summary.series.iter().flat_map(|series| &series.ranks);
    let mut rows =
        Vec::from_iter(ranks.filter_map(|it| Some((it.rank, it.memory_bytes.as_ref()?))));
    if length == Length::Screen && !grows || rows.is_empty() {
        return String::new();
    }
    let highest = |slots: &[u64]| slots.iter().copied().max().unwrap_or(0);
    let of_all = rows.iter().map(|(_, slots)| highest(slots)).max().unwrap_or(0).max(1);
    if length == Length::Screen {
        sort_by_cost(&mut rows, |(_, slots)| slots.last().map_or(0, |&bytes| bytes.into()));
    }
    let (mut table, most) =
        (Table::new(2, &["Memory of rank", "", "first", "last"]), length.rows(3));
    for (rank, slots) in rows.iter().take(most) {
        let columns = slots.chunks(slots.len().div_ceil(COLUMNS).max(1));
        let bars: String =
            columns.map(|slots| bar(highest(slots) as f64 / of_all as f64)).collect();
        table.row(&rank.to_string()).text(&bars);
        table.bytes(slots.first().copied()).bytes(slots.last().copied());
    }
    length.render(table, rows.len(), most)
}

pub(super) fn hosts(summary: &Summary, length: Length) -> String {
    let hosts = summary.memory.as_ref().map_or(&[][..], |memory| &memory.hosts);
    if length == Length::Screen || hosts.is_empty() {
        return String::new();
    }
    let mut table = Table::new(1, &["Memory of host", "its ranks, shared pages once", "left"]);
    for row in hosts {
        table.row(&row.host).bytes(row.resident_bytes).bytes(row.available_bytes);
    }
    table.render_whole()
}
