//! Our histograms as hdrhistogram's, which works out the quantiles.

use super::sparse::Histogram;

const SIGNIFICANT_DIGITS: u8 = 2;

type HdrHistogram = hdrhistogram::Histogram<u64>;

/// It grows to fit what is recorded.
fn empty() -> HdrHistogram {
    HdrHistogram::new(SIGNIFICANT_DIGITS).expect("hdrhistogram takes up to five digits")
}

/// Both have the same buckets, so each count lands in its own.
fn fill(hdr: &mut HdrHistogram, from: &Histogram) {
    // The crate adds up counts unchecked, and only a damaged file comes near this.
    let mut room = i64::MAX as u64;
    for (ns, count) in from.samples() {
        let count = count.min(room);
        room -= count;
        // It grows to any value that our buckets hold.
        let _ = hdr.record_n(ns, count);
    }
}

impl Histogram {
    pub fn to_hdr(&self) -> hdrhistogram::Histogram<u64> {
        let mut hdr = empty();
        fill(&mut hdr, self);
        hdr
    }
}

/// Works out the quantiles of many histograms in one array of buckets.
#[derive(Debug)]
pub struct QuantileScratch(HdrHistogram);

impl Default for QuantileScratch {
    fn default() -> Self {
        Self(empty())
    }
}

impl QuantileScratch {
    /// The value at each quantile (0 to 1), but never beyond the exact extremes.
    pub fn quantiles<const N: usize>(&mut self, of: &Histogram, at: [f64; N]) -> Option<[u64; N]> {
        let (min, max) = of.min().zip(of.max())?;
        self.0.reset();
        fill(&mut self.0, of);
        Some(at.map(|quantile| self.0.value_at_quantile(quantile).max(min).min(max)))
    }
}
