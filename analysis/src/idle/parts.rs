//! Divides one rank's idle time in a path among the path's call sites, or its communicators.

use mpiscope_core::profile::CodeRow;

/// A claim is a part's time beyond ready transfers, and the most that it can take.
pub(super) fn share_out(claims: &[(f64, u64)], idle_ns: u64) -> Vec<u64> {
    let per_weight = idle_ns as f64 / claims.iter().map(|(weight, _)| weight).sum::<f64>().max(1.0);
    let (mut parts_ns, mut left_ns) = (vec![0; claims.len()], idle_ns);
    // The second round places what rounding and the bound have left over.
    for is_first_round in [true, false] {
        for (part_ns, &(weight, most_ns)) in parts_ns.iter_mut().zip(claims) {
            let wanted_ns = if is_first_round { (weight * per_weight) as u64 } else { left_ns };
            let more_ns = wanted_ns.min(left_ns).min(most_ns - *part_ns);
            (*part_ns, left_ns) = (*part_ns + more_ns, left_ns - more_ns);
        }
    }
    parts_ns
}

pub(super) fn share_among_sites(
    sites: &mut [CodeRow],
    idle_ns: u64,
    beyond_ready_ns: &dyn Fn(&CodeRow) -> f64,
) {
    let claim = |site: &CodeRow| {
        let most_ns = site.bins.first().map_or(0, |(_, sums)| sums.ns.saturating_sub(sums.idle_ns));
        (beyond_ready_ns(site), most_ns)
    };
    let claims: Vec<_> = sites.iter().map(claim).collect();
    for (site, part_ns) in sites.iter_mut().zip(share_out(&claims, idle_ns)) {
        site.bins.iter_mut().take(1).for_each(|(_, sums)| sums.idle_ns += part_ns);
    }
}
