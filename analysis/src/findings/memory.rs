//! A rank that needs far more memory than the rest, and so sets how large a problem fits.

use mpiscope_core::profile::Rank;

use crate::{
    blame::Role,
    job::{Path, greatest},
    tuning::{LEAST_BYTES, MOST},
};

pub struct UnevenMemory {
    pub rank: Rank,
    pub peak_bytes: f64,
    pub others_bytes: f64,
    /// Where most of the difference came, and how much.
    pub grown: Option<(Path, f64)>,
}

/// A rank on its own, such as a server, has only the whole job to be compared with.
pub fn uneven(role: &Role) -> Option<UnevenMemory> {
    let job = role.job;
    let is_peer =
        |at: &usize| role.group.is_none() || role.ranks() == 1.0 || role.positions.contains(at);
    let peak = |at: usize| Some(job.profile.bins[at].usage()?.peak_memory_bytes? as f64);
    let peaks =
        Vec::from_iter((0..job.bins()).filter(is_peer).filter_map(|at| Some((at, peak(at)?))));
    let (at, peak_bytes) =
        greatest(peaks.iter().copied(), |it| it.1).filter(|_| peaks.len() > 1)?;
    let of_others = |bytes: &dyn Fn(usize) -> f64| {
        peaks.iter().filter(|it| it.0 != at).map(|it| bytes(it.0)).sum::<f64>()
            / (peaks.len() - 1) as f64
    };
    let others_bytes = of_others(&|at| peak(at).unwrap_or(0.0));
    let excess_bytes = peak_bytes - others_bytes;
    let is_own = role.group.is_none() || role.positions.contains(&at);
    (is_own && excess_bytes >= LEAST_BYTES.max(others_bytes / 2.0)).then_some(())?;
    let excess_in = |path: Path| {
        let grown = job.means(job.profile.parts_of(path).usage(), |usage| usage.grown_bytes as f64);
        (path, ((grown[at] - of_others(&|at| grown[at])) * job.ranks_at(at)).min(excess_bytes))
    };
    let grown = greatest(job.paths().map(excess_in), |it| it.1)
        .filter(|it| it.1 >= (1.0 - MOST) * excess_bytes);
    // Where ranks share bins, only the job's highest is known by its rank.
    let highest = Rank(job.profile.peak_memory().max.rank);
    let rank = if job.position_of(highest) == Some(at) {
        highest
    } else {
        job.profile.bins[at].first_rank
    };
    Some(UnevenMemory { rank, peak_bytes, others_bytes, grown })
}
