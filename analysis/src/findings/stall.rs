//! One long event in a place that is otherwise passed quickly.

use std::ops::Range;

use mpiscope_core::{histogram::QuantileScratch, measure::series::PathSlot};

use super::{
    finding::{Finding, FindingKind},
    gaps::Gap,
    job::{JobView, NEARLY_ALL, STALL_NS},
    late_work::LateWork,
    places::WorkPlace,
    timeline::{Stretch, Timeline},
    waits::Waits,
};
use crate::display::units::duration;

/// A stall takes this many times as long as the usual pass.
const TIMES_THE_USUAL: f64 = 10.0;

struct Stall {
    /// Those that it fills.
    slots: Range<usize>,
    ns: f64,
    usual_ns: f64,
}

pub fn find(
    job: &JobView,
    gaps: &[Gap],
    places: &mut [WorkPlace],
    waits: &mut Waits,
) -> Vec<Finding> {
    let mut found = Vec::new();
    for place in places.iter_mut().filter(|place| job.matters(place.time.peak, STALL_NS)) {
        found.extend(in_work(job, gaps, place, waits));
    }
    found.extend(in_mpi(job, waits));
    found
}

fn in_work(
    job: &JobView,
    gaps: &[Gap],
    place: &mut WorkPlace,
    waits: &mut Waits,
) -> Option<Finding> {
    let timeline = Timeline::of(job, place.at)?;
    let stall = if timeline.recurs {
        Stall::longest_call(job, &timeline)?
    } else {
        Stall::longest_halt(&timeline)?
    };
    let (lost_ns, ranks) = (stall.ns - stall.usual_ns, stall.ranks(&timeline));
    let when = stall.stretch(job, &timeline);
    let (kind, what) = (FindingKind::Stall, stall.in_words(job, &timeline, when));
    if ranks >= NEARLY_ALL * job.ranks {
        job.matters(lost_ns, STALL_NS).then_some(())?;
        let who = if job.ranks > 1.0 { "every rank" } else { "the program" };
        let text =
            format!("{who} {what}; without it the run would be {} shorter", job.percent(lost_ns));
        return Some(when.date(job.finding(kind, (None, place.at), lost_ns, text)));
    }

    let (rank, waited_ns) = (stall.middle(&timeline).max_rank, lost_ns * (1.0 - ranks / job.ranks));
    let claim = waits.offer(job, (Some(rank), place.at), waited_ns, |_| true)?;
    let cost_ns = lost_ns * claim.cost_ns / waited_ns;
    job.matters(cost_ns, STALL_NS).then_some(())?;
    let late_work = LateWork::find(job, gaps, (rank, place.at), waited_ns);
    let others =
        if ranks < 1.5 { String::new() } else { format!(", with about {:.0} more,", ranks - 1.0) };
    let text = format!(
        "{}{others} {what}{}; {}; without it the run would be up to {} shorter",
        job.rank_name(rank),
        late_work.in_words(job),
        waits.grant(&claim).in_words(job, "it", Some(rank)),
        job.percent(cost_ns),
    );
    place.explained_ns += waited_ns;
    Some(when.date(late_work.point(job, job.finding(kind, (Some(rank), place.at), cost_ns, text))))
}

/// All ranks are in MPI, so none of them is late: the network has halted, or a rank has lost its core there.
fn in_mpi(job: &JobView, waits: &mut Waits) -> Option<Finding> {
    let is_all_mpi = |slot: usize| {
        job.profile
            .bins
            .iter()
            .all(|bin| bin.series().get(slot).is_some_and(|it| it.compute_ns < it.mpi_ns / 10))
    };
    // A call that moves more than the others may well take longer.
    let alike = job.nodes().filter(|(_, node)| node.label.is_mpi() && node.sizes.len() <= 1);
    let stalls = alike
        .filter(|(_, node)| job.matters(node.durations.max().unwrap_or(0) as f64, STALL_NS))
        .filter_map(|(index, _)| {
            let timeline = Timeline::of(job, Some(index)).filter(|timeline| timeline.recurs)?;
            Some((
                Stall::longest_call(job, &timeline)
                    .filter(|stall| stall.slots.clone().all(is_all_mpi))?,
                timeline,
            ))
        });
    let (stall, timeline) = stalls.max_by_key(|(stall, _)| stall.ns as u64)?;
    let (lost_ns, when) = (stall.ns - stall.usual_ns, stall.stretch(job, &timeline));
    waits
        .offer(job, (None, timeline.at), lost_ns, |_| true)
        .inspect(|claim| _ = waits.grant(claim));
    let text = format!(
        "the job {}; all ranks are inside MPI then, so the network has halted, or a rank was stopped or had no core; \
         without it the run would be {} shorter",
        stall.in_words(job, &timeline, when),
        job.percent(lost_ns),
    );
    Some(when.date(job.finding(FindingKind::Stall, (None, timeline.at), lost_ns, text)))
}

/// Whether some rank has spent about all of the slot there.
fn is_full(timeline: &Timeline, slot: usize) -> bool {
    timeline.slots[slot].max_ns as f64 >= 0.9 * timeline.width_ns
}

impl Stall {
    /// The histogram knows its length, and the series where it lies.
    fn longest_call(job: &JobView, timeline: &Timeline) -> Option<Self> {
        let durations = &job.node(timeline.at?).durations;
        let [usual_ns] =
            QuantileScratch::default().quantiles(durations, [0.5])?.map(|ns| ns as f64);
        let ns = durations.max()? as f64;
        let length =
            ((ns / timeline.width_ns) as usize).checked_sub(1).filter(|&length| length > 0)?;
        let starts = 0..(timeline.slots.len() + 1).saturating_sub(length);
        let filled = starts
            .map(|start| start..start + length)
            .filter(|slots| slots.clone().all(|slot| is_full(timeline, slot)));
        let slots = filled
            .min_by_key(|slots| timeline.sum(slots.clone(), |slot| slot.calls as f64) as u64)?;
        let stall = Self { slots, ns, usual_ns };

        // What comes back again and again is jitter, or the program's own rhythm.
        let alike: u64 = durations
            .samples()
            .filter(|&(other_ns, _)| other_ns as f64 >= ns / 3.0)
            .map(|(_, calls)| calls)
            .sum();
        (ns >= TIMES_THE_USUAL * usual_ns && alike as f64 <= 2.0 * stall.ranks(timeline).round())
            .then_some(stall)
    }

    /// For a place that is hardly ever left: the longest time in which no call ends, amid steady progress.
    fn longest_halt(timeline: &Timeline) -> Option<Self> {
        const SLOTS_OF_PROGRESS: usize = 4;
        let all = timeline.slots.len();
        let mut halts: Vec<Range<usize>> = Vec::new();
        for slot in (0..all).filter(|&slot| is_full(timeline, slot) && timeline.rounds[slot] == 0.0)
        {
            match halts.last_mut().filter(|halt| halt.end == slot) {
                Some(halt) => halt.end += 1,
                None => halts.push(slot..slot + 1),
            }
        }
        let slots = halts.iter().max_by_key(|halt| halt.len())?.clone();
        let progresses = |slots: Range<usize>| {
            timeline.rounds[slots].iter().filter(|&&rounds| rounds > 0.0).count()
                >= SLOTS_OF_PROGRESS
        };
        let is_alone = halts.iter().filter(|halt| 3 * halt.len() >= slots.len()).count() <= 2;
        (is_alone && progresses(0..slots.start) && progresses(slots.end..all)).then_some(())?;

        // It reaches into the slots on both sides, by about half of each.
        let ns = (slots.len() + 1) as f64 * timeline.width_ns;
        let usual_ns = (timeline.sum(0..all, |slot| slot.max_ns as f64) - ns).max(0.0)
            / timeline.rounds_in(0..all);
        (ns >= TIMES_THE_USUAL * usual_ns).then_some(Self { slots, ns, usual_ns })
    }

    fn middle<'a>(&self, timeline: &Timeline<'a>) -> &'a PathSlot {
        &timeline.slots[self.slots.start.midpoint(self.slots.end - 1)]
    }

    /// How many take part.
    fn ranks(&self, timeline: &Timeline) -> f64 {
        let slot = self.middle(timeline);
        slot.sum_ns as f64 / slot.max_ns as f64
    }

    fn stretch(&self, job: &JobView, timeline: &Timeline) -> Stretch {
        // The slots that it fills are the earliest that fit, so it starts in the one before.
        let before_ns =
            self.slots.start.checked_sub(1).map_or(0.0, |slot| {
                (timeline.slots[slot].max_ns as f64).min(timeline.width_ns / 2.0)
            });
        let from_ns = self.slots.start as f64 * timeline.width_ns - before_ns;
        Stretch::new(job, from_ns, from_ns + self.ns)
    }

    fn in_words(&self, job: &JobView, timeline: &Timeline, when: Stretch) -> String {
        let [long, usual] = [self.ns, self.usual_ns].map(duration);
        let evidence = match timeline.recurs {
            true => format!("that call takes {long}, and the usual one {usual}"),
            false => format!("no call ends for about {long}, where one usually does after {usual}"),
        };
        format!("stalls in {}, {} of the run: {evidence}", job.path(timeline.at), when.in_words())
    }
}
