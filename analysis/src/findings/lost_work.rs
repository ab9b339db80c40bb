//! Time outside MPI that ranks lose for want of cores, or of work for them, and not to each other.

use mpiscope_core::profile::{Rank, RankSet};

use super::{
    job::{ByRank, JobView, NodeOrOutside},
    places::WorkPlace,
    waits::Waits,
};
use crate::usage::RankCpu;

pub struct LostWork<'a> {
    pub time: ByRank,
    /// How much sooner the busiest rank would be done without it.
    pub cost_ns: f64,
    /// The rank that loses most, and where it is in the profile's bins.
    pub worst: RankCpu<'a>,
    pub position: usize,
}

impl<'a> LostWork<'a> {
    /// `None` unless it is more than a busy machine takes from any run.
    pub fn new(job: &JobView<'a>, bins: Vec<f64>) -> Option<Self> {
        const DRIFT: f64 = 0.05;
        const STALL_NS: f64 = 20e6;
        let compute =
            job.profile.bins.iter().map(|bin| bin.compute_ns() as f64 / f64::from(bin.ranks));
        let longest_ns = compute.clone().fold(0.0, f64::max);
        let cost_ns =
            longest_ns - compute.zip(&bins).map(|(ns, lost_ns)| ns - lost_ns).fold(0.0, f64::max);
        job.matters(cost_ns, DRIFT * job.run_ns + STALL_NS).then_some(())?;
        let time = job.by_rank(bins);
        let position = job.position(job.profile.bin_width().bin_of(time.peak_rank))?;
        Some(Self { worst: job.cpu[position]?, time, cost_ns, position })
    }

    /// `None` if the other ranks lose about as much.
    pub fn rank(&self, job: &JobView) -> Option<Rank> {
        let is_everywhere = self.time.bins.iter().all(|&ns| ns >= self.time.peak / 2.0);
        (!is_everywhere || job.whole.ranks.count() == 1).then_some(self.time.peak_rank)
    }

    /// Such as `, and the other ranks are alike`, or nothing.
    pub fn others_in_words(&self, job: &JobView) -> String {
        let others: RankSet = job
            .ranks_near_peak(&self.time)
            .iter()
            .filter(|&rank| rank != self.time.peak_rank)
            .collect();
        match (self.rank(job), others.count()) {
            (None, _) if job.ranks > 1.0 => ", and the other ranks are alike".into(),
            (_, 0) => String::new(),
            (_, 1) => format!(", and rank {others} is alike"),
            _ => format!(", and ranks {others} are alike"),
        }
    }

    /// Keeps later findings from blaming the same time on uneven work. `within` tells the places that it lies in.
    pub fn explain(
        &self,
        job: &JobView,
        at: NodeOrOutside,
        within: &dyn Fn(NodeOrOutside) -> bool,
        places: &mut [WorkPlace],
        waits: &mut Waits,
    ) {
        let mut all = vec![0.0; job.profile.bins.len()];
        for place in places.iter().filter(|place| within(place.at)) {
            all.iter_mut().zip(&place.time.bins).for_each(|(sum, ns)| *sum += ns);
        }
        for place in places.iter_mut().filter(|place| within(place.at)) {
            let parts = place.time.bins.iter().zip(&all).zip(&self.time.bins);
            let here = job.by_rank(
                parts.map(|((ns, all_ns), lost_ns)| lost_ns * ns / all_ns.max(1.0)).collect(),
            );
            place.explained_ns += (job.value(&here, place.time.peak_rank) - here.mean).max(0.0);
        }
        let excess_ns = (self.time.peak - self.time.mean).min(self.cost_ns);
        if let Some(claim) = waits.offer(job, (Some(self.time.peak_rank), at), excess_ns, |_| true)
        {
            waits.grant(&claim);
        }
    }
}
