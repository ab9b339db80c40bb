//! A trace that is ready for questions: matched, with its clocks corrected.

use mpiscope_analysis::display::units::{duration, plural};
use mpiscope_core::{measure::trace::Alignment, profile::RankSet};

use super::{
    clocks::{self, Correction},
    dependencies,
    folder::TraceFolder,
    graph::DependencyGraph,
    load::{Loader, named},
    matching::{MatchedMessage, Matches, Unmatched, UnmatchedTally},
    model::{TimeRange, Trace},
    requests::Envelope,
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
    let of_messages = |tally: &UnmatchedTally<Envelope>, noun, other| {
        tally.example.map(|Envelope { sender, receiver, tag, .. }| {
            format!(
                "the trace has {} without a {other}, such as from rank {sender} to rank {receiver} \
                 with tag {tag}",
                plural(tally.count, noun)
            )
        })
    };
    let of_collectives = unmatched.collectives.example.map(|call| {
        format!(
            "the trace has {} whose members don't match, such as {} on rank {}",
            plural(unmatched.collectives.count, "collective"),
            trace.paths.name(trace.step_paths[trace.entry(call)]),
            trace.thread_of(call).rank
        )
    });
    let of_sends = of_messages(&unmatched.sends, "unmatched send", "receive");
    let of_receives = of_messages(&unmatched.receives, "unmatched receive", "send");
    [of_sends, of_receives, of_collectives].into_iter().flatten()
}

fn of_clocks(trace: &Trace, correction: Correction) -> impl Iterator<Item = String> {
    /// Less is within the latency of a network, and only the JSON tells of it.
    const NOTABLE_NS: u64 = 10_000;
    let on_other_hosts = trace.ranks.iter().filter(|rank| rank.host != trace.ranks[0].host);
    let by_time_of_day: RankSet = on_other_hosts
        .filter(|rank| rank.alignment == Alignment::TimeOfDay)
        .map(|rank| rank.rank)
        .collect();
    [
        (!by_time_of_day.is_empty()).then(|| {
            format!(
                "the trace of {} is aligned only by the hosts' times of day",
                named(&by_time_of_day)
            )
        }),
        (correction.most_ns >= NOTABLE_NS).then(|| {
            format!(
                "the ranks' clocks disagree: {} ended before a partner began, and moved by up to \
                 {}; a wait may be off by as much",
                plural(correction.calls, "call"),
                duration(correction.most_ns as f64)
            )
        }),
        (correction.contradictions > 0).then(|| {
            format!(
                "the trace has {} that the order of other calls rules out, whose wait is not seen",
                plural(correction.contradictions, "message or collective")
            )
        }),
    ]
    .into_iter()
    .flatten()
}
