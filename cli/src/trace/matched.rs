//! A trace that is ready for questions, matched and with its clocks corrected, and what it can't tell.

use std::{cmp::Reverse, collections::BTreeMap};

use mpiscope_analysis::display::units::{duration, percent, plural};
use mpiscope_core::{measure::trace::Alignment, profile::RankSet};

use super::{
    clocks::{self, Correction},
    dependencies,
    files::TraceFolder,
    graph::DependencyGraph,
    load::{Loader, named},
    matching::{Envelope, MatchedMessage, Matches, Unmatched},
    model::{TimeRange, Trace},
    paths::{Activity, PathId},
};

pub struct MatchedTrace {
    pub trace: Trace,
    pub messages: Vec<MatchedMessage>,
    pub graph: DependencyGraph,
    /// For each call, whether it may have waited for a partner that the trace lacks.
    pub lacks_partner: Vec<bool>,
    pub correction: Correction,
    /// What all ranks have events for.
    pub covered: TimeRange,
    pub warnings: Vec<String>,
}

impl MatchedTrace {
    pub fn read(folder: &TraceFolder) -> anyhow::Result<Self> {
        Loader::read(folder).map(Self::new)
    }

    pub fn new(loader: Loader) -> Self {
        let Loader { mut trace, requests, mut warnings, .. } = loader;
        let matches = Matches::find(&trace, requests);
        let correction = clocks::correct(&mut trace, &matches);
        let graph = dependencies::observed(&trace, &matches);
        if !trace.has_all_ranks() {
            warnings.push(format!(
                "the trace lacks {}, so waits for them are not seen",
                named(&trace.missing_ranks())
            ));
        }
        warnings.extend(of_unmatched(&trace, &matches.unmatched));
        warnings.extend(of_clocks(&trace, correction));
        let (covered, Matches { messages, lacks_partner, .. }) =
            (trace.covered(&trace.times), matches);
        Self { trace, messages, graph, lacks_partner, correction, covered, warnings }
    }

    /// Whether all ranks have all their events, from the last reset to `MPI_Finalize`.
    pub fn is_whole(&self) -> bool {
        let trace = &self.trace;
        let all = TimeRange { from: trace.counted_from_ns(), to: trace.end_ns(&trace.times) };
        self.covered == all
            && trace.has_all_ranks()
            && trace.ranks.iter().all(|rank| rank.has_finished)
    }

    /// The covered stretch as users count it, from the end of `MPI_Init`.
    pub fn covered_since_start(&self) -> [u64; 2] {
        let from = self.trace.start_ns();
        [self.covered.from, self.covered.to].map(|to| TimeRange { from, to }.ns())
    }
}

fn of_unmatched(trace: &Trace, unmatched: &Unmatched) -> impl Iterator<Item = String> {
    let of_messages = |messages: &[Envelope], noun, other| {
        messages.first().map(|Envelope { sender, receiver, tag, .. }| {
            format!(
                "the trace has {} without a {other}, such as from rank {sender} to rank {receiver} \
                 with tag {tag}",
                plural(messages.len() as u64, noun)
            )
        })
    };
    let of_collectives = unmatched.collectives.first().map(|&call| {
        format!(
            "the trace has {} whose members don't match, such as {} on rank {}",
            plural(unmatched.collectives.len() as u64, "collective"),
            trace.paths.name(trace.step_paths[trace.entry(call)]),
            trace.thread_of(call).rank
        )
    });
    let of_sends = of_messages(&unmatched.sends, "unmatched send", "receive");
    let of_receives = of_messages(&unmatched.receives, "unmatched receive", "send");
    [of_sends, of_receives, of_collectives].into_iter().flatten()
}

fn of_clocks(trace: &Trace, correction: Correction) -> Vec<String> {
    /// Less is within the latency of a network, and only the JSON tells of it.
    const NOTABLE_NS: u64 = 10_000;
    let on_other_hosts = trace.ranks.iter().filter(|rank| rank.host != trace.ranks[0].host);
    let by_time_of_day: RankSet = on_other_hosts
        .filter(|rank| rank.alignment == Alignment::TimeOfDay)
        .map(|rank| rank.rank)
        .collect();
    let mut warnings = Vec::new();
    if !by_time_of_day.is_empty() {
        let ranks = named(&by_time_of_day);
        warnings.push(format!("the trace of {ranks} is aligned only by the hosts' times of day"));
    }
    if correction.most_ns >= NOTABLE_NS {
        warnings.push(format!(
            "the ranks' clocks disagree: {} ended before a partner began, and moved by up to {}; \
             a wait may be off by as much",
            plural(correction.calls, "call"),
            duration(correction.most_ns as f64)
        ));
    }
    if correction.contradictions > 0 {
        warnings.push(format!(
            "the trace has {} that the order of other calls rules out, whose wait is not seen",
            plural(correction.contradictions, "message or collective")
        ));
    }
    warnings
}

/// One path's time in the covered stretch, on all threads.
#[derive(Clone, Copy, Debug, Default)]
struct PathTime {
    matched_ns: u128,
    unseen_ns: u128,
}

/// The time in MPI calls of which a trace can't tell how much was waiting.
pub struct UnseenWaits(Vec<PathTime>);

impl UnseenWaits {
    pub fn of(matched: &MatchedTrace) -> Self {
        let MatchedTrace { trace, lacks_partner, covered, .. } = matched;
        let mut times = vec![PathTime::default(); trace.paths.all().len()];
        let mut calls = trace.calls.iter().zip(lacks_partner).peekable();
        for step in trace.threads.iter().flat_map(|thread| thread.timed_steps()) {
            let (path, ns) = (trace.step_paths[step], covered.of_step(&trace.times, step));
            let is_unseen = match calls.next_if(|(call, _)| call.entry as usize == step) {
                Some((_, &lacks_partner)) => lacks_partner,
                None => {
                    matches!(trace.paths.activity(path), Activity::Blocking | Activity::Untraced)
                }
            };
            let PathTime { matched_ns, unseen_ns } = &mut times[path.index()];
            *(if is_unseen { unseen_ns } else { matched_ns }) += u128::from(ns);
        }
        Self(times)
    }

    /// Whether the trace knows the waits for most of this path's time.
    pub fn is_traced(&self, path: PathId) -> bool {
        self.0[path.index()].matched_ns > self.0[path.index()].unseen_ns
    }

    /// If they hold 1% of the ranks' time.
    pub fn warning(&self, matched: &MatchedTrace) -> Option<String> {
        const LEAST_NS: u128 = 1_000_000;
        const MOST_NAMED: usize = 3;
        let (paths, mut by_name) = (&matched.trace.paths, BTreeMap::new());
        for (path, time) in paths.all().zip(&self.0).filter(|(_, time)| time.unseen_ns > 0) {
            *by_name.entry(paths.label(path).name()).or_insert(0) += time.unseen_ns;
        }
        let unseen_ns: u128 = by_name.values().sum();
        let all_ns = u128::from(matched.covered.ns()) * matched.trace.ranks.len() as u128;
        let mut by_time = Vec::from_iter(by_name);
        by_time.sort_by_key(|&(_, ns)| Reverse(ns));
        let named = by_time.iter().take(MOST_NAMED).filter(|&&(_, ns)| 10 * ns >= by_time[0].1);
        (unseen_ns >= LEAST_NS.max(all_ns / 100)).then(|| {
            format!(
                "{} of the traced time is in calls whose partners the trace doesn't show ({}); \
                 their waiting counts as work in the critical path and in predictions",
                percent(unseen_ns as f64 / all_ns as f64),
                named.map(|(name, _)| &**name).collect::<Vec<_>>().join(", ")
            )
        })
    }
}
