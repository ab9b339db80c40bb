//! A rank that needs far more memory than the rest, and so sets how large a problem fits.

use mpiscope_core::profile::Rank;

use super::{
    finding::{Finding, FindingKind},
    job::JobView,
};
use crate::{display::units::bytes, usage};

const LEAST_FACTOR: f64 = 1.5;
/// MPI's own buffers can differ by less.
const LEAST_BYTES: f64 = (32 << 20) as f64;

pub fn find(job: &JobView) -> Option<Finding> {
    let peaks = Some(job.profile.peak_memory()).filter(|peaks| peaks.ranks > 1)?;
    let (rank, most) = (Rank(peaks.max.rank), peaks.max.value as f64);
    let others = (peaks.sum as f64 - most) / f64::from(peaks.ranks - 1);
    (most >= LEAST_FACTOR * others && most - others >= LEAST_BYTES).then_some(())?;

    let own_bin = job.profile.bin_width().bin_of(rank);
    let excesses = usage::by_place(job.profile).map(|(at, bins)| {
        let grown = |is_own: bool| {
            bins.iter()
                .filter(|(bin, _)| (*bin == own_bin) == is_own)
                .map(|(_, usage)| usage.grown_bytes as f64)
                .sum::<f64>()
        };
        let in_own_bin = f64::from(job.profile.bin_of(rank).map_or(1, |bin| bin.ranks));
        ((grown(true) - in_own_bin * grown(false) / (job.ranks - in_own_bin).max(1.0)) as i64, at)
    });
    let place = excesses.max().filter(|&(excess, _)| excess as f64 >= (most - others) / 5.0);
    let whence = place.map_or_else(
        || "no one region accounts for it".into(),
        |(excess, at)| {
            format!(
                "{} of the difference came in {}",
                bytes((excess as f64).min(most - others)),
                job.path(at)
            )
        },
    );
    let text = format!(
        "{} needs {} of memory at its peak, against a mean of {} on the others; {whence}; \
         spread that data over the ranks, or read and write it in pieces",
        job.rank_name(rank),
        bytes(most),
        bytes(others),
    );
    Some(job.finding(
        FindingKind::UnevenMemory,
        (Some(rank), place.and_then(|(_, at)| at)),
        0.0,
        text,
    ))
}
