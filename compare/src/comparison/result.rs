//! What a comparison found. Serialised, this is its JSON form.

use std::process::ExitCode;

use mpiscope_core::profile::Profile;
use serde::Serialize;

use crate::{
    budgets::{BudgetError, BudgetKey, BudgetRules, Checked},
    launches::{BenchmarkRecord, CostKind, InstructionCounts, Metric, PathInstructions, grouped},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ComparisonReport {
    /// Of this layout. Fields may be added without raising it.
    pub version: u32,
    pub outcome: Outcome,
    /// Which runs the two sides are, in words. The caller knows.
    pub base: Option<String>,
    pub new: Option<String>,
    pub comparisons: Vec<Comparison>,
    pub budgets: Vec<Checked>,
    /// Limits on figures that the new side did not measure.
    pub unchecked_budgets: Vec<BudgetKey>,
    /// Of the new side.
    pub instructions: Vec<InstructionTable>,
    /// Benchmarks that one side lacks.
    pub only_in_base: Vec<String>,
    pub only_in_new: Vec<String>,
    /// Names after `--accept` that no comparison has.
    pub unused_acceptances: Vec<String>,
}

impl ComparisonReport {
    /// A report on runs that are compared with none: their budgets and instructions.
    pub fn of_one_side(runs: &[Profile], budgets: &BudgetRules) -> Result<Self, BudgetError> {
        let tables = grouped(runs).into_values();
        let report = Self {
            version: 1,
            budgets: budgets.check(runs)?,
            unchecked_budgets: budgets.unmeasured(runs).into_iter().collect(),
            instructions: tables.filter_map(|launches| InstructionTable::of(launches[0])).collect(),
            ..Self::default()
        };
        Ok(report.concluded())
    }

    pub(super) fn concluded(mut self) -> Self {
        let exceeded = self.budgets.iter().any(|budget| budget.exceeded);
        let outcomes = self.comparisons.iter().map(|comparison| comparison.outcome);
        let has_base = self.base.is_some() || !self.comparisons.is_empty();
        let is_blind = has_base && self.comparisons.iter().all(Comparison::has_compared_nothing);
        let failures = [(exceeded, Outcome::Regression), (is_blind, Outcome::NothingCompared)];
        let failures = failures.into_iter().filter_map(|(holds, outcome)| holds.then_some(outcome));
        self.outcome = outcomes.chain(failures).max().unwrap_or(Outcome::Fine);
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Fine,
    /// Nothing regressed for certain, but the whole may be slower by more than its threshold.
    Inconclusive,
    /// There is a base, but it has none of the benchmarks, or none could be counted.
    NothingCompared,
    Regression,
}

impl Outcome {
    /// What the command and a benchmark target exit with.
    pub fn exit_code(self) -> ExitCode {
        match self {
            Self::Regression => ExitCode::from(1),
            Self::NothingCompared => ExitCode::from(2),
            Self::Fine | Self::Inconclusive => ExitCode::SUCCESS,
        }
    }

    pub(super) fn of(changes: &[Change]) -> Self {
        match Change::headline(changes).map(|whole| whole.verdict) {
            _ if changes.iter().any(|change| change.verdict == Verdict::Worse) => Self::Regression,
            Some(Verdict::Inconclusive) => Self::Inconclusive,
            _ => Self::Fine,
        }
    }
}

/// Of one benchmark at one rank count, or of a whole program.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    pub name: String,
    pub ranks: u32,
    pub measure: CostKind,
    pub outcome: Outcome,
    /// A sentence on the time or the instructions of the whole.
    pub summary: String,
    /// Where an inconclusive slowdown most likely lies.
    pub suspect: Option<Vec<String>>,
    /// The evidence of a changed machine, if that kept a change in time from counting.
    pub machine_change: Option<String>,
    /// How the runs differ besides their code. `notes` starts with these too.
    pub differences: Vec<String>,
    /// Whether times and counts are of one iteration, not of the run.
    pub per_iteration: bool,
    pub base_launches: usize,
    pub new_launches: usize,
    pub alternated: bool,
    pub regressions: Vec<Regression>,
    /// Regressions that `--accept` has let pass.
    pub accepted: Vec<Regression>,
    /// The process that did work which wasn't counted, so that no instructions were compared.
    pub child_process: Option<String>,
    /// The times that were tested, and the counts that differ.
    pub changes: Vec<Change>,
    /// The sampled functions whose time differs, the largest change first.
    pub functions: Vec<FunctionChange>,
    pub added: Vec<Vec<String>>,
    pub removed: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl Comparison {
    fn has_compared_nothing(&self) -> bool {
        self.child_process.is_some() && self.accepted.is_empty()
    }

    /// Whether the whole is slower, and no region or MPI call accounts for that.
    pub fn is_slower_for_no_known_cause(&self) -> bool {
        self.regressions.iter().any(Regression::is_unexplained_slowdown)
    }
}

/// CPU time in a function and the libraries that it calls, for a mean rank.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionChange {
    pub function: String,
    pub base_ns: f64,
    pub new_ns: f64,
}

/// A change that fails the gate, with its explanation.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Regression {
    /// Empty for the whole.
    pub path: Vec<String>,
    pub metric: Metric,
    /// The path that accounts for it, if one does.
    pub cause: Option<Vec<String>>,
    pub text: String,
}

impl Regression {
    pub(super) fn is_unexplained_slowdown(&self) -> bool {
        self.metric.is_time() && self.path.is_empty() && self.cause.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// Empty for the whole.
    pub path: Vec<String>,
    pub metric: Metric,
    /// Set if the figure is this one rank's.
    pub rank: Option<u32>,
    /// In ns, calls, bytes or instructions.
    pub base: f64,
    pub new: f64,
    /// 0.14 is 14% more. `None` if the base is 0.
    pub change: Option<f64>,
    /// Around `change`, corrected for the number of figures tested. `None` for an exact count,
    /// and with too few launches.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
}

impl Change {
    /// Of a figure that needs no statistics.
    pub(super) fn exact(
        path: &[String],
        metric: Metric,
        [base, new]: [f64; 2],
        verdict: Verdict,
    ) -> Self {
        let change = (base > 0.0).then(|| (new - base) / base);
        Self { path: path.to_vec(), metric, rank: None, base, new, change, interval: None, verdict }
    }

    /// The figure that speaks for the whole: the first that got worse, or else the most robust.
    pub fn headline(changes: &[Self]) -> Option<&Self> {
        let mut whole =
            changes.iter().filter(|change| change.path.is_empty() && change.metric.is_cost());
        whole.clone().find(|change| change.verdict == Verdict::Worse).or_else(|| whole.next())
    }

    /// The name of its figure, such as `median` or `instructions of rank 1`.
    pub fn figure(&self) -> String {
        match self.rank {
            Some(rank) => format!("{} of rank {rank}", self.metric.name()),
            None => self.metric.name().into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Worse,
    Better,
    Inconclusive,
    /// No worse than its threshold allows.
    Within,
    /// Waiting or calls came here from elsewhere, and the whole has no more of them.
    Moved,
}

/// The instructions of one launch, by region.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionTable {
    pub name: String,
    pub ranks: u32,
    /// The most threads that worked on one rank.
    pub threads: u32,
    /// The whole comes first, and each region after its parent.
    pub rows: Vec<InstructionRow>,
    /// A process that did work of the benchmark's, which the rows lack.
    pub child_process: Option<String>,
}

/// Of one iteration, children included, and without what polls.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionRow {
    /// Empty for the whole.
    pub path: Vec<String>,
    pub busiest: f64,
    pub busiest_rank: u32,
    pub all_ranks: f64,
    /// Whether its own instructions are part of a loop that polls, and so left out.
    pub polls: bool,
    /// The user's function that runs most of its own instructions, with the libraries that it calls.
    pub function: Option<String>,
}

impl InstructionTable {
    /// `None` for a launch that was timed.
    pub fn of(run: &Profile) -> Option<Self> {
        let (counts, record) = (InstructionCounts::read(run)?, BenchmarkRecord::read(run)?);
        let iterations = record.plan.iterations() as f64;
        let row = |region: &PathInstructions| {
            let ranks = counts.by_rank(|own| !own.polls && own.path.starts_with(&region.path));
            let (rank, most) = ranks.iter().enumerate().rev().max_by_key(|(_, tally)| tally.all)?;
            let lists = [&region.user_functions, &region.functions];
            let function =
                lists.into_iter().find_map(|it| it.iter().max_by_key(|(_, count)| **count));
            Some(InstructionRow {
                path: region.path.clone(),
                busiest: most.all as f64 / iterations,
                busiest_rank: rank as u32,
                all_ranks: ranks.iter().map(|tally| tally.all as f64).sum::<f64>() / iterations,
                polls: region.polls,
                function: function.map(|(name, _)| name.clone()),
            })
        };
        let rows = counts.paths.iter().map(row).collect::<Option<_>>()?;
        let InstructionCounts { threads, child_process, .. } = counts;
        Some(Self { name: record.name, ranks: run.expected_ranks, threads, rows, child_process })
    }
}
