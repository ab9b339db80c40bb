//! Mean and variance in a form that merges.

use super::{
    combine::Reduction,
    number::{Max, Min},
};

/// The count, mean, variance and extremes of some samples. It is its own [`Reduction`].
///
/// It keeps deviations from the mean and no sum of squares, so the variance of large and nearly
/// equal samples stays accurate. One NaN makes every figure but the count NaN.
///
/// ```
/// # use mpiscope_core::reduction::{Moments, Reduction};
/// let here: Moments = [2.0, 4.0, 4.0, 4.0].into_iter().collect();
/// let there: Moments = [5.0, 5.0, 7.0, 9.0].into_iter().collect();
/// let all = Moments::combine(here, there);
/// assert_eq!((all.count(), all.mean(), all.std_dev()), (8, Some(5.0), Some(2.0)));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    count: u64,
    mean: f64,
    squared_deviations: f64,
    min: f64,
    max: f64,
}

crate::impl_wire!(Moments { count: u64, mean: f64, squared_deviations: f64, min: f64, max: f64 });

impl Moments {
    /// Of one sample. The default is of none.
    pub fn of(sample: f64) -> Self {
        let squared_deviations = if sample.is_finite() { 0.0 } else { f64::NAN };
        Self { count: 1, mean: sample, squared_deviations, min: sample, max: sample }
    }

    /// Adds a sample.
    pub fn push(&mut self, sample: f64) {
        *self = Self::combine(*self, Self::of(sample));
    }

    /// How many samples there are. Without any, the other figures are `None`.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their mean.
    pub fn mean(&self) -> Option<f64> {
        self.if_any(self.mean)
    }

    /// Their population variance.
    pub fn variance(&self) -> Option<f64> {
        self.if_any(self.squared_deviations / self.count as f64)
    }

    /// Their population standard deviation.
    pub fn std_dev(&self) -> Option<f64> {
        self.variance().map(f64::sqrt)
    }

    /// The least.
    pub fn min(&self) -> Option<f64> {
        self.if_any(self.min)
    }

    /// The greatest.
    pub fn max(&self) -> Option<f64> {
        self.if_any(self.max)
    }

    fn if_any(&self, figure: f64) -> Option<f64> {
        (self.count > 0).then_some(figure)
    }
}

impl Reduction for Moments {
    type Value = Self;
    const COMMUTES: bool = true;

    fn combine(left: Self, right: Self) -> Self {
        // A fixed order of the two makes the rounding, and so the result, the same on every rank.
        let is_left_larger = (left.count, left.mean) >= (right.count, right.mean);
        let (larger, smaller) = if is_left_larger { (left, right) } else { (right, left) };
        if smaller.count == 0 {
            return larger;
        }
        let count = larger.count.saturating_add(smaller.count);
        let (gap, weight) = (smaller.mean - larger.mean, smaller.count as f64 / count as f64);
        let within = larger.squared_deviations + smaller.squared_deviations;
        Self {
            count,
            mean: match gap.is_finite() {
                true => larger.mean + gap * weight,
                false => larger.mean * (1.0 - weight) + smaller.mean * weight,
            },
            squared_deviations: within + gap * gap * weight * larger.count as f64,
            min: Min::combine(larger.min, smaller.min),
            max: Max::combine(larger.max, smaller.max),
        }
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        samples.into_iter().map(Self::of).fold(Self::default(), Self::combine)
    }
}
