//! The rules of one budgets file.

use std::{fmt::Display, fs, io::Read, path::Path};

use mpiscope_core::profile::Profile;
use serde::Deserialize;
use toml::Spanned;

use super::{
    pattern::{PathPattern, joined_paths},
    rules::{BudgetRule, ThresholdRule},
};
use crate::launches::{Metric, Subject};

/// A budgets file is typed by hand; anything larger is another file named by mistake.
const MOST_BYTES: u64 = 16 << 20;

/// What is wrong with a budgets file, and where.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BudgetError(String);

/// The rules of one file. The default has none.
#[derive(Clone, Debug, Default)]
pub struct BudgetRules {
    pub(super) origin: String,
    pub(super) thresholds: Vec<(Line, ThresholdRule)>,
    pub(super) budgets: Vec<(Line, BudgetRule)>,
}

/// Where a rule starts, from 1.
type Line = usize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    threshold: Vec<Spanned<ThresholdRule>>,
    #[serde(default)]
    budget: Vec<Spanned<BudgetRule>>,
}

impl BudgetRules {
    /// Takes UTF-8, or UTF-16 with a byte-order mark, as Windows saves text.
    pub fn read(file: &Path) -> Result<Self, BudgetError> {
        let origin = file.display().to_string();
        let fail = |problem: &dyn Display| BudgetError(format!("{origin}: {problem}"));
        let mut bytes = Vec::new();
        let read =
            fs::File::open(file).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
        if read.map_err(|error| fail(&error))? as u64 >= MOST_BYTES {
            return Err(fail(&"too large for a budgets file"));
        }
        let rules = Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, &origin)?;
        if rules.thresholds.is_empty() && rules.budgets.is_empty() {
            return Err(fail(&"this budgets file has no [[threshold]] and no [[budget]]"));
        }
        Ok(rules)
    }

    /// `origin` names the text in errors.
    pub fn parse(text: &str, origin: &str) -> Result<Self, BudgetError> {
        fn located<T>(text: &str, rules: Vec<Spanned<T>>) -> Vec<(Line, T)> {
            let line = |rule: &Spanned<T>| {
                text.bytes().take(rule.span().start).filter(|&byte| byte == b'\n').count() + 1
            };
            rules.into_iter().map(|rule| (line(&rule), rule.into_inner())).collect()
        }
        let File { threshold, budget } = toml::from_str(text)
            .map_err(|cause| BudgetError(format!("{origin}: {}", cause.to_string().trim_end())))?;
        let (thresholds, budgets) = (located(text, threshold), located(text, budget));
        let parsed = Self { origin: origin.into(), thresholds, budgets };
        for (line, rule) in &parsed.budgets {
            rule.validate().map_err(|problem| parsed.error(*line, problem.into()))?;
        }
        let is_misplaced = |rule: &ThresholdRule| rule.memory.is_some() && rule.path.is_some();
        if let Some((line, _)) = parsed.thresholds.iter().find(|(_, rule)| is_misplaced(rule)) {
            let problem = "memory is that of a whole rank: give it a threshold without `path`";
            return Err(parsed.error(*line, problem.into()));
        }
        Ok(parsed)
    }

    /// For a run of some benchmarks only: drops the rules that may be meant for the others.
    /// A rule that names no benchmark at all stays, and is reported when it is checked.
    pub fn for_part(mut self, all: &[&str], ran: &[Profile]) -> Self {
        let is_for_others = |benchmark: &Option<PathPattern>, path: &Option<PathPattern>| {
            let names = |name: Option<&str>| applies(benchmark, name);
            let is_skipped =
                |name: &str| ran.iter().all(|run| Subject::of(run).benchmark() != Some(name));
            all.iter().any(|name| names(Some(name)) && is_skipped(name))
                && unmatched(benchmark, path, ran.iter()).is_some()
        };
        self.thresholds.retain(|(_, rule)| !is_for_others(&rule.benchmark, &rule.path));
        self.budgets.retain(|(_, rule)| !is_for_others(&rule.benchmark, &rule.required_path()));
        self
    }

    /// For a caller that can't know all benchmarks: drops the budgets that name none of the runs.
    pub fn for_only(mut self, ran: &[Profile]) -> Self {
        self.budgets.retain(|(_, rule)| unmatched(&rule.benchmark, &None, ran.iter()).is_none());
        self
    }

    pub fn thresholds<'a>(&'a self, benchmark: Option<&'a str>) -> Thresholds<'a> {
        Thresholds { budgets: self, benchmark }
    }

    /// Fails on the first threshold for a benchmark or path that none of the runs has.
    pub fn ensure_thresholds_match<'a>(
        &self,
        runs: impl Iterator<Item = &'a Profile> + Clone,
    ) -> Result<(), BudgetError> {
        self.thresholds.iter().try_for_each(|(line, rule)| {
            unmatched(&rule.benchmark, &rule.path, runs.clone())
                .map_or(Ok(()), |problem| Err(self.error(*line, problem)))
        })
    }

    pub(super) fn error(&self, line: Line, problem: String) -> BudgetError {
        BudgetError(format!("{}, line {line}: {problem}", self.origin))
    }
}

/// How much the figures of one benchmark or program may grow. The empty path is the whole.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds<'a> {
    budgets: &'a BudgetRules,
    benchmark: Option<&'a str>,
}

impl Thresholds<'_> {
    /// As a fraction; `None` if the figure is not to be compared.
    pub fn of(&self, path: &[String], metric: Metric) -> Option<f64> {
        let given = self.rule(path, metric).and_then(|rule| rule.allowance(metric));
        given.map_or(Some(metric.usual_threshold()), |allowance| allowance.0)
    }

    /// Whether the threshold comes from a rule for this path.
    pub fn names_path(&self, path: &[String], metric: Metric) -> bool {
        self.rule(path, metric).is_some_and(|rule| rule.path.is_some())
    }

    /// Later rules override earlier ones.
    fn rule(&self, path: &[String], metric: Metric) -> Option<&ThresholdRule> {
        let has_path = |pattern: &PathPattern| !path.is_empty() && pattern.matches(&path.join("/"));
        self.budgets.thresholds.iter().map(|(_, rule)| rule).rfind(|rule| {
            rule.allowance(metric).is_some()
                && applies(&rule.benchmark, self.benchmark)
                && rule.path.as_ref().is_none_or(has_path)
        })
    }
}

pub(super) fn applies(pattern: &Option<PathPattern>, benchmark: Option<&str>) -> bool {
    pattern.as_ref().is_none_or(|pattern| benchmark.is_some_and(|name| pattern.matches(name)))
}

/// Says which of a rule's patterns matches nothing, if one does.
pub(super) fn unmatched<'a>(
    benchmark: &Option<PathPattern>,
    path: &Option<PathPattern>,
    runs: impl Iterator<Item = &'a Profile> + Clone,
) -> Option<String> {
    let names = runs.clone().filter_map(|run| Subject::of(run).benchmark().map(String::from));
    let runs = runs.filter(|run| applies(benchmark, Subject::of(run).benchmark()));
    let paths = runs.flat_map(|run| joined_paths(&run.tree()));
    let problem = benchmark.as_ref().and_then(|pattern| pattern.miss("benchmark", names));
    problem.or_else(|| path.as_ref()?.miss("path", paths))
}
