//! Comparisons and budgets, on constructed profiles and seeded synthetic noise.

mod budgets;
mod counts;
mod instructions;
mod machine;
mod memory;
mod statistics;
mod times;

use mpiscope_compare::{
    budgets::BudgetRules,
    comparison::{self, CompareError, CompareOptions, ComparisonReport},
    launches::{BenchmarkRecord, Design, IterationPlan},
};
use mpiscope_core::profile::{Profile, Rank, RankBuilder};

/// A run of two ranks, each filled in by `fill`.
fn run(wall_ns: u64, mut fill: impl FnMut(u32, &mut RankBuilder)) -> Profile {
    let [mut first, second] = [0, 1].map(|rank| {
        let mut builder = RankBuilder::new(Rank(rank), 2, wall_ns);
        fill(rank, &mut builder);
        builder.finish()
    });
    first.merge(second).unwrap();
    first
}

/// A run of two ranks that each make these numbers of calls, of 1 µs each.
fn calls(paths: &[(&str, u64)]) -> Profile {
    run(1_000_000, |_, rank| {
        for (path, calls) in paths {
            rank.path(path).add_calls(*calls, 1000);
        }
    })
}

fn as_benchmark(name: &str, iterations: u64, mut profile: Profile) -> Profile {
    let plan = IterationPlan { warm_up: 1, samples: iterations, batch: 1 };
    let ns = profile.wall.max.value as f64 / iterations as f64;
    BenchmarkRecord {
        target: "suite".into(),
        name: name.into(),
        plan,
        median_ns: ns,
        mean_ns: ns,
        min_ns: ns,
    }
    .write(&mut profile);
    profile
}

fn try_diff(
    base: &[Profile],
    new: &[Profile],
    design: Design,
    rules: &str,
) -> Result<ComparisonReport, CompareError> {
    let budgets = &BudgetRules::parse(rules, "rules.toml")?;
    comparison::compare(base, new, CompareOptions::new(design, budgets))
}

fn diff(base: &[Profile], new: &[Profile]) -> ComparisonReport {
    try_diff(base, new, Design::Separate, "").unwrap()
}

fn alarms(report: &ComparisonReport) -> Vec<&str> {
    report
        .comparisons
        .iter()
        .flat_map(|one| &one.regressions)
        .map(|found| found.text.as_str())
        .collect()
}

fn text(report: &ComparisonReport) -> String {
    let mut text = Vec::new();
    comparison::output::write(report, comparison::output::ComparisonFormat::Text, &mut text)
        .unwrap();
    String::from_utf8(text).unwrap()
}

/// A seeded source of timing noise.
struct Noise(u64);

impl Noise {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((self.0 >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// A factor near 1 with this relative deviation. One in twenty is up to twice as large.
    fn factor(&mut self, deviation: f64) -> f64 {
        let disturbance = if self.uniform() < 0.05 { 1.0 + self.uniform() } else { 1.0 };
        (deviation * self.normal()).exp() * disturbance
    }
}
