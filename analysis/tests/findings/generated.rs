//! Jobs of random size, structure, roles and noise, with up to three planted causes.
//!
//! The truth owes nothing to the diagnosis: a cause's gain is how much sooner the same job ends without it.
//! A cure is for one kind of fault, on all ranks that have it.

use std::ops::Range;

use fastrand::Rng;
use mpiscope_analysis::findings::{Cause, Finding};
use mpiscope_core::measure::activity::KernelTimes;

use crate::simulation::{MS, Simulation};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Roles {
    Alike,
    /// Rank 0 answers one request of each of the others in each step.
    Server,
    /// The halves run code of their own, at different speeds.
    TwoModels,
}

/// How a region's work ends.
#[derive(Clone, Copy, Debug)]
enum Meeting {
    None,
    Halo,
    Collective,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    MoreWork,
    Stall,
    Sleeps,
    Writes,
    AllWrite,
    SharesItsCore,
}

#[derive(Clone, Copy, Debug)]
struct Planted {
    fault: Fault,
    rank: usize,
    region: usize,
    /// In each step, on average.
    ns: u64,
}

#[derive(Clone, Debug)]
struct Plan {
    seed: u64,
    ranks: usize,
    roles: Roles,
    steps: u64,
    regions: Vec<(u64, Meeting)>,
    /// How far a call's time scatters either way, and how far a rank's speed differs for good.
    scatter: f64,
    drift: f64,
    planted: Vec<Planted>,
}

impl Plan {
    /// Even seeds give healthy jobs.
    fn new(seed: u64) -> Self {
        use Fault::*;
        let mut random = Rng::with_seed(seed);
        let ranks = 2_f64.powf(1.0 + 9.0 * random.f64()).round() as usize;
        let roles = match random.u8(..4) {
            0 if ranks >= 3 => Roles::Server,
            1 if ranks >= 4 => Roles::TwoModels,
            _ => Roles::Alike,
        };
        let meetings = [Meeting::None, Meeting::Halo, Meeting::Collective];
        let regions = Vec::from_iter(
            (0..random.u8(1..=5))
                .map(|_| (random.u64(5 * MS..40 * MS), meetings[random.usize(..3)])),
        );
        let step_ns: u64 = regions.iter().map(|(ns, _)| ns).sum();
        let (steps, scatter, drift) = (random.u64(20..80), 0.2 * random.f64(), 0.02 * random.f64());
        let mut plan = Self { seed, ranks, roles, steps, regions, scatter, drift, planted: vec![] };
        for _ in 0..seed % 2 * random.u64(1..=3) {
            let faults = [MoreWork, Stall, Sleeps, Writes, AllWrite, SharesItsCore];
            plan.planted.push(Planted {
                fault: faults[random.usize(..faults.len())],
                rank: random.usize(plan.teams()[0].1.clone()),
                region: random.usize(..plan.regions.len()),
                ns: random.u64(step_ns / 4..step_ns),
            });
        }
        plan
    }

    /// Those that work. The first one takes longest, and has the faults.
    fn teams(&self) -> Vec<(&'static str, Range<usize>)> {
        match self.roles {
            Roles::Alike => vec![("solve", 0..self.ranks)],
            Roles::Server => vec![("solve", 1..self.ranks)],
            Roles::TwoModels => {
                vec![("solve", 0..self.ranks / 2), ("air", self.ranks / 2..self.ranks)]
            }
        }
    }

    fn run(&self, cured: Option<Fault>) -> Simulation {
        let (mut job, mut random) =
            (Simulation::new(self.ranks as u32), Rng::with_seed(!self.seed));
        let mut factor = |width: f64| 1.0 + width * (2.0 * random.f64() - 1.0);
        let speeds = Vec::from_iter((0..self.ranks).map(|_| factor(self.drift)));
        for step in 0..self.steps {
            for (slowness, (team, ranks)) in [1.0, 0.6].into_iter().zip(self.teams()) {
                let members = Vec::from_iter(ranks);
                for (region, &(ns, meeting)) in self.regions.iter().enumerate() {
                    let path = format!("{team}/part{region}");
                    for &rank in &members {
                        let ns =
                            (ns as f64 * slowness * speeds[rank] * factor(self.scatter)) as u64;
                        let (more_ns, times) = self.faults_in((step, region, rank), cured);
                        job.call_with(rank, &path, ns + more_ns, times);
                    }
                    match meeting {
                        Meeting::None => {}
                        Meeting::Halo => job.halo(&members, &format!("{path}/MPI_Sendrecv")),
                        Meeting::Collective => {
                            job.collective_on((team, &members), &format!("{path}/MPI_Allreduce"))
                        }
                    }
                }
                job.collective_on((team, &members), &format!("{team}/MPI_Allreduce"));
            }
            for worker in (1..self.ranks).filter(|_| self.roles == Roles::Server) {
                job.message_between(("ask", worker), ("serve", 0));
                job.call_with(0, "serve", 1_000, KernelTimes::default());
                job.message_between(("serve", 0), ("ask", worker));
            }
        }
        job
    }

    /// What they add to one call.
    fn faults_in(
        &self,
        (step, region, rank): (u64, usize, usize),
        cured: Option<Fault>,
    ) -> (u64, KernelTimes) {
        let (mut more_ns, mut times) = (0, KernelTimes::default());
        let team = &self.teams()[0].1;
        for it in self.planted.iter().filter(|_| team.contains(&rank)) {
            let is_here = it.region == region && (it.rank == rank || it.fault == Fault::AllWrite);
            let ns = match it.fault {
                // The cure of uneven work is to share it out.
                Fault::MoreWork if cured == Some(it.fault) && it.region == region => {
                    it.ns / team.len() as u64
                }
                _ if cured == Some(it.fault) => 0,
                Fault::SharesItsCore if it.rank == rank => {
                    it.ns * self.regions[region].0
                        / self.regions.iter().map(|(ns, _)| ns).sum::<u64>()
                }
                Fault::Stall => u64::from(is_here && step == self.steps / 3) * it.ns * self.steps,
                _ => u64::from(is_here) * it.ns,
            };
            more_ns += ns;
            match it.fault {
                Fault::MoreWork | Fault::Stall => {}
                Fault::Sleeps => times.asleep_ns += ns,
                Fault::Writes | Fault::AllWrite => times.system_ns += ns,
                Fault::SharesItsCore => times.preempted_ns += ns,
            }
        }
        (more_ns, times)
    }
}

impl Planted {
    fn is_told_by(self, finding: &Finding) -> bool {
        let (rank, path) = (Some(self.rank as u32), format!("solve/part{}", self.region));
        let truth = match self.fault {
            Fault::MoreWork | Fault::Stall => (Cause::Work, rank, path),
            Fault::Sleeps => (Cause::Blocked, rank, path),
            Fault::Writes => (Cause::FileIo, rank, path),
            Fault::AllWrite => (Cause::FileIo, None, path),
            Fault::SharesItsCore => (Cause::NoCore, rank, String::new()),
        };
        (finding.cause, finding.rank, finding.path.join("/")) == truth
    }
}

/// Whether the top finding is right, or a healthy job gets no promise. `None` if no one cure gains a
/// tenth of the run, as when two faults hide each other.
fn is_right(seed: u64) -> Option<bool> {
    let plan = Plan::new(seed);
    let job = plan.run(None);
    let end_ns = job.end_ns();
    let gain_ns = |it: &Planted| end_ns.saturating_sub(plan.run(Some(it.fault)).end_ns());
    let gains = Vec::from_iter(plan.planted.iter().map(gain_ns));
    let best_ns = gains.iter().copied().max();
    if best_ns.is_some_and(|ns| ns < end_ns / 10) {
        return None;
    }
    let top = job.findings().into_iter().find(|finding| finding.cost_ns > 0);
    let is_right = match (best_ns, &top) {
        (Some(best_ns), Some(top)) => {
            // Cures that gain about as much may come in either order.
            let best = plan.planted.iter().zip(&gains).filter(|&(_, &ns)| ns >= best_ns / 5 * 4);
            best.into_iter().any(|(planted, _)| planted.is_told_by(top))
        }
        (best_ns, top) => best_ns.is_none() && top.is_none(),
    };
    if !is_right {
        println!("{plan:?}\ngains {gains:?} of {end_ns}\n{:?}\n", top.map(|it| it.text));
    }
    Some(is_right)
}

fn assert_mostly_right(seeds: Range<u64>, most_ranks: usize) {
    for (parity, jobs, least_percent) in [(0, "healthy", 98), (1, "faulty", 95)] {
        let scored = Vec::from_iter(
            seeds
                .clone()
                .filter(|&seed| seed % 2 == parity && Plan::new(seed).ranks <= most_ranks)
                .filter_map(is_right),
        );
        let right = scored.iter().filter(|&&is_right| is_right).count();
        println!("{right} of {} {jobs} jobs are right", scored.len());
        assert!(!scored.is_empty() && 100 * right >= least_percent * scored.len());
    }
}

#[test]
fn the_top_finding_is_the_planted_cause_and_healthy_jobs_get_no_promise() {
    assert_mostly_right(0..300, 24);
}

/// Nothing is ever tuned with these.
#[test]
#[ignore = "takes minutes; run it with --release and --nocapture"]
fn the_same_holds_for_other_seeds() {
    assert_mostly_right(2_000_000..2_000_600, usize::MAX);
}
