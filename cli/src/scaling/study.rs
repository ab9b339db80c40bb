//! Works out how the runs, and each of their regions, scale.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::Serialize;

use super::run::Run;

/// A region has stopped scaling once its efficiency stays below this,
const POOR_EFFICIENCY: f64 = 0.7;
/// and it loses at least this share of the run's time.
const NOTABLE_LOSS: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ScalingMode {
    /// One problem on more and more ranks: ideally, time falls in proportion.
    Strong,
    /// A problem of one size for each rank: ideally, time stays.
    Weak,
}

#[derive(Debug, Serialize)]
pub struct Study {
    pub(super) version: u32,
    pub(super) mode: ScalingMode,
    pub(super) program: String,
    pub(super) warnings: Vec<String>,
    /// Ascending by ranks. The first is the base of all ratios.
    pub(super) runs: Vec<ScaledRun>,
    /// By descending loss.
    pub(super) regions: Vec<ScaledRegion>,
}

#[derive(Debug, Serialize)]
pub(super) struct ScaledRun {
    pub(super) ranks: u32,
    pub(super) id: String,
    pub(super) repeats: usize,
    pub(super) time_ns: u64,
    pub(super) speed_up: f64,
    pub(super) efficiency: f64,
    pub(super) load_balance: Option<f64>,
    pub(super) communication: Option<f64>,
    /// The ideal mean compute time over the real one: below 1 when more ranks do more work in all.
    pub(super) computation: Option<f64>,
}

#[derive(Debug, Serialize)]
pub(super) struct ScaledRegion {
    /// Empty for the time outside all regions.
    pub(super) path: Vec<String>,
    /// The slowest rank's self time in each run.
    pub(super) self_ns: Vec<u64>,
    /// In the largest run.
    pub(super) efficiency: Option<f64>,
    /// The largest run's time above the ideal.
    pub(super) lost_ns: u64,
    /// The number of ranks from which on it scales poorly.
    pub(super) stops_at: Option<u32>,
}

impl Study {
    /// `None` unless the runs have at least two different numbers of ranks.
    pub fn new(mode: ScalingMode, runs: Vec<Run>) -> Option<Self> {
        let mut warnings = differences(mode, &runs);
        let mut by_ranks: BTreeMap<u32, Vec<Run>> = BTreeMap::new();
        runs.into_iter().for_each(|run| by_ranks.entry(run.ranks).or_default().push(run));
        let median = |mut repeats: Vec<Run>| {
            repeats.sort_by_key(|run| run.time_ns);
            let count = repeats.len();
            (repeats.swap_remove((count - 1) / 2), count)
        };
        let (runs, repeats): (Vec<Run>, Vec<usize>) = by_ranks.into_values().map(median).unzip();
        let [base, .., largest] = &runs[..] else { return None };
        warnings.extend(warnings_of(&runs));
        let ideal = Ideal { mode, base };

        let paths: BTreeSet<&Vec<String>> =
            runs.iter().flat_map(|run| run.self_ns.keys()).collect();
        let mut regions: Vec<_> =
            paths.into_iter().map(|path| ideal.region_row(path, &runs, largest)).collect();
        regions.sort_by_key(|region| Reverse(region.lost_ns));
        Some(Self {
            version: 1,
            mode,
            program: base.program().into(),
            warnings,
            runs: runs
                .iter()
                .zip(repeats)
                .map(|(run, repeats)| ideal.run_row(run, repeats))
                .collect(),
            regions,
        })
    }
}

/// What perfect scaling would make of the base run.
struct Ideal<'a> {
    mode: ScalingMode,
    base: &'a Run,
}

impl Ideal<'_> {
    fn growth(&self, run: &Run) -> f64 {
        f64::from(run.ranks) / f64::from(self.base.ranks)
    }

    fn time_ns(&self, base_ns: f64, run: &Run) -> f64 {
        match self.mode {
            ScalingMode::Strong => base_ns / self.growth(run),
            ScalingMode::Weak => base_ns,
        }
    }

    fn run_row(&self, run: &Run, repeats: usize) -> ScaledRun {
        let efficiency = self.time_ns(self.base.time_ns as f64, run) / run.time_ns as f64;
        let ideal_compute_ns = self.time_ns(self.base.mean_compute_ns, run);
        ScaledRun {
            ranks: run.ranks,
            id: run.info.id.clone(),
            repeats,
            time_ns: run.time_ns,
            speed_up: efficiency * self.growth(run),
            efficiency,
            load_balance: run.efficiency.map(|of| of.load_balance),
            communication: run.efficiency.map(|of| of.communication),
            computation: (run.mean_compute_ns > 0.0)
                .then(|| ideal_compute_ns / run.mean_compute_ns),
        }
    }

    fn region_row(&self, path: &[String], runs: &[Run], largest: &Run) -> ScaledRegion {
        let real_ns = |run: &Run| run.self_ns.get(path).copied().unwrap_or(0);
        let ideal_ns = |run: &Run| self.time_ns(real_ns(self.base) as f64, run);
        let efficiency =
            |run: &Run| (real_ns(run) > 0).then(|| ideal_ns(run) / real_ns(run) as f64);
        let lost_ns = |run: &Run| real_ns(run).saturating_sub(ideal_ns(run) as u64);
        let scales_poorly = |run: &&Run| {
            efficiency(run).is_some_and(|of| of < POOR_EFFICIENCY)
                && lost_ns(run) as f64 >= NOTABLE_LOSS * run.time_ns as f64
        };
        ScaledRegion {
            path: path.into(),
            self_ns: runs.iter().map(real_ns).collect(),
            efficiency: efficiency(largest),
            lost_ns: lost_ns(largest),
            stops_at: runs.iter().rev().take_while(scales_poorly).last().map(|run| run.ranks),
        }
    }
}

/// Each warning once, with the runs that have it.
fn warnings_of(runs: &[Run]) -> impl Iterator<Item = String> {
    let mut raised: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for run in runs {
        for text in &run.warnings {
            raised.entry(text).or_default().push(run.ranks.to_string());
        }
    }
    raised
        .into_iter()
        .map(|(text, ranks)| format!("{text} (ranks in the run: {})", ranks.join(", ")))
}

/// What besides the number of ranks could explain a change in time.
fn differences(mode: ScalingMode, runs: &[Run]) -> Vec<String> {
    let differ = |what: &str, of: fn(&Run) -> Option<String>| {
        let values: BTreeSet<String> = runs.iter().filter_map(of).collect();
        let some: Vec<String> = values.iter().take(3).map(|value| format!("\"{value}\"")).collect();
        (some.len() > 1)
            .then(|| format!("the runs differ in their {what}, such as {}", some.join(", ")))
    };
    let arguments = differ("arguments", |run| Some(run.info.arguments.join(" ")));
    let found = [
        differ("program", |run| Some(run.program().into())),
        differ("build", |run| run.info.build.clone()),
        differ("MPI library", |run| run.info.mpi_library.clone()),
        differ("region level", |run| Some(run.info.level.to_string())),
        arguments
            .filter(|_| mode == ScalingMode::Strong)
            .map(|text| text + "; if the problem grows, pass --weak"),
    ];
    found.into_iter().flatten().collect()
}
