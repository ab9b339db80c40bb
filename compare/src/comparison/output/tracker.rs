//! The `customSmallerIsBetter` input of github-action-benchmark, which tracks figures over commits.

use std::io::{self, Write};

use mpiscope_core::profile::Profile;
use serde::Serialize;

use crate::{
    comparison::level::Level,
    launches::{CostKind, grouped},
};

#[derive(Serialize)]
struct Entry {
    name: String,
    unit: &'static str,
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<String>,
    extra: String,
}

/// One entry for each benchmark, rank count and measure among the runs.
pub fn write_github_action_benchmark(runs: &[Profile], mut out: impl Write) -> io::Result<()> {
    let entry = |level: Level| Entry {
        name: level.title,
        unit: if level.measure == CostKind::Time { "ns" } else { "instructions" },
        value: level.typical,
        range: (level.launches > 1).then(|| format!("± {:.0}", (level.most - level.least) / 2.0)),
        extra: format!("{}; launches: {}", level.metric.name(), level.launches),
    };
    let levels = grouped(runs).into_values().filter_map(|launches| Level::of(&launches));
    serde_json::to_writer_pretty(&mut out, &Vec::from_iter(levels.map(entry)))?;
    writeln!(out)
}
