//! Estimates how much a figure changed, from one value per launch.
//!
//! A disturbed launch is an outlier on one side only, so the estimate is a 20% trimmed mean, and
//! its error comes from the winsorised variance: Yuen's test for separate sides, and Tukey and
//! McLaughlin's for the differences within pairs.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// With fewer launches a side, nothing is said about time.
pub const FEWEST_LAUNCHES: usize = 3;

/// Quantiles come in steps of up to 0.8%, so launches that agree exactly are not that exact.
const LEAST_RELATIVE_DEVIATION: f64 = 0.004;

/// How the launches of the two sides were arranged in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    /// At different times, between which the machine may have drifted.
    Separate,
    /// In turn, so that the n-th launches of both sides met the same machine.
    Alternated,
}

/// The new side less the base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub estimate: f64,
    pub standard_error: f64,
    pub degrees_of_freedom: f64,
}

impl Shift {
    /// In the values' own unit.
    pub fn difference(base: &[f64], new: &[f64], design: Design) -> Option<Self> {
        Self::between(base, new, design, 0.0)
    }

    /// Of the logarithms, since noise grows with the time that it disturbs.
    pub fn log_ratio(base: &[f64], new: &[f64], design: Design) -> Option<Self> {
        let logs = |side: &[f64]| side.iter().map(|value| log(*value)).collect::<Vec<_>>();
        Self::between(&logs(base), &logs(new), design, LEAST_RELATIVE_DEVIATION)
    }

    fn between(base: &[f64], new: &[f64], design: Design, least_deviation: f64) -> Option<Self> {
        if base.len().min(new.len()) < FEWEST_LAUNCHES {
            return None;
        }
        if design == Design::Alternated && base.len() == new.len() {
            let differences: Vec<f64> = base.iter().zip(new).map(|(a, b)| b - a).collect();
            return Some(Self::from_zero(&differences, least_deviation));
        }
        let [base, new] = [base, new].map(|side| Self::from_zero(side, least_deviation));
        let standard_error = base.standard_error.hypot(new.standard_error);
        // Welch and Satterthwaite's approximation.
        let weight =
            |side: Self| (side.standard_error / standard_error).powi(4) / side.degrees_of_freedom;
        Some(Self {
            estimate: new.estimate - base.estimate,
            standard_error,
            degrees_of_freedom: 1.0 / (weight(base) + weight(new)),
        })
    }

    fn from_zero(values: &[f64], least_deviation: f64) -> Self {
        let sorted = sorted(values);
        let kept = trimmed(&sorted);
        let (low, high, count) = (kept[0], kept[kept.len() - 1], kept.len() as f64);
        let winsorised: Vec<f64> = sorted.iter().map(|value| value.clamp(low, high)).collect();
        let centre = mean(&winsorised);
        let squares: f64 = winsorised.iter().map(|value| (value - centre).powi(2)).sum();
        let deviation = (squares / (count - 1.0)).sqrt().max(least_deviation).max(f64::EPSILON);
        Self {
            estimate: mean(kept),
            standard_error: deviation / count.sqrt(),
            degrees_of_freedom: count - 1.0,
        }
    }

    /// The truth lies below this interval with probability `risk`, and above it with the same.
    pub fn interval(&self, risk: f64) -> [f64; 2] {
        let t = StudentsT::new(0.0, 1.0, self.degrees_of_freedom);
        let reach = t.map_or(f64::INFINITY, |t| -t.inverse_cdf(risk)) * self.standard_error;
        [self.estimate - reach, self.estimate + reach]
    }
}

/// The typical value of some launches: the trimmed mean of their logarithms.
pub fn typical(values: &[f64]) -> f64 {
    let sorted = sorted(values);
    match trimmed(&sorted) {
        [only, .., last] | [only @ last] if only == last => *only,
        kept => mean(&kept.iter().map(|value| log(*value)).collect::<Vec<_>>()).exp(),
    }
}

/// `None` without values.
pub fn median(values: &[f64]) -> Option<f64> {
    let sorted = sorted(values);
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// A time of zero counts as a picosecond.
fn log(value: f64) -> f64 {
    value.max(1e-3).ln()
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Five launches keep all, as three would leave too few degrees of freedom to show anything.
fn trimmed(sorted: &[f64]) -> &[f64] {
    let cut = if sorted.len() > 5 { sorted.len() / 5 } else { 0 };
    &sorted[cut..sorted.len() - cut]
}
