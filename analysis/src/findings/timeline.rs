//! A place's time through the run, for the findings that say when.

use std::ops::Range;

use mpiscope_core::{
    function::MpiFunction,
    measure::series::{PathSeries, PathSlot},
};

use super::{
    finding::Finding,
    job::{JobView, NodeOrOutside},
};
use crate::display::units::duration;

/// A region with this many calls on each rank is one that recurs.
const RECURRING_CALLS: u128 = 8;

pub struct Timeline<'a> {
    pub at: NodeOrOutside,
    pub slots: &'a [PathSlot],
    pub width_ns: f64,
    /// Whether `rounds` are its own calls.
    pub recurs: bool,
    /// How far a rank has come in each slot: by the calls that ended, or for a place that is entered
    /// only a few times, by those of the most frequent path.
    pub rounds: Vec<f64>,
}

impl<'a> Timeline<'a> {
    /// `None` for a place that has no series.
    pub fn of(job: &JobView<'a>, at: NodeOrOutside) -> Option<Self> {
        let node = at.map(|index| job.node(index));
        let series = node.map_or(job.profile.outside.series(), |node| node.parts.series());
        (series.ranks > 0).then_some(())?;
        let recurs = node
            .is_some_and(|node| node.sums.calls >= RECURRING_CALLS * u128::from(node.total.ranks));
        let mut rounds = vec![0.0_f64; series.slots.len()];
        let mut count = |series: &PathSeries| {
            for (rounds, slot) in rounds.iter_mut().zip(&series.slots) {
                *rounds = rounds.max(slot.calls as f64 / f64::from(series.ranks));
            }
        };
        if recurs {
            count(series);
        } else {
            let inside = at.map_or(0..job.profile.nodes.len(), |node| job.tree.descendants(node));
            let working = job.profile.nodes[inside]
                .iter()
                .filter(|node| !node.label.function().is_some_and(MpiFunction::is_polling));
            working.for_each(|node| count(node.parts.series()));
        }
        Some(Self {
            at,
            slots: &series.slots,
            width_ns: job.profile.slot_width().ns() as f64,
            recurs,
            rounds,
        })
    }

    pub fn sum(&self, slots: Range<usize>, figure: impl Fn(&PathSlot) -> f64) -> f64 {
        self.slots[slots].iter().map(figure).sum()
    }

    pub fn rounds_in(&self, slots: Range<usize>) -> f64 {
        self.rounds[slots].iter().sum()
    }

    pub fn stretch(&self, job: &JobView, slots: Range<usize>) -> Stretch {
        Stretch::new(job, slots.start as f64 * self.width_ns, slots.end as f64 * self.width_ns)
    }
}

/// Counted from the start of the run.
#[derive(Clone, Copy)]
pub struct Stretch {
    from_ns: f64,
    to_ns: f64,
}

impl Stretch {
    pub fn new(job: &JobView, from_ns: f64, to_ns: f64) -> Self {
        let to_ns = to_ns.min(job.profile.wall.max.value as f64);
        Self { from_ns: from_ns.clamp(0.0, to_ns), to_ns }
    }

    /// Such as `from 1.20 s to 2.20 s`.
    pub fn in_words(self) -> String {
        let from = if self.from_ns == 0.0 { "the start".into() } else { duration(self.from_ns) };
        format!("from {from} to {}", duration(self.to_ns))
    }

    pub fn date(self, finding: Finding) -> Finding {
        Finding { from_ns: Some(self.from_ns as u64), to_ns: Some(self.to_ns as u64), ..finding }
    }
}
