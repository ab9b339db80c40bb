//! A comparison as a list of blocks, which the formats render.

use crate::{
    budgets::Checked,
    compare::{
        result::{Change, Comparison, Outcome, Report, Verdict},
        wording::percentage,
    },
    display::units::plural,
    launches::title,
};

/// Plain text, which each format escapes in its own way.
pub(super) enum Block {
    Heading(String),
    Paragraph(String),
    /// What fails the gate.
    Alarms(Vec<String>),
    /// The first `TEXT_COLUMNS` are words, and the last is a verdict.
    Table {
        headings: &'static [&'static str],
        rows: Vec<Vec<String>>,
    },
    Conclusion(Outcome, String),
}

pub(super) const TEXT_COLUMNS: usize = 2;

pub(super) fn blocks(report: &Report, most_rows: usize) -> Vec<Block> {
    let mut blocks: Vec<Block> =
        report.comparisons.iter().flat_map(|one| comparison(one, most_rows)).collect();
    if !report.budgets.is_empty() {
        blocks.extend(budgets(&report.budgets));
    }
    blocks.extend(list("Only in the base", report.only_in_base.clone(), most_rows));
    blocks.extend(list("Only on the new side", report.only_in_new.clone(), most_rows));
    blocks.push(Block::Conclusion(report.outcome, conclusion(report)));
    blocks.retain(|block| match block {
        Block::Alarms(alarms) => !alarms.is_empty(),
        Block::Table { rows, .. } => !rows.is_empty(),
        _ => true,
    });
    blocks
}

fn comparison(comparison: &Comparison, most_rows: usize) -> Vec<Block> {
    let Comparison { name, base_launches, new_launches, regressions, .. } = comparison;
    let mut blocks = vec![Block::Heading(format!(
        "{}: {base_launches} against {new_launches} {}{}",
        title(name, comparison.ranks),
        if *new_launches == 1 { "launch" } else { "launches" },
        if comparison.alternated { ", alternated" } else { "" },
    ))];
    let alarms = regressions.iter().take(most_rows).map(|regression| regression.text.clone());
    blocks.push(Block::Alarms(alarms.collect()));
    if !regressions.iter().any(|regression| regression.path.is_empty()) {
        blocks.push(Block::Paragraph(comparison.summary.clone()));
    }

    // The whole and what changed are always shown. A page has room for the rest too.
    let is_news = |change: &&Change| {
        let is_undecided_time = change.verdict == Verdict::Inconclusive && change.metric.is_time();
        let is_striking = change.change.is_none_or(|change| change.abs() >= 0.25);
        change.path.is_empty()
            || most_rows == usize::MAX
            || (change.verdict != Verdict::Within && (!is_undecided_time || is_striking))
    };
    let mut shown: Vec<&Change> = comparison.changes.iter().filter(is_news).collect();
    shown.sort_by_key(|change| (!change.path.is_empty(), change.verdict));
    blocks.push(Block::Table {
        headings: &["path", "figure", "base", "new", "change", "interval", "verdict"],
        rows: shown.iter().take(most_rows).map(|change| row(comparison, change)).collect(),
    });
    if shown.len() > most_rows {
        let more = plural((shown.len() - most_rows) as u64, "more row");
        blocks.push(Block::Paragraph(format!("{more} in the JSON and HTML forms.")));
    }
    for (lead, paths) in [("Added", &comparison.added), ("Removed", &comparison.removed)] {
        blocks.extend(list(lead, paths.iter().map(|path| path.join("/")).collect(), most_rows));
    }
    blocks.extend(comparison.notes.iter().cloned().map(Block::Paragraph));
    blocks
}

fn row(comparison: &Comparison, change: &Change) -> Vec<String> {
    let whole = if comparison.per_iteration { "(iteration)" } else { "(run)" };
    let interval = change.interval.map(|ends| ends.map(|end| percentage(end, true)).join(" to "));
    let verdict = match change.verdict {
        Verdict::Worse => "worse",
        Verdict::Better => "better",
        Verdict::Inconclusive => "inconclusive",
        Verdict::Within => "within",
        Verdict::Moved => "moved",
    };
    vec![
        if change.path.is_empty() { whole.into() } else { change.path.join("/") },
        change.metric.name().into(),
        change.metric.show(change.base),
        change.metric.show(change.new),
        change.change.map_or("new".into(), |change| percentage(change, true) + "%"),
        interval.map_or("-".into(), |interval| interval + "%"),
        verdict.into(),
    ]
}

fn budgets(budgets: &[Checked]) -> [Block; 3] {
    let row = |budget: &Checked| {
        let [found, limit] = [budget.found, budget.limit].map(|figure| budget.key.show(figure));
        let verdict = if budget.exceeded { "exceeded" } else { "kept" };
        vec![budget.place(), budget.key.name().into(), limit, found, verdict.into()]
    };
    let exceeded = budgets.iter().filter(|budget| budget.exceeded);
    [
        Block::Heading("Budgets".into()),
        Block::Alarms(exceeded.map(Checked::to_string).collect()),
        Block::Table {
            headings: &["path", "budget", "limit", "found", "verdict"],
            rows: budgets.iter().map(row).collect(),
        },
    ]
}

fn list(lead: &str, mut items: Vec<String>, most: usize) -> Option<Block> {
    if items.len() > most {
        items[most] = format!("and {} more", items.len() - most);
        items.truncate(most + 1);
    }
    (!items.is_empty()).then(|| Block::Paragraph(format!("{lead}: {}", items.join(", "))))
}

fn conclusion(report: &Report) -> String {
    let regressions: usize = report.comparisons.iter().map(|one| one.regressions.len()).sum();
    let exceeded = report.budgets.iter().filter(|budget| budget.exceeded).count();
    let counted = [(regressions, "regression"), (exceeded, "exceeded budget")];
    let failures = counted.iter().filter(|(count, _)| *count > 0);
    let failures: Vec<String> = failures.map(|&(count, noun)| plural(count as u64, noun)).collect();
    match report.outcome {
        Outcome::Regression => format!("Failed: {}.", failures.join(" and ")),
        Outcome::Inconclusive => {
            "Inconclusive: no regression is certain, nor is one ruled out.".into()
        }
        Outcome::Fine if report.comparisons.is_empty() => "All budgets are kept.".into(),
        Outcome::Fine => "No regression.".into(),
    }
}
