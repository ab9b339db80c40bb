//! Ranks that run like code, and so can be compared. Each list has one mean for each member, which is a bin.

use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    profile::{Node, Rank, RankSet},
};

use crate::{
    breakdown::{Accounts, Activity, Times, is_poll, open_ns},
    job::{Job, Path, greatest},
    tuning::{LEAST_SHARE, MOST},
};

pub struct Role<'a> {
    pub accounts: &'a Accounts<'a>,
    pub job: &'a Job<'a>,
    /// The members' bins, ascending.
    pub positions: Vec<usize>,
    /// Such as `ocean (ranks 0-3)`, if it is one of several groups.
    pub group: Option<String>,
    /// The waiting in each call, and for `None` at the end of the run.
    pub waits: Vec<(Path, Vec<f64>)>,
    /// A bin's mean would hide one slow rank. So the busiest rank stands in for its bin, as far as it is known.
    busiest: Option<Busiest>,
}

struct Busiest {
    member: usize,
    rank: Rank,
    /// What it has beyond its bin, outside all regions.
    outside_ns: f64,
}

impl<'a> Role<'a> {
    pub(super) fn new(
        accounts: &'a Accounts<'a>,
        positions: Vec<usize>,
        group: Option<String>,
    ) -> Self {
        let job = &accounts.job;
        let mut role = Self { accounts, job, positions, group, waits: Vec::new(), busiest: None };
        role.waits = role.find_waits();
        role.busiest = role.find_busiest();
        role
    }

    fn find_waits(&self) -> Vec<(Path, Vec<f64>)> {
        let (job, accounts) = (self.job, self.accounts);
        let mut waits = Vec::new();
        for (call, node) in job.calls() {
            let mut waiting =
                if is_poll(node) { accounts.chores_ns(call) } else { vec![0.0; job.bins()] };
            for inner in [call].into_iter().chain(job.tree.descendants(call)) {
                let times = accounts.of_path(Some(inner));
                waiting
                    .iter_mut()
                    .zip(times)
                    .for_each(|(ns, times)| *ns += times[Activity::Waiting]);
            }
            // No cure shortens a wait that never ended.
            if !job.profile.ended_normally {
                let both = waiting.iter_mut().zip(open_ns(job, call));
                both.for_each(|(ns, open_ns)| *ns = (*ns - open_ns).max(0.0));
            }
            waits.push((Some(call), self.pick(&waiting)));
        }
        // The ranks of a run that broke off were saved at different moments.
        if job.profile.ended_normally {
            waits.push((
                None,
                self.positions.iter().map(|&at| accounts.finalize_wait_ns(at)).collect(),
            ));
        }
        // What all ranks of a group wait outside it, they wait for another group.
        let has_partners = self.group.is_some() && self.has_partners_outside();
        let may_leave = |node: &Node| {
            let is_pairwise = |it: MpiFunction| it.class() == FunctionClass::PointToPoint;
            node.parts.leaves_group()
                || has_partners && node.label.function().is_some_and(is_pairwise)
        };
        for (call, waiting) in waits.iter_mut().filter(|_| self.group.is_some()) {
            if call.is_none_or(|call| may_leave(job.node(call))) {
                let calling = waiting.iter().copied().filter(|&ns| ns > 0.0 || call.is_none());
                let common_ns = calling.reduce(f64::min).unwrap_or(0.0);
                waiting.iter_mut().for_each(|ns| *ns = (*ns - common_ns).max(0.0));
            }
        }
        waits.retain(|(_, waiting)| waiting.iter().any(|&ns| ns > 0.0));
        waits
    }

    fn has_partners_outside(&self) -> bool {
        let profile = self.job.profile;
        let end = |&at: &usize| profile.traffic_width().bin_of(profile.bins[at].first_rank);
        let ends = Vec::from_iter(self.positions.iter().map(end));
        let is_inside = |end| ends.binary_search(&end).is_ok();
        self.ranks() == 1.0 || profile.links.iter().any(|it| is_inside(it.from) != is_inside(it.to))
    }

    fn find_busiest(&self) -> Option<Busiest> {
        let (job, busiest) = (self.job, self.job.profile.compute.max);
        let (rank, at) = (Rank(busiest.rank), job.position_of(Rank(busiest.rank))?);
        let member =
            self.positions.iter().position(|&it| it == at).filter(|_| job.ranks_at(at) > 1.0)?;
        let regions = (0..job.profile.nodes.len()).filter(|&node| !job.is_in_mpi(Some(node)));
        let in_regions_ns: f64 = regions.map(|node| self.beyond_bin_ns(rank, at, node)).sum();
        let beyond_ns = busiest.value as f64 - self.accounts.outside_mpi[at].total();
        Some(Busiest { member, rank, outside_ns: (beyond_ns - in_regions_ns).max(0.0) })
    }

    fn beyond_bin_ns(&self, rank: Rank, at: usize, region: usize) -> f64 {
        let most = self.job.node(region).own.max;
        if most.rank == rank.0 {
            most.value as f64 - self.job.self_ns(Some(region))[at]
        } else {
            0.0
        }
    }

    pub fn members(&self) -> std::ops::Range<usize> {
        0..self.positions.len()
    }

    pub fn member_of(&self, rank: Rank) -> Option<usize> {
        self.positions.binary_search(&self.job.position_of(rank)?).ok()
    }

    pub fn ranks(&self) -> f64 {
        self.positions.iter().map(|&at| self.job.ranks_at(at)).sum()
    }

    pub fn rank(&self, member: usize) -> Rank {
        let busiest = self.busiest.as_ref().filter(|it| it.member == member);
        busiest.map_or(self.job.profile.bins[self.positions[member]].first_rank, |it| it.rank)
    }

    pub fn rank_set(&self, is_in: &dyn Fn(usize) -> bool) -> RankSet {
        let stands_in = |member| self.busiest.as_ref().is_some_and(|it| it.member == member);
        let whole_bins = self.members().filter(|&member| is_in(member) && !stands_in(member));
        let alone = self.busiest.iter().filter(|it| is_in(it.member)).map(|it| it.rank).collect();
        self.job.rank_set(&mut whole_bins.map(|member| self.positions[member])).union(&alone)
    }

    /// From a list with one entry for each bin of the job.
    pub fn pick<T: Copy>(&self, of_bins: &[T]) -> Vec<T> {
        self.positions.iter().map(|&at| of_bins[at]).collect()
    }

    /// Over its ranks.
    pub fn mean(&self, of_member: impl Fn(usize) -> f64) -> f64 {
        let (mut sum, mut ranks) = (0.0, 0.0);
        for (member, &at) in self.positions.iter().enumerate() {
            let weight = self.job.ranks_at(at);
            (sum, ranks) = (sum + weight * of_member(member), ranks + weight);
        }
        sum / ranks
    }

    /// The member that has nearly all of a figure, if one rank does.
    pub fn sole_member(&self, figure: &[f64]) -> Option<usize> {
        let all = self.mean(|member| figure[member]) * self.ranks();
        greatest(self.members(), |&member| figure[member])
            .filter(|&member| all > 0.0 && figure[member] >= MOST * all)
    }

    pub fn times_of(&self, path: Path) -> Vec<Times> {
        let mut times = self.pick(&self.accounts.of_path(path));
        if let Some(busiest) = self.busiest.as_ref().filter(|_| !self.job.is_in_mpi(path)) {
            let at = self.positions[busiest.member];
            let more_ns =
                path.map_or(busiest.outside_ns, |node| self.beyond_bin_ns(busiest.rank, at, node));
            times[busiest.member] += Times::of(Activity::Working, more_ns);
        }
        times
    }

    /// The mean of an activity, inside MPI and outside.
    pub fn spent_ns(&self, activity: Activity) -> f64 {
        self.mean(|member| self.accounts.of_bin(self.positions[member])[activity])
    }

    /// The mean outside MPI, less the waiting there.
    pub fn busy_ns(&self) -> f64 {
        self.mean(|member| self.accounts.outside_mpi[self.positions[member]].busy())
    }

    pub fn waiting_ns(&self) -> f64 {
        self.waits.iter().map(|(_, waiting)| self.mean(|member| waiting[member])).sum()
    }

    /// By what part a member's core has taken longer than the mean one for a fixed probe, if that is known.
    pub fn core_slower_by(&self, member: usize) -> Option<f64> {
        let of_bin = |&at: &usize| Some(self.job.profile.bins[at].probe_ns()? as f64);
        let times: Vec<f64> = self.positions.iter().map(of_bin).collect::<Option<_>>()?;
        Some(times[member] / self.mean(|member| times[member]) - 1.0)
    }

    /// The longest single call of those in which the ranks wait.
    pub fn longest_wait_ns(&self) -> f64 {
        let calls = self.waits.iter().filter_map(|&(call, _)| self.job.node(call?).durations.max());
        calls.max().unwrap_or(0) as f64
    }

    /// Where the ranks wait longest, beyond what a late one waits there itself. It may do that in
    /// another phase of each step, so a little of the others' waiting always counts.
    pub fn main_wait(&self, late: Option<usize>) -> Option<&(Path, Vec<f64>)> {
        greatest(&self.waits, |(_, waiting)| {
            let of_others =
                self.mean(|member| if Some(member) == late { 0.0 } else { waiting[member] });
            let beyond_ns =
                self.mean(|member| waiting[member]) - late.map_or(0.0, |member| waiting[member]);
            beyond_ns.max(LEAST_SHARE * of_others)
        })
    }
}
