//! A row's figures in a form that merges, and whose size doesn't grow with the ranks.

use mpiscope_core::{
    histogram::{Histogram, QuantileScratch},
    profile::{Rank, Spread},
};
use serde::{Deserialize, Serialize};

use super::{
    cell::Cell,
    column::{Column, Measure, Statistic},
    request::Query,
};

/// What one rank, or one of its local rows, adds to a row. `None` is not measured, or not counted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RowTotals {
    /// With nested calls counted again, for the mean duration.
    pub all_calls_ns: Option<u64>,
    pub ns: Option<u64>,
    pub self_ns: Option<u64>,
    pub idle_ns: Option<u64>,
    pub calls: Option<u64>,
    pub bytes_in: Option<u64>,
    pub bytes_out: Option<u64>,
}

impl RowTotals {
    #[inline]
    fn of(&mut self, measure: Measure) -> &mut Option<u64> {
        match measure {
            Measure::Duration => &mut self.all_calls_ns,
            Measure::Time => &mut self.ns,
            Measure::SelfTime => &mut self.self_ns,
            Measure::IdleTime => &mut self.idle_ns,
            Measure::Calls => &mut self.calls,
            Measure::BytesIn => &mut self.bytes_in,
            Measure::BytesOut => &mut self.bytes_out,
        }
    }

    #[inline]
    pub fn add(&mut self, mut other: Self) {
        for measure in Measure::ALL {
            let both = [*self.of(measure), *other.of(measure)];
            *self.of(measure) = both.into_iter().flatten().reduce(u64::saturating_add);
        }
    }
}

/// The measures that a query needs, so that rows carry no others.
pub(super) struct NeededMeasures(Vec<(Measure, TallyDetail)>);

#[derive(Clone, Copy, PartialEq)]
enum TallyDetail {
    Sums,
    Histogram,
}

impl NeededMeasures {
    #[inline]
    pub fn of(query: &Query) -> Self {
        let need = |measure| {
            let columns = || query.all_columns().filter(move |column| column.measure == measure);
            let serves_duration = matches!(measure, Measure::Time | Measure::Calls)
                && query.all_columns().any(|column| column.measure == Measure::Duration);
            match columns().any(Column::needs_histogram) {
                true => Some((measure, TallyDetail::Histogram)),
                false if serves_duration => Some((measure, TallyDetail::Sums)),
                false => columns().next().map(|_| (measure, TallyDetail::Sums)),
            }
        };
        Self(Measure::ALL.into_iter().filter_map(need).collect())
    }

    #[inline]
    pub fn empty_tally(&self) -> RowTally {
        let values = |&(measure, detail)| MeasureTally {
            measure,
            spread: Spread::default(),
            histogram: (detail == TallyDetail::Histogram).then(Histogram::default),
        };
        RowTally(self.0.iter().map(values).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct MeasureTally {
    measure: Measure,
    spread: Spread,
    /// Of single calls for `Duration`, and otherwise of the values in `spread`.
    histogram: Option<Histogram>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct RowTally(Vec<MeasureTally>);

impl RowTally {
    #[inline]
    pub fn add(&mut self, rank: Rank, mut totals: RowTotals) {
        for MeasureTally { measure, spread, histogram } in &mut self.0 {
            let Some(value) = *totals.of(*measure) else { continue };
            spread.merge(&Spread::of(rank, value));
            if let Some(histogram) = histogram.as_mut().filter(|_| *measure != Measure::Duration) {
                histogram.record(value, 1);
            }
        }
    }

    #[inline]
    pub fn add_durations(&mut self, durations: &Histogram) {
        if let Some(MeasureTally { histogram: Some(all), .. }) = self.values_mut(Measure::Duration)
        {
            all.merge(durations);
        }
    }

    #[inline]
    pub fn replace_spread(&mut self, measure: Measure, spread: Spread) {
        if let Some(values) = self.values_mut(measure) {
            values.spread = spread;
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            ours.spread.merge(&theirs.spread);
            if let (Some(ours), Some(theirs)) = (&mut ours.histogram, &theirs.histogram) {
                ours.merge(theirs);
            }
        }
    }

    #[inline]
    fn values(&self, measure: Measure) -> Option<&MeasureTally> {
        self.0.iter().find(|values| values.measure == measure)
    }

    #[inline]
    fn values_mut(&mut self, measure: Measure) -> Option<&mut MeasureTally> {
        self.0.iter_mut().find(|values| values.measure == measure)
    }

    #[inline]
    pub fn sum(&self, measure: Measure) -> Option<u128> {
        Some(self.values(measure)?.spread.sum)
    }

    #[inline]
    pub fn cell(&self, column: Column, scratch: &mut QuantileScratch) -> Cell {
        self.figure(column, scratch).unwrap_or(Cell::Missing)
    }

    #[inline]
    fn figure(
        &self,
        Column { statistic, measure }: Column,
        scratch: &mut QuantileScratch,
    ) -> Option<Cell> {
        let MeasureTally { spread, histogram, .. } = self.values(measure)?;
        let whole = |value: u64| Cell::Integer(value.into());
        Some(match (statistic, measure) {
            (Statistic::Quantile(at), _) => whole(scratch.quantiles(histogram.as_ref()?, [at])?[0]),

            (Statistic::Count, Measure::Duration) => Cell::Integer(self.sum(Measure::Calls)?),
            (Statistic::Sum, Measure::Duration) => Cell::Integer(self.sum(Measure::Time)?),
            (Statistic::Min, Measure::Duration) => whole(histogram.as_ref()?.min()?),
            (Statistic::Max, Measure::Duration) => whole(histogram.as_ref()?.max()?),
            (Statistic::StdDev, Measure::Duration) => Cell::Real(deviation(histogram.as_ref()?)?),
            (Statistic::Mean, Measure::Duration) => {
                let calls = self.sum(Measure::Calls).filter(|&calls| calls > 0)?;
                Cell::Real(spread.sum as f64 / calls as f64)
            }

            (Statistic::Count, _) => whole(spread.ranks.into()),
            _ if spread.ranks == 0 => return None,
            (Statistic::Sum, _) => Cell::Integer(spread.sum),
            (Statistic::Min, _) => whole(spread.min.value),
            (Statistic::Max, _) => whole(spread.max.value),
            (Statistic::Mean, _) => Cell::Real(spread.mean()),
            (Statistic::StdDev, _) => Cell::Real(spread.deviation()),
            (Statistic::RankOfMin, _) => whole(spread.min.rank.into()),
            (Statistic::RankOfMax, _) => whole(spread.max.rank.into()),
        })
    }
}

#[inline]
fn deviation(histogram: &Histogram) -> Option<f64> {
    let mean_of = |figure: &dyn Fn(f64) -> f64| {
        let weighted = histogram.samples().map(|(value, n)| figure(value as f64) * n as f64);
        weighted.sum::<f64>() / histogram.count() as f64
    };
    let mean = mean_of(&|value| value);
    (!histogram.is_empty()).then(|| mean_of(&|value| (value - mean).powi(2)).sqrt())
}
