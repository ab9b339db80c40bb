//! The sections of the text report that come from a trace.

use mpiscope_core::profile::sort_by_cost;

use super::parts::Length;
use crate::{
    display::{
        table::{Table, paragraph},
        units::percent,
    },
    summary::{CauseRow, CriticalPathRow, Summary, WaitKind},
};

/// Spells a path, the empty one included.
pub type PathSpelling<'a> = &'a dyn Fn(&[String]) -> String;

pub(super) fn factors(summary: &Summary) -> String {
    let known = summary.efficiency.filter(|_| summary.ranks > 1);
    let factors = known.and_then(|it| Some([it.communication, it.serialisation?, it.transfer?]));
    let Some([all, order, transfer]) = factors.map(|all| all.map(percent)) else {
        return String::new();
    };
    paragraph("Communication ", &format!("{all} = serialisation {order} x transfer {transfer}"))
}

pub(super) fn causes_of_run(summary: &Summary, spell: PathSpelling, length: Length) -> String {
    // On one screen, a run that hardly waits needs no causes.
    let waited_ns: u128 = summary.wait_causes.iter().map(|row| u128::from(row.ns)).sum();
    let traced_ns = summary
        .trace
        .map_or(0, |it| u128::from(it.to_ns.saturating_sub(it.from_ns)) * u128::from(it.ranks));
    let has_causes = length == Length::Full || waited_ns > traced_ns / 100;
    if has_causes { wait_causes(&summary.wait_causes, spell, length) } else { String::new() }
}

/// Each place's costliest row and its time on all ranks. Both these and `rows` are costliest first.
pub fn by_place(rows: &[CriticalPathRow]) -> Vec<(&CriticalPathRow, u128)> {
    let mut places = rustc_hash::FxHashMap::default();
    let mut by_place: Vec<(&CriticalPathRow, u128)> = Vec::new();
    for row in rows {
        let place = *places
            .entry((&row.path, row.place.spelt(&[], &|_| String::new())))
            .or_insert(by_place.len());
        by_place.extend((place == by_place.len()).then_some((row, 0)));
        by_place[place].1 += u128::from(row.ns);
    }
    sort_by_cost(&mut by_place, |&(_, ns)| ns);
    by_place
}

/// By place, each with the rank that has most of it. `rows` are costliest first.
pub fn critical_path(rows: &[CriticalPathRow], spell: PathSpelling, length: Length) -> String {
    let by_place = by_place(rows);
    let all_ns = by_place.iter().map(|&(_, ns)| ns as f64).sum::<f64>();
    let mut table = Table::new(1, &["Critical path", "share", "time", "mostly on", "there"]);
    let is_shown = |it: &&(_, u128)| length == Length::Full || it.1 as f64 >= all_ns / 100.0;
    let shown = length.first(3, &by_place).iter().take_while(is_shown).count();
    for &(most, ns) in &by_place[..shown] {
        table.row(&most.place.spelt(&most.path, spell)).percent(ns as f64 / all_ns).time(ns);
        table.text(&format!("rank {}", most.rank)).time(most.ns);
    }
    length.render(table, by_place.len(), shown)
}

/// The costly work that is not on the critical path.
pub(super) fn off_path(summary: &Summary, spell: PathSpelling, length: Length) -> String {
    let rows = &summary.off_critical_path;
    let mut table =
        Table::new(1, &["Off the critical path", "on", "time", "off the path", "slack"]);
    let shown = length.first(2, rows);
    for row in shown {
        table.row(&row.place.spelt(&row.path, spell)).text(&format!("rank {}", row.rank));
        table.time(row.ns).time(row.off_path_ns).time(row.slack_ns);
    }
    length.render(table, rows.len(), shown.len())
}

/// `rows` are costliest first.
pub fn wait_causes(rows: &[CauseRow], spell: PathSpelling, length: Length) -> String {
    let all_ns = rows.iter().map(|row| row.ns as f64).sum::<f64>();
    let mut table = Table::new(1, &["Waiting is caused by", "on", "waiting", "of all"]);
    let is_shown = |row: &&CauseRow| length == Length::Full || row.ns as f64 >= all_ns / 100.0;
    let shown = length.first(3, rows).iter().take_while(is_shown).count().max(1);
    for row in rows.iter().take(shown) {
        table.row(&row.place.spelt(&row.path, spell)).text(&format!("rank {}", row.rank));
        table.time(row.ns).percent(row.ns as f64 / all_ns);
    }
    length.render(table, rows.len(), shown)
}

pub(super) fn waits(summary: &Summary, spell: PathSpelling, length: Length) -> String {
    if length == Length::Screen || summary.waits.is_empty() {
        return String::new();
    }
    let headings = ["Traced waits in", "for", "main cause", "rank", "late rank", "waits", "time"];
    let mut table = Table::new(3, &headings);
    for row in &summary.waits {
        table.row(&spell(&row.path)).text(match row.kind {
            WaitKind::LateSender => "sender",
            WaitKind::LateReceiver => "receiver",
            WaitKind::Collective => "member",
            WaitKind::Lock => "window",
            WaitKind::Finalize => "last rank",
        });
        match row.causes.first() {
            Some(cause) => table.text(&format!(
                "{} on rank {}",
                cause.place.spelt(&cause.path, spell),
                cause.rank
            )),
            None => table.unknown(),
        };
        table.count(row.rank).count(row.late_rank).count(row.count).time(row.ns);
    }
    table.render_whole()
}
