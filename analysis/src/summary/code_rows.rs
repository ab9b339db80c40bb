//! The rows of call sites.

use std::cmp::Reverse;

use mpiscope_core::profile::{CodeSums, Profile, Tree, sort_by_cost};
use serde::Serialize;

use crate::code::{Place, grouped};

/// One place that calls MPI, within one path. Its figures are sums over ranks and threads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SiteRow {
    /// It ends in the MPI function.
    pub path: Vec<String>,
    /// All unknown for calls that have no site.
    #[serde(flatten)]
    pub place: Place,
    /// Up to two, innermost first.
    pub callers: Vec<Place>,
    /// A path's sites add up to its calls, as they do for the next five.
    pub calls: u128,
    /// The calls' time.
    pub total_ns: u128,
    /// The part of `total_ns` on the main thread.
    pub main_thread_ns: u128,
    /// The part of `total_ns` spent waiting for a partner that had not arrived.
    pub idle_ns: Option<u128>,
    /// Received or read.
    pub bytes_in: Option<u128>,
    /// Sent or written.
    pub bytes_out: Option<u128>,
    /// The calling thread's time outside MPI since its previous call.
    pub before_ns: u128,
    /// The part of `before_ns` on the main thread.
    pub main_thread_before_ns: u128,
    /// The rank with the greatest `total_ns`.
    pub slowest_rank: u32,
    /// The rank that has the most of each figure.
    pub peaks: SitePeaks,
}

/// The greatest share that one rank has of each figure of a [`SiteRow`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are the row's")]
pub struct SitePeaks {
    pub calls: Peak,
    pub total_ns: Peak,
    pub idle_ns: Option<Peak>,
    pub bytes_in: Option<Peak>,
    pub bytes_out: Option<Peak>,
    pub before_ns: Peak,
}

/// The rank with the most of some figure. Where ranks share bins, the first of a bin, and its mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Peak {
    /// In `MPI_COMM_WORLD`.
    pub rank: u32,
    /// How much it has.
    pub value: u64,
}

/// Of bins, each with its sum.
pub(super) fn peak(profile: &Profile, sums: &mut dyn Iterator<Item = (u16, u64)>) -> Peak {
    let means = sums.filter_map(|(index, sum)| {
        let bin = profile.bin_of(profile.bin_width().first_rank(index))?;
        Some(Peak { rank: bin.first_rank.0, value: sum / u64::from(bin.ranks) })
    });
    means.min_by_key(|peak| Reverse(peak.value)).unwrap_or_default()
}

pub(super) fn site_rows(profile: &Profile, tree: &Tree) -> Vec<SiteRow> {
    let mut rows = Vec::new();
    for (index, node) in profile.nodes.iter().enumerate() {
        for site in grouped(node.parts.sites()) {
            let (bins, known) = (site.bins(), node.known);
            let peak = |figure: fn(&CodeSums) -> u64| {
                peak(profile, &mut bins.iter().map(|(bin, sums)| (*bin, figure(sums))))
            };
            let peaks = SitePeaks {
                calls: peak(|sums| sums.count),
                total_ns: peak(|sums| sums.ns),
                idle_ns: known.idle.then(|| peak(|sums| sums.idle_ns)),
                bytes_in: known.bytes_in.then(|| peak(|sums| sums.bytes_in)),
                bytes_out: known.bytes_out.then(|| peak(|sums| sums.bytes_out)),
                before_ns: peak(|sums| sums.before_ns),
            };
            rows.push(SiteRow {
                path: tree.path(index),
                place: Place::innermost(site.stack()).unwrap_or_default(),
                callers: site.stack().shown().iter().skip(1).map(Place::of).collect(),
                calls: site.total(|sums| sums.count),
                total_ns: site.total(|sums| sums.ns),
                main_thread_ns: site.total(|sums| sums.main_ns),
                idle_ns: known.idle.then(|| site.total(|sums| sums.idle_ns)),
                bytes_in: known.bytes_in.then(|| site.total(|sums| sums.bytes_in)),
                bytes_out: known.bytes_out.then(|| site.total(|sums| sums.bytes_out)),
                before_ns: site.total(|sums| sums.before_ns),
                main_thread_before_ns: site.total(|sums| sums.main_before_ns),
                slowest_rank: peaks.total_ns.rank,
                peaks,
            });
        }
    }
    sort_by_cost(&mut rows, |row| row.total_ns);
    rows
}
