//! Each rank's time in a path and in none of its children. Lists ascend by bin of ranks.

use mpiscope_core::profile::{Profile, Sums, Tree};

type Time = fn(&Sums<u64>) -> u64;

/// One entry for each bin that has the path.
pub fn in_path(tree: &Tree, node: usize, time: Time) -> Vec<(u16, u64)> {
    let totals = tree.nodes[node].bins.iter().map(|(bin, sums)| (*bin, time(sums)));
    less_children(totals.collect(), tree, Some(node), time)
}

/// Of the main threads. One entry for each bin of the profile.
pub fn outside_regions(profile: &Profile, tree: &Tree) -> Vec<(u16, u64)> {
    let totals = profile.bins.iter().map(|bin| (bin.index, bin.measured_ns));
    less_children(totals.collect(), tree, None, |sums| sums.main_ns)
}

fn less_children(
    mut totals: Vec<(u16, u64)>,
    tree: &Tree,
    parent: Option<usize>,
    time: Time,
) -> Vec<(u16, u64)> {
    for (bin, sums) in tree.children(parent).flat_map(|child| &tree.nodes[child].bins) {
        if let Ok(at) = totals.binary_search_by_key(bin, |&(bin, _)| bin) {
            totals[at].1 = totals[at].1.saturating_sub(time(sums));
        }
    }
    totals
}
