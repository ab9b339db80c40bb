//! Makes each call site or sampled function a path of its own, so that a query needs no other case for them.

use mpiscope_core::{
    label::Label,
    measure::samples::{SampleBins, SampleSums},
    profile::{CodeRow, CodeSums, Node, Place, Profile, Stack, Sums, merge_sorted},
};

use rustc_hash::FxHashMap;

use crate::{
    code::grouped,
    stacks::{Share, each_function, name_of},
};

/// A call's node is repeated for each of its sites. Only their sums by bin are the site's.
#[inline]
pub(super) fn by_site(profile: &Profile) -> Profile {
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

/// Each path is repeated for each function in its samples, which stands where a call has its site. A
/// child holds the time of its callees.
#[inline]
pub(super) fn by_sampled_function(profile: &Profile, outside: Label) -> Profile {
    let add = |into: &mut Vec<(u16, Sums<u64>)>, bins: &SampleBins, is_own: bool| {
        let sums = |it: &SampleSums| Sums {
            calls: if is_own { it.samples } else { 0 },
            total_ns: it.ns,
            main_ns: it.main_ns,
            ..Sums::default()
        };
        let more = bins.iter().map(|(bin, it)| (*bin, sums(it))).collect();
        merge_sorted(into, more, |a, b| a.0.cmp(&b.0), |a, b| a.1.add(&b.1));
    };
    let bare = |depth, label: &Label| Node::new(depth, label.clone());
    let paths = [bare(0, &outside)]
        .into_iter()
        .chain(profile.nodes.iter().map(|node| bare(node.depth, &node.label)));
    let mut nodes: Vec<Node> = Vec::new();
    for ((path, parts), is_in_mpi) in paths.zip(profile.path_parts()).zip(profile.paths_in_mpi()) {
        let mut places = FxHashMap::default();
        parts.stacks().each_stack(&mut |frames, bins| {
            each_function(frames, is_in_mpi, &mut |key, frame, share| {
                let at = *places.entry(key).or_insert_with(|| {
                    let stack = Stack(
                        [Place { function: Some(name_of(frame).into()), ..Place::default() }]
                            .into(),
                    );
                    let mut of_function = path.clone();
                    of_function.parts.sites_mut().push(CodeRow { stack, ..CodeRow::default() });
                    nodes.extend([of_function, bare(path.depth + 1, &Label::Overflow)]);
                    nodes.len() - 2
                });
                add(&mut nodes[at].bins, bins, share == Share::Own);
                if share != Share::Own {
                    add(&mut nodes[at + 1].bins, bins, false);
                }
            });
        });
        nodes.push(path);
    }
    Profile { nodes, ..profile.clone() }
}
