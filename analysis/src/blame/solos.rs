//! Phases that one rank runs alone and only once, while the others go straight to the call that ends them.
//!
//! Such a phase is serial code, which can be shared out, unless it repeats what each rank runs at
//! another time. A program that has the parallel form and doesn't use it means that, as for a trial or a check.

use std::ptr;

use mpiscope_core::{measure::samples::Frame, profile::sort_by_cost};
use rustc_hash::FxHashMap;

use super::{
    role::Role,
    sites::Stretch,
    table::{Blame, Loss, Repeat},
};
use crate::{
    breakdown::Activity,
    code::Place,
    job::{greatest, share},
    stacks::{FunctionKey, SampledStack},
    tuning::{FAR, LEAST_SHARE},
};

/// Marks a row that is mostly of such phases, or takes them out of it if they are by design.
pub fn take_from<'a>(
    row: &mut Blame<'a>,
    role: &Role,
    stretches: &[Stretch<'a>],
) -> Option<Repeat> {
    let late = row.late.as_ref().filter(|_| row.loss == Loss::Spent(Activity::Working))?;
    let (rank, member, over_mean) = (late.rank, late.member, 1.0 - 1.0 / role.ranks());
    let (solos, others): (Vec<_>, Vec<_>) = stretches.iter().partition(|it| {
        role.sole_member(&it.time) == Some(member)
            && it.time[member] < role.busy_ns()
            && it.site.figure(role, |sums| sums.count)[member] == 1.0
    });
    let solo_ns: f64 = solos.iter().map(|it| it.time[member]).sum();
    let ends_solo =
        |it: &&Stretch| row.site.is_some_and(|site| ptr::eq(site.stack(), it.site.stack()));
    row.is_solo = solos.iter().any(ends_solo) && solo_ns * over_mean > row.cost_ns / 2.0;

    let is_notable = |ns: f64| ns * over_mean >= LEAST_SHARE * role.job.run_ns / 2.0;
    let routines = is_notable(solo_ns).then(|| Routine::all(role, member))?;
    let (repeated, serial): (Vec<_>, Vec<_>) = routines.iter().partition(|it| it.is_repeated());
    let [repeated_ns, serial_ns] =
        [&repeated, &serial].map(|all| all.iter().map(|it| it.alone_ns).sum::<f64>());
    // Samples don't know their stretch, so code of the rank's own is first taken to fill the phases.
    let cost_ns =
        over_mean * Some(repeated_ns.min(solo_ns - serial_ns)).filter(|&ns| is_notable(ns))?;

    (row.cost_ns, row.is_solo, row.by_slot) = ((row.cost_ns - cost_ns).max(0.0), false, Vec::new());
    row.site = greatest(others, |it| it.excess_ns(role, member)).map(|it| it.site);
    repeated.iter().for_each(|routine| routine.take_from_places(row, role));
    let longest = greatest(repeated, |it| it.alone_ns)?.frames[0].at_function_start();
    Some(Repeat { rank, routine: Place::of(&longest.place), cost_ns })
}

/// One of the user's functions, by its samples.
#[derive(Default)]
struct Routine<'a> {
    frames: Vec<&'a Frame>,
    /// One member's time in it, under callers that only that member has.
    alone_ns: f64,
    /// The mean of the other ranks.
    others_ns: f64,
}

impl<'a> Routine<'a> {
    fn all(role: &Role<'a>, member: usize) -> Vec<Self> {
        let (job, mut by_callers) = (role.job, FxHashMap::default());
        let mut all: FxHashMap<FunctionKey, Self> = FxHashMap::default();
        for path in job.paths().filter(|&path| !job.is_in_mpi(path)) {
            job.profile.parts_of(path).stacks().each_stack(&mut |frames, bins| {
                let mut users = SampledStack::of(frames).into_iter().flat_map(SampledStack::users);
                let Some(frame) = users.next() else { return };
                all.entry(FunctionKey::of(frame)).or_default().frames.push(frame);
                let times = by_callers.entry((FunctionKey::of(frame), Vec::from_iter(users)));
                job.add(times.or_insert_with(|| vec![0.0; job.bins()]), bins, |it| {
                    it.main_ns as f64
                });
            });
        }
        for ((function, _), times) in by_callers {
            let (routine, times) = (all.entry(function).or_default(), role.pick(&times));
            let others_ns = role.mean(|it| if it == member { 0.0 } else { times[it] });
            routine.alone_ns += if others_ns == 0.0 { times[member] } else { 0.0 };
            routine.others_ns += others_ns / (1.0 - 1.0 / role.ranks());
        }
        all.into_values().collect()
    }

    /// Whether it takes about as long alone as on each other rank. Either core may have been slow.
    fn is_repeated(&self) -> bool {
        (self.others_ns / FAR / FAR..self.others_ns * FAR * FAR).contains(&self.alone_ns)
    }

    fn take_from_places(&self, row: &mut Blame, role: &Role) {
        let is_here = |place: &Place| self.frames.iter().any(|it| Place::of(&it.place) == *place);
        if let Some(place) =
            row.places.iter_mut().find(|it| it.function.as_ref().is_some_and(is_here))
        {
            let (excess_ns, ns) = (place.own_ns - place.mean_ns, self.alone_ns.min(place.own_ns));
            (place.own_ns, place.mean_ns) = (place.own_ns - ns, place.mean_ns - ns / role.ranks());
            place.part *= share(place.own_ns - place.mean_ns, excess_ns);
        }
        let parts: f64 = row.places.iter().map(|it| it.part).sum();
        row.places.iter_mut().for_each(|it| it.part = share(it.part, parts));
        sort_by_cost(&mut row.places, |it| (it.part * role.job.run_ns) as u128);
    }
}
