//! The main threads' work between one MPI call and the next, which needs no annotation.

use mpiscope_core::profile::{self, CodeRow, Rank, Stack};
use rustc_hash::FxHashMap;

use super::job::{ByRank, JobView, NodeOrOutside};
use crate::{
    code::{Place, grouped},
    display::{functions::brief, units::duration},
};

/// A call's node, and one row of its sites.
type Ending<'a> = (usize, &'a CodeRow);

/// The work before the calls of one site, or of several that different ranks make in its place.
pub struct Gap<'a> {
    endings: Vec<Ending<'a>>,
    pub time: ByRank,
    /// Whether every rank has it, so that their times compare.
    pub is_common: bool,
}

pub fn all<'a>(job: &JobView<'a>) -> Vec<Gap<'a>> {
    let mut sites = Vec::new();
    for (call, node) in job.nodes() {
        let known = grouped(node.parts.sites()).filter(|site| !site.stack().0.is_empty());
        sites.extend(
            known.map(|site| Gap::new(job, site.0.iter().map(|row| (call, row)).collect())),
        );
    }
    let (mut gaps, mut partial): (Vec<_>, Vec<_>) =
        sites.into_iter().partition(|gap| gap.is_common);

    // Ranks that end the same work with different calls: they start it with the same one, or they
    // call one function from different branches, at its end or at its start.
    type Key = fn(Ending) -> Option<(usize, &[profile::Place])>;
    let keys: [Key; 3] = [
        |(_, row)| {
            row.previous.as_ref().map(|call| (call.function.id().into(), call.stack.shown()))
        },
        |(call, _)| Some((call, &[])),
        |(_, row)| row.previous.as_ref().map(|call| (call.function.id().into(), &[][..])),
    ];
    for (attempt, key) in keys.into_iter().enumerate() {
        let mut groups = FxHashMap::<_, Vec<Ending>>::default();
        for &ending in partial.iter().flat_map(|gap| &gap.endings) {
            if let Some(key) = key(ending) {
                groups.entry(key).or_default().push(ending);
            }
        }
        let is_one_each = |endings: &[Ending]| {
            endings.iter().map(|(_, row)| row.bins.len()).sum::<usize>() == job.profile.bins.len()
        };
        groups
            .retain(|_, endings| (attempt == 0 || is_one_each(endings)) && is_on_all(job, endings));
        for gap in &mut partial {
            gap.endings.retain(|&ending| key(ending).is_none_or(|key| !groups.contains_key(&key)));
        }
        gaps.extend(groups.into_values().map(|endings| Gap::new(job, endings)));
    }
    gaps.extend(
        partial
            .into_iter()
            .filter(|gap| !gap.endings.is_empty())
            .map(|gap| Gap::new(job, gap.endings)),
    );
    gaps
}

fn is_on_all(job: &JobView, endings: &[Ending]) -> bool {
    let calls = job.code_figure(endings.iter().map(|&(_, row)| row), |sums| sums.count);
    calls.bins.iter().all(|&calls| calls > 0.0)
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
        |gap: &Gap| at.is_none_or(|node| job.tree.descendants(node).contains(&gap.call(job, rank)));
    // A region's own code may be several gaps. A region without calls lies in one.
    let enough = |gap: &&Gap| {
        gap.excess_of(job, rank) >= if is_within(gap) { 0.25 } else { 0.5 } * excess_ns
    };
    gaps.iter().filter(enough).max_by_key(|gap| {
        let likeness =
            (gap.excess_of(job, rank) / excess_ns).min(excess_ns / gap.excess_of(job, rank));
        let shared_steps =
            job.tree.ancestors(gap.call(job, rank)).filter(|up| around.contains(up)).count();
        // Work that some ranks lack, or do elsewhere, only looks like an excess.
        let is_comparable = gap.is_common && gap.excess_of(job, rank) <= 2.0 * excess_ns;
        (is_comparable, likeness >= 0.5, shared_steps, (likeness * 1e6) as u64)
    })
}

impl<'a> Gap<'a> {
    fn new(job: &JobView, endings: Vec<Ending<'a>>) -> Self {
        let time = job.code_figure(endings.iter().map(|&(_, row)| row), |sums| sums.main_before_ns);
        Self { is_common: is_on_all(job, &endings), time, endings }
    }

    /// The one before which this rank works longest.
    fn ending(&self, job: &JobView, rank: Rank) -> Ending<'a> {
        let bin = job.profile.bin_width().bin_of(rank);
        let own_ns = |(_, row): &Ending| {
            row.bins.iter().find(|(of, _)| *of == bin).map(|(_, sums)| sums.main_before_ns)
        };
        self.endings.iter().copied().max_by_key(own_ns).unwrap_or(self.endings[0])
    }

    pub fn calls(&self) -> u128 {
        self.endings.iter().map(|(_, row)| row.total(|sums| sums.count)).sum()
    }

    /// The node of the call with which this rank ends it.
    pub fn call(&self, job: &JobView, rank: Rank) -> usize {
        self.ending(job, rank).0
    }

    pub fn excess_of(&self, job: &JobView, rank: Rank) -> f64 {
        job.value(&self.time, rank) - self.time.mean
    }

    pub fn site(&self, job: &JobView, rank: Rank) -> Option<Place> {
        Place::innermost(&self.ending(job, rank).1.stack)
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
        let (call, row) = self.ending(job, rank);
        let (ending, name) = (&row.stack, job.tree.name(call));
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
        let is_same_function = |other: &profile::Place| {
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
