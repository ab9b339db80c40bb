//! Our sparse histogram against the hdrhistogram crate.

use hdrhistogram::serialization::{Deserializer, Serializer, V2Serializer};
use mpiscope_core::histogram::{Histogram, QuantileScratch, layout};
use proptest::{prelude::*, test_runner::RngSeed};

fn reference(values: &[u64]) -> hdrhistogram::Histogram<u64> {
    let mut reference = hdrhistogram::Histogram::new(2).unwrap();
    values.iter().for_each(|&value| reference.record(value).unwrap());
    reference
}

/// Evenly over the octaves.
fn durations() -> impl Strategy<Value = Vec<u64>> {
    prop::collection::vec((any::<u64>(), 2..64_u32).prop_map(|(bits, shift)| bits >> shift), 1..200)
}

#[test]
fn every_bucket_has_the_crates_edges() {
    let reference = reference(&[layout::LARGEST]);
    for bucket in 0..layout::BUCKETS {
        let (lowest, highest) = (layout::lowest_in(bucket), layout::highest_in(bucket));
        assert_eq!((layout::bucket_of(lowest), layout::bucket_of(highest)), (bucket, bucket));
        assert_eq!(
            (reference.lowest_equivalent(highest), reference.highest_equivalent(lowest)),
            (lowest, highest)
        );
    }
}

#[test]
fn extreme_durations_are_kept() {
    const TWO_DAYS_NS: u64 = 48 * 3600 * 1_000_000_000;
    let histogram: Histogram = [0, TWO_DAYS_NS].into_iter().collect();
    let mut scratch = QuantileScratch::default();
    assert_eq!(scratch.quantiles(&histogram, [0.5, 1.0]), Some([0, TWO_DAYS_NS]));
    assert_eq!(Histogram::from_iter([u64::MAX]).max(), Some(layout::LARGEST));
    assert_eq!(scratch.quantiles(&Histogram::default(), [0.5]), None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn quantiles_are_the_crates_within_the_exact_extremes(values in durations(), quantiles in [0.001..=1.0, 0.001..=1.0, 0.001..=1.0]) {
        let (ours, reference) = (Histogram::from_iter(values.clone()), reference(&values));
        let max = *values.iter().max().unwrap();
        prop_assert_eq!((ours.min(), ours.max()), (values.iter().min().copied(), Some(max)));
        prop_assert_eq!(&ours.to_hdr(), &reference);
        // What the scratch held before must leave no trace.
        let mut scratch = QuantileScratch::default();
        scratch.quantiles(&Histogram::from_iter([3, 1 << 50]), [0.5]);
        prop_assert_eq!(scratch.quantiles(&ours, quantiles), Some(quantiles.map(|at| reference.value_at_quantile(at).min(max))));
    }

    #[test]
    fn a_merge_is_the_histogram_of_all_samples(parts in [durations(), durations(), durations()]) {
        let all = Histogram::from_iter(parts.concat());
        let [mut first, second, third] = parts.map(Histogram::from_iter);
        let sum = Histogram::sum(&[&first, &Histogram::default(), &second, &third]).into_owned();
        prop_assert_eq!(&sum, &all);
        first.merge(&second);
        first.merge(&third);
        prop_assert_eq!(first, all);
    }

    #[test]
    fn the_encoding_is_the_crates(values in durations()) {
        let (ours, reference) = (Histogram::from_iter(values.clone()), reference(&values));
        let mut theirs = Vec::new();
        V2Serializer::new().serialize(&reference, &mut theirs).unwrap();
        // The headers differ in the highest trackable value, which is free to choose.
        prop_assert_eq!(&ours.to_v2()[40..], &theirs[40..]);
        let read: hdrhistogram::Histogram<u64> = Deserializer::new().deserialize(&mut &ours.to_v2()[..]).unwrap();
        prop_assert_eq!(read, reference);
        prop_assert_eq!(postcard::from_bytes::<Histogram>(&postcard::to_stdvec(&ours).unwrap()).unwrap(), ours);
    }
}
