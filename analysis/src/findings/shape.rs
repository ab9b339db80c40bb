//! Gives a row of the table its kind: one rank or all, one moment or many, steady or growing.
//!
//! A rank is slow everywhere if it is late in three or more places that hold most of the work. A
//! moving load must stay on one rank for many slots and steps, or it is scatter. A stall without a
//! rank has all ranks inside MPI, and jitter without a rank falls on a different one each time.

use std::ops::Range;

use mpiscope_core::{
    function::FunctionClass,
    profile::{Rank, Sums, sort_by_cost},
};

use super::{
    finding::{Cause, FindingKind},
    growth::Growth,
};
use crate::{
    blame::{Blame, Late, Loss, Role},
    breakdown::{Activity, is_poll},
    job::{Path, calls_of_a_rank, greatest, most},
    tuning::{FAR, LEAST_SHARE, MANY, MOST},
};

pub struct Shape {
    pub kind: FindingKind,
    pub cause: Cause,
    pub rank: Option<Rank>,
    pub path: Path,
    /// That of the cure which fits the kind.
    pub cost_ns: f64,
    /// From the start of the run.
    pub moment_ns: Option<Range<f64>>,
    /// Of a stall, or of one rank's jitter.
    pub episodes: usize,
    pub growth: Option<Growth>,
}

impl Shape {
    /// `None` for a loss that we know no cure for.
    pub fn of(role: &Role, row: &Blame) -> Option<Self> {
        use {Activity::*, FindingKind::*};
        let kind = match row.loss {
            Loss::Pipeline => LateSender,
            Loss::Jitter(NoCore) | Loss::Spent(Moving | Waiting) => return None,
            Loss::Jitter(_) => Jitter,
            Loss::Halt => Stall,
            Loss::Spent(NoCore) => CrowdedCores,
            Loss::Spent(IdlePool) => IdleCores,
            Loss::Spent(Profiler) => ShortRegion,
            Loss::Spent(Activity::TinyMessages) => FindingKind::TinyMessages,
            Loss::Spent(Polling) => BusyPolling,
            Loss::Spent(Packing | Unoverlapped | SelfCopy) => SlowTransfer,
            Loss::Spent(FileIo) => {
                if row.late.is_some() {
                    UnevenIo
                } else {
                    SharedIo
                }
            }
            Loss::Spent(Working | Blocked) => {
                if row.late.is_some() {
                    LoadImbalance
                } else {
                    Blocking
                }
            }
        };
        let is_alone = role.job.ranks == 1.0 && kind != ShortRegion;
        let mut shape = Self {
            kind,
            cause: cause_of(row.loss),
            rank: row.late.as_ref().map(|late| late.rank).or(is_alone.then(|| role.rank(0))),
            path: if kind == CrowdedCores { None } else { common_path(role, row) },
            cost_ns: row.cost_ns,
            moment_ns: None,
            episodes: 0,
            growth: None,
        };
        match (&row.late, row.loss) {
            (Some(late), _) if matches!(kind, LoadImbalance | UnevenIo) => {
                shape.of_late_rank(role, row, late)
            }
            (_, Loss::Halt) => {
                shape.moment_ns = Episodes::of(role, &row.by_slot).map(|it| it.moment_ns)
            }
            (_, Loss::Spent(Unoverlapped)) => {
                shape.cost_ns = row.cost_ns.min(role.spent_ns(Working))
            }
            (_, Loss::Spent(Activity::TinyMessages)) => shape.at_tiny_sends(role, row),
            (None, Loss::Spent(FileIo)) => shape.by_bytes_of_collective_io(role),
            _ => {}
        }
        Some(shape)
    }

    fn of_late_rank(&mut self, role: &Role, row: &Blame, late: &Late) {
        use FindingKind::*;
        let (job, width_ns) = (role.job, role.job.slot_ns());
        let moment_ns =
            |slots: Range<usize>| Some(slots.start as f64 * width_ns..slots.end as f64 * width_ns);
        let excess_ns: f64 = row.by_slot.iter().sum();
        // A rank that was late from the start has more work, whether or not that grows.
        // Steps are not counted by group, so a group's growth is unknown.
        let is_most_of_it =
            |growth: &Growth| growth.grown_ns >= MOST * excess_ns && role.group.is_none();
        if let Some((first, last)) = row.turns.first().zip(row.turns.last()) {
            (self.kind, self.moment_ns) =
                (MovingImbalance, moment_ns(first.slots.start..last.slots.end));
        } else if let Some(stalls) =
            Episodes::of(role, &row.by_slot).filter(|it| it.are_stalls(role, row, late))
        {
            // Their cure is to be rid of them, and not to share them out.
            (self.cost_ns, self.episodes) = (stalls.all_ns, stalls.count);
            (self.kind, self.moment_ns) =
                (if stalls.count == 1 { Stall } else { Jitter }, Some(stalls.moment_ns));
        } else if let Some(growth) =
            Growth::on_rank(job, self.path, late.rank).filter(is_most_of_it)
        {
            (self.kind, self.moment_ns) = (Slowdown, moment_ns(growth.slots.clone()));
            (self.cost_ns, self.growth) = (growth.grown_ns.min(excess_ns), Some(growth));
        } else if self.cause == Cause::Work && slow_places(role, row).is_some_and(|count| count > 2)
        {
            self.kind = if whole_host(role, late).is_some() { SlowHost } else { SlowRank };
        } else if self.cause == Cause::Work
            && slow_places(role, row).is_some()
            && whole_host(role, late).is_some()
        {
            self.kind = SlowHost;
        } else if self.kind == LoadImbalance {
            self.kind = by_the_waiting(role, row, late);
        }
    }

    /// Both ends pay for such messages, and the cure lies with the path that sends most.
    fn at_tiny_sends(&mut self, role: &Role, row: &Blame) {
        let calls = row
            .places
            .iter()
            .filter_map(|place| place.path)
            .map(|call| (call, role.job.node(call)));
        let sending = calls.filter(|(_, node)| node.sums.bytes_out > 0);
        if let Some((call, node)) = greatest(sending, |(_, node)| node.sums.calls as f64) {
            let calls = role.pick(&role.job.of_node(node, |sums| sums.calls));
            (self.path, self.rank) = (Some(call), role.sole_member(&calls).map(|it| role.rank(it)));
        }
    }

    /// Such a call takes every rank as long, so only its bytes show who holds it up.
    fn by_bytes_of_collective_io(&mut self, role: &Role) {
        let Some(node) = self.path.filter(|_| role.job.is_in_mpi(self.path)) else { return };
        let moved = |sums: &Sums<u64>| sums.bytes_in.saturating_add(sums.bytes_out);
        let bytes = role.pick(&role.job.of_node(role.job.node(node), moved));
        let mean_bytes = role.mean(|member| bytes[member]);
        if let Some(member) =
            greatest(role.members(), |&it| bytes[it]).filter(|&it| bytes[it] > FAR * mean_bytes)
        {
            (self.kind, self.rank) = (FindingKind::UnevenIo, Some(role.rank(member)));
            self.cost_ns *= 1.0 - mean_bytes / bytes[member];
        }
    }
}

fn cause_of(loss: Loss) -> Cause {
    match loss {
        Loss::Pipeline => Cause::Pipeline,
        Loss::Halt => Cause::Transfer,
        Loss::Spent(activity) | Loss::Jitter(activity) => match activity {
            Activity::Working => Cause::Work,
            Activity::IdlePool => Cause::Spinning,
            Activity::FileIo => Cause::FileIo,
            Activity::Blocked => Cause::Blocked,
            Activity::NoCore => Cause::NoCore,
            Activity::Profiler => Cause::Profiler,
            _ => Cause::Transfer,
        },
    }
}

/// The costliest place's, or if that has little of the loss, the innermost path around most of it.
fn common_path(role: &Role, row: &Blame) -> Path {
    let (tree, top) = (&role.job.tree, row.path()?);
    let within = |is_in: &dyn Fn(usize) -> bool| -> f64 {
        row.places
            .iter()
            .filter(|place| place.path.is_some_and(is_in))
            .map(|place| place.part)
            .sum()
    };
    let holds_most =
        |&up: &usize| within(&|node| node == up || tree.descendants(up).contains(&node)) >= MOST;
    let around = tree.ancestors(top).find(holds_most);
    around.filter(|_| within(&|node| node == top) < 1.0 - MOST).or(Some(top))
}

/// How many notable places the late rank is slow in, if those hold most of the work. A slower core would look so too.
pub fn slow_places(role: &Role, row: &Blame) -> Option<usize> {
    let work_ns = role.spent_ns(Activity::Working);
    let slow = || {
        row.places
            .iter()
            .filter(|it| it.own_ns - it.mean_ns >= it.mean_ns * row.cost_ns / work_ns / 2.0)
    };
    let notable = slow().filter(|it| it.mean_ns >= LEAST_SHARE * work_ns).count();
    let small = slow().count() - notable;
    (slow().map(|it| it.mean_ns).sum::<f64>() >= MOST * work_ns).then_some(notable + small / MANY)
}

/// The host whose ranks the late ones are, if it has several and they are all of them.
pub fn whole_host<'a>(role: &Role<'a>, late: &Late) -> Option<&'a str> {
    let bins = role.positions.iter().map(|&at| &role.job.profile.bins[at]);
    let (inside, outside): (Vec<_>, Vec<_>) =
        bins.partition(|bin| late.alike.contains(bin.first_rank));
    let host = inside.get(1)?.host.as_str();
    let is_whole =
        inside.iter().all(|bin| bin.host == host) && outside.iter().all(|bin| bin.host != host);
    (is_whole && !outside.is_empty()).then_some(host)
}

fn by_the_waiting(role: &Role, row: &Blame, late: &Late) -> FindingKind {
    let job = role.job;
    let Some(call) =
        role.main_wait(Some(late.member)).and_then(|it| it.0).map(|call| job.node(call))
    else {
        return FindingKind::LoadImbalance;
    };
    let is_receiving =
        call.label.function().is_some_and(|it| it.class() == FunctionClass::PointToPoint)
            && (call.sums.bytes_out == 0 || call.sums.bytes_in > 0);
    let end = job.profile.traffic_width().bin_of(late.rank);
    let bytes = |is_sent: bool| -> f64 {
        let links = job
            .profile
            .links
            .iter()
            .filter(|link| end == if is_sent { link.from } else { link.to });
        links.map(|link| link.flow().bytes as f64).sum()
    };
    // Ranks that do the same work and swap halos also wait in receives, but none is "the sender".
    let has_own_task =
        row.path().is_some_and(|node| f64::from(job.node(node).main.ranks) < role.ranks());
    match () {
        () if is_poll(call) => FindingKind::BusyPolling,
        () if is_receiving && (has_own_task || bytes(true) > FAR * bytes(false)) => {
            FindingKind::LateSender
        }
        () => FindingKind::LoadImbalance,
    }
}

/// The runs of slots that have much of a loss.
struct Episodes {
    count: usize,
    all_ns: f64,
    /// Their slots, less those at their ends.
    inner_slots: usize,
    /// From the first one's start to the last one's end.
    moment_ns: Range<f64>,
}

impl Episodes {
    fn of(role: &Role, by_slot: &[f64]) -> Option<Self> {
        let least_ns = (1.0 - MOST) * most(by_slot.iter().copied());
        let ns = |slot: usize| by_slot.get(slot).map_or(0.0, |ns| ns.max(0.0));
        let runs = by_slot.chunk_by(|&a, &b| (a > least_ns) == (b > least_ns));
        let runs = Vec::from_iter(
            runs.map(|run| (run.len(), if run[0] > least_ns { run.iter().sum() } else { 0.0 })),
        );
        // Blips beside one long event are none of its kind.
        let blip_ns = (1.0 - MOST) * most(runs.iter().map(|run| run.1));
        let is_one = runs.iter().filter(|run| run.1 > blip_ns).count() == 1;
        let least_run_ns = if is_one { blip_ns } else { 0.0 };
        let is_high =
            Vec::from_iter(runs.iter().flat_map(|&(slots, ns)| vec![ns > least_run_ns; slots]));
        let is_high = |slot: usize| is_high.get(slot) == Some(&true);
        let high = || (0..by_slot.len()).filter(|&slot| is_high(slot));
        let (first, last, width_ns) = (high().next()?, high().next_back()?, role.job.slot_ns());
        // Each reaches a little into the slots beside it.
        let is_touched =
            |&slot: &usize| is_high(slot) || is_high(slot + 1) || is_high(slot.wrapping_sub(1));
        // A rank that is a little early all along is so in the rest of their slots too, which hides some of them.
        let (touched, others): (Vec<_>, Vec<_>) = (0..by_slot.len()).partition(is_touched);
        let touched_ns: f64 = touched.iter().map(|&slot| by_slot[slot]).sum();
        let mut early_ns = Vec::from_iter(others.iter().map(|&slot| (-by_slot[slot]).max(0.0)));
        sort_by_cost(&mut early_ns, |&ns| ns as u128);
        let drift_ns = early_ns.get(early_ns.len() / 2).copied().unwrap_or(0.0);
        Some(Self {
            count: high().filter(|&slot| !is_high(slot + 1)).count(),
            inner_slots: high()
                .filter(|&slot| is_high(slot + 1) && is_high(slot.wrapping_sub(1)))
                .count(),
            all_ns: (touched_ns + drift_ns * touched.len() as f64) / (1.0 + drift_ns / width_ns),
            moment_ns: (first + 1) as f64 * width_ns - ns(first) - ns(first.wrapping_sub(1))
                ..last as f64 * width_ns + ns(last) + ns(last + 1),
        })
    }

    /// Whether each is one long wait, amid many steps that pass the same place quickly. A phase of its own is none.
    fn are_stalls(&self, role: &Role, row: &Blame, late: &Late) -> bool {
        let job = role.job;
        let Some(call) =
            role.main_wait(Some(late.member)).and_then(|it| it.0).map(|it| job.node(it))
        else {
            return false;
        };
        let in_region = row.path().map_or(0.0, |node| calls_of_a_rank(job.node(node)));
        let after = row
            .site
            .map_or(calls_of_a_rank(call), |site| site.figure(role, |it| it.count)[late.member]);
        let longest_ns = if is_poll(call) { 0 } else { call.durations.max().unwrap_or(0) } as f64;
        let least_ns = match self.count {
            1 => MOST * row.by_slot.iter().sum::<f64>(),
            // A rank that is late by chance is as often early.
            _ => row.by_slot.iter().map(|ns| ns.max(0.0)).sum::<f64>() / 2.0,
        };
        self.all_ns > least_ns.max(MOST * self.inner_slots as f64 * job.slot_ns())
            && in_region.max(after) >= (MANY * self.count) as f64
            && longest_ns > self.all_ns / self.count as f64 / 2.0
    }
}
