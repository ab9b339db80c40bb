//! The words for a rank that the others wait for.

use mpiscope_core::{measure::samples::SampleSums, profile::RankSet};

use super::{
    names::{self, Words, in_call, in_path, in_place, moment, percent},
    shared::{file_advice, file_evidence},
};
use crate::{
    blame::{Blame, Late, Role, Site},
    breakdown::is_poll,
    display::units::{count, duration},
    findings::{
        finding::{Cause, FindingKind::*},
        shape::{Shape, slow_places, whole_host},
    },
    job::Job,
    tuning::MOST,
};

pub fn words(role: &Role, row: &Blame, shape: &Shape, late: &Late) -> Words {
    let (job, who) = (role.job, names::rank(role.job, late.rank));
    let top = row.places.first().filter(|place| place.path == shape.path);
    let bin = job.profile.bins[role.positions[late.member]].index;
    let stretch =
        row.site.filter(|_| !job.is_in_mpi(shape.path)).map(|site| names::before(job, site, bin));
    let is_nameless = names::is_nameless(shape.path, top);
    let place = match (top, &stretch) {
        (_, Some(stretch)) if is_nameless => stretch.clone(),
        (Some(place), _) => in_place(job, place),
        (None, _) => in_path(job, shape.path),
    };
    let does = match shape.cause {
        Cause::FileIo => "reads or writes",
        Cause::Blocked => "is blocked",
        _ => "works",
    };
    let (headline, mut evidence) = match (shape.kind, &shape.moment_ns, &shape.growth) {
        (MovingImbalance, ..) => {
            (format!("the load {place} moves between the ranks."), turns(job, row))
        }
        (Stall | Jitter, Some(when), _) => {
            let times = if shape.episodes == 1 {
                "once".into()
            } else {
                format!("{} times", shape.episodes)
            };
            let (when, lost) = (moment(job, when.start, when.end), duration(shape.cost_ns));
            (
                format!("{who} stalls {times} {place}."),
                vec![format!("It {does} for {lost} longer than the others, {when}.")],
            )
        }
        (Slowdown, _, Some(growth)) => {
            let [first, last] = [growth.first_ns, growth.last_ns].map(duration);
            (
                format!("{who} gets ever slower {place}."),
                vec![format!("Its time for each step grows from {first} to {last}.")],
            )
        }
        (SlowRank | SlowHost, ..) => {
            let host =
                whole_host(role, late).map(|host| format!("host {host} (ranks {})", late.alike));
            (
                format!("{} is slow everywhere, and most of all {place}.", host.unwrap_or(who)),
                amounts(job, row, shape),
            )
        }
        _ => (format!("{who} {does} longer than the others {place}."), amounts(job, row, shape)),
    };

    let has_calls =
        shape.path.is_none_or(|node| job.tree.descendants(node).any(|it| job.is_in_mpi(Some(it))));
    match top.filter(|place| place.function.is_some()) {
        Some(_) if shape.path.is_some() => {
            evidence.insert(0, format!("That is {}.", in_path(job, shape.path)))
        }
        Some(_) => {}
        None => evidence.extend(
            stretch.filter(|_| has_calls && !is_nameless).map(|it| format!("It is late {it}.")),
        ),
    }
    if shape.cause == Cause::FileIo {
        evidence.extend(file_evidence(role, row, Some(late.member)));
    } else if shape.cause == Cause::Work && shape.moment_ns.is_none() {
        evidence.extend(match row.is_solo {
            true => Some("It does that alone and only once, which may be by design.".into()),
            false => work_or_core(role, row, late),
        });
    }
    let others: RankSet = late
        .alike
        .ranges()
        .iter()
        .flat_map(|it| [it.start..it.end.min(late.rank.0), it.start.max(late.rank.0 + 1)..it.end])
        .filter(|range| !range.is_empty())
        .fold(RankSet::default(), |all, range| all.union(&RankSet::from_ranges(vec![range])));
    match others.count() {
        _ if matches!(shape.kind, SlowHost | MovingImbalance) => {}
        0 => {}
        1 => evidence.push(format!("Rank {others} is alike.")),
        _ => evidence.push(format!("Ranks {others} are alike.")),
    }
    evidence.extend(waiting(role, Some(late.member).filter(|_| shape.kind != MovingImbalance)));

    let advice = match (shape.cause, shape.kind) {
        (Cause::FileIo, _) => file_advice(role, row, Some(late.member)),
        (Cause::Blocked, _) => {
            "Find what it waits for there, such as a sleep, a lock or a device, and avoid or overlap that."
        }
        (_, MovingImbalance) => {
            "Share the work out again as the run goes on, or bind the ranks if it is equal."
        }
        (_, Stall | Jitter) => "Avoid what it does only in those steps, or do that ahead of time.",
        (_, Slowdown) => {
            "Look for data that grows or fragments on that rank, and keep it at its first size."
        }
        (_, SlowHost) => "Run without this host, or give its ranks less of the data.",
        (_, SlowRank) => "Give it less of the data, or another core.",
        _ if row.is_solo => "If that phase need not be serial, share it out between the ranks.",
        _ => "Share this work out more evenly between the ranks.",
    };
    Words { headline, evidence, advice: advice.into() }
}

fn turns(job: &Job, row: &Blame) -> Vec<String> {
    const MOST_NAMED: usize = 3;
    let at_ns = |slot: usize| slot as f64 * job.slot_ns();
    let mut sentences = Vec::from_iter(row.turns.iter().take(MOST_NAMED).map(|turn| {
        let when = moment(job, at_ns(turn.slots.start), at_ns(turn.slots.end));
        format!("Rank {} is late {when}, by {} in all.", turn.rank, duration(turn.excess_ns))
    }));
    sentences.extend(
        (row.turns.len() > MOST_NAMED)
            .then(|| format!("There are {} such turns.", row.turns.len())),
    );
    sentences
}

fn amounts(job: &Job, row: &Blame, shape: &Shape) -> Vec<String> {
    let [top, rest @ ..] = &row.places[..] else { return Vec::new() };
    if top.path != shape.path {
        return vec![format!(
            "Its excess of {} is spread over many regions.",
            duration(row.cost_ns)
        )];
    }
    // Its totals are even if it makes up for this stretch in another.
    if top.own_ns - top.mean_ns < top.part * row.cost_ns / 4.0 {
        return vec![format!("It holds the others up for {} there.", duration(row.cost_ns))];
    }
    let mut sentences = vec![format!(
        "It spends {} there, against a mean of {}.",
        duration(top.own_ns),
        duration(top.mean_ns)
    )];
    if let Some(second) = rest.first().filter(|_| top.part < MOST) {
        let (part, next) = (percent(top.part), percent(second.part));
        sentences.push(format!(
            "That has {part} of its excess, and {next} is {}.",
            in_place(job, second)
        ));
    }
    sentences
}

/// Calls, instructions or the probe tell more work from a slower core, and so do places in which the rank is not slow.
fn work_or_core(role: &Role, row: &Blame, late: &Late) -> Option<String> {
    let (job, top) = (role.job, row.places.first()?);
    let own_and_mean = |of_bins: &[f64]| {
        let counts = role.pick(of_bins);
        (counts[late.member], role.mean(|member| counts[member]))
    };
    let explains =
        |(own, mean): (f64, f64)| own / mean - 1.0 > (top.own_ns / top.mean_ns - 1.0) / 2.0;
    let region = top
        .path
        .map(|node| job.node(node))
        .filter(|node| f64::from(node.total.ranks) >= role.ranks());
    let calls = region.map(|node| own_and_mean(&job.of_node(node, |sums| sums.calls)));
    let mut instructions = vec![0.0; job.bins()];
    job.profile.parts_of(top.path).stacks().each_stack(&mut |_, bins| {
        job.add(&mut instructions, bins, |sums: &SampleSums| sums.instructions as f64);
    });
    let instructions = Some(own_and_mean(&instructions)).filter(|&(_, mean)| mean > 0.0);
    match (calls.filter(|&calls| explains(calls)), instructions) {
        (Some((own, mean)), _) => {
            Some(format!("It makes {own:.0} calls, against a mean of {mean:.0}."))
        }
        _ if slow_places(role, row).is_none() => None,
        (_, Some(counts)) if explains(counts) => {
            Some("It runs more instructions, so it has more work.".into())
        }
        (_, Some(_)) => {
            Some("It runs no more instructions, so its core or its memory is slower.".into())
        }
        (_, None) => Some(match role.core_slower_by(late.member) {
            Some(slower) if explains((1.0 + slower, 1.0)) => {
                format!("Its core took {:.0}% longer than the mean one for a fixed probe.", 100.0 * slower)
            }
            Some(_) => "A fixed probe shows no core that slow, so it has more work or slower memory.".into(),
            None => "It has more work or a slower core. If another rank is late in the next run, it is the core.".into(),
        }),
    }
}

/// Who waits for a late rank, and where.
pub fn waiting(role: &Role, late: Option<usize>) -> Option<String> {
    let (call, waiting) = role.main_wait(late)?;
    let who = role
        .sole_member(waiting)
        .map_or("The others wait".into(), |it| format!("Rank {} waits", role.rank(it)));
    let how = call.map_or("at the end of the run".into(), |call| {
        let (node, site) = (
            role.job.node(call),
            Site::costliest(role, call, late, |it| it.idle_ns.max(it.ns / 1024)),
        );
        match is_poll(node) {
            true => format!(
                "by polling {} ({} calls)",
                in_call(role.job, call, site),
                count(node.sums.calls)
            ),
            false => in_call(role.job, call, site),
        }
    });
    Some(if late.is_some() { format!("{who} for it {how}.") } else { format!("They wait {how}.") })
}
