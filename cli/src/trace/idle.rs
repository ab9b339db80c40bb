//! Puts a trace's waits in the place of a profile's estimated idle times.

use mpiscope_core::{
    function::FunctionClass,
    profile::{CommunicatorId, Node, Profile},
};
use rustc_hash::FxHashMap;

use super::{
    activity::Activity,
    doubts::Doubts,
    ledger::Ledger,
    model::Trace,
    paths::{PathId, PathTable},
};

/// A path whose partners the trace mostly lacks, or may have mistaken, keeps its estimate.
pub fn replace_idle_times(profile: &mut Profile, trace: &Trace, ledger: &Ledger, doubts: &Doubts) {
    let (holders, width) = (holders(profile, &trace.paths), profile.bin_width());
    let mut is_traced = vec![false; profile.nodes.len()];
    for ((path, holder), time) in trace.paths.all().zip(&holders).zip(&ledger.paths) {
        if let Some(node) = holder.filter(|&node| profile.nodes[node].known.idle) {
            // An operation's own time is work, and says nothing of its calls.
            let is_work = trace.paths.activity(path) == Activity::Work;
            let class = trace.paths.label(path).function().map(|function| function.class());
            let is_unsure =
                doubts.are_messages_unsure && class == Some(FunctionClass::PointToPoint);
            is_traced[node] |= time.matched_ns > time.unseen_ns && !is_work && !is_unsure;
        }
    }
    let mut by_bin: FxHashMap<(usize, u16), u64> = FxHashMap::default();
    for (rank, (_, waits)) in trace.ranks.iter().zip(&ledger.waits) {
        for (node, ns) in
            waits.sums().into_iter().filter_map(|(path, ns)| Some((holders[path.index()]?, ns)))
        {
            // A poll has no estimate, and gets an idle time only if it has waited.
            is_traced[node] |= !profile.nodes[node].known.idle;
            let sum = by_bin.entry((node, width.bin_of(rank.rank))).or_default();
            *sum = sum.saturating_add(ns);
        }
    }
    let mut by_communicator = ledger.waits_by_communicator.clone();
    for (index, node) in profile.nodes.iter_mut().enumerate().filter(|(at, _)| is_traced[*at]) {
        set_idle(node, |bin| by_bin.get(&(index, bin)).copied().unwrap_or(0));
    }
    let mut others_ns: u128 = by_communicator.values().sum();
    // The row of all others is the last.
    for row in profile.communicators_mut() {
        let ns = match row.facts.id {
            CommunicatorId::OTHERS => others_ns,
            id => by_communicator.remove(&id).unwrap_or(0),
        };
        others_ns -= ns.min(others_ns);
        row.knows_idle |= ns > 0;
        row.sums.idle_ns = ns.min(row.sums.total_ns);
    }
}

/// For each path, its node in the profile.
pub fn nodes(profile: &Profile, paths: &PathTable) -> Vec<Option<usize>> {
    let (tree, mut nodes) = (profile.tree(), vec![None; paths.all().len()]);
    let mut ids: Vec<Option<PathId>> = Vec::with_capacity(profile.nodes.len());
    for (index, node) in profile.nodes.iter().enumerate() {
        let parent = tree.parent(index).map_or(Some(PathId::ROOT), |parent| ids[parent]);
        ids.push(parent.and_then(|parent| paths.child(parent, &node.label)));
        ids[index].inspect(|id| nodes[id.index()] = Some(index));
    }
    nodes
}

/// For each path, the MPI node that holds its time: its own, or that of the operation around it.
fn holders(profile: &Profile, paths: &PathTable) -> Vec<Option<usize>> {
    let mut holders = nodes(profile, paths);
    for path in paths.all() {
        let holder = holders[path.index()].or(holders[paths.parent(path).index()]);
        holders[path.index()] = holder.filter(|_| paths.label(path).is_mpi());
    }
    holders
}

/// Spreads each bin's idle time over the path's sites: as the estimate did, and then by their time.
fn set_idle(node: &mut Node, idle_ns: impl Fn(u16) -> u64) {
    let mut sites: Vec<_> =
        node.parts.sites_mut().iter_mut().flat_map(|site| &mut site.bins).collect();
    sites.sort_by_key(|(bin, _)| *bin);
    for (bin, sums) in &mut node.bins {
        // A run of polls is one wait, with the time between them.
        sums.idle_ns = idle_ns(*bin).min(sums.total_ns);
        let first = sites.partition_point(|site| site.0 < *bin);
        let end = sites.partition_point(|site| site.0 <= *bin);
        let sites = &mut sites[first..end];
        let estimate_ns: u128 = sites.iter().map(|site| u128::from(site.1.idle_ns)).sum();
        let mut left_ns = sums.idle_ns;
        for (_, site) in sites.iter_mut().map(|site| &mut **site) {
            let part = u128::from(site.idle_ns) * u128::from(sums.idle_ns) / estimate_ns.max(1);
            site.idle_ns = (part as u64).min(site.ns);
            left_ns -= site.idle_ns;
        }
        let mut room_ns: u128 = sites.iter().map(|it| u128::from(it.1.ns - it.1.idle_ns)).sum();
        for (_, site) in sites.iter_mut().map(|site| &mut **site) {
            let own_room_ns = u128::from(site.ns - site.idle_ns);
            let more_ns = (own_room_ns * u128::from(left_ns) / room_ns.max(1)).min(own_room_ns);
            site.idle_ns += more_ns as u64;
            (left_ns, room_ns) = (left_ns - more_ns as u64, room_ns - own_room_ns);
        }
    }
    node.known.idle = true;
    node.sums.idle_ns = node.bins.iter().map(|(_, sums)| u128::from(sums.idle_ns)).sum();
}
