//! Which rank and region caused each wait.
//!
//! The two ranks of a wait are compared from the moment at which they last met. The wait is shared
//! among the paths in which the late rank spent longer than the other, and the late rank's own
//! waits, which hand their part on to their causes. So a chain of waits leads back to its start,
//! and work that both ranks do is no cause, even if it runs during the wait.

use std::cmp::Reverse;

use mpiscope_analysis::summary::{CauseRow, WaitKind, WaitRow};
use mpiscope_core::profile::Rank;
use rustc_hash::FxHashMap;

use super::{
    model::{Ns, TimeRange, Trace},
    paths::PathId,
    waits::{ThreadStep, TracedWaits, Wait},
};

/// Of one wait, and of one row of waits. Smaller ones go to these.
const MOST_CAUSES: usize = 4;
/// Every wait may look back this many steps,
const LEAST_STEPS: f64 = 64.0;
/// and all together this many times the trace's, which keeps the cost linear. Half of that is
/// shared evenly, and half by the waits' lengths.
const PASSES: f64 = 8.0;

#[derive(Clone, Copy, Debug, Default)]
struct WaitCause {
    rank: Rank,
    path: PathId,
    /// Those of a wait add up to 1.
    share: f32,
}

type Causes = [WaitCause; MOST_CAUSES];

/// One entry for each of the waits.
fn find(trace: &Trace, waits: &TracedWaits, times: &[Ns]) -> Vec<Causes> {
    let mut search = CauseSearch {
        trace,
        waits,
        times,
        found: Vec::with_capacity(waits.all.len()),
        excess_ns: vec![0; trace.paths.all().len()],
        touched: Vec::new(),
        late_waits: Vec::new(),
        candidates: Vec::new(),
    };
    let length = |wait: &Wait| wait.stretch(times).ns() as f64;
    let (all_ns, count) = (waits.all.iter().map(length).sum::<f64>(), waits.all.len() as f64);
    let mut meetings =
        Meetings { of_pairs: FxHashMap::default(), of_groups: vec![Ns::MIN; trace.threads.len()] };
    for wait in &waits.all {
        let share = (1.0 / count).midpoint(length(wait) / all_ns);
        let reach = (LEAST_STEPS + share * PASSES * times.len() as f64) as usize;
        let met_ns = meetings.replace(wait, wait.stretch(times).to).min(wait.stretch(times).from);
        let earliest_ns = |ThreadStep { thread, step }| {
            let first = trace.threads[thread as usize].steps.start;
            times[(step as usize).saturating_sub(reach).max(first)]
        };
        search.explain(wait, met_ns.max(earliest_ns(wait.from)).max(earliest_ns(wait.until)));
    }
    search.found
}

/// When threads last went on together, as one had waited for the other.
struct Meetings {
    of_pairs: FxHashMap<(u32, u32), Ns>,
    /// Each thread's last collective.
    of_groups: Vec<Ns>,
}

impl Meetings {
    /// Notes this wait's end, and gives the meeting before it.
    fn replace(&mut self, wait: &Wait, end_ns: Ns) -> Ns {
        let (a, b) = (wait.from.thread, wait.until.thread);
        let pair = (a.min(b), a.max(b));
        let in_group_ns = self.of_groups[a as usize].min(self.of_groups[b as usize]);
        let in_pair_ns = if wait.kind == WaitKind::Collective {
            (self.of_groups[a as usize], self.of_groups[b as usize]) = (end_ns, end_ns);
            self.of_pairs.get(&pair).copied()
        } else {
            self.of_pairs.insert(pair, end_ns)
        };
        in_pair_ns.map_or(in_group_ns, |ns| ns.max(in_group_ns))
    }
}

struct CauseSearch<'a> {
    trace: &'a Trace,
    waits: &'a TracedWaits,
    times: &'a [Ns],
    found: Vec<Causes>,
    /// By path: the late thread's time less the other's. Only the `touched` are not 0.
    excess_ns: Vec<Ns>,
    touched: Vec<PathId>,
    /// The late thread's own: their places, and their lengths.
    late_waits: Vec<(usize, Ns)>,
    candidates: Vec<WaitCause>,
}

impl CauseSearch<'_> {
    fn explain(&mut self, wait: &Wait, since_ns: Ns) {
        let own_waits_ns = self.add_steps(wait.from, since_ns, -1);
        self.late_waits.clear();
        let late_waits_ns = self.add_steps(wait.until, since_ns, 1);

        let rank = self.trace.threads[wait.until.thread as usize].rank;
        self.candidates.clear();
        for path in self.touched.drain(..) {
            let ns = std::mem::take(&mut self.excess_ns[path.index()]);
            self.candidates.extend((ns > 0).then_some(WaitCause { rank, path, share: ns as f32 }));
        }
        // What both threads waited has delayed neither against the other.
        let handed_on = (late_waits_ns - own_waits_ns) as f32 / late_waits_ns.max(1) as f32;
        for &(place, ns) in self.late_waits.iter().filter(|_| handed_on > 0.0) {
            let causes = self.found.get(place).into_iter().flatten().filter(|it| it.share > 0.0);
            let weight = handed_on * ns as f32;
            self.candidates.extend(causes.map(|it| WaitCause { share: it.share * weight, ..*it }));
        }
        let causes = self.largest().unwrap_or_else(|| {
            let mut only = Causes::default();
            only[0] = WaitCause { rank, path: PathId::ROOT, share: 1.0 };
            only
        });
        self.found.push(causes);
    }

    /// Books a thread's steps from `since_ns` up to this moment, and gives its waiting in them.
    fn add_steps(&mut self, ThreadStep { thread, step }: ThreadStep, since_ns: Ns, sign: Ns) -> Ns {
        let steps = self.trace.threads[thread as usize].steps.start..step as usize;
        let mut all_waits_ns = 0;
        for step in steps.rev().take_while(|&step| self.times[step + 1] > since_ns) {
            let (mut from_ns, to_ns) = (self.times[step].max(since_ns), self.times[step + 1]);
            if let Some((place, wait)) = self.waits.at(step) {
                let waited_ns = wait.stretch(self.times).overlap(from_ns, to_ns) as Ns;
                self.late_waits.push((place, waited_ns));
                (from_ns, all_waits_ns) = (from_ns + waited_ns, all_waits_ns + waited_ns);
            }
            let path = self.trace.step_paths[step];
            if self.excess_ns[path.index()] == 0 {
                self.touched.push(path);
            }
            self.excess_ns[path.index()] += sign * (to_ns - from_ns);
        }
        all_waits_ns
    }

    fn largest(&mut self) -> Option<Causes> {
        let candidates = &mut self.candidates;
        candidates.sort_unstable_by_key(|it| (it.rank, it.path));
        candidates.dedup_by(|next, kept| {
            let is_same = (next.rank, next.path) == (kept.rank, kept.path);
            kept.share += if is_same { next.share } else { 0.0 };
            is_same
        });
        candidates.sort_unstable_by(|a, b| b.share.total_cmp(&a.share));
        candidates.truncate(MOST_CAUSES);
        let all: f32 = candidates.iter().map(|it| it.share).sum();
        let part = |it: &WaitCause| WaitCause { share: it.share / all, ..*it };
        (all > 0.0)
            .then(|| std::array::from_fn(|at| candidates.get(at).map(part).unwrap_or_default()))
    }
}

#[derive(Default)]
struct WaitTotal {
    count: u64,
    ns: f64,
    by_partner: FxHashMap<Rank, f64>,
    by_cause: FxHashMap<(Rank, PathId), f64>,
}

/// The waits by path, rank and kind, and their causes by rank and path. Both are costliest first.
pub fn rows(
    trace: &Trace,
    waits: &TracedWaits,
    times: &[Ns],
    within: TimeRange,
) -> (Vec<WaitRow>, Vec<CauseRow>) {
    let rank_of = |thread: u32| trace.threads[thread as usize].rank;
    let mut totals: FxHashMap<(Rank, PathId, WaitKind), WaitTotal> = FxHashMap::default();
    for (wait, causes) in waits.all.iter().zip(find(trace, waits, times)) {
        let ns = wait.stretch(times).overlap(within.from, within.to) as f64;
        if ns == 0.0 {
            continue;
        }
        let path = trace.step_paths[wait.from.step as usize];
        let total = totals.entry((rank_of(wait.from.thread), path, wait.kind)).or_default();
        (total.count, total.ns) = (total.count + 1, total.ns + ns);
        *total.by_partner.entry(rank_of(wait.until.thread)).or_default() += ns;
        for cause in causes.iter().filter(|cause| cause.share > 0.0) {
            *total.by_cause.entry((cause.rank, cause.path)).or_default() +=
                ns * f64::from(cause.share);
        }
    }

    let cause_row = |((rank, path), ns): ((Rank, PathId), u64)| CauseRow {
        rank: rank.0,
        path: trace.paths.names(path),
        ns,
    };
    let mut totals = Vec::from_iter(totals);
    totals.sort_unstable_by_key(|(key, total)| (Reverse(total.ns as u64), *key));
    let (mut rows, mut all_causes) = (Vec::new(), FxHashMap::default());
    for ((rank, path, kind), total) in totals {
        total.by_cause.iter().for_each(|(cause, ns)| *all_causes.entry(*cause).or_default() += ns);
        rows.push(WaitRow {
            path: match kind {
                WaitKind::Finalize => vec!["MPI_Finalize".into()],
                _ => trace.paths.names(path),
            },
            rank: rank.0,
            kind,
            count: total.count,
            ns: total.ns as u64,
            late_rank: largest_first(total.by_partner).next().map_or(rank.0, |(rank, _)| rank.0),
            causes: largest_first(total.by_cause).take(MOST_CAUSES).map(cause_row).collect(),
        });
    }
    (rows, largest_first(all_causes).map(cause_row).collect())
}

fn largest_first<K: Copy + Ord>(sums: FxHashMap<K, f64>) -> impl Iterator<Item = (K, u64)> {
    let mut sums: Vec<(K, u64)> =
        sums.into_iter().map(|(key, ns)| (key, ns.round() as u64)).collect();
    sums.sort_unstable_by_key(|&(key, ns)| (Reverse(ns), key));
    sums.into_iter().filter(|&(_, ns)| ns > 0)
}
