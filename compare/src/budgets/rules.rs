//! The tables of a budgets file, with their keys and values. `docs/benchmarks.md` describes them.
//!
//! A bare number is taken only where it can mean one thing.

use mpiscope_core::{function::MpiFunction, profile::Profile};
use serde::{Deserialize, Serialize};
use toml::Value;

use super::pattern::PathPattern;
use crate::launches::{CostKind, InstructionCounts, Metric, peak_memory_bytes};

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

impl ThresholdRule {
    pub fn allowance(&self, metric: Metric) -> Option<Allowance> {
        match metric {
            Metric::Time => self.time,
            Metric::Median | Metric::Min => self.median,
            Metric::Tail => self.p99,
            Metric::Calls => self.calls,
            Metric::BytesIn | Metric::BytesOut => self.bytes,
            Metric::Instructions | Metric::AllInstructions => self.instructions,
            Metric::PeakMemory => self.memory,
        }
    }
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

/// What a budget limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetKey {
    MaxCalls,
    MaxBytesIn,
    MaxBytesOut,
    MaxTime,
    MaxMedian,
    MaxP99,
    MaxInstructions,
    MaxMemory,
}

impl BudgetKey {
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn show(self, value: f64) -> String {
        self.metric().show(value)
    }

    pub(super) fn metric(self) -> Metric {
        self.facts().1
    }

    /// Whether this run has the figure. Under valgrind, time and memory are not the program's own.
    pub(super) fn is_measured_in(self, run: &Profile) -> bool {
        match self.metric() {
            Metric::Instructions => {
                let is_partial = |counts: InstructionCounts| counts.child_process.is_some();
                InstructionCounts::are_in(run)
                    && !InstructionCounts::read(run).is_some_and(is_partial)
            }
            Metric::PeakMemory => peak_memory_bytes(run).is_some(),
            metric => !metric.is_time() || CostKind::of(run) == CostKind::Time,
        }
    }

    fn facts(self) -> (&'static str, Metric) {
        match self {
            Self::MaxCalls => ("max_calls", Metric::Calls),
            Self::MaxBytesIn => ("max_bytes_in", Metric::BytesIn),
            Self::MaxBytesOut => ("max_bytes_out", Metric::BytesOut),
            Self::MaxTime => ("max_time", Metric::Time),
            Self::MaxMedian => ("max_median", Metric::Median),
            Self::MaxP99 => ("max_p99", Metric::Tail),
            Self::MaxInstructions => ("max_instructions", Metric::Instructions),
            Self::MaxMemory => ("max_memory", Metric::PeakMemory),
        }
    }
}

/// `"5%"`, as a fraction, or `"off"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Allowance(pub Option<f64>);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct CountLimit(pub f64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct ByteLimit(pub f64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Nanoseconds(pub f64);

impl TryFrom<Value> for Allowance {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("off")) {
            return Ok(Self(None));
        }
        let percent = value.as_str().and_then(|text| text.trim().strip_suffix('%'));
        let percent = percent.and_then(|number| number.trim().parse().ok()).filter(is_amount);
        let fraction =
            percent.ok_or(r#"expected a percentage, such as "5%" or "2.5%", or "off""#)? / 100.0;
        Ok(Self(Some(fraction)))
    }
}

impl TryFrom<Value> for CountLimit {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        number(&value).map(Self).ok_or("expected a number of at least 0, without quotes")
    }
}

impl TryFrom<Value> for ByteLimit {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let with_unit =
            || Some(value.as_str()?.trim().parse::<bytesize::ByteSize>().ok()?.0 as f64);
        let bytes = number(&value).or_else(with_unit);
        bytes.map(Self).ok_or(r#"expected a number of bytes, such as 4096 or "4 KiB""#)
    }
}

impl TryFrom<Value> for Nanoseconds {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        // The Greek letter looks like the micro sign, and keyboards give either.
        let text = value.as_str().map(|text| text.replace(['µ', 'μ'], "u"));
        let time = text.and_then(|text| humantime::parse_duration(&text).ok());
        let time = time.ok_or(r#"expected a time with its unit, such as "1.5ms" or "80us""#)?;
        Ok(Self(time.as_nanos() as f64))
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64)).filter(is_amount)
}

fn is_amount(number: &f64) -> bool {
    number.is_finite() && *number >= 0.0
}
