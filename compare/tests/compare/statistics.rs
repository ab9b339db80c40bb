use mpiscope_compare::launches::{
    Design,
    statistics::{Shift, median, typical},
};

use crate::Noise;

const BASE: [f64; 10] = [101.0, 98.0, 103.0, 99.0, 100.0, 140.0, 102.0, 97.0, 104.0, 100.5];
const NEW: [f64; 12] =
    [111.0, 108.0, 115.0, 109.0, 160.0, 112.0, 107.0, 113.0, 110.0, 118.0, 106.0, 114.0];

/// The expected values are SciPy 1.17's, from `ttest_ind(trim=0.2, equal_var=False)`, `ttest_rel`
/// and `ttest_ind(equal_var=False)`.
#[test]
fn intervals_agree_with_scipy() {
    let cases = [
        (&BASE[..], &NEW[..], Design::Separate, 0.005, [5.738_263_386, 15.428_403_281]),
        (&BASE[..4], &NEW[..4], Design::Alternated, 0.005, [7.579_545_345, 13.420_454_655]),
        (&BASE[..4], &NEW[..3], Design::Separate, 0.00005, [-45.149_940_148, 67.316_606_814]),
    ];
    for (base, new, design, risk, expected) in cases {
        let found = Shift::difference(base, new, design).unwrap().interval(risk);
        assert!(
            (0..2).all(|end| (found[end] - expected[end]).abs() < 1e-6),
            "{found:?} {expected:?}"
        );
    }
}

#[test]
fn intervals_cover_the_truth_as_often_as_they_claim() {
    let mut noise = Noise(1);
    for design in [Design::Separate, Design::Alternated] {
        for launches in [3, 5, 10, 15, 30] {
            let misses = (0..2000).filter(|_| {
                let [base, new] = [1e6, 1.1e6]
                    .map(|ns| (0..launches).map(|_| ns * noise.factor(0.03)).collect::<Vec<_>>());
                let [low, high] = Shift::log_ratio(&base, &new, design).unwrap().interval(0.025);
                !(low..high).contains(&1.1f64.ln())
            });
            let misses = misses.count();
            assert!(
                (30..=130).contains(&misses),
                "{design:?}, {launches} launches: {misses} of 2000"
            );
        }
    }
}

#[test]
fn launches_that_agree_exactly_leave_some_doubt() {
    let shift = Shift::log_ratio(&[1000.0; 3], &[1008.0; 3], Design::Separate).unwrap();
    assert!(shift.interval(0.005)[0] < 0.0);
    assert_eq!(Shift::log_ratio(&[1.0; 2], &[9.0; 9], Design::Separate), None);
}

#[test]
fn centres_ignore_outliers() {
    assert_eq!(typical(&[7.0, 7.0, 900.0, 7.0, 0.0, 7.0]), 7.0);
    assert_eq!((median(&[4.0, 1.0, 900.0, 2.0]), median(&[])), (Some(3.0), None));
}
