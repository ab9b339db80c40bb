//! The sections of the text report that come from a trace.

use std::cmp::Reverse;

use super::parts::{DisplayPaths, Length, time};
use crate::{
    display::{
        table::{Table, paragraph},
        units::{self, percent},
    },
    summary::{CauseRow, CriticalPathRow, Summary, WaitKind},
};

/// Spells a path.
pub type PathSpelling<'a> = &'a dyn Fn(&[String]) -> String;

fn name(spell: PathSpelling, path: &[String]) -> String {
    if path.is_empty() { "(outside regions)".into() } else { spell(path) }
}

pub(super) fn factors(summary: &Summary) -> String {
    let known = summary.efficiency.filter(|_| summary.ranks > 1);
    let factors = known.and_then(|it| Some([it.communication, it.serialisation?, it.transfer?]));
    factors.map(|factors| factors.map(percent)).map_or_else(
        String::new,
        |[all, order, transfer]| {
            paragraph(
                "Communication ",
                &format!("{all} = serialisation {order} x transfer {transfer}"),
            )
        },
    )
}

pub(super) fn sections(summary: &Summary, names: &DisplayPaths, length: Length) -> [String; 3] {
    let spell = |path: &[String]| names.of(path);
    // On one screen, a run that hardly waits needs no causes.
    let waited_ns: u128 = summary.wait_causes.iter().map(|row| u128::from(row.ns)).sum();
    let traced_ns = summary
        .trace
        .map_or(0, |it| u128::from(it.to_ns.saturating_sub(it.from_ns)) * u128::from(it.ranks));
    let has_causes = length == Length::Full || waited_ns > traced_ns / 100;
    [
        critical_path(&summary.critical_path, &spell, length),
        if has_causes { wait_causes(&summary.wait_causes, &spell, length) } else { String::new() },
        if length == Length::Full { waits(summary, &spell) } else { String::new() },
    ]
}

/// By path, each with the rank that has most of it. `rows` are costliest first.
pub fn critical_path(rows: &[CriticalPathRow], spell: PathSpelling, length: Length) -> String {
    let mut places = rustc_hash::FxHashMap::<&[String], usize>::default();
    let mut by_path: Vec<(&CriticalPathRow, u128)> = Vec::new();
    for row in rows {
        let place = *places.entry(&row.path).or_insert(by_path.len());
        by_path.extend((place == by_path.len()).then_some((row, 0)));
        by_path[place].1 += u128::from(row.ns);
    }
    by_path.sort_by_cached_key(|&(_, ns)| Reverse(ns));
    let all_ns = by_path.iter().map(|&(_, ns)| ns as f64).sum::<f64>();
    let mut table = Table::new(1, ["Critical path", "share", "time", "mostly on", "there"]);
    let is_shown = |it: &&(_, u128)| length == Length::Full || it.1 as f64 >= all_ns / 100.0;
    let shown = by_path.iter().take(length.rows(3)).filter(is_shown);
    for &(most, ns) in shown.clone() {
        table.row([
            name(spell, &most.path),
            percent(ns as f64 / all_ns),
            time(ns),
            format!("rank {}", most.rank),
            time(most.ns),
        ]);
    }
    if rows.is_empty() {
        String::new()
    } else {
        length.render(&table, by_path.len(), shown.count())
    }
}

/// `rows` are costliest first.
pub fn wait_causes(rows: &[CauseRow], spell: PathSpelling, length: Length) -> String {
    let all_ns = rows.iter().map(|row| row.ns as f64).sum::<f64>();
    let mut table = Table::new(1, ["Waiting is caused by", "on", "waiting", "of all"]);
    let is_shown = |row: &&CauseRow| length == Length::Full || row.ns as f64 >= all_ns / 100.0;
    let shown =
        rows.iter().take(1).chain(rows.iter().take(length.rows(3)).skip(1).filter(is_shown));
    for row in shown.clone() {
        let share = percent(row.ns as f64 / all_ns);
        table.row([name(spell, &row.path), format!("rank {}", row.rank), time(row.ns), share]);
    }
    if rows.is_empty() { String::new() } else { length.render(&table, rows.len(), shown.count()) }
}

fn waits(summary: &Summary, spell: PathSpelling) -> String {
    let headings = ["Traced waits in", "for", "main cause", "rank", "late rank", "waits", "time"];
    let mut table = Table::new(3, headings);
    for row in &summary.waits {
        let kind = match row.kind {
            WaitKind::LateSender => "sender",
            WaitKind::LateReceiver => "receiver",
            WaitKind::Collective => "member",
            WaitKind::Finalize => "last rank",
        };
        let cause = |it: &CauseRow| format!("{} on rank {}", name(spell, &it.path), it.rank);
        table.row([
            name(spell, &row.path),
            kind.into(),
            row.causes.first().map_or_else(|| "-".into(), cause),
            row.rank.to_string(),
            row.late_rank.to_string(),
            units::count(row.count.into()),
            time(row.ns),
        ]);
    }
    if summary.waits.is_empty() { String::new() } else { table.render_whole() }
}
