//! Finds the versions in which a benchmark changed.
//!
//! Time and instructions are held against the versions since the last step, so that small
//! slowdowns add up to one. Counts, bytes and memory are held against the version before.

use std::collections::BTreeSet;

use mpiscope_compare::{
    budgets::BudgetRules,
    comparison::{self, Change, CompareError, CompareOptions, Comparison, Level, Verdict},
    launches::{CostKind, Design, Metric, statistics::median},
};
use mpiscope_core::profile::Profile;
use serde::Serialize;

/// Neighbouring versions are pooled until a side has this many launches.
const ENOUGH_LAUNCHES: usize = 6;

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub kind: StepKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Worse,
    Better,
    /// The machine or the kind of build has changed, so the code may not have.
    Unclear,
}

impl StepKind {
    pub fn sign(self) -> char {
        match self {
            Self::Worse => '▲',
            Self::Better => '▼',
            Self::Unclear => '?',
        }
    }
}

/// The steps of each version, given its launches and their level.
pub fn find(
    launches: &[Vec<&Profile>],
    levels: &[Level],
    budgets: &BudgetRules,
) -> Result<Vec<Vec<Step>>, CompareError> {
    let (mut found, mut last_step) = (vec![Vec::new()], 0);
    for at in 1..launches.len() {
        let compared = |base: &[&Profile], new: &[&Profile]| match comparison::compare_launches(
            base,
            new,
            CompareOptions::new(Design::Separate, budgets),
        ) {
            Err(CompareError::Unlike { reasons, .. }) => Ok(Err(reasons.join("; "))),
            compared => compared.map(Ok),
        };
        let neighbours = match compared(&launches[at - 1], &launches[at])? {
            Ok(comparison) => comparison,
            Err(text) => {
                found.push(vec![Step { kind: StepKind::Unclear, text }]);
                last_step = at;
                continue;
            }
        };
        let enough = if levels[at].measure == CostKind::Time { ENOUGH_LAUNCHES } else { 1 };
        let [base, new] =
            [&launches[last_step..at], &launches[at..]].map(|side| pool(side, enough));
        let in_cost = compared(&base, &new)?.ok().and_then(|comparison| in_cost(&comparison));
        let in_cost = in_cost.filter(|_| starts_here(&base, &levels[at..], new.len()));
        if in_cost.is_some() {
            last_step = at;
        }
        found.push(in_cost.into_iter().chain(in_amounts(&neighbours)).collect());
    }
    Ok(found)
}

fn pool<'a>(versions: &[Vec<&'a Profile>], enough: usize) -> Vec<&'a Profile> {
    let mut pooled = Vec::new();
    for launches in versions {
        if pooled.len() >= enough {
            break;
        }
        pooled.extend(launches);
    }
    pooled
}

/// Whether the first of the pooled versions is already at their level, and not still at the base's.
fn starts_here(base: &[&Profile], following: &[Level], pooled: usize) -> bool {
    let values = following.iter().flat_map(|level| vec![level.typical; level.launches]);
    let after = median(&Vec::from_iter(values.take(pooled)));
    let here = following[0].typical;
    Level::of(base)
        .zip(after)
        .is_some_and(|(before, after)| (here - after).abs() <= (here - before.typical).abs())
}

fn is_cost(metric: Metric) -> bool {
    metric.is_time() || metric.is_instructions()
}

/// A step in time or instructions. A path's time alone makes none, as it scatters between days.
fn in_cost(comparison: &Comparison) -> Option<Step> {
    let verdict = Change::headline(&comparison.changes)?.verdict;
    let regression = comparison.regressions.iter().find(|found| {
        found.metric.is_instructions() || (found.metric.is_time() && found.path.is_empty())
    });
    let mut counts = comparison.changes.iter().filter(|change| change.metric.is_instructions());
    let leaner = counts.rfind(|change| change.verdict == Verdict::Better);
    let (kind, text) = match (regression, verdict) {
        (Some(regression), _) => (StepKind::Worse, regression.text.clone()),
        (None, Verdict::Better) => (StepKind::Better, comparison.summary.clone()),
        (None, Verdict::Inconclusive) if comparison.machine_change.is_some() => {
            (StepKind::Unclear, comparison.summary.clone())
        }
        _ => (StepKind::Better, fall(comparison, leaner?)),
    };
    let differences =
        comparison.differences.iter().map(|text| format!(". {}", text.trim_end_matches('.')));
    Some(Step { kind, text: differences.fold(text, |text, more| text + &more) })
}

fn in_amounts(comparison: &Comparison) -> impl Iterator<Item = Step> {
    let grown = comparison.regressions.iter().filter(|found| !is_cost(found.metric));
    // Bytes that fell with the calls are the same news.
    let mut told = BTreeSet::new();
    let shrunk = comparison.changes.iter().filter(move |change| {
        change.verdict == Verdict::Better && !is_cost(change.metric) && told.insert(&change.path)
    });
    grown
        .map(|found| Step { kind: StepKind::Worse, text: found.text.clone() })
        .chain(shrunk.map(|change| Step { kind: StepKind::Better, text: fall(comparison, change) }))
}

fn fall(comparison: &Comparison, change: &Change) -> String {
    let [base, new] = [change.base, change.new].map(|value| change.metric.show(value));
    let place =
        if change.path.is_empty() { comparison.name.clone() } else { change.path.join("/") };
    format!("{place}: {} went from {base} to {new}", change.figure())
}
