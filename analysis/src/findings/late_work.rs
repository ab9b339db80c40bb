//! Where in the source a late rank's excess lies.

use mpiscope_core::profile::Rank;

use super::{
    finding::Finding,
    gaps::{self, Gap},
    hot_spots,
    job::{JobView, NEARLY_ALL, NodeOrOutside},
};
use crate::{
    code::{Place, grouped},
    display::units::duration,
};

pub struct LateWork<'g, 'a> {
    rank: Rank,
    at: NodeOrOutside,
    excess_ns: f64,
    gap: Option<&'g Gap<'a>>,
    hot_spot: Option<Place>,
}

impl<'g, 'a> LateWork<'g, 'a> {
    pub fn find(
        job: &JobView,
        gaps: &'g [Gap<'a>],
        (rank, at): (Rank, NodeOrOutside),
        excess_ns: f64,
    ) -> Self {
        Self {
            rank,
            at,
            excess_ns,
            gap: gaps::holding(job, gaps, (rank, at), excess_ns),
            hot_spot: hot_spots::holding(job, (rank, at), excess_ns),
        }
    }

    /// The calls around it, where they say more than its region: it has calls, and the gap is a part of it.
    fn between(&self, job: &JobView) -> Option<String> {
        let has_calls = self.at.is_none_or(|node| {
            job.tree.descendants(node).any(|inner| job.node(inner).label.is_mpi())
        });
        let is_part = |gap: &Gap| {
            self.at.is_none_or(|node| {
                // Time before calls that are about as frequent has to fit into the region too, or else
                // these gaps reach into other regions.
                let sites = job
                    .tree
                    .children(Some(node))
                    .flat_map(|call| grouped(job.node(call).parts.sites()));
                let frequent =
                    sites.filter(|site| 2 * site.total(|sums| sums.count) >= gap.calls());
                let before_ns = frequent
                    .map(|site| site.total(|sums| sums.main_before_ns))
                    .sum::<u128>() as f64;
                0.9 * before_ns.max(gap.time.mean * job.ranks) <= job.node(node).own.sum as f64
            })
        };
        Some(self.gap.filter(|gap| has_calls && is_part(gap))?.in_words(job, self.rank))
    }

    /// The part of the excess that a gap has. One that has more is not the same work on all ranks.
    fn part_in(&self, job: &JobView, gap: &Gap) -> Option<f64> {
        Some(gap.excess_of(job, self.rank) / self.excess_ns)
            .filter(|&part| gap.is_common && part * NEARLY_ALL <= 1.0)
    }

    /// The gap, if there is no region to name and it has nearly all of the excess.
    pub fn sole_gap(&self, job: &JobView) -> Option<&'g Gap<'a>> {
        self.gap.filter(|gap| self.at.is_none() && self.part_in(job, gap) >= Some(NEARLY_ALL))
    }

    /// Such as `; samples put the excess in relax (solver.rs:50)`, or nothing.
    pub fn in_function(&self) -> String {
        self.hot_spot.as_ref().map_or_else(String::new, |place| {
            format!("; samples put the excess in {}", place.briefly())
        })
    }

    /// For after the region's name: the calls around it, and the function.
    pub fn in_words(&self, job: &JobView) -> String {
        let between = self.between(job).zip(self.gap).map(|(between, gap)| {
            match self.part_in(job, gap).is_some() {
                true => format!(
                    ", {} of it {between}",
                    duration(gap.excess_of(job, self.rank).min(self.excess_ns))
                ),
                false => format!(", above all {between}"),
            }
        });
        between.unwrap_or_default() + &self.in_function()
    }

    pub fn point(self, job: &JobView, finding: Finding) -> Finding {
        Finding {
            site: finding.site.clone().or(self.gap.and_then(|gap| gap.site(job, self.rank))),
            hot_spot: self.hot_spot,
            ..finding
        }
    }
}
