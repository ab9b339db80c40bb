//! Puts a prediction into words.

use mpiscope_analysis::{
    display::{
        table::paragraph,
        units::{duration, percent},
    },
    report::{Length, OUTSIDE_REGIONS, traced},
};

use super::{changes::Changes, prediction::Prediction};
use crate::trace::PathTable;

pub fn text(prediction: &Prediction, paths: &PathTable, length: Length) -> String {
    let shown = paths.display_paths();
    let spell = |path: &[String]| match path {
        [] => OUTSIDE_REGIONS.into(),
        _ => shown.get(path).cloned().unwrap_or_else(|| path.join("/")),
    };
    let sections = [
        paragraph("", &headline(prediction)) + &limit(prediction, &spell),
        prediction.warnings.iter().map(|warning| paragraph("warning: ", warning)).collect(),
        traced::critical_path(&prediction.critical_path, &spell, length),
        traced::wait_causes(&prediction.wait_causes, &spell, length),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn headline(prediction: &Prediction) -> String {
    let Changes { scale, balance, ideal_network } = &prediction.changes;
    let scaled = scale.iter().map(|it| format!("{} at {} times its time", it.name, it.factor));
    let balanced = balance.iter().map(|name| format!("{name} balanced"));
    let ideal = ideal_network.then(|| "an ideal network".into());
    let changes: Vec<String> = scaled.chain(balanced).chain(ideal).collect();
    let [now, then] = [prediction.wall_ns, prediction.predicted_wall_ns].map(|ns| ns as f64);
    format!(
        "With {}, the predicted wall time is {}, which is {} {} than the recorded {}.",
        changes.join(" and "),
        duration(then),
        percent((now - then).abs() / now),
        if then > now { "more" } else { "less" },
        duration(now),
    )
}

/// The path that has most of the critical path.
fn limit(prediction: &Prediction, spell: traced::PathSpelling) -> String {
    let mut by_path = rustc_hash::FxHashMap::<&[String], u64>::default();
    for row in &prediction.critical_path {
        *by_path.entry(&row.path).or_default() += row.ns;
    }
    // The first of the equals is the rank with most of that path.
    let most = prediction.critical_path.iter().rev().max_by_key(|row| by_path[&row.path[..]]);
    let Some(row) = most else { return String::new() };
    let (ns, all_ns) = (by_path[&row.path[..]] as f64, by_path.values().sum::<u64>() as f64);
    let path = spell(&row.path);
    let rank = match row.ns as f64 >= 0.8 * ns {
        true => format!("rank {}", row.rank),
        false => "several ranks".into(),
    };
    let share = percent(ns / all_ns);
    paragraph(
        "",
        &format!("The run is then limited by {path} on {rank}, with {share} of the critical path."),
    )
}
