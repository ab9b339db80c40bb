//! The waiting that is left where no rank has more to do than another.
//!
//! Steps that merely scatter make ranks wait too. That has no cure, and so gets no row.

use mpiscope_core::{function::MpiFunction, profile::Node};

use super::{
    places::{Weight, hidden_in, shares},
    role::Role,
    sites::Site,
    table::{Blame, Late, Loss, Share},
};
use crate::{
    breakdown::{Activity, Times},
    job::{Path, calls_of_a_rank, greatest, most, quantile_ns},
    tuning::{FAR, MANY, MOST},
};

/// What a late rank can be doing outside MPI.
const CAUSES: [Activity; 4] =
    [Activity::Working, Activity::FileIo, Activity::Blocked, Activity::NoCore];

fn in_call<'a>(role: &Role<'a>, loss: Loss, call: usize, cost_ns: f64) -> Blame<'a> {
    let site = Site::costliest(role, call, None, |sums| sums.idle_ns);
    let function = site.map(|site| site.caller(role.job));
    let place = Share { path: Some(call), function, own_ns: cost_ns, mean_ns: cost_ns, part: 1.0 };
    Blame { places: vec![place], site, ..Blame::new(loss, cost_ns) }
}

/// One long call that all ranks sit in at once.
pub fn halt<'a>(role: &Role<'a>, left_ns: f64) -> Option<Blame<'a>> {
    let (job, call) = (role.job, role.main_wait(None)?.0?);
    let (node, series) = (job.node(call), job.node(call).parts.series());
    let (longest_ns, usual_ns) = (node.durations.max()? as f64, quantile_ns(node, 0.5));
    let is_halted =
        |min_ns: u64| f64::from(series.ranks) >= job.ranks && min_ns as f64 >= job.slot_ns();
    let by_slot = series.slots.iter().map(|slot| {
        if is_halted(slot.min_ns) && slot.calls == 0 { slot.min_ns as f64 } else { 0.0 }
    });
    let by_slot: Vec<f64> = by_slot.collect();
    let halted_ns: f64 = by_slot.iter().sum();
    // A call that moves more than the others may well take longer.
    let is_odd = node.sizes.len() <= 1
        && calls_of_a_rank(node) >= MANY as f64
        && longest_ns >= MANY as f64 * usual_ns;
    (is_odd && halted_ns > longest_ns / 2.0).then(|| Blame {
        by_slot,
        ..in_call(role, Loss::Halt, call, left_ns.min(halted_ns.max(longest_ns)))
    })
}

/// Of two ranks that merely scatter, each is the later one half of the time. So a receive from one
/// partner that nearly always waits, with the work coming after it, is a stage of a pipeline.
pub fn pipeline<'a>(role: &Role<'a>, explained_ns: f64, left_ns: f64) -> Option<Blame<'a>> {
    use MpiFunction::{Mprobe, Probe, Recv, Recv_c, Wait};
    let is_steady = |node: &Node| {
        let mean_ns = node.sums.total_ns as f64 / node.sums.calls.max(1) as f64;
        matches!(node.label.function(), Some(Recv | Recv_c | Probe | Mprobe | Wait))
            && calls_of_a_rank(node) >= MANY as f64
            && quantile_ns(node, 1.0 - MOST) >= (1.0 - MOST) * mean_ns
    };
    let waits = role
        .waits
        .iter()
        .filter_map(|(call, waiting)| Some(((*call)?, role.mean(|it| waiting[it]))));
    let steady = Vec::from_iter(waits.filter(|&(call, _)| is_steady(role.job.node(call))));
    let steady_ns: f64 = steady.iter().map(|(_, ns)| ns).sum();
    let (call, _) = greatest(steady, |&(_, ns)| ns)?;

    let (mut after_ns, mut all_ns) = (0.0, 0.0);
    for row in role.job.calls().flat_map(|(_, node)| node.parts.sites()) {
        let previous = row.previous.as_ref().and_then(|call| call.function.known());
        let ns = row.total(|sums| sums.main_before_ns) as f64;
        after_ns += if matches!(previous, Some(Recv | Recv_c | Wait | MpiFunction::Mrecv)) {
            ns
        } else {
            0.0
        };
        all_ns += ns;
    }
    (steady_ns - explained_ns >= (1.0 - MOST) * left_ns && after_ns >= (1.0 - MOST) * all_ns)
        .then(|| in_call(role, Loss::Pipeline, call, left_ns))
}

/// All ranks are off their cores inside MPI, where their partners then wait for them.
pub fn crowded<'a>(role: &Role<'a>, explained_ns: f64, left_ns: f64) -> Option<Blame<'a>> {
    let starved = role.positions.iter().map(|&at| role.job.starved_at(at)).reduce(f64::min)?;
    let in_mpi_ns = starved * role.job.run_ns - role.spent_ns(Activity::NoCore);
    let on_core = role.positions.iter().map(|&at| {
        let (outside, inside) = (role.accounts.outside_mpi[at], role.accounts.inside_mpi[at]);
        outside.busy() - outside[Activity::NoCore] + inside[Activity::FileIo]
    });
    // Ranks that are late in turn would still be, but for all that they have lacked their cores.
    let late_ns = (explained_ns - role.ranks() * role.spent_ns(Activity::NoCore)).max(0.0);
    let cured_ns = most(on_core).max(role.busy_ns() - role.spent_ns(Activity::NoCore) + late_ns);
    // The job loses no more than if the ranks lacked their cores in turn.
    let in_turn_ns =
        role.mean(|it| role.job.starved_at(role.positions[it])) * role.ranks() * role.job.run_ns;
    let cost_ns = (role.job.run_ns - cured_ns).min(in_turn_ns);
    // Finer views would take the turns that ranks have on a core for uneven work.
    let busy_ns = |&at: &usize| role.accounts.outside_mpi[at].busy();
    let uneven_ns = most(role.positions.iter().map(busy_ns)) - role.busy_ns();
    (in_mpi_ns > left_ns / 2.0 && uneven_ns < role.waiting_ns() / 2.0)
        .then(|| Blame::new(Loss::Spent(Activity::NoCore), cost_ns))
}

/// One long call of a rank, which another rank's steady excess hides in the totals.
pub fn stall<'a>(role: &Role<'a>, left_ns: f64) -> Option<Blame<'a>> {
    let (job, longest_ns) = (role.job, role.longest_wait_ns());
    let longest_run = |path: Path| {
        let slots = job.profile.parts_of(path).series().slots.iter().enumerate();
        let alone =
            slots.filter(|(_, it)| it.max_ns as f64 >= MOST * job.slot_ns() && it.min_ns == 0);
        let alone = Vec::from_iter(alone.map(|(slot, it)| (slot, it.max_rank)));
        let runs = alone.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
        greatest(runs, |run| run.len() as f64)
            .map(|run| (path, run[0].1, run[0].0..run[0].0 + run.len()))
    };
    let runs = job.paths().filter(|&path| !job.is_in_mpi(path)).filter_map(longest_run);
    let (path, rank, slots) = greatest(runs, |run| run.2.len() as f64)?;
    let ns = slots.len() as f64 * job.slot_ns();
    (ns >= left_ns / 2.0 && ns >= MOST * longest_ns && longest_ns >= MOST * ns).then_some(())?;
    let member = role.member_of(rank)?;
    let times = role.accounts.over_time(role.positions[member]);
    let activity = greatest(CAUSES, |&it| {
        times.get(slots.clone()).into_iter().flatten().map(|times| times[it]).sum()
    })?;
    let in_slot = |slot| if slots.contains(&slot) { longest_ns / slots.len() as f64 } else { 0.0 };
    let places = match shares(role, activity, &[path], Weight::FunctionExcess(member)) {
        (places, excess_ns) if excess_ns > longest_ns / 4.0 => places,
        _ => hidden_in(role, activity, path, Weight::Own(member), longest_ns),
    };
    Some(Blame {
        late: Some(Late { rank, member, alike: [rank].into_iter().collect() }),
        places,
        by_slot: (0..job.slots()).map(in_slot).collect(),
        ..Blame::new(Loss::Spent(activity), longest_ns)
    })
}

/// Slow calls that fall on a different rank each time.
pub fn jitter<'a>(role: &Role<'a>, left_ns: f64) -> Option<Blame<'a>> {
    let main_activity = |times: &[Times]| {
        greatest(CAUSES, |&it| role.mean(|member| times[member][it])).unwrap_or(Activity::Working)
    };
    let regions = (0..role.job.profile.nodes.len()).filter(|&node| !role.job.is_in_mpi(Some(node)));
    let tails = regions.map(|region| (region, tail_ns(role.job.node(region), left_ns)));
    // Calls that are slow on all ranks at once, like a multigrid's finest level, leave no waits of their length.
    let fitting = tails.filter(|&(_, ns)| (left_ns / 2.0..2.0 * left_ns).contains(&ns));
    if let Some((region, _)) = greatest(fitting, |&(_, ns)| -(ns - left_ns).abs()) {
        let activity = main_activity(&role.times_of(Some(region)));
        let places = hidden_in(role, activity, Some(region), Weight::Mean, left_ns);
        return Some(Blame { places, ..Blame::new(Loss::Jitter(activity), left_ns) });
    }
    // The last rank of a step takes more than twice as long as the others.
    let (is_heavy, call) =
        (left_ns >= role.busy_ns() * (1.0 - 1.0 / role.ranks()), role.main_wait(None)?.0?);
    let activity = main_activity(&role.pick(&role.accounts.outside_mpi));
    (is_heavy && calls_of_a_rank(role.job.node(call)) >= MANY as f64)
        .then(|| in_call(role, Loss::Jitter(activity), call, left_ns))
}

/// What a region's own calls that are far slower than the usual one cost, if they fall by chance.
fn tail_ns(node: &Node, left_ns: f64) -> f64 {
    let (ranks, calls) = (f64::from(node.total.ranks), node.durations.count() as f64);
    // Its durations include those of its children and of workers.
    let not_own_ns = (node.sums.run_ns().saturating_sub(node.own.sum)) as f64 / ranks;
    if ranks < 2.0 || calls_of_a_rank(node) < MANY as f64 || not_own_ns > left_ns / 2.0 {
        return 0.0;
    }
    let (usual_ns, mut below, mut each_ns) = (quantile_ns(node, 0.5), 0.0_f64, 0.0);
    for (ns, count) in node.durations.samples().map(|(ns, count)| (ns as f64, count as f64 / calls))
    {
        // The chance that this is the slowest of a step's calls, beyond that of its being any one.
        let chance = (below + count).powf(ranks) - below.powf(ranks) - count;
        each_ns += if ns >= FAR * usual_ns { chance * (ns - usual_ns) } else { 0.0 };
        below += count;
    }
    each_ns * calls_of_a_rank(node)
}
