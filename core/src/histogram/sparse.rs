//! A histogram outside the recorder.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{
    dense::DenseHistogram,
    layout::{LARGEST, bucket_of, highest_in, lowest_in},
    v2,
};

/// The counts stay in hdrhistogram's V2 encoding: about two bytes for a bucket that isn't empty,
/// and nothing to convert on the way to another rank.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// In the first bucket, as `max` is in the last.
    min: u64,
    max: u64,
    count: u64,
    counts: Box<[u8]>,
}

/// What a pass over ascending buckets has seen.
#[derive(Clone, Copy, Debug, Default)]
struct BucketRange {
    first: Option<usize>,
    last: usize,
    count: u64,
}

impl BucketRange {
    #[inline(always)]
    fn add(&mut self, bucket: usize, count: u64) {
        self.first = self.first.or(Some(bucket));
        (self.last, self.count) = (bucket, self.count.saturating_add(count));
    }

    /// Extremes read while a writer ran may lag behind the buckets, so they are moved into the
    /// outermost ones.
    fn into_histogram(self, counts: Box<[u8]>, min: u64, max: u64) -> Histogram {
        let Some(first) = self.first else { return Histogram::default() };
        let within = |value: u64, bucket| value.clamp(lowest_in(bucket), highest_in(bucket));
        let max = within(max, self.last);
        Histogram { min: within(min, first).min(max), max, count: self.count, counts }
    }
}

/// Makes a histogram of ascending buckets.
#[derive(Debug, Default)]
pub struct HistogramBuilder(v2::Encoder, BucketRange);

impl HistogramBuilder {
    fn of(dense: DenseHistogram) -> Self {
        let mut builder = Self::default();
        dense.for_each(|bucket, count| builder.push(bucket, count));
        builder
    }

    #[inline(always)]
    pub fn push(&mut self, bucket: usize, count: u64) {
        if count > 0 {
            let count = count.min(v2::GREATEST_COUNT);
            self.0.push(bucket, count);
            self.1.add(bucket, count);
        }
    }

    pub fn finish(self, min: u64, max: u64) -> Histogram {
        self.1.into_histogram(self.0.finish(), min, max)
    }
}

impl Histogram {
    pub fn record(&mut self, value: u64, count: u64) {
        let (mut one, value) = (HistogramBuilder::default(), value.min(LARGEST));
        one.push(bucket_of(value), count);
        self.merge(&one.finish(value, value));
    }

    pub fn merge(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else if !other.is_empty() {
            *self = Self::sum(&[self, other]).into_owned();
        }
    }

    pub fn sum<'a>(parts: &[&'a Self]) -> Cow<'a, Self> {
        if let [only] = parts {
            return Cow::Borrowed(only);
        }
        let min = parts.iter().filter_map(|part| part.min()).min().unwrap_or(0);
        let max = parts.iter().filter_map(|part| part.max()).max().unwrap_or(0);
        let mut dense = DenseHistogram::new(bucket_of(min), bucket_of(max));
        parts.iter().for_each(|part| dense.combine(part.buckets(), u64::saturating_add));
        Cow::Owned(HistogramBuilder::of(dense).finish(min, max))
    }

    /// The samples that `earlier`, a past state of this histogram, lacks, and their extremes.
    pub fn since(self, earlier: &Self, min: u64, max: u64) -> Self {
        if !earlier.is_empty() {
            let mut dense = DenseHistogram::new(bucket_of(self.min), bucket_of(self.max));
            dense.combine(self.buckets(), u64::saturating_add);
            dense.combine(earlier.buckets(), u64::saturating_sub);
            return HistogramBuilder::of(dense).finish(min, max);
        }
        let (first, last) = (self.min().map(bucket_of), bucket_of(self.max));
        BucketRange { first, last, count: self.count }.into_histogram(self.counts, min, max)
    }

    fn buckets(&self) -> v2::Decoder<'_> {
        v2::Decoder::new(&self.counts)
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn min(&self) -> Option<u64> {
        (!self.is_empty()).then_some(self.min)
    }

    pub fn max(&self) -> Option<u64> {
        (!self.is_empty()).then_some(self.max)
    }

    /// Each bucket's middle value, kept within the exact extremes, and its count; ascending.
    pub fn samples(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        self.buckets().map(|(bucket, count)| {
            (lowest_in(bucket).midpoint(highest_in(bucket)).clamp(self.min, self.max), count)
        })
    }

    /// hdrhistogram's uncompressed V2 encoding.
    pub fn to_v2(&self) -> Vec<u8> {
        let counts = if self.is_empty() { &[0] } else { &self.counts[..] };
        let mut bytes = Vec::with_capacity(v2::HEADER_BYTES + counts.len());
        bytes.extend_from_slice(&v2::header(counts.len(), bucket_of(self.max)));
        bytes.extend_from_slice(counts);
        bytes
    }

    /// From its exact extremes and what [`Self::to_v2`] gave.
    pub fn from_v2(min: u64, max: u64, v2: &[u8]) -> Result<Self, &'static str> {
        const MALFORMED: &str = "a histogram is not in the V2 encoding with two significant digits";
        let (header, counts) = v2.split_at_checked(v2::HEADER_BYTES).ok_or(MALFORMED)?;
        let (mut range, mut buckets) = (BucketRange::default(), v2::Decoder::new(counts));
        buckets.by_ref().for_each(|(bucket, count)| range.add(bucket, count));
        if !buckets.has_read_all() || header != v2::header(counts.len(), range.last) {
            return Err(MALFORMED);
        }
        let histogram = range.into_histogram(counts.into(), min, max);
        let agrees = (histogram.min, histogram.max) == (min, max);
        agrees.then_some(histogram).ok_or("a histogram's extremes lie outside its buckets")
    }
}

impl FromIterator<u64> for Histogram {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut histogram = Self::default();
        values.into_iter().for_each(|value| histogram.record(value, 1));
        histogram
    }
}

/// In the rows of a query it travels as its exact extremes and its V2 encoding.
impl Serialize for Histogram {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.min().unwrap_or(0), self.max().unwrap_or(0), self.to_v2()).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Histogram {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (min, max, v2): (u64, u64, Vec<u8>) = Deserialize::deserialize(from)?;
        Self::from_v2(min, max, &v2).map_err(Error::custom)
    }
}
