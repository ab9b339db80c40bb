//! Holds runs against absolute budgets.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use mpiscope_core::{
    histogram::{Histogram, QuantileScratch},
    profile::{Profile, Rank, Sums, Tree},
};
use serde::Serialize;

use super::{
    file::{BudgetError, BudgetRules, applies, unmatched},
    pattern::{PathPattern, joined_paths},
    rules::{BudgetKey, BudgetRule},
};
use crate::launches::{
    self, BenchmarkRecord, CostKind, InstructionCounts, PathInstructions, peak_memory_bytes,
    statistics::median,
};

/// One limit, held against the launches of one benchmark or program.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Checked {
    pub benchmark: Option<String>,
    pub ranks: u32,
    /// As the file has it. `None` for the whole.
    pub path: Option<String>,
    pub per: Option<String>,
    pub key: BudgetKey,
    /// In calls, bytes, ns or instructions.
    pub limit: f64,
    /// A count is that of the worst launch, and a time that of the median one.
    pub found: f64,
    pub exceeded: bool,
}

impl Checked {
    /// `step (2 ranks): **/MPI_Allreduce`.
    pub fn place(&self) -> String {
        let path = self.path.as_deref().unwrap_or("(whole)");
        match &self.benchmark {
            Some(name) => format!("{}: {path}", CostKind::Time.title(name, self.ranks)),
            None => path.into(),
        }
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_sum =
            !matches!(self.key, BudgetKey::MaxMedian | BudgetKey::MaxP99 | BudgetKey::MaxMemory);
        let per = match (&self.per, &self.benchmark) {
            _ if !is_sum => String::new(),
            (Some(per), _) => format!(" per {per}"),
            (None, Some(_)) => " an iteration".into(),
            (None, None) => String::new(),
        };
        let [found, limit] = [self.found, self.limit].map(|value| self.key.show(value));
        write!(f, "{} has {found}{per}, and {} is {limit}", self.place(), self.key.name())
    }
}

impl BudgetRules {
    /// Every limit, for each benchmark or program among the runs that has its path.
    pub fn check(&self, runs: &[Profile]) -> Result<Vec<Checked>, BudgetError> {
        let groups = launches::grouped(runs);
        let mut checked = Vec::new();
        for (line, rule) in &self.budgets {
            let fail = |problem: Option<String>| {
                problem.map_or(Ok(()), |problem| Err(self.error(*line, problem)))
            };
            let required = rule.required_path();
            fail(unmatched(&rule.benchmark, &required, runs.iter()))?;
            for (subject, launches) in &groups {
                let lacks = |path| unmatched(&None, path, launches.iter().copied());
                if applies(&rule.benchmark, subject.benchmark()) && lacks(&required).is_none() {
                    fail(lacks(&rule.per))?;
                    let limits = check_rule(rule, subject.benchmark(), launches);
                    checked.extend(limits.map_err(|problem| self.error(*line, problem))?);
                }
            }
        }
        Ok(checked)
    }

    /// The limits that apply to some of these runs, but whose figure none of them has.
    pub fn unmeasured(&self, runs: &[Profile]) -> BTreeSet<BudgetKey> {
        let of_rule = |rule: &BudgetRule| -> Vec<BudgetKey> {
            let is_meant =
                |run: &&Profile| applies(&rule.benchmark, launches::Subject::of(run).benchmark());
            let meant: Vec<&Profile> = runs.iter().filter(is_meant).collect();
            let is_unmeasured = |key: &BudgetKey| {
                !meant.is_empty() && !meant.iter().any(|run| key.is_measured_in(run))
            };
            rule.limits().map(|(key, _)| key).filter(is_unmeasured).collect()
        };
        self.budgets.iter().flat_map(|(_, rule)| of_rule(rule)).collect()
    }
}

fn check_rule(
    rule: &BudgetRule,
    benchmark: Option<&str>,
    launches: &[&Profile],
) -> Result<Vec<Checked>, String> {
    let check = |(key, limit): (BudgetKey, f64)| {
        let values: Vec<f64> = launches.iter().filter_map(|run| measure(rule, key, run)).collect();
        let found = match key.metric().is_time() {
            true => median(&values),
            false => values.into_iter().reduce(f64::max),
        };
        let found =
            found.ok_or_else(|| format!("{} limits what this path doesn't measure", key.name()))?;
        Ok(Checked {
            benchmark: benchmark.map(String::from),
            ranks: launches[0].expected_ranks,
            path: rule.path.as_ref().map(PathPattern::to_string),
            per: rule.per.as_ref().map(PathPattern::to_string),
            key,
            limit,
            found,
            exceeded: found > limit,
        })
    };
    let is_measured =
        |(key, _): &(BudgetKey, f64)| launches.iter().any(|run| key.is_measured_in(run));
    rule.limits().filter(is_measured).map(check).collect()
}

/// The busiest rank's sum over the matching paths, or a quantile of all their calls.
fn measure(rule: &BudgetRule, key: BudgetKey, run: &Profile) -> Option<f64> {
    let tree = run.tree();
    let record = BenchmarkRecord::read(run);
    let iterations = BenchmarkRecord::iterations_of(run) as f64;
    let units =
        rule.per.as_ref().map(|per| per_rank(run, &matching(&tree, per), |sums| sums.calls));
    let most_units = units.as_ref().map(|units| units.values().copied().fold(1.0, f64::max));
    let per_unit = |(bin, sum): (u16, f64)| {
        let own_units =
            units.as_ref().and_then(|units| units.get(&bin).copied()).filter(|&calls| calls > 0.0);
        sum / own_units.or(most_units).unwrap_or(iterations)
    };
    match key {
        BudgetKey::MaxMemory => return peak_memory_bytes(run),
        BudgetKey::MaxInstructions => {
            return instructions(rule, run)?.into_iter().map(per_unit).reduce(f64::max);
        }
        _ => {}
    }
    let Some(pattern) = &rule.path else {
        let whole_ns = record.map_or(run.measured.max.value as f64, |record| record.median_ns);
        return Some(whole_ns * iterations / most_units.unwrap_or(iterations));
    };
    let mut matched = matching(&tree, pattern);
    let nodes = || matched.iter().map(|&index| &run.nodes[index]);
    let figure: fn(&Sums<u64>) -> u64 = match key {
        BudgetKey::MaxMedian | BudgetKey::MaxP99 => {
            let durations = Histogram::sum(&Vec::from_iter(nodes().map(|node| &node.durations)));
            let quantile = if key == BudgetKey::MaxMedian { 0.5 } else { 0.99 };
            let found = QuantileScratch::default().quantiles(&durations, [quantile]);
            return Some(found.map_or(0.0, |[ns]| ns as f64));
        }
        BudgetKey::MaxBytesIn | BudgetKey::MaxBytesOut
            if !matched.is_empty()
                && !nodes().any(|node| node.known.bytes_in || node.known.bytes_out) =>
        {
            return None;
        }
        BudgetKey::MaxCalls => |sums| sums.calls,
        BudgetKey::MaxBytesIn => |sums| sums.bytes_in,
        BudgetKey::MaxBytesOut => |sums| sums.bytes_out,
        _ => {
            // A path's time holds that of its children.
            let all = matched.clone();
            matched.retain(|&index| {
                !tree.ancestors(index).any(|above| all.binary_search(&above).is_ok())
            });
            |sums| sums.total_ns.saturating_sub(sums.startup_ns)
        }
    };
    Some(per_rank(run, &matched, figure).into_iter().map(per_unit).fold(0.0, f64::max))
}

/// Each rank's bin, and its count in the matching regions and below. `None` if all of those poll.
fn instructions(rule: &BudgetRule, run: &Profile) -> Option<Vec<(u16, f64)>> {
    let counts = InstructionCounts::read(run)?;
    let is_limited = |own: &PathInstructions| {
        let mut outer = (1..=own.path.len()).map(|steps| own.path[..steps].join("/"));
        !own.polls && rule.path.as_ref().is_none_or(|rule| outer.any(|path| rule.matches(&path)))
    };
    counts.paths.iter().find(|own| is_limited(own))?;
    let ranks = (0..).map(Rank).zip(counts.by_rank(is_limited));
    Some(ranks.map(|(rank, tally)| (run.bin_width().bin_of(rank), tally.all as f64)).collect())
}

/// For each bin of ranks, its mean rank's sum over the nodes.
fn per_rank(run: &Profile, nodes: &[usize], figure: fn(&Sums<u64>) -> u64) -> BTreeMap<u16, f64> {
    let mut sums = BTreeMap::new();
    for (bin, found) in nodes.iter().flat_map(|&index| &run.nodes[index].bins) {
        let ranks = run.bin_of(run.bin_width().first_rank(*bin)).map_or(1, |bin| bin.ranks.max(1));
        *sums.entry(*bin).or_default() += figure(found) as f64 / f64::from(ranks);
    }
    sums
}

fn matching(tree: &Tree, pattern: &PathPattern) -> Vec<usize> {
    let paths = joined_paths(tree).into_iter().enumerate();
    paths.filter(|(_, path)| pattern.matches(path)).map(|(index, _)| index).collect()
}
