//! Brings the table into line with a trace, which knows what each wait goes back to.

use mpiscope_core::profile::{Rank, RankSet, sort_by_cost};
use rustc_hash::FxHashMap;

use super::{
    estimate::beyond_the_others,
    places::{Weight, shares},
    role::Role,
    table::{Blame, Late, Loss, Share, Table},
};
use crate::{
    breakdown::Activity,
    job::{Path, greatest, share},
    tuning::LEAST_SHARE,
};

/// What a trace says of one rank's time in one path. There may be several for both.
#[derive(Clone, Copy, Debug)]
pub struct TracedPlace {
    /// In `MPI_COMM_WORLD`.
    pub rank: Rank,
    /// A node of the profile, or `None` outside all regions.
    pub path: Option<usize>,
    /// The waiting that it has caused, summed over the ranks.
    pub caused_ns: u64,
    /// How much of it is on the critical path.
    pub critical_ns: u64,
}

/// What a rank can be late with, outside MPI.
const ACTIVITIES: [Activity; 3] = [Activity::Working, Activity::FileIo, Activity::Blocked];

/// By path, the mean rank's waiting that one member has caused.
type Caused = FxHashMap<Path, f64>;

impl Table<'_> {
    /// Each late rank's places get the parts that the waits give them. A rank that the others were
    /// seen to wait for, and that has no row, gets one.
    pub fn follow(&mut self, places: &[TracedPlace]) {
        let (role, caused) = (&self.role, caused_by_members(&self.role, places));
        for row in &mut self.rows {
            if let Some(late) = row.late.as_ref().filter(|_| row.is_of_steady_rank()) {
                weigh(&mut row.places, &caused[late.member]);
            }
        }
        // These rows hold waiting that goes back to many ranks, none of which is to blame.
        let is_spread = |row: &Blame| {
            !row.turns.is_empty() || !matches!(row.loss, Loss::Spent(it) if it != Activity::NoCore)
        };
        if self.rows.iter().any(is_spread) {
            return;
        }
        let mut by_all = Caused::default();
        caused.iter().flatten().for_each(|(&path, ns)| *by_all.entry(path).or_default() += ns);
        let others = (caused.len() as f64 - 1.0).max(1.0);
        for (member, own) in caused.iter().enumerate() {
            // By chance, every rank is late now and then.
            let beyond = own.iter().map(|(&path, ns)| (path, ns - (by_all[&path] - ns) / others));
            let beyond: Caused = beyond.filter(|&(_, ns)| ns > 0.0).collect();
            let has_row = |row: &Blame| {
                row.late
                    .as_ref()
                    .is_some_and(|it| it.member == member || it.alike.contains(role.rank(member)))
            };
            if beyond.values().sum::<f64>() >= LEAST_SHARE * role.job.run_ns
                && !self.rows.iter().any(has_row)
            {
                self.rows.extend(late_row(role, member, &beyond));
            }
        }
    }
}

impl Blame<'_> {
    fn is_of_steady_rank(&self) -> bool {
        self.turns.is_empty() && matches!(self.loss, Loss::Spent(it) if ACTIVITIES.contains(&it))
    }

    /// Whether the critical path has enough of the late rank's time in these places for the row's cost.
    pub fn is_critical(&self, places: &[TracedPlace]) -> bool {
        let is_own = |it: &&TracedPlace| {
            self.late.as_ref().is_none_or(|late| {
                !self.turns.is_empty() || it.rank == late.rank || late.alike.contains(it.rank)
            }) && self.places.iter().any(|own| own.path == it.path && own.part > 0.0)
        };
        places.iter().filter(is_own).map(|it| it.critical_ns as f64).sum::<f64>()
            >= self.cost_ns / 2.0
    }
}

fn caused_by_members(role: &Role, places: &[TracedPlace]) -> Vec<Caused> {
    let (job, mut caused) = (role.job, vec![Caused::default(); role.positions.len()]);
    let members: FxHashMap<usize, usize> =
        role.positions.iter().copied().zip(role.members()).collect();
    let ranks = role.ranks();
    for place in places.iter().filter(|it| it.caused_ns > 0 && !job.is_in_mpi(it.path)) {
        if let Some(&member) = job.position_of(place.rank).and_then(|at| members.get(&at)) {
            *caused[member].entry(place.path).or_default() += place.caused_ns as f64 / ranks;
        }
    }
    caused
}

/// The functions of one path keep their ratio.
fn weigh(places: &mut [Share], caused: &Caused) {
    let mut of_paths = Caused::default();
    places.iter().for_each(|it| *of_paths.entry(it.path).or_default() += it.part);
    let caused_ns =
        |path: &Path| caused.get(path).filter(|_| of_paths[path] > 0.0).copied().unwrap_or(0.0);
    let all_ns: f64 = of_paths.keys().map(caused_ns).sum();
    if all_ns > 0.0 {
        for it in places.iter_mut() {
            it.part = share(it.part, of_paths[&it.path]) * caused_ns(&it.path) / all_ns;
        }
        sort_by_cost(places, |it| (it.part * all_ns) as u128);
    }
}

fn late_row<'a>(role: &Role<'a>, member: usize, caused: &Caused) -> Option<Blame<'a>> {
    let mut paths = Vec::from_iter(caused.keys().copied());
    sort_by_cost(&mut paths, |path| caused[path] as u128);
    let times = role.times_of(*paths.first()?)[member];
    let activity = greatest(ACTIVITIES, |&activity| times[activity])?;
    let mut row = Blame::new(Loss::Spent(activity), caused.values().sum());
    row.places = shares(role, activity, &paths, Weight::Own(member)).0;
    weigh(&mut row.places, caused);
    row.by_slot = beyond_the_others(role, member, activity);
    let alike: RankSet = role.rank_set(&|it| it == member);
    row.late = Some(Late { rank: role.rank(member), member, alike });
    Some(row)
}
