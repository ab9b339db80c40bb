//! What a comparison found. Serialised, this is its JSON form.

use serde::Serialize;

use crate::{budgets::Checked, launches::Metric};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// Of this layout. Fields may be added without raising it.
    pub version: u32,
    pub outcome: Outcome,
    pub comparisons: Vec<Comparison>,
    pub budgets: Vec<Checked>,
    /// Benchmarks that one side lacks.
    pub only_in_base: Vec<String>,
    pub only_in_new: Vec<String>,
}

impl Report {
    /// A report of budgets alone.
    pub fn new(budgets: Vec<Checked>) -> Self {
        let (comparisons, only_in_base, only_in_new) = Default::default();
        let outcome = Outcome::Fine;
        Self { version: 1, outcome, comparisons, budgets, only_in_base, only_in_new }.concluded()
    }

    pub(super) fn concluded(mut self) -> Self {
        let exceeded = self.budgets.iter().any(|budget| budget.exceeded);
        let outcomes = self.comparisons.iter().map(|comparison| comparison.outcome);
        self.outcome =
            outcomes.chain(exceeded.then_some(Outcome::Regression)).max().unwrap_or(Outcome::Fine);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Fine,
    /// Nothing regressed for certain, but the whole may be slower by more than its threshold.
    Inconclusive,
    Regression,
}

impl Outcome {
    pub(super) fn of(changes: &[Change]) -> Self {
        match Change::headline(changes).map(|whole| whole.verdict) {
            _ if changes.iter().any(|change| change.verdict == Verdict::Worse) => Self::Regression,
            Some(Verdict::Inconclusive) => Self::Inconclusive,
            _ => Self::Fine,
        }
    }
}

/// Of one benchmark at one rank count, or of a whole program.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub name: String,
    pub ranks: u32,
    pub outcome: Outcome,
    /// A sentence on the time of the whole.
    pub summary: String,
    /// Whether times and counts are of one iteration, not of the run.
    pub per_iteration: bool,
    pub base_launches: usize,
    pub new_launches: usize,
    pub alternated: bool,
    pub regressions: Vec<Regression>,
    /// The times that were tested, and the counts that differ.
    pub changes: Vec<Change>,
    pub added: Vec<Vec<String>>,
    pub removed: Vec<Vec<String>>,
    pub notes: Vec<String>,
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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// Empty for the whole.
    pub path: Vec<String>,
    pub metric: Metric,
    /// In ns, calls or bytes.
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
    /// The figure that speaks for the whole: a benchmark's median, or a run's time.
    pub(super) fn headline(changes: &[Self]) -> Option<&Self> {
        changes.first().filter(|change| change.path.is_empty())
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
