//! Phases that one rank runs alone and only once, while the others go straight to the call that ends them.
//!
//! Such a phase is serial code, which can be shared out, unless it runs routines that all ranks run at
//! other times. A program that has the parallel form and doesn't use it means that, as for a trial or a check.

use rustc_hash::FxHashMap;

use super::{
    role::Role,
    sites::Stretch,
    table::{Blame, Loss, Repeat},
};
use crate::{
    breakdown::Activity,
    code::Place,
    job::greatest,
    stacks::{FunctionKey, SampledStack},
    tuning::MOST,
};

/// Marks a row that is mostly of such phases, or takes their cost out of it if they are by design.
pub fn take_from(row: &mut Blame, role: &Role, stretches: &[Stretch]) -> Option<Repeat> {
    let late = row.late.as_ref().filter(|_| row.loss == Loss::Spent(Activity::Working))?;
    let is_solo = |it: &&Stretch| {
        role.sole_member(&it.time) == Some(late.member)
            && it.time[late.member] < role.busy_ns()
            && it.site.figure(role, |sums| sums.count)[late.member] == 1.0
    };
    let solos = stretches.iter().filter(is_solo);
    let solo_ns: f64 = solos.map(|it| it.excess_ns(role, late.member)).sum();
    let routines = if solo_ns > 0.0 { repeated_by(role, late.member) } else { Vec::new() };
    let repeated_ns = routines.iter().map(|(_, ns)| ns).sum::<f64>() * (1.0 - 1.0 / role.ranks());
    // A few samples fall under callers of one rank by chance.
    let cost_ns = if repeated_ns > solo_ns / 2.0 { repeated_ns.min(solo_ns) } else { 0.0 };
    row.cost_ns = (row.cost_ns - cost_ns).max(0.0);
    row.is_solo = solo_ns - cost_ns > row.cost_ns / 2.0;
    let (routine, _) = greatest(routines, |it| it.1).filter(|_| cost_ns > 0.0)?;
    Some(Repeat { rank: late.rank, routine, cost_ns })
}

/// The functions that others run too, with a member's time in them under callers that only it has.
fn repeated_by(role: &Role, member: usize) -> Vec<(Place, f64)> {
    let (job, mut functions) = (role.job, FxHashMap::default());
    for path in job.paths().filter(|&path| !job.is_in_mpi(path)) {
        job.profile.parts_of(path).stacks().each_stack(&mut |frames, bins| {
            let mut users = SampledStack::of(frames).into_iter().flat_map(SampledStack::users);
            let Some(frame) = users.next() else { return };
            let (_, by_callers) =
                functions.entry(FunctionKey::of(frame)).or_insert((frame, FxHashMap::default()));
            let times =
                by_callers.entry(Vec::from_iter(users)).or_insert_with(|| vec![0.0; job.bins()]);
            job.add(times, bins, |sums| sums.main_ns as f64);
        });
    }
    let repeated = functions.into_values().filter_map(|(frame, by_callers)| {
        let (mut own_ns, mut others_ns) = (0.0, 0.0);
        for times in by_callers.values().map(|times| role.pick(times)) {
            own_ns += if role.sole_member(&times) == Some(member) { times[member] } else { 0.0 };
            others_ns += role.mean(|it| if it == member { 0.0 } else { times[it] });
        }
        // Far more than another rank's part is the work of all, done on one.
        let each_ns = others_ns / (1.0 - 1.0 / role.ranks());
        let function = Place::of(&frame.at_function_start().place);
        (each_ns >= (1.0 - MOST) * own_ns).then_some((function, own_ns))
    });
    repeated.collect()
}
