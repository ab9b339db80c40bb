//! Pairs up the runs of the two sides, sees that they are alike, and compares each pair.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_core::profile::{IdleMethod, Profile};

use super::{
    amounts, cause,
    instructions::CountedSides,
    launch::{Launch, Sides},
    machine,
    result::{Comparison, ComparisonReport, Outcome, Verdict},
    times, wording,
};
use crate::{
    budgets::{BudgetError, BudgetRules, Thresholds},
    launches::{BenchmarkRecord, CostKind, Design, Subject, grouped},
};

/// Launches a side, where the user names no number.
pub const DEFAULT_LAUNCHES: u32 = 15;

/// The order of the base, 0, and the new side, 1, in a round of alternated launches. It swaps each
/// round, so that neither steady drift nor going second favours a side.
pub fn turns(round: u32) -> [usize; 2] {
    if round.is_multiple_of(2) { [0, 1] } else { [1, 0] }
}

/// How many launches a side to have when next judging times that are inconclusive after `done`.
/// Every look is one more chance of a false alarm, so they are few. `None` if there are enough.
pub fn next_look(done: usize) -> Option<usize> {
    const MOST_LAUNCHES: usize = 500;
    (done < MOST_LAUNCHES).then(|| (done + done / 3 + 1).next_multiple_of(2).min(MOST_LAUNCHES))
}

/// How to compare.
#[derive(Clone, Copy, Debug)]
pub struct CompareOptions<'a> {
    pub design: Design,
    /// The titles of benchmarks that were not alternated, whatever `design` says, each with the reason.
    pub not_alternated: &'a BTreeMap<String, String>,
    /// Compare unlike runs all the same.
    pub force: bool,
    pub budgets: &'a BudgetRules,
}

impl<'a> CompareOptions<'a> {
    pub fn new(design: Design, budgets: &'a BudgetRules) -> Self {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        Self { design, not_alternated: &NONE, force: false, budgets }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("{subject}: these runs can't be compared: {}. --force compares them anyway", reasons.join("; "))]
    Unlike { subject: String, reasons: Vec<String> },
    #[error("nothing to compare: the base has {base}, but the new side has {new}")]
    NothingInCommon { base: String, new: String },
    #[error("{0}: the saved counts of instructions are damaged")]
    DamagedCounts(String),
    #[error(transparent)]
    Budget(#[from] BudgetError),
}

/// Compares each benchmark that both sides have; runs that are no benchmarks count as one.
/// The budgets are checked on the new side.
pub fn compare(
    base: &[Profile],
    new: &[Profile],
    options: CompareOptions,
) -> Result<ComparisonReport, CompareError> {
    options.budgets.ensure_thresholds_match(base.iter().chain(new))?;
    let mut report = ComparisonReport::of_one_side(new, options.budgets)?;
    let (mut base_groups, new_groups) = (grouped(base), grouped(new));
    let only_subjects = base_groups.len() == 1 && new_groups.len() == 1;
    for (subject, new) in &new_groups {
        // Two lone subjects that differ only in size are a mistake to refuse, not a pair to skip.
        let partner = base_groups.keys().find(|other| {
            (&other.benchmark, other.measure) == (&subject.benchmark, subject.measure)
                && (other.ranks == subject.ranks || only_subjects)
        });
        match partner.cloned().and_then(|partner| base_groups.remove(&partner)) {
            Some(base) => report.comparisons.push(compare_launches(&base, new, options)?),
            None => report.only_in_new.push(subject.title()),
        }
    }
    report.only_in_base = base_groups.keys().map(Subject::title).collect();
    if report.comparisons.is_empty() {
        let list = |titles: &[String]| match titles {
            [] => "no runs".into(),
            _ => titles.join(", "),
        };
        let (base, new) = (list(&report.only_in_base), list(&report.only_in_new));
        return Err(CompareError::NothingInCommon { base, new });
    }
    Ok(report.concluded())
}

/// Compares the launches of one benchmark or program, and checks no budget.
///
/// # Panics
/// If a side has no launch.
pub fn compare_launches(
    base: &[&Profile],
    new: &[&Profile],
    options: CompareOptions,
) -> Result<Comparison, CompareError> {
    let subject = Subject::of(new[0]);
    let program = Some(new[0].run.program.as_str()).filter(|name| !name.is_empty());
    let name = subject.benchmark().or(program).unwrap_or("the run").to_owned();
    let reasons = obstacles(base, new);
    if !reasons.is_empty() && !options.force {
        return Err(CompareError::Unlike { subject: name, reasons });
    }
    let mut differences = remarks(base, new);
    differences.extend(reasons.iter().map(|reason| format!("Compared by force: {reason}.")));

    let launches = |side: &[&Profile]| side.iter().map(|profile| Launch::of(profile)).collect();
    let obstacle = options.not_alternated.get(&subject.title());
    let is_paired =
        base.len() == new.len() && obstacle.is_none() && subject.measure == CostKind::Time;
    let design = if is_paired { options.design } else { Design::Separate };
    let mut sides = Sides { base: launches(base), new: launches(new), design };
    let (added, removed) = sides.added_and_removed();
    let mut comparison = Comparison {
        name,
        ranks: new[0].expected_ranks,
        measure: subject.measure,
        notes: differences.clone(),
        differences,
        per_iteration: subject.benchmark.is_some(),
        base_launches: base.len(),
        new_launches: new.len(),
        alternated: design == Design::Alternated,
        added,
        removed,
        ..Comparison::default()
    };
    comparison.notes.extend(obstacle.map(|why| format!("Compared with saved times: {why}.")));
    let thresholds = options.budgets.thresholds(subject.benchmark());
    match subject.measure {
        CostKind::Time => judge_time(&mut comparison, &sides, thresholds),
        CostKind::Instructions => {
            let counted = CountedSides::of(base, new)
                .ok_or_else(|| CompareError::DamagedCounts(subject.title()))?;
            counted.polling.iter().for_each(|path| sides.mark_as_polling(path));
            counted.judge(&mut comparison, thresholds);
        }
    }
    let mut amounts = amounts::compare_counts(&sides, thresholds, &mut comparison.notes);
    amounts.extend(amounts::compare_memory(&sides, thresholds, &mut comparison.notes));
    comparison.regressions.extend(wording::regressions(&comparison.name, &sides, &amounts));
    comparison.changes.extend(amounts);
    comparison.functions = super::functions::changes([base, new]);
    comparison.notes.extend(super::functions::in_words(&comparison.functions));
    comparison.outcome = comparison.outcome.max(Outcome::of(&comparison.changes));
    Ok(comparison)
}

fn judge_time(comparison: &mut Comparison, sides: &Sides, thresholds: Thresholds) {
    let Comparison { name, notes, .. } = comparison;
    let mut changes = times::compare(sides, thresholds, notes);
    let slower = machine::discount(sides, &mut changes, Verdict::Worse);
    let quicker = machine::discount(sides, &mut changes, Verdict::Better);
    if slower.is_some() {
        comparison.outcome = Outcome::Inconclusive;
    } else if sides.design == Design::Separate && Outcome::of(&changes) == Outcome::Regression {
        notes.push(
            "The sides ran at different times. No change of the machine was seen that explains \
             this, but only alternated launches rule one out."
                .into(),
        );
    }
    comparison.machine_change = slower.or(quicker);
    comparison.summary = wording::summary(name, &changes, comparison.machine_change.as_deref());
    if comparison.outcome.max(Outcome::of(&changes)) == Outcome::Inconclusive {
        comparison.suspect = cause::likeliest(sides).cloned();
    }
    comparison.regressions = wording::regressions(name, sides, &changes);
    comparison.changes = changes;
}

/// A way in which runs can differ that is not the program's doing: its name, and how to read it.
type Property = (&'static str, fn(&Profile) -> String);

/// Differences that make a comparison meaningless.
fn obstacles(base: &[&Profile], new: &[&Profile]) -> Vec<String> {
    let properties: [Property; 4] = [
        ("rank counts", |run| run.expected_ranks.to_string()),
        ("builds", |run| run.run.build.clone().unwrap_or_else(|| "preloaded".into())),
        ("region levels", |run| run.run.level.to_string()),
        ("MPISCOPE_SYNC settings", |run| {
            if run.idle_method == IdleMethod::Synchronised { "on" } else { "off" }.into()
        }),
    ];
    let unfinished = base.iter().chain(new).filter(|run| !run.is_complete());
    let unfinished = unfinished.map(|run| format!("run {} did not end normally", run.run.id));
    differences(&properties, base, new).chain(unfinished).collect()
}

/// Differences that may be the very thing under test.
fn remarks(base: &[&Profile], new: &[&Profile]) -> Vec<String> {
    let properties: [Property; 3] = [
        ("arguments", |run| match BenchmarkRecord::read(run) {
            Some(_) => String::new(),
            None if run.run.arguments.is_empty() => "none".into(),
            None => format!("`{}`", run.run.arguments.join(" ")),
        }),
        ("MPI libraries", |run| {
            let library = run.run.mpi_library.as_deref().unwrap_or("none");
            library.split([',', '\n']).next().unwrap_or_default().into()
        }),
        ("hosts of rank 0", |run| run.bins.first().map(|bin| bin.host.clone()).unwrap_or_default()),
    ];
    differences(&properties, base, new).map(|text| format!("T{}.", &text[1..])).collect()
}

fn differences<'a>(
    properties: &'a [Property],
    base: &'a [&Profile],
    new: &'a [&Profile],
) -> impl Iterator<Item = String> + 'a {
    properties.iter().filter_map(move |(name, of)| {
        let [base, new] =
            [base, new].map(|side| side.iter().map(|run| of(run)).collect::<BTreeSet<_>>());
        (base.union(&new).count() > 1).then(|| {
            let [base, new] = [base, new].map(|values| Vec::from_iter(values).join(" and "));
            format!("the {name} differ ({base} in the base, {new} on the new side)")
        })
    })
}
