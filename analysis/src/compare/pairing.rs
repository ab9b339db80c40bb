//! Pairs up the runs of the two sides, and compares each pair.

use mpiscope_core::profile::Profile;

use super::{
    alike, counts,
    launch::{Launch, Sides},
    result::{Comparison, Outcome, Report},
    times, wording,
};
use crate::{
    budgets::{BudgetError, Budgets},
    launches::{Design, Subject, grouped},
};

/// Launches a side, where the user names no number.
pub const DEFAULT_LAUNCHES: u32 = 15;

/// The order of the base, 0, and the new side, 1, in a round of alternated launches. It swaps each
/// round, so that neither steady drift nor going second favours a side.
pub fn turns(round: u32) -> [usize; 2] {
    if round.is_multiple_of(2) { [0, 1] } else { [1, 0] }
}

/// How to compare.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub design: Design,
    /// Compare unlike runs all the same.
    pub force: bool,
    pub budgets: &'a Budgets,
}

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("{subject}: these runs can't be compared: {}. --force compares them anyway", reasons.join("; "))]
    Unlike { subject: String, reasons: Vec<String> },
    #[error("nothing to compare: the base has {base}, but the new side has {new}")]
    NothingInCommon { base: String, new: String },
    #[error(transparent)]
    Budget(#[from] BudgetError),
}

/// Compares each benchmark that both sides have; runs that are no benchmarks count as one.
/// The budgets are checked on the new side.
pub fn compare(
    base: &[Profile],
    new: &[Profile],
    options: Options,
) -> Result<Report, CompareError> {
    options.budgets.ensure_thresholds_match(base.iter().chain(new))?;
    let mut report = Report::new(options.budgets.check(new)?);
    let (mut base_groups, new_groups) = (grouped(base), grouped(new));
    let only_subjects = base_groups.len() == 1 && new_groups.len() == 1;
    for (subject, new) in &new_groups {
        // Two lone subjects that differ only in size are a mistake to refuse, not a pair to skip.
        let partner = base_groups.keys().find(|other| {
            other.benchmark == subject.benchmark && (other.ranks == subject.ranks || only_subjects)
        });
        match partner.cloned().and_then(|partner| base_groups.remove(&partner)) {
            Some(base) => report.comparisons.push(compare_one(subject, &base, new, options)?),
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

fn compare_one(
    subject: &Subject,
    base: &[&Profile],
    new: &[&Profile],
    options: Options,
) -> Result<Comparison, CompareError> {
    let program = Some(new[0].run.program.as_str()).filter(|name| !name.is_empty());
    let name = subject.benchmark().or(program).unwrap_or("the run").to_owned();
    let reasons = alike::obstacles(base, new);
    if !reasons.is_empty() && !options.force {
        return Err(CompareError::Unlike { subject: name, reasons });
    }
    let mut notes: Vec<String> =
        reasons.iter().map(|reason| format!("Compared by force: {reason}.")).collect();
    notes.extend(alike::remarks(base, new));

    let launches = |side: &[&Profile]| side.iter().map(|profile| Launch::of(profile)).collect();
    let design = if base.len() == new.len() { options.design } else { Design::Separate };
    let sides = Sides { base: launches(base), new: launches(new), design };
    let thresholds = |path: &[String]| options.budgets.thresholds(subject.benchmark(), path);
    let mut changes = times::compare(&sides, &thresholds, &mut notes);
    changes.extend(counts::compare(&sides, &thresholds, &mut notes));

    let (added, removed) = sides.added_and_removed();
    let regressions = wording::regressions(&name, &sides, &changes);
    Ok(Comparison {
        outcome: Outcome::of(&changes),
        summary: wording::summary(&name, &changes),
        name,
        ranks: new[0].expected_ranks,
        per_iteration: subject.benchmark.is_some(),
        base_launches: base.len(),
        new_launches: new.len(),
        alternated: design == Design::Alternated,
        regressions,
        changes,
        added,
        removed,
        notes,
    })
}
