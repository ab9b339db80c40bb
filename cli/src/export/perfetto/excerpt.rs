//! Chooses the ranks, the stretch of time and the messages that are exported.

use std::{cmp::Reverse, time::Duration};

use anyhow::ensure;
use mpiscope_analysis::display::units::duration;
use mpiscope_core::profile::{Rank, RankSet};

use crate::{
    input,
    trace::{CallId, MatchedMessage, MatchedTrace, Ns, TimeRange},
};

/// The viewer stalls on many more.
const USUAL_ARROWS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Options of --format perfetto")]
pub struct ExcerptFlags {
    /// Start this long after MPI_Init, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    from: Option<Duration>,
    /// End this long after MPI_Init
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    to: Option<Duration>,
    /// Only these ranks, such as 0-3,7
    #[arg(long, value_name = "LIST", value_parser = parse_ranks)]
    ranks: Option<RankSet>,
    /// Draw at most N messages, those whose calls took longest; 0 draws none [default: 10000]
    #[arg(long, value_name = "N")]
    arrows: Option<usize>,
}

fn parse_ranks(list: &str) -> Result<RankSet, &'static str> {
    list.split(',').try_fold(RankSet::default(), |all, item| {
        let range = input::rank_range(item).ok();
        let range = range.filter(|range| !range.is_empty()).ok_or("write it as in 0-3,7")?;
        Ok(all.union(&RankSet::from_ranges(vec![range])))
    })
}

/// A message, from the entry to the call that sent it to the end of the call that received it.
pub struct Arrow {
    pub sent: CallId,
    pub received: CallId,
    pub tag: i32,
    pub bytes: u64,
}

pub struct Excerpt<'a> {
    pub matched: &'a MatchedTrace,
    ranks: Option<RankSet>,
    pub stretch: TimeRange,
    pub arrows: Vec<Arrow>,
    /// How many messages have no arrow, as there were too many.
    pub left_out: usize,
}

impl<'a> Excerpt<'a> {
    pub fn new(matched: &'a MatchedTrace, flags: ExcerptFlags) -> anyhow::Result<Self> {
        let trace = &matched.trace;
        let (start_ns, end_ns) = (trace.start_ns(), trace.times.iter().copied().max().unwrap_or(0));
        let moment = |since: Duration| {
            start_ns.saturating_add(since.as_nanos().try_into().unwrap_or(Ns::MAX))
        };
        let stretch = TimeRange {
            from: flags.from.map_or(start_ns, moment),
            to: flags.to.map_or(end_ns, moment).min(end_ns),
        };
        let mut excerpt =
            Self { matched, ranks: flags.ranks, stretch, arrows: Vec::new(), left_out: 0 };
        let threads = trace.threads.iter().filter(|thread| excerpt.has(thread.rank));
        let Some(first_ns) = threads.map(|thread| trace.times[thread.steps.start]).min() else {
            anyhow::bail!("the trace has none of these ranks");
        };
        let [first, last] = [first_ns, end_ns].map(|ns| duration((ns - start_ns) as f64));
        ensure!(
            stretch.from.max(first_ns) < stretch.to,
            "nothing lies in this stretch; the trace goes from {first} to {last}"
        );

        let mut arrows: Vec<Arrow> =
            matched.messages.iter().filter_map(|message| excerpt.arrow(message)).collect();
        let most = flags.arrows.unwrap_or(USUAL_ARROWS);
        if arrows.len() > most {
            let length = |call| trace.exit_ns(call) - trace.entry_ns(call);
            arrows.select_nth_unstable_by_key(most, |it| {
                Reverse(length(it.sent).max(length(it.received)))
            });
            excerpt.left_out = if most > 0 { arrows.len() - most } else { 0 };
            arrows.truncate(most);
        }
        Ok(Self { arrows, ..excerpt })
    }

    pub fn has(&self, rank: Rank) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank))
    }

    fn arrow(&self, message: &MatchedMessage) -> Option<Arrow> {
        let (trace, sent) = (&self.matched.trace, message.send.posted?);
        let received = message.receive.completed?;
        let times =
            [self.stretch.from, trace.entry_ns(sent), trace.exit_ns(received), self.stretch.to];
        (times.is_sorted() && [sent, received].iter().all(|&it| self.has(trace.thread_of(it).rank)))
            .then_some(Arrow { sent, received, tag: message.tag, bytes: message.bytes })
    }
}
