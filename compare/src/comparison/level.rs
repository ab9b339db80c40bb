//! One figure for the launches of one benchmark or program: what a history follows.

use std::io::{self, Write};

use mpiscope_core::profile::Profile;
use serde::Serialize;

use super::result::InstructionTable;
use crate::launches::{BenchmarkRecord, CostKind, Metric, grouped, statistics::typical};

#[derive(Debug, Serialize)]
pub struct Level {
    #[serde(skip)]
    pub title: String,
    /// A benchmark's median or its busiest rank's instructions, or a run's time.
    #[serde(skip)]
    pub metric: Metric,
    /// In ns or instructions.
    #[serde(rename = "value")]
    pub typical: f64,
    pub least: f64,
    pub most: f64,
    pub launches: usize,
}

impl Level {
    /// `None` without launches, and if their counts are damaged.
    pub fn of(launches: &[&Profile]) -> Option<Self> {
        let first = launches.first()?;
        let (measure, record) = (CostKind::of(first), BenchmarkRecord::read(first));
        let metric = match measure {
            CostKind::Instructions => Metric::Instructions,
            CostKind::Time if record.is_some() => Metric::Median,
            CostKind::Time => Metric::Time,
        };
        let value = |run: &&Profile| match metric {
            Metric::Instructions => Some(InstructionTable::of(run)?.rows.first()?.busiest),
            Metric::Median => Some(BenchmarkRecord::read(run)?.median_ns),
            _ => Some(run.measured.max.value as f64),
        };
        let values: Vec<f64> = launches.iter().map(value).collect::<Option<_>>()?;
        let name = record.map_or_else(|| first.run.program.clone(), |record| record.name);
        Some(Self {
            title: measure.title(&name, first.expected_ranks),
            metric,
            typical: typical(&values),
            least: values.iter().copied().reduce(f64::min)?,
            most: values.iter().copied().reduce(f64::max)?,
            launches: values.len(),
        })
    }
}

#[derive(Serialize)]
struct Entry {
    name: String,
    unit: &'static str,
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<String>,
    extra: String,
}

/// The `customSmallerIsBetter` input of github-action-benchmark, which tracks figures over commits.
/// It has one entry for each benchmark, rank count and measure among the runs.
pub fn write_github_action_benchmark(runs: &[Profile], mut out: impl Write) -> io::Result<()> {
    let entry = |(target, level): (String, Level)| Entry {
        name: format!("{target}{}", level.title),
        unit: if level.metric.is_time() { "ns" } else { "instructions" },
        value: level.typical,
        range: (level.launches > 1).then(|| format!("± {:.0}", (level.most - level.least) / 2.0)),
        extra: format!("{}; launches: {}", level.metric.name(), level.launches),
    };
    let levels = grouped(runs).into_iter().filter_map(|(subject, launches)| {
        let is_partial =
            InstructionTable::of(launches[0]).is_some_and(|it| it.child_process.is_some());
        // Two targets may each have a benchmark of one name.
        let target = subject.benchmark.map(|(target, _)| target + "/").unwrap_or_default();
        Some((target, Level::of(&launches).filter(|_| !is_partial)?))
    });
    serde_json::to_writer_pretty(&mut out, &Vec::from_iter(levels.map(entry)))?;
    writeln!(out)
}
