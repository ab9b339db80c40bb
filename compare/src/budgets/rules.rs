//! The tables of a budgets file. `docs/benchmarks.md` describes their keys.

use mpiscope_core::function::MpiFunction;
use serde::Deserialize;

use super::{
    key::BudgetKey,
    pattern::PathPattern,
    values::{Allowance, ByteLimit, CountLimit, Nanoseconds},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[threshold]] table")]
pub struct ThresholdRule {
    pub benchmark: Option<PathPattern>,
    pub path: Option<PathPattern>,
    pub time: Option<Allowance>,
    pub median: Option<Allowance>,
    pub p99: Option<Allowance>,
    pub calls: Option<Allowance>,
    pub bytes: Option<Allowance>,
    pub instructions: Option<Allowance>,
    pub memory: Option<Allowance>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[budget]] table")]
pub struct BudgetRule {
    pub benchmark: Option<PathPattern>,
    pub path: Option<PathPattern>,
    pub per: Option<PathPattern>,
    max_calls: Option<CountLimit>,
    max_bytes_in: Option<ByteLimit>,
    max_bytes_out: Option<ByteLimit>,
    max_time: Option<Nanoseconds>,
    max_median: Option<Nanoseconds>,
    max_p99: Option<Nanoseconds>,
    max_instructions: Option<CountLimit>,
    max_memory: Option<ByteLimit>,
}

impl BudgetRule {
    pub fn limits(&self) -> impl Iterator<Item = (BudgetKey, f64)> {
        let limits = [
            (BudgetKey::MaxCalls, self.max_calls.map(|limit| limit.0)),
            (BudgetKey::MaxBytesIn, self.max_bytes_in.map(|limit| limit.0)),
            (BudgetKey::MaxBytesOut, self.max_bytes_out.map(|limit| limit.0)),
            (BudgetKey::MaxTime, self.max_time.map(|limit| limit.0)),
            (BudgetKey::MaxMedian, self.max_median.map(|limit| limit.0)),
            (BudgetKey::MaxP99, self.max_p99.map(|limit| limit.0)),
            (BudgetKey::MaxInstructions, self.max_instructions.map(|limit| limit.0)),
            (BudgetKey::MaxMemory, self.max_memory.map(|limit| limit.0)),
        ];
        limits.into_iter().filter_map(|(key, limit)| Some((key, limit?)))
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        let needs_path = |(key, _)| {
            !matches!(key, BudgetKey::MaxTime | BudgetKey::MaxInstructions | BudgetKey::MaxMemory)
        };
        match self.limits().next() {
            None => Err("this budget sets no limit, such as max_calls or max_p99"),
            _ if self.path.is_none() && self.limits().any(needs_path) => Err(
                "this budget needs a path: without one, only max_time, max_instructions and max_memory apply",
            ),
            _ if self.max_memory.is_some() && (self.path.is_some() || self.per.is_some()) => {
                Err("max_memory limits a whole rank: give it a budget without `path` and `per`")
            }
            _ => Ok(()),
        }
    }

    /// What must exist for the rule to make sense. A ban on an MPI function is kept when there is
    /// no such call, so it needs only the region around it.
    pub fn required_path(&self) -> Option<PathPattern> {
        let path = self.path.as_ref()?;
        let (parent, last) = path.split_last();
        let is_function = MpiFunction::ALL.iter().any(|function| function.name() == last);
        match is_function && self.max_calls.is_some_and(|limit| limit.0 == 0.0) {
            true => parent,
            false => Some(path.clone()),
        }
    }
}
