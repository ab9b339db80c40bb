//! A run's summary, with what its trace adds.

use mpiscope_analysis::{
    display::units::duration,
    summary::{Summary, TraceRow, summarise},
};
use mpiscope_core::profile::{CommunicatorId, IdleMethod, Node, Profile};
use rustc_hash::FxHashMap;

use super::{
    causes, critical_path,
    matched::{MatchedTrace, UnseenWaits},
    model::TimeRange,
    paths::{Activity, PathId, PathTable},
    replay::Replay,
    waits::TracedWaits,
};

/// If the trace covers the profile, its waits become the profile's idle times, and so the findings'.
pub fn summarise_traced(profile: &mut Profile, matched: &MatchedTrace) -> Summary {
    let MatchedTrace { trace, graph, covered, correction, .. } = matched;
    let (ideal_ns, covers_profile) = (ideal_ns(matched), covers(matched, profile));
    let (waits, unseen) = (TracedWaits::find(trace, graph, &trace.times), UnseenWaits::of(matched));
    if covers_profile {
        replace_idle_times(profile, matched, &waits, &unseen);
    }
    let mut summary = summarise(profile);
    summary.critical_path = critical_path::find(trace, &waits, &trace.times, *covered);
    (summary.waits, summary.wait_causes) = causes::rows(trace, &waits, &trace.times, *covered);

    let communication = match summary.efficiency.filter(|_| covers_profile) {
        Some(efficiency) => efficiency.communication,
        None => most_compute_ns(matched) as f64 / covered.ns() as f64,
    };
    // The ideal run can't be shorter than its busiest rank, but the two come from different counts.
    let factors = (communication > 0.0).then(|| {
        let transfer = (ideal_ns as f64 / covered.ns() as f64).max(communication).min(1.0);
        ((communication / transfer).min(1.0), transfer)
    });
    let (serialisation, transfer) = factors.unzip();
    let [from_ns, to_ns] = matched.covered_since_start();
    summary.warnings.extend(matched.warnings.iter().cloned().chain(unseen.warning(matched)));
    if covers_profile {
        summary.idle_method = IdleMethod::Traced;
        if let Some(efficiency) = &mut summary.efficiency {
            (efficiency.serialisation, efficiency.transfer) = (serialisation, transfer);
        }
    } else {
        summary.warnings.push(of_coverage(matched));
    }
    summary.trace = Some(TraceRow {
        ranks: trace.ranks.len() as u32,
        events: trace.events,
        from_ns,
        to_ns,
        covers_profile,
        serialisation,
        transfer,
        corrected_calls: correction.calls,
        clock_correction_ns: correction.most_ns,
    });
    summary
}

/// The covered stretch's length on an ideal network.
fn ideal_ns(matched: &MatchedTrace) -> u64 {
    let mut replay = Replay::new(matched);
    replay.use_ideal_network();
    TimeRange { to: matched.trace.covered(&replay.run()).to, ..matched.covered }.ns()
}

/// The most time that a main thread spent outside MPI in the covered stretch.
fn most_compute_ns(MatchedTrace { trace, covered, .. }: &MatchedTrace) -> u64 {
    let is_compute = |&step: &usize| !trace.paths.label(trace.step_paths[step]).is_mpi();
    let of_rank = |rank| {
        let steps = trace.main_thread(rank).timed_steps().filter(is_compute);
        steps.map(|step| covered.of_step(&trace.times, step)).sum()
    };
    trace.ranks.iter().map(of_rank).max().unwrap_or(0)
}

fn of_coverage(matched: &MatchedTrace) -> String {
    let [from, to] = matched.covered_since_start().map(|ns| duration(ns as f64));
    if matched.covered.ns() == 0 {
        return "the ranks' traces have no stretch of time in common".into();
    }
    let pauses = match matched.trace.ranks.iter().any(|rank| rank.has_pauses) {
        true => ", pauses included",
        false => "",
    };
    format!(
        "the critical path and the traced waits are for {from} to {to} of the run{pauses}; idle \
         times and findings are the profile's own"
    )
}

/// Whether both are of the same ranks and the same time. Only a profile that was saved together
/// with the trace tells of one; a flush or a checkpoint has ended earlier.
fn covers(matched: &MatchedTrace, profile: &Profile) -> bool {
    let trace = &matched.trace;
    matched.is_whole()
        && !trace.ranks.iter().any(|rank| rank.has_pauses)
        && (profile.world_size, profile.ranks.count()) == (trace.world_size, trace.world_size)
        && profile.trace().is_some_and(|extent| extent.ranks == trace.world_size)
}

/// Puts the trace's waits in the place of the profile's estimated idle times.
/// A path whose partners the trace mostly lacks keeps its estimate.
fn replace_idle_times(
    profile: &mut Profile,
    matched: &MatchedTrace,
    waits: &TracedWaits,
    unseen: &UnseenWaits,
) {
    let (trace, width) = (&matched.trace, profile.bin_width());
    let holders = holders(profile, &trace.paths);
    let mut is_traced = vec![false; profile.nodes.len()];
    for (path, holder) in trace.paths.all().zip(&holders) {
        if let Some(node) = holder.filter(|&node| profile.nodes[node].known.idle) {
            // An operation's own time is work, and says nothing of its calls.
            let is_work = trace.paths.activity(path) == Activity::Work;
            is_traced[node] |= unseen.is_traced(path) && !is_work;
        }
    }
    let mut by_bin: FxHashMap<(usize, u16), u64> = FxHashMap::default();
    let mut by_communicator: FxHashMap<CommunicatorId, u128> = FxHashMap::default();
    for wait in &waits.all {
        let Some(call) = wait.call else { continue };
        let Some(node) = holders[trace.step_paths[trace.entry(call)].index()] else { continue };
        let rank = &trace.ranks[trace.thread_of(call).rank_index];
        let ns = wait.stretch(&trace.times).overlap(rank.counted_from_ns, matched.covered.to);
        // A poll has no estimate, and gets an idle time only if it has waited.
        is_traced[node] |= !profile.nodes[node].known.idle;
        let sum = by_bin.entry((node, width.bin_of(rank.rank))).or_default();
        *sum = sum.saturating_add(ns);
        let id = trace.call(call).communicator;
        *by_communicator.entry(id).or_default() += u128::from(ns);
    }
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

/// For each path, the MPI node that holds its time: its own, or that of the operation around it.
fn holders(profile: &Profile, paths: &PathTable) -> Vec<Option<usize>> {
    let (tree, mut holders) = (profile.tree(), vec![None; paths.all().len()]);
    let mut ids: Vec<Option<PathId>> = Vec::with_capacity(profile.nodes.len());
    for (index, node) in profile.nodes.iter().enumerate() {
        let parent = tree.parent(index).map_or(Some(PathId::ROOT), |parent| ids[parent]);
        ids.push(parent.and_then(|parent| paths.child(parent, &node.label)));
        if let Some(id) = ids[index].filter(|_| node.label.is_mpi()) {
            holders[id.index()] = Some(index);
        }
    }
    for path in paths.all().filter(|&path| paths.label(path).is_mpi()) {
        holders[path.index()] = holders[path.index()].or(holders[paths.parent(path).index()]);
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
