//! Fills the table from a profile. With a trace, the late ranks' rows come from that.

use mpiscope_core::profile::sort_by_cost;

use super::{
    in_turn,
    phases::{Phases, saving_ns},
    places::{Weight, hidden_in, shares},
    role::Role,
    roles::Roles,
    sites::{Site, Stretch},
    solos,
    table::{Blame, Late, Loss, Table, Turn},
    traced::{self, Caused, TracedWaits},
    views::{self, Source},
};
use crate::{
    breakdown::{Accounts, Activity, Times},
    job::{Path, greatest, share},
    tuning::{LEAST_SHARE, MOST},
};

/// One for each role.
pub fn blame<'a>(
    accounts: &'a Accounts<'a>,
    roles: &Roles,
    waits: Option<&TracedWaits>,
) -> Vec<Table<'a>> {
    roles.all(accounts).map(|role| table(role, waits)).collect()
}

fn table<'a>(role: Role<'a>, waits: Option<&TracedWaits>) -> Table<'a> {
    let stretches = Stretch::all(&role);
    let (mut rows, mut repeats) = (rows(&role, &stretches, waits), Vec::new());
    rows.retain_mut(|row| {
        let Some(repeat) = solos::take_from(row, &role, &stretches) else { return true };
        repeats.push(repeat);
        row.cost_ns >= LEAST_SHARE * role.job.run_ns
    });
    add_what_goes_with_io(&role, &mut rows);
    Table { role, rows, repeats }
}

fn rows<'a>(
    role: &Role<'a>,
    stretches: &[Stretch<'a>],
    waits: Option<&TracedWaits>,
) -> Vec<Blame<'a>> {
    let (waiting_ns, least_ns) = (role.waiting_ns(), LEAST_SHARE * role.job.run_ns);
    let mut model = Phases::of(role, views::by_paths(role), waiting_ns);
    let mut rows = Vec::from_iter(in_turn::halt(role, waiting_ns - model.explained_ns));
    let waiting_ns = waiting_ns - rows.iter().map(|row| row.cost_ns).sum::<f64>();
    let is_unexplained = |model: &Phases| waiting_ns - model.explained_ns >= least_ns;
    let pipeline = in_turn::pipeline(role, model.explained_ns, waiting_ns - model.explained_ns);

    // A pipeline's stages look like stretches in which one rank is late, and each is waited for.
    let caused =
        waits.filter(|_| pipeline.is_none()).map(|it| Caused::of(role, stretches, it, &model));
    let finer: [&dyn Fn() -> _; 2] =
        [&|| views::by_stretches(role, stretches), &|| views::by_turns(role)];
    for view in finer.into_iter().filter(|_| pipeline.is_none()) {
        if is_unexplained(&model) {
            let other = Phases::of(role, view(), waiting_ns);
            model = if other.explained_ns >= model.explained_ns + least_ns { other } else { model };
        }
    }
    // The trace's rows take the place of the model's savings on late ranks.
    let (mut savings, mut late_rows) = (savings(role, &model), Vec::new());
    for (caused, activity) in caused.iter().flat_map(|it| traced::ACTIVITIES.map(|of| (it, of))) {
        let estimated = savings.extract_if(.., |it| it.activity == activity && it.late.is_some());
        let alike = estimated.filter(|it| it.cost_ns >= least_ns).filter_map(|it| Some(it.late?.1));
        late_rows.extend(caused.rows(activity, alike.collect()));
    }
    let traced_ns: f64 = late_rows.iter().map(|row| row.cost_ns).sum();
    let left_ns = waiting_ns - model.explained_ns.max(traced_ns);
    if left_ns >= least_ns {
        let hidden: [&dyn Fn() -> _; 3] = [
            &|| in_turn::stall(role, left_ns),
            &|| in_turn::crowded(role, model.explained_ns, left_ns),
            &|| in_turn::jitter(role, left_ns),
        ];
        // A rank that has a row already is not hidden.
        let estimated = savings.iter().filter(|it| it.cost_ns >= least_ns);
        let estimated = estimated.filter_map(|it| Some(it.late.as_ref()?.0));
        let traced = late_rows.iter().filter_map(|row| Some(row.late.as_ref()?.member));
        let known = Vec::from_iter(estimated.chain(traced));
        let is_new = |row: &Blame| row.late.as_ref().is_none_or(|it| !known.contains(&it.member));
        let mut found = pipeline.or_else(|| hidden.iter().find_map(|find| find().filter(is_new)));
        if let Some(Blame { late: Some(late), site, cost_ns, .. }) = &mut found {
            *site = Stretch::holding(stretches, role, late.member, *cost_ns);
        }
        rows.extend(found);
    }
    rows.extend(late_rows);
    if let Some(row) = rows.iter_mut().find(|row| row.loss == Loss::Spent(Activity::NoCore)) {
        let same = savings.extract_if(.., |it| it.activity == Activity::NoCore);
        row.cost_ns = row.cost_ns.max(same.map(|it| it.cost_ns).sum());
    }
    // A late rank may turn out to stall. On two ranks, ending that saves twice what sharing it out would.
    // With a small part of all waiting, it is rather the unluckiest of ranks that scatter.
    let least_late_ns = ((1.0 - MOST) * waiting_ns).clamp(least_ns / 2.0, least_ns);
    let least_for = |it: &Saving| if it.late.is_some() { least_late_ns } else { least_ns };
    let notable = savings.into_iter().filter(|it| it.cost_ns >= least_for(it));
    rows.extend(notable.map(|saving| saving.into_row(role, &model, stretches)));
    rows
}

/// File I/O on all ranks takes with it its routines' MPI calls, and its share of the small losses
/// that come with being busy and have no row: waiting by chance, a lost core and the profiler.
fn add_what_goes_with_io(role: &Role, rows: &mut [Blame]) {
    use Activity::{FileIo, NoCore, Profiler, Waiting, Working};
    let (io_ns, all_rows_ns) =
        (role.spent_ns(FileIo), rows.iter().map(|it| it.cost_ns).sum::<f64>());
    let is_of_all_io = |row: &&mut Blame| {
        row.loss == Loss::Spent(FileIo) && row.late.is_none() && row.cost_ns >= MOST * io_ns
    };
    let Some(row) = rows.iter_mut().find(is_of_all_io) else { return };
    let (others_ns, in_mpi) =
        (all_rows_ns - row.cost_ns, role.pick(&role.accounts.in_mpi_for_io_ns()));
    row.cost_ns = row.cost_ns.max(io_ns + role.mean(|it| in_mpi[it]));
    let lost_ns: f64 = [FileIo, Waiting, NoCore, Profiler].map(|it| role.spent_ns(it)).iter().sum();
    let small_ns = (lost_ns - row.cost_ns - others_ns).max(0.0);
    row.cost_ns += small_ns * share(io_ns, io_ns + role.spent_ns(Working));
}

/// What one cure saves in some phases.
struct Saving {
    activity: Activity,
    cost_ns: f64,
    /// The member that is last, and for each member whether it is about as late. `None` if all share the loss.
    late: Option<(usize, Vec<bool>)>,
    /// Those of the costliest phase come first.
    columns: Vec<usize>,
}

/// One for each activity and late rank, the costliest first.
fn savings(role: &Role, model: &Phases) -> Vec<Saving> {
    let mut parts = Vec::new();
    for phase in &model.phases {
        let mut times = model.times_in(phase);
        let last = greatest(role.members(), |&member| times[member].busy()).unwrap_or(0);
        give_lead_to_its_cause(&mut times, last);
        for activity in Activity::ALL.into_iter().filter(|&it| it != Activity::Waiting) {
            let (all_ns, is_work) =
                (saving_ns(role, &times, activity), activity == Activity::Working);
            let least_ns = times.iter().map(|it| it[activity]).fold(all_ns, f64::min);
            // Both ends of a transfer pay for it, whichever takes longer.
            let is_shared = all_ns - least_ns <= least_ns / 2.0 || activity.is_transfer();
            let shared_ns = if is_work {
                0.0
            } else if is_shared {
                all_ns
            } else {
                least_ns
            };
            let level_ns =
                if is_work { role.mean(|member| times[member][activity]) } else { least_ns };
            let is_alike = |it: &Times| it[activity] >= level_ns.midpoint(times[last][activity]);
            let mut add = |cost_ns: f64, late| {
                parts.extend((cost_ns >= 1.0).then(|| Saving {
                    activity,
                    cost_ns,
                    late,
                    columns: phase.clone(),
                }));
            };
            add(shared_ns, None);
            add(
                (all_ns - shared_ns) * model.awaited,
                Some((last, times.iter().map(is_alike).collect())),
            );
        }
    }
    sort_by_cost(&mut parts, |it| it.cost_ns as u128);
    let has_turns = model.columns.iter().any(|column| matches!(column.source, Source::Turn(_)));
    let mut savings: Vec<Saving> = Vec::new();
    for part in parts {
        let has_same_cure = |saving: &&mut Saving| {
            saving.activity == part.activity
                && match (&saving.late, &part.late) {
                    // More cores help every rank that lacks one.
                    _ if part.activity == Activity::NoCore => true,
                    (Some((member, _)), Some((_, is_alike))) => is_alike[*member] || has_turns,
                    (ours, theirs) => ours.is_none() && theirs.is_none(),
                }
        };
        match savings.iter_mut().find(has_same_cure) {
            Some(saving) => {
                saving.cost_ns += part.cost_ns;
                saving.columns.extend(part.columns);
            }
            None => savings.push(part),
        }
    }
    savings
}

/// How far the last rank is behind is exact, but how that divides is an estimate, whose errors count as work.
fn give_lead_to_its_cause(times: &mut [Times], last: usize) {
    let others = times.iter().enumerate().filter(|&(member, _)| member != last);
    let Some((_, &next)) = greatest(others, |(_, times)| times.busy()) else { return };
    let lead_ns = times[last].busy() - next.busy();
    for activity in [Activity::FileIo, Activity::Blocked] {
        let own_ns = times[last][activity] - next[activity];
        if own_ns >= MOST * lead_ns {
            times[last].shift(Activity::Working, activity, lead_ns - own_ns);
        }
    }
}

impl Saving {
    fn into_row<'a>(self, role: &Role<'a>, model: &Phases, stretches: &[Stretch<'a>]) -> Blame<'a> {
        let (job, activity) = (role.job, self.activity);
        let mut row = Blame::new(Loss::Spent(activity), self.cost_ns);
        let (mut paths, mut own_stretches) = (Vec::new(), Vec::new());
        for &column in &self.columns {
            match &model.columns[column].source {
                Source::Paths(more) => paths.extend(more),
                Source::Stretch { at, .. } => own_stretches.push(&stretches[*at]),
                Source::Turn(turn) => row.turns.extend(self.late.is_some().then(|| turn.clone())),
                Source::Rest => {}
            }
        }
        sort_by_cost(&mut row.turns, |Turn { slots, .. }| (usize::MAX - slots.start) as u128);
        let all_paths = Vec::from_iter(job.paths());
        let places = |paths: &[Path], weight| shares(role, activity, paths, weight);
        if let Some((member, is_alike)) = self.late {
            // Equal work that ranks end with different calls only looks like an excess.
            let common = own_stretches.iter().filter(|it| it.is_common);
            let in_common_ns: f64 = common.map(|it| it.excess_ns(role, member).max(0.0)).sum();
            own_stretches.retain(|it| it.is_common || in_common_ns < LEAST_SHARE * job.run_ns);
            let stretch =
                greatest(own_stretches, |it| it.excess_ns(role, member)).map(|it| it.site);
            let hidden = |path| hidden_in(role, activity, path, Weight::Own(member), self.cost_ns);
            row.places = if !paths.is_empty() {
                places(&paths, Weight::Excess(member)).0
            } else if !row.turns.is_empty() {
                hidden(most_uneven_over_time(role))
            } else {
                // The rank's totals may be even, and then only the stretch's own path is known.
                let around = stretch.and_then(|site| job.tree.parent(site.call));
                let (found, excess_ns) = places(&all_paths, Weight::FunctionExcess(member));
                if excess_ns > self.cost_ns / 4.0 { found } else { hidden(around) }
            };
            let excess_ns = row.places.first().map_or(1.0, |it| (it.own_ns - it.mean_ns).max(1.0));
            row.site = stretch.or_else(|| {
                Stretch::holding(stretches, role, member, excess_ns)
                    .filter(|_| row.turns.is_empty())
            });
            row.by_slot = beyond_the_others(role, member, activity);
            row.late = Some(Late {
                rank: role.rank(member),
                member,
                alike: role.rank_set(&|it| is_alike[it]),
            });
        } else {
            row.places = places(&all_paths, Weight::Mean).0;
            row.site = Stretch::with_most(stretches, role, self.cost_ns);
        }
        if job.is_in_mpi(row.path()) {
            row.site = Site::busiest(role, row.path());
        }
        row
    }
}

fn most_uneven_over_time(role: &Role) -> Path {
    let unevenness_ns = |&path: &Path| {
        let slots = &role.job.profile.parts_of(path).series().slots;
        slots.iter().map(|slot| slot.max_ns as f64 - slot.sum_ns as f64 / role.job.ranks).sum()
    };
    greatest(role.job.paths().filter(|&path| !role.job.is_in_mpi(path)), unevenness_ns).flatten()
}

fn beyond_the_others(role: &Role, late: usize, activity: Activity) -> Vec<f64> {
    let mut by_slot = vec![0.0; role.job.slots()];
    let others = role.ranks() - role.job.ranks_at(role.positions[late]);
    for (member, &at) in role.positions.iter().enumerate() {
        let weight = if member == late { 1.0 } else { -role.job.ranks_at(at) / others };
        let slots = by_slot.iter_mut().zip(role.accounts.over_time(at));
        slots.for_each(|(ns, times)| *ns += weight * times[activity]);
    }
    by_slot
}
