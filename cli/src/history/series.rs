//! Each benchmark's figure in each version. Serialised, this is the JSON form.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::Context;
use mpiscope_compare::{
    budgets::BudgetRules,
    comparison::Level,
    launches::{BenchmarkRecord, Metric, Subject, grouped, statistics::FEWEST_LAUNCHES},
};
use mpiscope_core::profile::Profile;
use serde::Serialize;

use super::steps::{self, Step};

/// The saved runs of one commit.
#[derive(Debug)]
pub struct Version {
    pub name: String,
    pub runs: Vec<Profile>,
}

impl Version {
    pub fn are_benchmarks(runs: &[Profile]) -> bool {
        runs.iter().any(|run| BenchmarkRecord::read(run).is_some())
    }

    pub fn started_unix_ms(&self) -> u64 {
        self.runs.iter().map(|run| run.run.started_unix_ms).min().unwrap_or(0)
    }
}

#[derive(Debug, Serialize)]
pub struct History {
    /// Of this layout. Fields may be added without raising it.
    version: u32,
    pub series: Vec<BenchmarkSeries>,
    pub warnings: Vec<String>,
}

/// One benchmark at one rank count, or one program.
#[derive(Debug, Serialize)]
pub struct BenchmarkSeries {
    pub title: String,
    pub metric: Metric,
    /// One for each version that has it, oldest first.
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub name: String,
    pub started_unix_ms: u64,
    /// In ns or instructions.
    pub value: f64,
    pub least: f64,
    pub most: f64,
    pub launches: usize,
    /// How it differs from the versions before.
    pub steps: Vec<Step>,
}

impl Point {
    /// Such as `2026-03-01`, in UTC.
    pub fn date(&self) -> String {
        // The start of the year 9999: humantime can't write much later ones.
        const LATEST_MS: u64 = 253_370_764_800_000;
        let time = UNIX_EPOCH + Duration::from_millis(self.started_unix_ms.min(LATEST_MS));
        humantime::format_rfc3339_seconds(time).to_string().chars().take(10).collect()
    }
}

impl History {
    pub fn new(versions: &[Version], budgets: &BudgetRules) -> anyhow::Result<Self> {
        budgets.ensure_thresholds_match(versions.iter().flat_map(|version| &version.runs))?;
        let mut warnings = Vec::new();
        let mut subjects: BTreeMap<_, Vec<(&Version, Vec<&Profile>)>> = BTreeMap::new();
        for version in versions {
            for run in grouped(&version.runs).into_values().flatten() {
                if !run.is_complete() {
                    let (name, id) = (&version.name, &run.run.id);
                    warnings.push(format!("{name}: run {id} is incomplete, and left out"));
                    continue;
                }
                let subject = Subject::of(run);
                let program = subject.benchmark.is_none().then_some(&run.run.program);
                let known = subjects.entry((subject, program, run.expected_ranks)).or_default();
                match known.last_mut() {
                    Some((last, runs)) if std::ptr::eq(*last, version) => runs.push(run),
                    _ => known.push((version, vec![run])),
                }
            }
        }
        let series = subjects.into_values().map(|versions| BenchmarkSeries::new(versions, budgets));
        Ok(Self { version: 1, series: series.collect::<Result<_, _>>()?, warnings })
    }
}

impl BenchmarkSeries {
    /// There is at least one version.
    fn new(
        versions: Vec<(&Version, Vec<&Profile>)>,
        budgets: &BudgetRules,
    ) -> anyhow::Result<Self> {
        let (versions, launches): (Vec<_>, Vec<_>) = versions.into_iter().unzip();
        let levels = versions.iter().zip(&launches).map(|(version, runs)| {
            Level::of(runs)
                .with_context(|| format!("{}: the saved counts are damaged", version.name))
        });
        let levels: Vec<Level> = levels.collect::<Result<_, _>>()?;
        let steps = steps::find(&launches, &levels, budgets)?;
        let point = |((version, level), steps): ((&&Version, &Level), Vec<Step>)| Point {
            name: version.name.clone(),
            started_unix_ms: version.started_unix_ms(),
            value: level.typical,
            least: level.least,
            most: level.most,
            launches: level.launches,
            steps,
        };
        let points = versions.iter().zip(&levels).zip(steps).map(point).collect();
        Ok(Self { title: levels[0].title.clone(), metric: levels[0].metric, points })
    }

    /// The least and the greatest value of any point.
    pub fn range(&self) -> [f64; 2] {
        let values = || self.points.iter().map(|point| point.value);
        [values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max)]
    }

    /// What a drawing spans at least, so that noise doesn't look like change.
    pub fn least_span(&self) -> f64 {
        self.range()[1] * if self.metric.is_time() { 0.1 } else { 0.02 }
    }

    /// Each step with its point.
    pub fn steps(&self) -> impl Iterator<Item = (&Point, &Step)> {
        self.points.iter().flat_map(|point| point.steps.iter().map(move |step| (point, step)))
    }

    /// What to say where no step is marked.
    pub fn without_steps(&self) -> &'static str {
        let launches: usize = self.points.iter().map(|point| point.launches).sum();
        match self.points.len() {
            1 => "There is only one version.",
            _ if self.metric.is_time() && launches < 2 * FEWEST_LAUNCHES => {
                "There are too few launches to judge time."
            }
            _ => "No change is certain.",
        }
    }
}
