//! Constructs the profiles of jobs whose times are known by arithmetic.

use mpiscope_analysis::{
    findings::{Finding, FindingKind, findings},
    idle::TransferBaseline,
};
use mpiscope_core::{
    measure::{
        activity::{FileCounts, KernelTimes},
        communicators::CommunicatorFacts,
        series::{PathSlot, RankSlot, SlotWidth},
    },
    profile::{Bytes, CommunicatorId, Flow, Measures, NodeRef, Profile, Rank, RankBuilder},
};

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;

/// What a small message or collective takes with everyone ready.
pub const READY: u64 = 2 * US;

/// Ranks that each have a clock of their own. A call's time is added to its enclosing regions too.
pub struct Simulation {
    pub ranks: Vec<RankBuilder>,
    now: Vec<u64>,
    /// Each rank's, in the order of time.
    history: Vec<Vec<Calls>>,
}

#[derive(Clone)]
struct Calls {
    path: String,
    start_ns: u64,
    count: u64,
    each_ns: u64,
}

fn add_series(rank: Rank, builder: &mut RankBuilder, history: &[Calls], width: SlotWidth) {
    let (width_ns, slots) = (width.ns(), (builder.facts.wall_ns / width.ns()) as usize + 1);
    builder.set_series(width, vec![RankSlot::default(); slots]);
    for &Calls { ref path, start_ns, count, each_ns } in
        history.iter().filter(|calls| calls.each_ns > 0)
    {
        let node = if path.is_empty() { NodeRef::ROOT } else { builder.node(path) };
        let end_ns = start_ns + count * each_ns;
        for slot in start_ns / width_ns..=end_ns / width_ns {
            let [from_ns, to_ns] =
                [slot, slot + 1].map(|edge| (edge * width_ns).clamp(start_ns, end_ns) - start_ns);
            let ended = if path.is_empty() { 0 } else { to_ns / each_ns - from_ns / each_ns };
            let RankSlot { compute_ns, mpi_ns } = &mut builder.facts.series_mut()[slot as usize];
            *(if path.contains("MPI_") { mpi_ns } else { compute_ns }) += to_ns - from_ns;
            let series = builder.parts(node).series_mut();
            series.ranks = 1;
            series.slots.resize(slots, PathSlot::default());
            let slot = &mut series.slots[slot as usize];
            *slot = PathSlot::of(rank, slot.calls + ended, slot.sum_ns + to_ns - from_ns);
        }
    }
}

impl Simulation {
    pub fn new(size: u32) -> Self {
        let rank = |rank| {
            let mut builder = RankBuilder::new(Rank(rank), size, 0);
            builder.facts.host = format!("node{:02}", rank / 4);
            builder.run.event_cost_ns = 35;
            builder
        };
        Self {
            ranks: (0..size).map(rank).collect(),
            now: vec![0; size as usize],
            history: vec![Vec::new(); size as usize],
        }
    }

    /// Spends time in a path, or outside all regions for `""`.
    pub fn calls(&mut self, rank: usize, path: &str, calls: u64, ns: u64, bytes: Option<Bytes>) {
        self.history[rank].push(Calls {
            path: path.into(),
            start_ns: self.now[rank],
            count: calls,
            each_ns: ns,
        });
        self.now[rank] += calls * ns;
        match bytes {
            _ if path.is_empty() => {}
            Some(bytes) => drop(self.ranks[rank].path(path).add_transfers(calls, ns, bytes)),
            None => drop(self.ranks[rank].path(path).add_calls(calls, ns)),
        }
        for (end, _) in path.match_indices('/') {
            let sums = &mut self.ranks[rank].path(&path[..end]).sums;
            sums.total_ns += calls * ns;
            sums.main_ns += calls * ns;
        }
    }

    /// One call, with what the kernel has counted during it.
    pub fn call_with(&mut self, rank: usize, path: &str, ns: u64, times: KernelTimes) {
        let (from_ns, builder) = (self.now[rank], &mut self.ranks[rank]);
        let activity = builder.facts.activity_mut().get_or_insert_default();
        activity.total.add(times);
        activity.over_time.add(from_ns, from_ns + ns, times);
        let files = activity.files.get_or_insert(FileCounts::default());
        // All its time in the kernel is that of writes, which take a microsecond each.
        files.writes += times.system_ns / US;
        files.bytes_written = 8 * files.writes;
        let node = if path.is_empty() { NodeRef::ROOT } else { builder.node(path) };
        let bin = builder.bin();
        let all = builder.parts(node).kernel_times_mut();
        all.resize(1, (bin, KernelTimes::default()));
        all[0].1.add(times);
        self.calls(rank, path, 1, ns, None);
    }

    /// Each member swaps a small message with its two neighbours in a ring.
    pub fn halo(&mut self, members: &[usize], path: &str) {
        let before = Vec::from_iter(members.iter().map(|&rank| self.now[rank]));
        for (at, &rank) in members.iter().enumerate() {
            let sides = [at + 1, at + members.len() - 1].map(|side| side % members.len());
            let ns = before[sides[0]].max(before[sides[1]]).saturating_sub(before[at]) + READY;
            self.calls(rank, path, 1, ns, Some(Bytes { incoming: 8, outgoing: 8 }));
            self.ranks[rank].sent(Rank(members[sides[0]] as u32), Flow { count: 1, bytes: 8 });
        }
    }

    pub fn end_ns(&self) -> u64 {
        *self.now.iter().max().unwrap()
    }

    /// Each rank for which `ns` is not 0 works in the region.
    pub fn work(&mut self, path: &str, mut ns: impl FnMut(usize) -> u64) {
        for rank in 0..self.ranks.len() {
            if let ns @ 1.. = ns(rank) {
                self.calls(rank, path, 1, ns, None);
            }
        }
    }

    pub fn collective(&mut self, path: &str) {
        let end = self.now.iter().max().unwrap() + READY;
        for rank in 0..self.ranks.len() {
            let bytes = Bytes { incoming: 8, outgoing: 8 };
            self.calls(rank, path, 1, end - self.now[rank], Some(bytes));
        }
    }

    /// On a communicator with this name and these members.
    pub fn collective_on(&mut self, communicator: (&str, &[usize]), path: &str) {
        self.collective_taking(communicator, path, READY);
    }

    pub fn collective_taking(
        &mut self,
        (name, members): (&str, &[usize]),
        path: &str,
        ready_ns: u64,
    ) {
        let end = members.iter().map(|&rank| self.now[rank]).max().unwrap() + ready_ns;
        let id = CommunicatorId(((members.len() as u64) << 16 | members[0] as u64) as _);
        let facts = CommunicatorFacts {
            id,
            size: members.len() as u32,
            origin: name.into(),
            given_name: None,
        };
        for &rank in members {
            let (ns, bytes) = (end - self.now[rank], Bytes { incoming: 8, outgoing: 8 });
            self.calls(rank, path, 1, ns, Some(bytes));
            let (node, function) =
                (self.ranks[rank].node(path), path.rsplit('/').next().unwrap().parse().unwrap());
            self.ranks[rank].add_on_communicator(
                node,
                function,
                &facts,
                Measures::default().add_transfers(1, ns, bytes),
            );
        }
    }

    /// An eager message, sent and received within the region `within`.
    pub fn message(&mut self, within: &str, from: usize, to: usize) {
        self.message_between((within, from), (within, to));
    }

    /// Each end has its region and its rank.
    pub fn message_between(&mut self, (sending, from): (&str, usize), (within, to): (&str, usize)) {
        self.calls(from, &format!("{sending}/MPI_Send"), 1, 200, Some(Bytes::outgoing(8)));
        let ns = self.now[from].saturating_sub(self.now[to]) + READY;
        self.calls(to, &format!("{within}/MPI_Recv"), 1, ns, Some(Bytes::incoming(8)));
        self.ranks[from].sent(Rank(to as u32), Flow { count: 1, bytes: 8 });
    }

    pub fn finish(self) -> Profile {
        self.finish_with(TransferBaseline::default())
    }

    /// Estimates and merges as the ranks of a job do.
    pub fn finish_with(self, mut floors: TransferBaseline) -> Profile {
        let width = SlotWidth::for_run(self.end_ns());
        let finish = |(rank, mut builder): (usize, RankBuilder)| {
            (builder.facts.wall_ns, builder.facts.measured_ns) = (self.now[rank], self.now[rank]);
            add_series(Rank(rank as u32), &mut builder, &self.history[rank], width);
            builder.finish()
        };
        let mut ranks: Vec<Profile> = self.ranks.into_iter().enumerate().map(finish).collect();
        ranks.iter().for_each(|rank| floors.merge(TransferBaseline::of(rank)));
        ranks.iter_mut().for_each(|rank| floors.estimate(rank));
        merged(ranks)
    }

    pub fn findings(self) -> Vec<Finding> {
        findings(&self.finish())
    }

    /// The run's one finding, which must have this cause.
    #[track_caller]
    pub fn only_finding(self, kind: FindingKind, rank: Option<u32>, path: &str) -> Finding {
        let mut found = self.findings();
        assert_eq!(causes(&found), [(kind, rank, path.into())], "{found:#?}");
        found.remove(0)
    }
}

fn merged(mut ranks: Vec<Profile>) -> Profile {
    if ranks.len() == 1 {
        return ranks.remove(0);
    }
    let upper = merged(ranks.split_off(ranks.len() / 2));
    let mut all = merged(ranks);
    all.merge(upper).unwrap();
    all
}

pub fn causes(found: &[Finding]) -> Vec<(FindingKind, Option<u32>, String)> {
    found.iter().map(|finding| (finding.kind, finding.rank, finding.path.join("/"))).collect()
}

/// A job of `rounds` rounds, each of which ends in `solve/MPI_Allreduce`.
pub fn rounds(
    size: u32,
    rounds: usize,
    mut each: impl FnMut(&mut Simulation, usize),
) -> Simulation {
    let mut job = Simulation::new(size);
    for round in 0..rounds {
        each(&mut job, round);
        job.collective("solve/MPI_Allreduce");
    }
    job
}

/// `slow` on one rank, and `usual` on the others.
pub fn one(slow_rank: usize, slow: u64, usual: u64) -> impl Fn(usize) -> u64 {
    move |rank| if rank == slow_rank { slow } else { usual }
}

#[track_caller]
pub fn assert_near(ns: impl Into<u128>, expected_ns: u64) {
    let ns = ns.into();
    assert!(
        ns.abs_diff(expected_ns.into()) <= (expected_ns / 50).into(),
        "{ns} is not {expected_ns}"
    );
}
