//! The main threads' work between one MPI call and the next, which needs no annotation.

use mpiscope_core::profile::{CodeRow, Rank, Stack};

use super::job::{ByRank, JobView, NodeOrOutside};
use crate::{
    code::{Place, grouped},
    display::{functions::brief, units::duration},
};

/// The work before the calls of one site.
pub struct Gap<'a> {
    /// The call that ends it.
    pub call: usize,
    /// They differ in the call that starts it.
    rows: &'a [CodeRow],
    pub time: ByRank,
    /// Whether every rank has it, so that their times compare.
    pub is_common: bool,
}

pub fn all<'a>(job: &JobView<'a>) -> Vec<Gap<'a>> {
    let mut gaps = Vec::new();
    for (call, node) in job.nodes() {
        for site in grouped(&node.code.sites).filter(|site| !site.stack().0.is_empty()) {
            let is_common = site.bins().len() == job.profile.bins.len();
            gaps.push(Gap {
                call,
                rows: site.0,
                time: job.code_figure(site.0, |sums| sums.main_before_ns),
                is_common,
            });
        }
    }
    gaps
}

/// The gap that holds a rank's excess in some region, if one holds enough of it.
pub fn holding<'g, 'a>(
    job: &JobView,
    gaps: &'g [Gap<'a>],
    (rank, at): (Rank, NodeOrOutside),
    excess_ns: f64,
) -> Option<&'g Gap<'a>> {
    let around: Vec<usize> =
        at.into_iter().flat_map(|node| job.tree.ancestors(node).chain([node])).collect();
    let is_within =
        |gap: &Gap| at.is_none_or(|node| job.tree.descendants(node).contains(&gap.call));
    // A region's own code may be several gaps. A region without calls lies in one.
    let enough = |gap: &&Gap| {
        gap.excess_of(job, rank) >= if is_within(gap) { 0.25 } else { 0.5 } * excess_ns
    };
    gaps.iter().filter(enough).max_by_key(|gap| {
        let likeness =
            (gap.excess_of(job, rank) / excess_ns).min(excess_ns / gap.excess_of(job, rank));
        let shared_steps = job.tree.ancestors(gap.call).filter(|up| around.contains(up)).count();
        (likeness >= 0.5, gap.is_common, shared_steps, (likeness * 1e6) as u64)
    })
}

impl Gap<'_> {
    pub fn excess_of(&self, job: &JobView, rank: Rank) -> f64 {
        job.value(&self.time, rank) - self.time.mean
    }

    pub fn site(&self) -> Option<Place> {
        Place::innermost(&self.rows[0].stack)
    }

    /// For after the rank's name.
    pub fn excess_in_words(&self, job: &JobView, rank: Rank) -> String {
        let [excess, own, mean] =
            [self.excess_of(job, rank), job.value(&self.time, rank), self.time.mean].map(duration);
        format!(
            "computes {excess} longer than the mean ({own} against {mean}) {}",
            self.in_words(job, rank)
        )
    }

    /// Such as `between a.rs:88 (MPI_Waitall) and a.rs:120 (MPI_Allreduce), in relax`.
    pub fn in_words(&self, job: &JobView, rank: Rank) -> String {
        let bin = job.profile.bin_width().bin_of(rank);
        let own_ns = |row: &&CodeRow| {
            row.bins.iter().find(|(of, _)| *of == bin).map(|(_, sums)| sums.main_before_ns)
        };
        let row = self.rows.iter().max_by_key(own_ns).unwrap_or(&self.rows[0]);
        let (ending, name) = (&row.stack, job.tree.name(self.call));
        let (span, depth) = match row.previous.as_ref().filter(|call| !call.stack.0.is_empty()) {
            None => (format!("before {}", call_in_words(ending, name, 0)), 0),
            Some(call) if call.stack.shown() == ending.shown() && call.function.name() == name => {
                (format!("between one call at {} and the next", call_in_words(ending, name, 1)), 0)
            }
            Some(call) => {
                let (from, to) = shared_function(&call.stack, ending).unwrap_or((0, 0));
                let start = call_in_words(&call.stack, call.function.name(), from);
                (format!("between {start} and {}", call_in_words(ending, name, to)), to)
            }
        };
        span + &ending.0[depth]
            .function
            .as_ref()
            .map_or_else(String::new, |function| format!(", in {}", brief(function)))
    }
}

/// The depths of the innermost function that both calls are made from, at different places.
fn shared_function(first: &Stack, second: &Stack) -> Option<(usize, usize)> {
    second.shown().iter().enumerate().find_map(|(depth, place)| {
        let is_same_function = |other: &mpiscope_core::profile::Place| {
            other.function.is_some() && other.function == place.function && other != place
        };
        Some((first.shown().iter().position(is_same_function)?, depth))
    })
}

/// With the caller at `depth`, unless that is the site itself. Without its line, a helper goes by its name.
fn call_in_words(stack: &Stack, function: &str, depth: usize) -> String {
    let position = |depth: usize| Place::of(stack.0.get(depth)?).position();
    let caller = position(depth).filter(|_| depth > 0);
    let helper = stack
        .0
        .first()
        .filter(|site| caller.is_some() && site.source.is_none())
        .and_then(|site| site.function.as_deref());
    let site = helper.map(brief).or_else(|| position(0)).unwrap_or_default();
    format!(
        "{site} ({function}{})",
        caller.map_or_else(String::new, |caller| format!(", from {caller}"))
    )
}
