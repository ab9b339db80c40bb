//! A histogram laid out in full for a moment. Adding into that beats a two-way merge, whose every
//! step is a branch that can't be predicted.

pub(super) struct DenseHistogram {
    first: usize,
    counts: Vec<u64>,
    /// A bit for each count that has been touched.
    used: Vec<u64>,
}

impl DenseHistogram {
    pub fn new(first: usize, last: usize) -> Self {
        let buckets = last - first + 1;
        Self { first, counts: vec![0; buckets], used: vec![0; buckets.div_ceil(64)] }
    }

    /// Buckets outside the range are left out.
    #[inline(always)]
    pub fn combine(
        &mut self,
        buckets: impl Iterator<Item = (usize, u64)>,
        combine: impl Fn(u64, u64) -> u64,
    ) {
        for (bucket, count) in buckets {
            let position = bucket.wrapping_sub(self.first);
            if let Some(kept) = self.counts.get_mut(position) {
                *kept = combine(*kept, count);
                self.used[position / 64] |= 1 << (position % 64);
            }
        }
    }

    /// Each bucket that was touched, and its count; ascending.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, u64)) {
        for_each_set_bit(self.used, |position| visit(self.first + position, self.counts[position]));
    }
}

/// Ascending, counting on from one word to the next.
#[inline(always)]
pub fn for_each_set_bit(words: impl IntoIterator<Item = u64>, mut visit: impl FnMut(usize)) {
    for (index, mut word) in words.into_iter().enumerate() {
        while word != 0 {
            visit(64 * index + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}
