//! The rules of one budgets file.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use mpiscope_core::profile::Profile;
use serde::Deserialize;
use toml::Spanned;

use super::{
    pattern::{PathPattern, joined_paths},
    rules::{BudgetRule, ThresholdRule},
    thresholds::Thresholds,
};
use crate::launches::Subject;

/// A budgets file is typed by hand; anything larger is another file named by mistake.
const MOST_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BudgetError {
    #[error("{}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{origin}: {}", cause.to_string().trim_end())]
    Malformed { origin: String, cause: Box<toml::de::Error> },
    #[error("{}: this budgets file has no [[threshold]] and no [[budget]]", file.display())]
    Empty { file: PathBuf },
    #[error("{origin}, line {line}: {problem}")]
    Rule { origin: String, line: usize, problem: String },
}

/// The rules of one file. The default has none.
#[derive(Clone, Debug, Default)]
pub struct BudgetRules {
    pub(super) origin: String,
    pub(super) thresholds: Vec<(Line, ThresholdRule)>,
    pub(super) budgets: Vec<(Line, BudgetRule)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line(usize);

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
        let read = || {
            let mut bytes = Vec::new();
            io::Read::read_to_end(
                &mut io::Read::take(fs::File::open(file)?, MOST_BYTES),
                &mut bytes,
            )?;
            match (bytes.len() as u64) < MOST_BYTES {
                true => Ok(bytes),
                false => Err(io::Error::other("too large for a budgets file")),
            }
        };
        let bytes = read().map_err(|cause| BudgetError::Unreadable { file: file.into(), cause })?;
        let rules = Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, &file.display().to_string())?;
        match rules.thresholds.is_empty() && rules.budgets.is_empty() {
            true => Err(BudgetError::Empty { file: file.into() }),
            false => Ok(rules),
        }
    }

    /// `origin` names the text in errors.
    pub fn parse(text: &str, origin: &str) -> Result<Self, BudgetError> {
        fn located<T>(text: &str, rules: Vec<Spanned<T>>) -> Vec<(Line, T)> {
            let line = |rule: &Spanned<T>| {
                text.bytes().take(rule.span().start).filter(|&byte| byte == b'\n').count() + 1
            };
            rules.into_iter().map(|rule| (Line(line(&rule)), rule.into_inner())).collect()
        }
        let File { threshold, budget } = toml::from_str(text).map_err(|cause| {
            BudgetError::Malformed { origin: origin.into(), cause: Box::new(cause) }
        })?;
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

    /// Later rules override earlier ones. The empty path is the whole.
    pub fn thresholds(&self, benchmark: Option<&str>, path: &[String]) -> Thresholds {
        let mut thresholds = Thresholds::default();
        for (_, rule) in
            self.thresholds.iter().filter(|(_, rule)| applies(&rule.benchmark, benchmark))
        {
            if rule
                .path
                .as_ref()
                .is_none_or(|pattern| !path.is_empty() && pattern.matches(&path.join("/")))
            {
                let given = [
                    rule.time,
                    rule.median,
                    rule.p99,
                    rule.calls,
                    rule.bytes,
                    rule.instructions,
                    rule.memory,
                ];
                for (slot, given) in thresholds.0.iter_mut().zip(given) {
                    *slot = given.map_or(*slot, |allowance| (allowance, rule.path.is_some()));
                }
            }
        }
        thresholds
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

    pub(super) fn error(&self, Line(line): Line, problem: String) -> BudgetError {
        BudgetError::Rule { origin: self.origin.clone(), line, problem }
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
