//! Divides one rank's idle time in a path among the path's call sites, or its communicators.

use mpiscope_core::profile::{CodeRow, SizeRow};

pub(super) struct IdleShare {
    /// Its time beyond ready transfers.
    weight: f64,
    most_ns: u64,
    pub idle_ns: u64,
}

impl IdleShare {
    pub fn new(weight: f64, most_ns: u64) -> Self {
        Self { weight, most_ns, idle_ns: 0 }
    }
}

pub(super) fn share_out(parts: &mut [IdleShare], idle_ns: u64) {
    let per_weight = idle_ns as f64 / parts.iter().map(|part| part.weight).sum::<f64>().max(1.0);
    let mut left_ns = idle_ns;
    // The second round places what rounding and the bound have left over.
    for is_first_round in [true, false] {
        for part in parts.iter_mut() {
            let wanted_ns =
                if is_first_round { (part.weight * per_weight) as u64 } else { left_ns };
            let more_ns = wanted_ns.min(left_ns).min(part.most_ns - part.idle_ns);
            (part.idle_ns, left_ns) = (part.idle_ns + more_ns, left_ns - more_ns);
        }
    }
}

pub(super) fn share_among_sites(
    sites: &mut [CodeRow],
    idle_ns: u64,
    beyond_ready_ns: &dyn Fn(&SizeRow) -> f64,
) {
    let part = |site: &CodeRow| {
        let most_ns = site.bins.first().map_or(0, |(_, sums)| sums.ns.saturating_sub(sums.idle_ns));
        IdleShare::new(site.sizes.iter().map(beyond_ready_ns).sum(), most_ns)
    };
    let mut parts: Vec<IdleShare> = sites.iter().map(part).collect();
    share_out(&mut parts, idle_ns);
    for (site, part) in sites.iter_mut().zip(parts) {
        site.bins.iter_mut().take(1).for_each(|(_, sums)| sums.idle_ns += part.idle_ns);
    }
}
