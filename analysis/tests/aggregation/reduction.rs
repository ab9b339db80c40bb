use mpiscope_core::{
    profile::{Rank, Spread},
    reduction::*,
};
use proptest::{collection::vec, prelude::*};

use crate::jobs::*;

fn reduced<R: Reduction>(values: impl IntoIterator<Item = R::Value>) -> R::Value {
    values.into_iter().reduce(R::combine).unwrap()
}

fn ranked<T: Copy>(values: &[T]) -> Vec<WithRank<T>> {
    values.iter().zip(0..).map(|(&value, rank)| WithRank { value, rank }).collect()
}

fn through_bytes<T: Wire>(value: T) -> T {
    // One byte in front, since MPI promises no alignment for the buffers of an operation.
    let mut bytes = vec![0xff; 1 + T::BYTES];
    value.write(&mut &mut bytes[1..]);
    let mut rest = &bytes[1..];
    let read = T::read(&mut rest);
    assert!(rest.is_empty());
    read
}

fn awkward_floats() -> impl Strategy<Value = Vec<f64>> {
    vec(prop::sample::select(&[f64::NAN, -f64::NAN, f64::INFINITY, -1.5, -0.0, 0.0, 2.0][..]), 1..8)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn float_extremes_are_the_same_in_any_order(values in awkward_floats(), picks in picks()) {
        macro_rules! check {
            ($reduction:ty, $values:expr) => {
                let at_random = combined_at_random($values, &picks, <$reduction>::combine);
                prop_assert_eq!(format!("{at_random:?}"), format!("{:?}", reduced::<$reduction>($values)));
            };
        }
        check!(Min<f64>, values.clone());
        check!(Max<f64>, values.clone());
        check!(MinWithRank<f64>, ranked(&values));
        check!(MaxWithRank<f64>, ranked(&values));
    }

    #[test]
    fn an_integer_sum_is_exact_whenever_it_fits(values in vec(any::<i8>(), 1..8), picks in picks()) {
        let exact: i32 = values.iter().map(|&value| i32::from(value)).sum();
        prop_assert_eq!(combined_at_random(values, &picks, Sum::<i8>::combine), exact as i8);
    }

    #[test]
    fn moments_match_two_passes(offsets in vec(-1.0..1.0f64, 2..8), picks in picks()) {
        // Far from zero, where a sum of squares has no digits left for the variance.
        let values: Vec<f64> = offsets.iter().map(|offset| 1e9 + offset).collect();
        let count = values.len() as f64;
        let mean = values.iter().map(|value| value - 1e9).sum::<f64>() / count;
        let variance = values.iter().map(|value| (value - 1e9 - mean).powi(2)).sum::<f64>() / count;

        let parts = values.iter().map(|&value| Moments::of(value)).chain([Moments::default()]);
        let all = combined_at_random(parts.map(through_bytes).collect(), &picks, Moments::combine);
        prop_assert_eq!(all.count(), values.len() as u64);
        prop_assert_eq!(all.max(), values.iter().copied().reduce(f64::max));
        prop_assert_eq!(all.min(), values.iter().copied().reduce(f64::min));
        prop_assert!((all.mean().unwrap() - 1e9 - mean).abs() < 1e-6);
        prop_assert!((all.variance().unwrap() - variance).abs() < 1e-6);
    }

    #[test]
    fn values_survive_the_wire(value: (u8, f64, [i16; 3], bool, Option<u128>, usize)) {
        prop_assert_eq!(through_bytes(value), value);
        let ranked = WithRank { value: value.5 as u64, rank: value.0.into() };
        prop_assert_eq!(through_bytes(ranked), ranked);
    }
}

#[test]
fn a_nan_wins_and_names_its_rank() {
    let values = [1.0, f64::NAN, -3.0, f64::NAN];
    assert!(reduced::<Min<f64>>(values).is_nan() && reduced::<Max<f64>>(values).is_nan());
    assert_eq!(reduced::<MinWithRank<f64>>(ranked(&values)).rank, 1);
    assert_eq!(reduced::<MaxWithRank<f64>>(ranked(&values)).rank, 1);
    let moments: Moments = values.into_iter().collect();
    assert!([moments.mean(), moments.min(), moments.std_dev()].iter().all(|x| x.unwrap().is_nan()));
}

#[test]
fn ties_go_to_the_lowest_rank() {
    let values = ranked(&[5, 9, 1, 9, 1]);
    assert_eq!(reduced::<MaxWithRank<i32>>(values.clone()), WithRank { value: 9, rank: 1 });
    assert_eq!(reduced::<MinWithRank<i32>>(values), WithRank { value: 1, rank: 2 });
}

#[test]
fn no_samples_have_no_moments() {
    let none = Moments::default();
    assert_eq!((none.count(), none.mean(), none.variance(), none.max()), (0, None, None, None));
}

#[test]
fn the_deviation_of_long_and_nearly_equal_times_is_exact() {
    let day_ns = 86_400_000_000_000;
    let mut all = Spread::of(Rank(0), day_ns - 1);
    all.merge(&Spread::of(Rank(0), day_ns + 1));
    assert_eq!(all.deviation(), 1.0);
}
