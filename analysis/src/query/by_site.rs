//! Makes each call site a path of its own, so that a query needs no other case for sites.

use mpiscope_core::profile::{CodeRow, CodeSums, Node, Profile, Sums};

use crate::code::grouped;

/// A call's node is repeated for each of its sites. Only their sums by bin are the site's.
#[inline]
pub(super) fn split(profile: &Profile) -> Profile {
    let sums = |site: CodeSums| Sums {
        calls: site.count,
        total_ns: site.ns,
        main_ns: site.main_ns,
        idle_ns: site.idle_ns,
        bytes_in: site.bytes_in,
        bytes_out: site.bytes_out,
        ..Sums::default()
    };
    let mut nodes = Vec::new();
    for node in &profile.nodes {
        let mut bare = Node { bins: Vec::new(), durations: Default::default(), ..node.clone() };
        bare.parts.sites_mut().clear();
        for site in grouped(node.parts.sites()) {
            let sites = vec![CodeRow { stack: site.stack().clone(), ..CodeRow::default() }];
            let bins = site.bins().into_iter().map(|(bin, site)| (bin, sums(site))).collect();
            let mut of_site = Node { bins, ..bare.clone() };
            *of_site.parts.sites_mut() = sites;
            nodes.push(of_site);
        }
        // It has no site, and so is in no row, but the paths below it need their parent.
        nodes.push(bare);
    }
    Profile { nodes, ..profile.clone() }
}
