//! Call sites as places: for the time in their calls, and for the stretch of work that each ends.

use mpiscope_core::profile::{CodeRow, CodeSums, Stack};

use super::role::Role;
use crate::{
    breakdown::is_poll,
    code::{Place, RowGroup, grouped},
    job::{Job, Path, greatest},
};

#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The node of its call.
    pub call: usize,
    rows: RowGroup<'a>,
}

impl<'a> Site<'a> {
    /// Those whose place is known.
    pub fn all_of(job: &Job<'a>, call: usize) -> impl Iterator<Item = Self> + use<'a> {
        let known = grouped(job.node(call).parts.sites()).filter(|rows| !rows.stack().0.is_empty());
        known.map(move |rows| Self { call, rows })
    }

    pub fn stack(self) -> &'a Stack {
        self.rows.stack()
    }

    pub fn figure(self, role: &Role, figure: fn(&CodeSums) -> u64) -> Vec<f64> {
        let mut means = vec![0.0; role.job.bins()];
        self.rows
            .0
            .iter()
            .for_each(|row| role.job.add(&mut means, &row.bins, |it| figure(it) as f64));
        role.pick(&means)
    }

    /// Its rows differ by the call before. This is the one in which a bin works longest.
    pub fn row_of(self, bin: u16) -> &'a CodeRow {
        let own_ns = |row: &&CodeRow| {
            row.bins
                .iter()
                .find(|(of, _)| *of == bin)
                .map_or(-1.0, |(_, sums)| sums.main_before_ns as f64)
        };
        greatest(self.rows.0, own_ns).unwrap_or(&self.rows.0[0])
    }

    /// The one of a call with the most of a figure, beyond what a late rank has of it.
    pub fn costliest(
        role: &Role<'a>,
        call: usize,
        late: Option<usize>,
        figure: fn(&CodeSums) -> u64,
    ) -> Option<Self> {
        greatest(Self::all_of(role.job, call), |site| {
            let times = site.figure(role, figure);
            role.mean(|member| times[member]) - late.map_or(0.0, |member| times[member])
        })
    }

    /// If the path is an MPI call, the one that has most of its time without the waiting.
    pub fn busiest(role: &Role<'a>, path: Path) -> Option<Self> {
        let call = path.filter(|_| role.job.is_in_mpi(path))?;
        Self::costliest(role, call, None, |sums| sums.ns.saturating_sub(sums.idle_ns))
    }

    pub fn place(self) -> Option<Place> {
        Place::innermost(self.stack())
    }

    /// The function that is behind the call, and not a helper that several functions make it through.
    pub fn caller(self, job: &Job) -> Place {
        let own = self.stack().shown();
        let is_helper = |depth: usize| {
            job.calls().flat_map(|(_, node)| node.parts.sites()).map(|row| row.stack.shown()).any(
                |other| {
                    let callers = other.get(depth + 1).zip(own.get(depth + 1));
                    callers.is_some_and(|(a, b)| a.function != b.function)
                        && other[..=depth] == own[..=depth]
                },
            )
        };
        Place::of(&own[(0..own.len()).find(|&depth| !is_helper(depth)).unwrap_or(0)])
    }
}

/// The work between the call before and a site.
pub struct Stretch<'a> {
    pub site: Site<'a>,
    pub time: Vec<f64>,
    /// Whether every rank has it.
    pub is_common: bool,
}

impl<'a> Stretch<'a> {
    pub fn all(role: &Role<'a>) -> Vec<Self> {
        let mut all = Vec::new();
        for (call, node) in role.job.calls() {
            let all_calls = role.pick(&role.job.of_node(node, |sums| sums.calls));
            let chores = is_poll(node).then(|| role.pick(&role.accounts.chores_ns(call)));
            for site in Site::all_of(role.job, call) {
                let (calls, mut time) =
                    (site.figure(role, |it| it.count), site.figure(role, |it| it.main_before_ns));
                for (member, chores_ns) in chores.iter().flatten().enumerate() {
                    let own_ns = chores_ns * calls[member] / all_calls[member].max(1.0);
                    time[member] = (time[member] - own_ns).max(0.0);
                }
                all.push(Self { site, time, is_common: calls.iter().all(|&calls| calls > 0.0) });
            }
        }
        all
    }

    pub fn excess_ns(&self, role: &Role, member: usize) -> f64 {
        self.time[member] - role.mean(|member| self.time[member])
    }

    /// For a loss that all ranks have outside MPI: the longest one, if the others are too short to hold half of it.
    pub fn with_most(all: &[Self], role: &Role, loss_ns: f64) -> Option<Site<'a>> {
        let mean_ns = |stretch: &&Self| role.mean(|member| stretch.time[member]);
        let longest = greatest(all, mean_ns)?;
        (role.busy_ns() - mean_ns(&longest) < loss_ns / 2.0).then_some(longest.site)
    }

    /// The one that best fits a rank's excess. Work that some ranks do before another call only looks like one.
    pub fn holding(all: &[Self], role: &Role, member: usize, excess_ns: f64) -> Option<Site<'a>> {
        let likeness = |stretch: &&Self| {
            let own_ns = stretch.excess_ns(role, member).max(1.0);
            (own_ns / excess_ns).min(excess_ns / own_ns)
        };
        let common = || all.iter().filter(|stretch| stretch.is_common);
        let in_common_ns: f64 = common().map(|it| it.excess_ns(role, member).max(0.0)).sum();
        let best = match in_common_ns > excess_ns / 2.0 {
            true => greatest(common(), likeness),
            false => greatest(all, likeness),
        };
        best.filter(|stretch| stretch.excess_ns(role, member) > 0.0).map(|stretch| stretch.site)
    }
}
