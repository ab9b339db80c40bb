//! An imbalance that moves from rank to rank, and so evens out in the totals.

use std::ops::Range;

use mpiscope_core::{measure::series::PathSlot, profile::Rank};

use super::{
    finding::{Finding, FindingKind},
    job::{JobView, STALL_NS, greatest_first},
    places::WorkPlace,
    timeline::Timeline,
    waits::Waits,
};
use crate::{display::units::duration, sort::SharedSort};

/// One core can be this much slower than the mean for a while.
const DRIFT: f64 = 0.08;
/// With jitter, one rank is hardly ever the last for this many slots, and rounds, on end.
const FEWEST_SLOTS: usize = 3;
const FEWEST_ROUNDS: f64 = 5.0;

/// A stretch in which one rank is late.
struct Turn {
    rank: Rank,
    slots: Range<usize>,
    /// Those in which it is clearly late, and by how much in all.
    late_slots: usize,
    excess_ns: f64,
}

pub fn find(job: &JobView, places: &mut [WorkPlace], waits: &mut Waits) -> Vec<Finding> {
    let sizeable = places.iter_mut().filter(|place| job.matters(place.time.mean * job.ranks, 0.0));
    sizeable.filter_map(|place| in_place(job, place, waits)).collect()
}

fn in_place(job: &JobView, place: &mut WorkPlace, waits: &mut Waits) -> Option<Finding> {
    const MOST_NAMED: usize = 3;
    // Ranks with different tasks take turns by design.
    let timeline = Timeline::of(job, place.at).filter(|_| place.is_entered_by_all(job))?;
    let excess = |slot: &PathSlot| (slot.max_ns as f64 - slot.sum_ns as f64 / job.ranks).max(0.0);
    let all_ns = timeline.sum(0..timeline.slots.len(), excess);
    let mut turns = turns(&timeline, &excess, all_ns);
    let in_turns_ns: f64 = turns.iter().map(|turn| turn.excess_ns).sum();
    // The totals show what one rank has beyond the others.
    let is_moving = in_turns_ns >= 0.7 * all_ns && in_turns_ns >= 1.5 * place.excess_ns();
    let whole = timeline.stretch(job, turns.first()?.slots.start..turns.last()?.slots.end);
    turns.sort_shared(|turn| greatest_first(0, turn.excess_ns));
    let worst = turns[0].rank;
    let of_others_ns: f64 =
        turns.iter().filter(|turn| turn.rank != worst).map(|turn| turn.excess_ns).sum();
    (is_moving && of_others_ns >= 0.2 * in_turns_ns).then_some(())?;

    let noise_ns = STALL_NS + job.starved * place.time.mean + job.drift_ns(DRIFT, place.time.mean);
    let claim = waits.offer(job, (None, place.at), in_turns_ns - place.explained_ns, |_| true)?;
    job.matters(claim.cost_ns, noise_ns).then_some(())?;
    let unnamed = turns.split_off(turns.len().min(MOST_NAMED)).len();
    turns.sort_shared(|turn| greatest_first(usize::MAX - turn.slots.start, 0.0));
    let in_words = |turn: &Turn| {
        let when = timeline.stretch(job, turn.slots.clone()).in_words();
        format!(
            "{} is late {when}, by {} in all",
            job.rank_name(turn.rank),
            duration(turn.excess_ns)
        )
    };
    let text = format!(
        "the load in {} moves between ranks, so their totals hide it: {}{}; {}; balancing it as the run goes would save up to {}",
        job.path(place.at),
        turns.iter().map(in_words).collect::<Vec<_>>().join("; then "),
        if unnamed > 0 { format!(" (and {unnamed} more such)") } else { String::new() },
        waits.grant(&claim).in_words(job, "the late one", None),
        job.percent(claim.cost_ns),
    );
    place.explained_ns = place.explained_ns.max(all_ns);
    Some(whole.date(job.finding(
        FindingKind::MovingImbalance,
        (Some(worst), place.at),
        claim.cost_ns,
        text,
    )))
}

/// In the order of time. A short interruption doesn't end one.
fn turns(timeline: &Timeline, excess: &dyn Fn(&PathSlot) -> f64, all_ns: f64) -> Vec<Turn> {
    let least_ns = 0.25 * all_ns / timeline.slots.len() as f64;
    let late = timeline.slots.iter().enumerate().filter(|(_, slot)| excess(slot) > least_ns);
    let mut turns: Vec<Turn> = late
        .map(|(at, slot)| Turn {
            rank: slot.max_rank,
            slots: at..at + 1,
            late_slots: 1,
            excess_ns: excess(slot),
        })
        .collect();
    join_neighbours(&mut turns);
    turns.retain(|turn| turn.late_slots >= FEWEST_SLOTS);
    join_neighbours(&mut turns);
    turns.retain(|turn| {
        timeline.rounds_in(turn.slots.clone()) >= FEWEST_ROUNDS
            && turn.late_slots >= 2 * FEWEST_SLOTS
    });
    // Short turns of one rank may have been joined over many of others.
    turns.retain(|turn| turn.excess_ns >= 0.8 * timeline.sum(turn.slots.clone(), excess));
    turns
}

fn join_neighbours(turns: &mut Vec<Turn>) {
    turns.dedup_by(|next, kept| {
        if next.rank == kept.rank {
            kept.slots.end = next.slots.end;
            kept.late_slots += next.late_slots;
            kept.excess_ns += next.excess_ns;
        }
        next.rank == kept.rank
    });
}
