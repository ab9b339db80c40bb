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

/// What one rank, or one of its local rows, adds to a row, in the order of [`Measure::ALL`].
/// `None` is not measured, or not counted.
#[derive(Clone, Copy, Default)]
pub(super) struct RowTotals(pub [Option<u64>; Measure::ALL.len()]);

impl RowTotals {
    #[inline]
    pub fn add(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours = ours.iter().copied().chain(theirs).reduce(u64::saturating_add);
        }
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
    /// With only the measures that the query needs, so that rows carry no others.
    #[inline]
    pub fn empty(query: &Query) -> Self {
        let columns = |measure| query.all_columns().filter(move |column| column.measure == measure);
        let is_asked = |measure| columns(measure).next().is_some();
        let is_needed = |&measure: &Measure| {
            is_asked(measure)
                || matches!(measure, Measure::Time | Measure::Calls) && is_asked(Measure::Duration)
        };
        let empty = |measure| MeasureTally {
            measure,
            spread: Spread::default(),
            histogram: columns(measure).any(Column::needs_histogram).then(Histogram::default),
        };
        Self(Measure::ALL.into_iter().filter(is_needed).map(empty).collect())
    }

    #[inline]
    pub fn add(&mut self, rank: Rank, totals: RowTotals) {
        for MeasureTally { measure, spread, histogram } in &mut self.0 {
            let Some(value) = totals.0[*measure as usize] else { continue };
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
