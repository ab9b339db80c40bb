//! Collective reads and writes in which one rank moves most of the data.

use mpiscope_core::profile::Node;

use super::{
    finding::{Finding, FindingKind},
    job::JobView,
    places::is_collective_io,
};
use crate::display::units::{self, duration};

/// Such a call takes every rank as long, so only its bytes show who holds it up.
pub fn find(job: &JobView) -> Vec<Finding> {
    let finding = |(index, node): (usize, &Node)| {
        node.label.function().filter(|&function| is_collective_io(function))?;
        let bytes = job.figure(node, &|sums| sums.bytes_in as f64 + sums.bytes_out as f64);
        let mean_bytes = bytes.mean * job.ranks / f64::from(node.total.ranks);
        // The quickest rank's time holds no wait for a late one.
        let cost_ns = node.main.min.value as f64 * (1.0 - mean_bytes / bytes.peak);
        (bytes.peak > 1.5 * mean_bytes && job.matters(cost_ns, 0.0)).then_some(())?;
        let text = format!(
            "{} moves {} in {} against a mean of {}, and the call takes every rank {} or more; \
             spreading the I/O evenly would save up to {}",
            job.rank_name(bytes.peak_rank),
            units::bytes(bytes.peak),
            job.path(Some(index)),
            units::bytes(mean_bytes),
            duration(node.main.min.value as f64),
            job.percent(cost_ns),
        );
        Some(job.finding(
            FindingKind::UnevenIo,
            (Some(bytes.peak_rank), Some(index)),
            cost_ns,
            text,
        ))
    };
    job.nodes().filter_map(finding).collect()
}
