//! What a query works out for each row.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::error::{QueryError, by_name};

/// The values that a [`Statistic`] is taken over.
///
/// `Duration` has one value for each call. The others have one for each rank: its total for the
/// row. In a flush whose local query groups more finely than the cross query, they have one for
/// each local row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Measure {
    /// The time of single calls.
    Duration,
    /// Time, children included.
    Time,
    /// Time after `MPI_Init` that is in no child.
    SelfTime,
    /// Time spent waiting for a partner that had not arrived.
    IdleTime,
    /// The number of calls.
    Calls,
    /// Bytes received or read.
    BytesIn,
    /// Bytes sent or written.
    BytesOut,
}

/// A figure that sums up the values of a [`Measure`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Statistic {
    /// How many there are: calls for `Duration`, and otherwise the ranks that took part.
    Count,
    /// Their sum.
    Sum,
    /// The least.
    Min,
    /// Their mean.
    Mean,
    /// The greatest.
    Max,
    /// The population standard deviation. That of `Duration` comes from a histogram, in which each
    /// call is off by at most 0.4%.
    StdDev,
    /// The value at this quantile, from 0 to 1. It is at most 0.8% too high.
    Quantile(f64),
    /// The lowest rank that has the least value. Not for `Duration`.
    RankOfMin,
    /// The lowest rank that has the greatest value. Not for `Duration`.
    RankOfMax,
}

/// A statistic of a measure. It displays as its heading in JSON and CSV, and parses from that.
///
/// ```
/// # use mpiscope_analysis::query::*;
/// let tail = Statistic::Quantile(0.999).of(Measure::Duration);
/// assert_eq!(tail.to_string(), "p99.9_duration_ns");
/// assert_eq!("max_time".parse(), Ok(Statistic::Max.of(Measure::Time)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub(super) statistic: Statistic,
    pub(super) measure: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Nanoseconds,
    Bytes,
    Count,
    Rank,
}

impl Measure {
    /// In the order of their declaration.
    pub(super) const ALL: [Self; 7] = [
        Self::Duration,
        Self::Time,
        Self::SelfTime,
        Self::IdleTime,
        Self::Calls,
        Self::BytesIn,
        Self::BytesOut,
    ];

    #[inline]
    fn name(self) -> &'static str {
        match self {
            Self::Duration => "duration",
            Self::Time => "time",
            Self::SelfTime => "self_time",
            Self::IdleTime => "idle_time",
            Self::Calls => "calls",
            Self::BytesIn => "bytes_in",
            Self::BytesOut => "bytes_out",
        }
    }
}

impl Statistic {
    /// The column that holds this statistic of `measure`.
    #[inline]
    pub const fn of(self, measure: Measure) -> Column {
        Column { statistic: self, measure }
    }

    #[inline]
    fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Mean => "mean",
            Self::Max => "max",
            Self::StdDev => "stddev",
            Self::Quantile(_) => "p<percent>",
            Self::RankOfMin => "rank_of_min",
            Self::RankOfMax => "rank_of_max",
        }
    }
}

impl Column {
    #[inline]
    pub(super) fn unit(self) -> Unit {
        match (self.statistic, self.measure) {
            (Statistic::RankOfMin | Statistic::RankOfMax, _) => Unit::Rank,
            (Statistic::Count, _) | (_, Measure::Calls) => Unit::Count,
            (_, Measure::BytesIn | Measure::BytesOut) => Unit::Bytes,
            _ => Unit::Nanoseconds,
        }
    }

    /// Whether it takes a histogram, and not just sums and extremes.
    #[inline]
    pub(super) fn needs_histogram(self) -> bool {
        match self.statistic {
            Statistic::Quantile(_) => true,
            Statistic::Min | Statistic::Max | Statistic::StdDev => {
                self.measure == Measure::Duration
            }
            _ => false,
        }
    }

    #[inline]
    pub(super) fn validate(self) -> Result<(), QueryError> {
        match self.statistic {
            Statistic::Quantile(quantile) if !(0.0..=1.0).contains(&quantile) => {
                Err(QueryError::Invalid(format!(
                    "a quantile lies between 0 and 1 (p0 and p100), and {quantile} doesn't"
                )))
            }
            _ if self.unit() == Unit::Rank && self.measure == Measure::Duration => {
                Err(QueryError::Invalid(format!(
                    "{self} is not recorded: group by rank, and order by the duration"
                )))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Column {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.statistic {
            Statistic::Quantile(quantile) => {
                let percent = format!("{:.10}", 100.0 * quantile);
                write!(f, "p{}", percent.trim_end_matches('0').trim_end_matches('.'))?;
            }
            named => f.write_str(named.name())?,
        }
        let suffix = if self.unit() == Unit::Nanoseconds { "_ns" } else { "" };
        write!(f, "_{}{suffix}", self.measure.name())
    }
}

impl FromStr for Measure {
    type Err = QueryError;

    #[inline]
    fn from_str(name: &str) -> Result<Self, QueryError> {
        by_name(name, "measure", &Self::ALL, Self::name)
    }
}

impl FromStr for Statistic {
    type Err = QueryError;

    /// Takes names such as `mean`, and percentiles such as `p99.9`.
    #[inline]
    fn from_str(name: &str) -> Result<Self, QueryError> {
        use Statistic::*;
        // Shifting the exponent gives exactly the number that `0.999` in code does; dividing doesn't.
        if let Some(Ok(quantile)) = name.strip_prefix('p').map(|at| format!("{at}e-2").parse()) {
            return Ok(Quantile(quantile));
        }
        let all = [Count, Sum, Min, Mean, Max, StdDev, Quantile(f64::NAN), RankOfMin, RankOfMax];
        by_name(name, "statistic", &all, Self::name)
    }
}

impl FromStr for Column {
    type Err = QueryError;

    /// Takes a heading, with or without its `_ns`.
    #[inline]
    fn from_str(heading: &str) -> Result<Self, QueryError> {
        let name = heading.strip_suffix("_ns").unwrap_or(heading);
        let lead = if name.starts_with("rank_of_") { "rank_of_".len() } else { 0 };
        let Some(gap) = name[lead..].find('_').map(|gap| lead + gap) else {
            return Err(QueryError::Invalid(format!(
                "{heading:?} is not a column: join a statistic and a measure, as in max_time, \
                 sum_calls or p99_duration"
            )));
        };
        let column = name[..gap].parse::<Statistic>()?.of(name[gap + 1..].parse()?);
        column.validate().map(|()| column)
    }
}
