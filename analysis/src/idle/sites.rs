//! Divides a path's idle time among its call sites.

use mpiscope_core::profile::{CodeRow, SizeRow};

/// For one rank. Each site's part goes by its own time beyond ready transfers, and is at most its time.
pub(super) fn share_out(
    sites: &mut [CodeRow],
    idle_ns: u64,
    beyond_ready_ns: &dyn Fn(&SizeRow) -> f64,
) {
    let weight = |site: &CodeRow| {
        site.sizes.iter().filter(|row| row.calls > 0).map(beyond_ready_ns).sum::<f64>()
    };
    let weights: Vec<f64> = sites.iter().map(weight).collect();
    let per_weight = idle_ns as f64 / weights.iter().sum::<f64>().max(1.0);
    let mut left_ns = idle_ns;
    // The second round places what rounding and the bound have left over.
    for is_first_round in [true, false] {
        for (site, weight) in sites.iter_mut().zip(&weights) {
            let [(_, sums)] = &mut site.bins[..] else { continue };
            let wanted_ns = if is_first_round { (weight * per_weight) as u64 } else { left_ns };
            let part_ns = wanted_ns.min(left_ns).min(sums.ns.saturating_sub(sums.idle_ns));
            (sums.idle_ns, left_ns) = (sums.idle_ns + part_ns, left_ns - part_ns);
        }
    }
}
