//! hdrhistogram's V2 encoding: a header, then each bucket's count, with runs of empty ones folded.
//!
//! The crate's own codec walks a dense array for each histogram and allocates whatever a header
//! declares; a reduce handles thousands of nearly empty histograms, and files can be corrupt.

use std::hint::select_unpredictable as select;

use super::layout::{BUCKETS, highest_in};

const COOKIE: u32 = 0x1c84_9313;
pub const HEADER_BYTES: usize = 40;

/// Counts are signed 64-bit numbers.
pub const GREATEST_COUNT: u64 = i64::MAX as u64;

/// Writes the counts of ascending buckets.
///
/// Whether a gap comes next is all but random, so neither this nor the decoder branches on it.
#[derive(Debug)]
pub struct Encoder {
    bytes: Vec<u8>,
    next: usize,
}

impl Default for Encoder {
    fn default() -> Self {
        const USUAL_BYTES: usize = 1000;
        Self { bytes: Vec::with_capacity(USUAL_BYTES), next: 0 }
    }
}

impl Encoder {
    #[inline(always)]
    pub fn push(&mut self, bucket: usize, count: u64) {
        // A run of empty buckets is its negated length; a single one is a plain zero.
        let gap = (bucket - self.next) as u64;
        let (run, count) = (select(gap > 1, (2 * gap).wrapping_sub(1), 0), 2 * count);
        self.next = bucket + 1;
        if run | count >= 0x80 {
            return self.push_long((gap > 0).then_some(run), count);
        }
        let end = self.bytes.len() + 1 + usize::from(gap > 0);
        self.bytes.extend_from_slice(&[select(gap > 0, run, count) as u8, count as u8]);
        self.bytes.truncate(end);
    }

    /// LEB128, except that a ninth byte holds all of the last eight bits.
    #[inline(never)]
    fn push_long(&mut self, run: Option<u64>, count: u64) {
        for mut zigzag in run.into_iter().chain([count]) {
            let mut continued = 0;
            while zigzag >= 0x80 && continued < 8 {
                self.bytes.push(zigzag as u8 | 0x80);
                (zigzag, continued) = (zigzag >> 7, continued + 1);
            }
            self.bytes.push(zigzag as u8);
        }
    }

    pub fn finish(self) -> Box<[u8]> {
        // A copy, as shrinking in place would leave the heap full of small holes.
        self.bytes[..].into()
    }
}

/// Gives each bucket that isn't empty, and its count. It stops at malformed bytes.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    rest: &'a [u8],
    next: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(counts: &'a [u8]) -> Self {
        Self { rest: counts, next: 0 }
    }

    pub fn has_read_all(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(never)]
    fn next_long(mut self) -> (Self, Option<(usize, u64)>) {
        while self.next < BUCKETS
            && let Some((zigzag, length)) = varint(self.rest)
        {
            self.rest = &self.rest[length..];
            if is_count(zigzag) {
                let entry = (self.next, zigzag / 2);
                self.next += 1;
                return (self, Some(entry));
            }
            self.next += (zigzag / 2 + 1).min(BUCKETS as u64) as usize;
        }
        (self, None)
    }
}

#[inline(always)]
fn is_count(zigzag: u64) -> bool {
    (zigzag & 1 == 0) & (zigzag > 0)
}

impl Iterator for Decoder<'_> {
    type Item = (usize, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let [first, second, ..] = *self.rest {
            let (first, second) = (u64::from(first), u64::from(second));
            let has_gap = !is_count(first);
            let count = select(has_gap, second, first);
            let bucket = self.next + select(has_gap, first as usize / 2 + 1, 0);
            if (first | count < 0x80) & is_count(count) & (bucket < BUCKETS) {
                (self.rest, self.next) = (&self.rest[1 + usize::from(has_gap)..], bucket + 1);
                return Some((bucket, count / 2));
            }
        }
        let entry;
        (*self, entry) = self.clone().next_long();
        entry
    }
}

/// The value, and the bytes that it takes.
fn varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (position, &byte) in bytes.iter().enumerate() {
        let is_last = byte < 0x80 || position == 8;
        value |= u64::from(if is_last { byte } else { byte & 0x7f }) << (7 * position);
        if is_last {
            return Some((value, position + 1));
        }
    }
    None
}

pub fn header(count_bytes: usize, last_bucket: usize) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..4].copy_from_slice(&COOKIE.to_be_bytes());
    header[4..8].copy_from_slice(&(count_bytes as u32).to_be_bytes());
    header[12..16].copy_from_slice(&2_u32.to_be_bytes()); // significant digits
    header[16..24].copy_from_slice(&1_u64.to_be_bytes()); // lowest discernible value
    header[24..32].copy_from_slice(&highest_in(last_bucket).max(2).to_be_bytes());
    header[32..].copy_from_slice(&1_f64.to_be_bytes()); // integer-to-double ratio
    header
}
